"""Ownership as an image for programs to read, and as strokes for RViz to draw."""

import numpy as np

from sfg_stream.messages import left_of
from sfg_stream.messages.contours import ContourTable
from sfg_stream.vision.sampling import sample

_NO_EVIDENCE = 128
_BAND_PIXELS = (1.0, 1.5, 2.0, 2.5, 3.0)
_SMOOTHING = 3.0
_STROKES_ACROSS = 100
# Blue to yellow as RGBA, which needs no colour vision.
_UNSURE, _SURE = np.array([0.2, 0.4, 0.7, 1.0]), np.array([1.0, 0.9, 0.15, 1.0])


def ownership_map(table: ContourTable, size: tuple[int, int]) -> np.ndarray:
    """(height, width) uint8. In a band on each side of a contour, 255 times the probability that it is in front."""
    table = _occlusions(table)
    places = sample(table, 0.5, _SMOOTHING)
    lean = np.repeat(127 * (2 * table.p_left - 1) * abs(table.figure), np.diff(places.offsets)).round()
    left = left_of(places.tangents)
    width, height = size
    # The extra border catches whatever falls outside the frame.
    image = np.full((height + 2, width + 2), _NO_EVIDENCE, np.uint8)
    # From far to near, so that a pixel speaks of its nearest contour.
    for reach in reversed(_BAND_PIXELS):
        for side in (1, -1):
            x, y = (places.positions + np.float32(side * reach) * left + 1.5).astype(np.int32).T
            image[y.clip(0, height + 1), x.clip(0, width + 1)] = _NO_EVIDENCE + side * lean
    return image[1:-1, 1:-1]


def strokes(table: ContourTable, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """(n, 2, 2) ends in pixels and (n, 4) RGBA: steps along each contour, and from each a tick into the figure."""
    table = _occlusions(table)
    step = max(size) / _STROKES_ACROSS
    places = sample(table, max(step, 2.0), _SMOOTHING)
    contour = np.repeat(np.arange(len(table)), np.diff(places.offsets))
    middle, half = places.positions, places.tangents * places.lengths[:, None] / 2
    tip = middle + left_of(places.tangents) * (step * table.figure[contour, None])
    owned = table.figure[contour] != 0
    ends = np.concatenate((np.stack((middle - half, middle + half), 1), np.stack((middle, tip), 1)[owned]))
    confidence = abs(2 * table.p_left - 1)[np.concatenate((contour, contour[owned]))]
    return ends, _UNSURE + confidence[:, None] * (_SURE - _UNSURE)


def _occlusions(table: ContourTable) -> ContourTable:
    return table if table.p_occlusion is None else table[table.p_occlusion >= 0.5]
