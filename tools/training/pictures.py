"""The training pictures, read from the data folder or rendered."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from sfg_stream.scenes import Scene
from sfg_stream.scoring import LabelledSet

from . import targets

LONGEST_SIDE = 544
_NYU_SCENE = np.s_[10:-10, 12:-12]  # inside the white border
_NYU_SIZE = (LONGEST_SIDE, 406)
_RENDER_SIZE = (480, 352)
_FIRST_SCENE = 1_000_000  # clear of the small seeds that tests and examples use


@dataclass(frozen=True)
class Picture:
    """An (H, W, 3) uint8 BGR image with its targets, and perhaps (C, H/16, W/16) features for the student to mimic."""

    kind: str
    image: NDArray
    targets: NDArray
    held_out: bool
    ridge_known: bool = True
    band_known: bool = True
    features: NDArray | None = None


def load_pictures(data: Path, scenes: int) -> list[Picture]:
    """Held out, from the first on: every 5th Berkeley photo by number, and every 20th of each other kind by name."""
    owners = LabelledSet(data / "berkeley" / "train")
    by_number = sorted(owners.images, key=lambda path: int(path.stem))
    with ProcessPoolExecutor(
        mp_context=multiprocessing.get_context("fork"), initializer=cv2.setNumThreads, initargs=(0,)
    ) as pool:
        jobs = [pool.submit(_berkeley, owners, path, i % 5 == 0) for i, path in enumerate(by_number)]
        for folder, read in (("boundaries", _drawn), ("nyu", _nyu)):
            jobs += [
                pool.submit(read, path, i % 20 == 0) for i, path in enumerate(sorted(data.glob(f"{folder}/*.jpg")))
            ]
        jobs += [pool.submit(_rendered, _FIRST_SCENE + i, i % 20 == 0) for i in range(scenes)]
        return [job.result() for job in jobs]


def _read(path: Path, mode: int = cv2.IMREAD_COLOR) -> NDArray:
    return np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), mode))


def _berkeley(owners: LabelledSet, path: Path, held_out: bool) -> Picture:
    image = _read(path)
    return Picture("berkeley", image, targets.from_contours(owners.truth(path), image.shape), held_out)


def _drawn(path: Path, held_out: bool) -> Picture:
    share = _read(path.with_suffix(".png"), cv2.IMREAD_GRAYSCALE)
    return Picture("boundaries", _read(path), targets.from_drawings(share), held_out, band_known=False)


def _nyu(path: Path, held_out: bool) -> Picture:
    image, depth = (
        cv2.resize(pixels[_NYU_SCENE], _NYU_SIZE, interpolation=cv2.INTER_AREA)
        for pixels in (_read(path), _read(path.with_suffix(".png"), cv2.IMREAD_GRAYSCALE).astype(np.float32))
    )
    return Picture("nyu", image, targets.from_depth(depth), held_out, ridge_known=False)


def _rendered(seed: int, held_out: bool) -> Picture:
    rendering = Scene(seed).render(0, *_RENDER_SIZE)
    return Picture("rendered", rendering.image, targets.from_contours(rendering.truth(), _RENDER_SIZE[::-1]), held_out)
