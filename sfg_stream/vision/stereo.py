"""Disparity from a rectified pair, by semi-global matching. A point at x in the left view is at x - d in the right."""

import math

import cv2
import numpy as np

from sfg_stream.vision.images import resize, size_of, size_within

_PIXELS = 200_000
_SURVEY_WIDTH = 128
# The survey looks this far, as shares of the width. Cameras that are turned inward give negative disparities.
_SURVEY_RANGE = -1 / 8, 3 / 8
# Pixels times disparities, which is what matching costs. Past it, the views are matched at a smaller size.
_MOST_CELLS = 12_000_000
_SMALLEST_SIDE = 32
_BLOCK = 3
# In matched pixels: a change of disparity that counts as a step, and the square within which it is looked for.
_STEP = 1.5
_RIM = np.ones((5, 5), np.uint8)


def matching_size(size: tuple[int, int]) -> tuple[int, int]:
    return size_within(size, _PIXELS, _SMALLEST_SIDE)


def match(left: np.ndarray, right: np.ndarray, seen: tuple[np.ndarray, ...] | None = None) -> np.ndarray:
    """The left view's disparities as float32. NaN where the right view can't see the point, or the match is unsure.

    `seen` marks the pixels of each view that hold a picture.
    """
    size = width, height = size_of(left)
    low, high = _disparity_range(left, right)
    scale = min(1.0, (_MOST_CELLS / (width * height * (high - low))) ** (1 / 3))
    disparity = _match_at(size_within(size, width * height * scale**2, _SMALLEST_SIDE), left, right, low, high)
    disparity = cv2.resize(_trimmed(disparity, _STEP / scale), size, interpolation=cv2.INTER_NEAREST_EXACT)
    partner = np.arange(width, dtype=np.float32) - np.nan_to_num(disparity, nan=width)
    is_seen = (partner > -0.5) & (partner < width - 0.5)
    if seen:
        is_seen &= seen[0] & np.take_along_axis(seen[1], np.rint(partner).astype(int).clip(0, width - 1), axis=1)
    return np.where(is_seen, disparity, np.float32(np.nan))


def _disparity_range(left: np.ndarray, right: np.ndarray) -> tuple[float, float]:
    """The disparities that a match of small copies finds, and a margin for the thin things that it misses."""
    width, height = size_of(left)
    size = min(width, _SURVEY_WIDTH), min(height, _SURVEY_WIDTH * 3 // 4)
    survey = _match_at(size, left, right, _SURVEY_RANGE[0] * width, _SURVEY_RANGE[1] * width)
    found = survey[np.isfinite(survey)]
    low, high = np.percentile(found, [0.5, 99.8]) if len(found) else (0, width / 10)
    margin = width / size[0]
    return float(low - margin), float(high + margin + 0.1 * (high - low))


def _match_at(size: tuple[int, int], left: np.ndarray, right: np.ndarray, low: float, high: float) -> np.ndarray:
    """Matches copies of this size. Disparities, also `low` and `high`, are in pixels of the views as given."""
    scale = size[0] / left.shape[1]
    count = 16 * max(1, math.ceil((high - low) * scale / 16))
    first = round((low + high) * scale / 2 - count / 2)
    # OpenCV leaves out the columns whose whole range doesn't lie in the other view.
    before, after = max(0, first + count), max(0, -first)
    padded = (cv2.copyMakeBorder(resize(v, size), 0, 0, before, after, cv2.BORDER_REPLICATE) for v in (left, right))
    matcher = cv2.StereoSGBM.create(
        first,
        count,
        _BLOCK,
        P1=16 * _BLOCK**2,
        P2=32 * _BLOCK**2,
        disp12MaxDiff=1,
        preFilterCap=15,
        uniquenessRatio=15,
        speckleWindowSize=100,
        speckleRange=1,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    sixteenths = matcher.compute(*padded)[:, before : before + size[0]]
    return np.where(sixteenths >= 16 * first, sixteenths * np.float32(1 / 16 / scale), np.float32(np.nan))


def _trimmed(disparity: np.ndarray, step: float) -> np.ndarray:
    """Matching spreads a near thing past its outline. This makes a hole of the rim on the near side of each step."""
    known = np.nan_to_num(disparity, nan=np.inf, posinf=np.inf)
    farthest = cv2.erode(known, _RIM)
    return np.where(disparity - farthest > step, np.float32(np.nan), disparity)
