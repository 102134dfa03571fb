"""Retakes docs/images/viewer.png: the viewer on a rendered scene, with a ball's outline selected.

Needs Chromium on the PATH. Run it on an idle machine, since the picture shows the nodes' rates.
"""

import itertools
import threading
import time
from pathlib import Path

import click
import cv2
import numpy as np
from playwright.sync_api import Page

from driving import VIEW, address_of, open_page, started
from sfg_stream import FrameSender
from sfg_stream.inputs.image_files import decode_image
from sfg_stream.scenes import Scene

_TARGET = Path(__file__).parents[1] / "docs" / "images" / "viewer.png"
_SOURCE = "push://127.0.0.1:5590"
_SCENE_FRAMES, _FPS = 10, 30
_SEED = 8
# In the page's pixels.
_BALL = 452, 232
_PICTURE = np.s_[62:624, :1000]
_MAX_BYTES = 400_000


@click.command(help=__doc__)
@click.option("--preset", default="default")
@click.option("--out", type=Path, default=_TARGET)
def main(preset: str, out: Path) -> None:
    scene = Scene(_SEED)
    frames = [scene.render(index / _FPS, 854, 480).image for index in range(_SCENE_FRAMES)]
    with started("run", _SOURCE, "--preset", preset, *VIEW) as run, open_page() as page:
        screenshot = _photograph(page, address_of(run), frames)
    out.parent.mkdir(exist_ok=True)
    out.write_bytes(_small_png(decode_image(screenshot, "the screenshot")))


def _play(frames: list[np.ndarray]) -> None:
    """As a camera would, but to and fro, because rendering is slow."""
    sender, start = FrameSender(_SOURCE, timeout=None), time.monotonic()
    for index, frame in enumerate(itertools.cycle(frames + frames[-2:0:-1])):
        time.sleep(max(0, start + index / _FPS - time.monotonic()))
        sender.send(frame)


def _photograph(page: Page, address: str, frames: list[np.ndarray]) -> bytes:
    page.goto(address)
    page.wait_for_selector("#nodes th:text('aggregator')")
    threading.Thread(target=_play, args=(frames,), daemon=True).start()
    page.wait_for_selector("#frame:not(:empty)")
    page.wait_for_timeout(8000)
    page.mouse.click(*_BALL)
    page.wait_for_selector(".side canvas")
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
