"""Labels against truth that comes as a picture: measured disparity, and numbered objects."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt

from sfg_stream.scoring.matching import Points

_ACROSS = np.arange(-8, 9)  # pixels along the normal
_FLAT = 0.25  # pixels of disparity
_FRACTION_BITS = 4


class Overlap(NamedTuple):
    iou: float = 0.0
    region: int | None = None


def count_on_flat(points: Points, disparity: NDArray) -> int:
    """How many have a disparity that runs straight across them. A 0 is unknown, and takes the nearest known value."""
    x, y = (
        np.floor(points.xy[:, axis, None] + points.normal[:, axis, None] * _ACROSS + 0.5).clip(0, side - 1).astype(int)
        for axis, side in enumerate(disparity.shape[::-1])
    )
    rows, columns = distance_transform_edt(disparity == 0, return_distances=False, return_indices=True)
    profiles = disparity[rows[y, x], columns[y, x]]
    slopes = profiles @ _ACROSS / (_ACROSS @ _ACROSS)
    off_line = profiles - profiles.mean(axis=1, keepdims=True) - slopes[:, None] * _ACROSS
    return int(np.count_nonzero(abs(off_line).max(axis=1) < _FLAT))


def best_overlaps(regions: Sequence[Mapping[str, Any]], objects: NDArray) -> dict[int, Overlap]:
    """For each number above 0 in `objects`, the region that fits it best."""
    areas = _areas(objects)
    best = dict.fromkeys(areas, Overlap())
    for region in regions:
        covered = _pixels_in(region["outline"], objects)
        for number, shared in _areas(covered).items():
            iou = shared / (len(covered) + areas[number] - shared)
            if iou > best[number].iou:
                best[number] = Overlap(iou, region["id"])
    return best


def _areas(numbers: NDArray) -> dict[int, int]:
    found, counts = np.unique(numbers[numbers > 0], return_counts=True)
    return dict(zip(found.tolist(), counts.tolist(), strict=True))


def _pixels_in(outline: Sequence[Any], picture: NDArray) -> NDArray:
    """Those that the rings enclose or run through."""
    rings = [np.rint(np.asarray(ring, float) * 2**_FRACTION_BITS).astype(np.int32) for ring in outline if len(ring)]
    if not rings:
        return picture[:0, 0]
    corners = np.concatenate(rings) >> _FRACTION_BITS
    low, high = np.clip([corners.min(axis=0) - 1, corners.max(axis=0) + 3], 0, picture.shape[::-1]).astype(np.int32)
    window = picture[low[1] : high[1], low[0] : high[0]]
    inside = np.zeros(window.shape, np.uint8)
    if inside.size:
        cv2.fillPoly(inside, [ring - (low << _FRACTION_BITS) for ring in rings], (1,), shift=_FRACTION_BITS)
    return window[inside.view(bool)]
