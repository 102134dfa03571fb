"""Pictures that anyone may train on: free photos, and cluttered scenes textured with them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from sfg_stream.inputs.image_files import images_in, read_image
from sfg_stream.scenes.cluttered import ClutteredScene
from sfg_stream.training import targets
from sfg_stream.training.pictures import FIRST_SCENE, Picture
from sfg_stream.vision.images import to_bgr

SIDE = 320  # of every picture
_BLANK = np.zeros((SIDE, SIDE, 4), np.float16)


def stored(path: Path, make: Callable[[], NDArray]) -> NDArray:
    """What `make` gives, made only once."""
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        np.save(path.with_suffix(".partial.npy"), make())
        path.with_suffix(".partial.npy").replace(path)
    return np.load(path)


def free_photos(free: Path) -> dict[Path, Picture]:
    """Without targets. The groceries are much alike, so few are used."""
    paths = images_in(free / "flickr") + images_in(free / "grocery")[::4]
    images = (cv2.resize(to_bgr(read_image(path)), (SIDE, SIDE)) for path in paths)
    photos = (Picture("photo", image, _BLANK, index % 20 == 0, False, False) for index, image in enumerate(images))
    return dict(zip(paths, photos, strict=True))


def cluttered_scene(index: int, textures: Sequence[NDArray], out: Path) -> Picture:
    def render() -> NDArray:
        rendering = ClutteredScene(FIRST_SCENE + index, textures).render(0, SIDE, SIDE)
        # People see a thing as owning the line where it meets the floor, so the room is pushed back a little.
        behind = np.array([1.05, 1.1, 1.0])[rendering.objects.clip(max=2)]
        truth = replace(rendering, depth=rendering.depth * behind).truth()
        return np.dstack([rendering.image, targets.from_contours(truth, rendering.image.shape)])

    both = stored(out / "scenes" / f"{index}.npy", render)
    return Picture("rendered", both[..., :3].astype(np.uint8), both[..., 3:].copy(), index % 20 == 0)
