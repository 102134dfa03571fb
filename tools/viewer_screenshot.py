"""Retakes docs/images/viewer.png: the viewer on a rendered scene, with its regions, and a ball selected.

Needs Chromium on the PATH.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import click
import cv2
import numpy as np

from driving import address_of, open_page, seconds_for, started
from sfg_stream.inputs.image_files import decode_image
from sfg_stream.scenes import Scene

_TARGET = Path(__file__).parents[1] / "docs" / "images" / "viewer.png"
_SCENE_FRAMES, _FPS = 10, 30
_SEED = 8
# In the page's pixels.
_BALL = 320, 340
_PICTURE = np.s_[48:608, :1000]
_MAX_BYTES = 400_000


@click.command(help=__doc__)
@click.option("--preset", default="default")
@click.option("--out", type=Path, default=_TARGET)
def main(preset: str, out: Path) -> None:
    with TemporaryDirectory() as folder:
        scene, recording = Scene(_SEED), Path(folder, "scene.mcap")
        (frames := Path(folder, "frames")).mkdir()
        for index in range(_SCENE_FRAMES):
            cv2.imwrite(str(frames / f"{index:03}.png"), scene.render(index / _FPS, 854, 480).image)
        seconds_for("run", frames, "--preset", preset, "--regions", "--record", recording)
        screenshot = _photograph(recording)
    out.parent.mkdir(exist_ok=True)
    out.write_bytes(_small_png(decode_image(screenshot, "the screenshot")))


def _photograph(recording: Path) -> bytes:
    with started("view", recording, "--port", 0) as viewer, open_page() as page:
        page.goto(address_of(viewer))
        page.wait_for_selector("#frame-number:not(:empty)")
        page.locator("#timeline").fill("0.21")
        page.wait_for_selector("#frame-number:has-text('frame 6')")
        page.mouse.click(*_BALL)
        page.wait_for_selector("#region", timeout=5000)
        return page.screenshot()


def _small_png(image: np.ndarray) -> bytes:
    """Sensor noise doesn't compress, so the picture's colours are rounded until the file is small enough."""
    for step in range(1, 16):
        rounded = image.copy()
        rounded[_PICTURE] = np.minimum(np.round(image[_PICTURE] / step) * step, 255)
        _, png = cv2.imencode(".png", rounded, [cv2.IMWRITE_PNG_COMPRESSION, 9])
        if len(png) < _MAX_BYTES:
            return png.tobytes()
    raise click.ClickException("the screenshot doesn't compress enough")


if __name__ == "__main__":
    main()
