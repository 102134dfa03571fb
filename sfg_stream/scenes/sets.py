"""Rendered frames, written as a set that can be scored."""

from pathlib import Path

import cv2
import numpy as np
import orjson

from sfg_stream.scenes.scene import Scene


def write_set(
    folder: Path, seed: int, frames: int, width: int, height: int, fps: float = 30, stills: bool = False
) -> None:
    """Write `images/`, `truth/` and `edges/` under `folder`: one clip, or with `stills` a new scene for each image."""
    for name in ("images", "truth", "edges"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    scene, seeds = Scene(seed), np.random.default_rng(seed)
    for index in range(frames):
        if stills:
            scene = Scene(int(seeds.integers(2**63)))
        rendering = scene.render(index / fps, width, height)
        truth = rendering.truth()
        edges = [{"points": contour["points"]} for contour in truth]
        _, jpeg = cv2.imencode(".jpg", rendering.image, [cv2.IMWRITE_JPEG_QUALITY, 95])
        (folder / "images" / f"{index:05}.jpg").write_bytes(jpeg.tobytes())
        (folder / "truth" / f"{index:05}.json").write_bytes(orjson.dumps({"contours": truth}))
        (folder / "edges" / f"{index:05}.json").write_bytes(orjson.dumps({"contours": edges}))
