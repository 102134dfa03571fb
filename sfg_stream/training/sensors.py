"""What depth cameras make of a rendered scene. All of it is in pixels of disparity, with 0 for no reading."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from sfg_stream.vision.images import size_of, to_gray
from sfg_stream.vision.stereo import match

_DISPARITIES = 96


def matched(left: NDArray, right: NDArray, rng: Generator) -> NDArray:
    """A stereo camera's: by our own matcher, or by OpenCV's with any usual settings."""
    left, right = (cv2.add(view, rng.normal(0, 1.5, view.shape), dtype=cv2.CV_8U) for view in (left, right))
    if rng.random() < 0.3:
        return np.nan_to_num(match(to_gray(left), to_gray(right))).clip(0)
    block = int(rng.choice([3, 5, 5, 7, 9]))
    smoothness = block**2 * int(rng.choice([8, 24, 24]))
    matcher = cv2.StereoSGBM.create(
        0,
        _DISPARITIES,
        block,
        smoothness,
        4 * smoothness,
        disp12MaxDiff=int(rng.choice([1, 2, 100])),
        uniquenessRatio=int(rng.choice([5, 10, 15])),
        speckleWindowSize=int(rng.choice([30, 100, 200])),
        speckleRange=2,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    margin = int(rng.choice([0, _DISPARITIES]))
    padded = (cv2.copyMakeBorder(view, 0, 0, margin, 0, cv2.BORDER_REPLICATE) for view in (left, right))
    return (matcher.compute(*padded)[:, margin:] / np.float32(16)).clip(0)


def projected(disparity: NDArray, rng: Generator) -> NDArray:
    """A structured-light or time-of-flight camera's: ragged, shifted, noisy, and with shadows and holes."""
    (width, height), shape = size_of(disparity), disparity.shape
    x, y = (
        grid + rng.normal(0, 1.2) + rng.uniform(0, 1.3) * _blotches(shape, 5, rng) for grid in np.indices(shape)[::-1]
    )
    seen = cv2.remap(disparity, x.astype("f4"), y.astype("f4"), cv2.INTER_NEAREST, None, cv2.BORDER_REPLICATE)
    seen = cv2.dilate(seen, np.ones((rng.choice([1, 1, 3, 5]),) * 2))
    landing = np.arange(width) - rng.uniform(0, 1) * seen
    shadowed = landing > np.minimum.accumulate(landing[:, ::-1], axis=1)[:, ::-1] + 0.5
    if (smear := rng.random()) < 0.25:
        seen = cv2.GaussianBlur(seen, (0, 0), np.exp(rng.uniform(-0.5, 2.2)))
    elif smear < 0.45:
        seen, shadowed = cv2.blur(seen, (int(rng.integers(8, 55)),) * 2), np.zeros_like(shadowed)
    seen = seen + np.exp(rng.uniform(-6, -1.5)) * _blotches(shape, rng.choice([1, 3, 6, 12]), rng)
    level = rng.choice([1e-3, 1 / 32, 1 / 8, 1 / 4])
    seen = np.round(seen / level) * level * ~shadowed * (_blotches(shape, 14, rng) < rng.uniform(1.5, 4))
    scale = rng.choice([1, 1, 1, 0.5])
    size = round(scale * width), round(scale * height)
    return cv2.resize(seen.astype(np.float32).clip(0), size, interpolation=cv2.INTER_NEAREST_EXACT)


def _blotches(shape: tuple[int, ...], side: int, rng: Generator) -> NDArray:
    coarse = rng.standard_normal([length // side + 1 for length in shape], np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)
