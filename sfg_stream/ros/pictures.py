"""Ownership as an image for programs to read, and as strokes for RViz to draw."""

import numpy as np

from sfg_stream.messages.contours import ContourTable
from sfg_stream.vision.arrays import left_of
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


def strokes(table: ContourTable, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Steps along each contour, and from each a tick into the figure.

    Gives their (n, 2, 2) ends in pixels, the (n, 2) depths of those ends or NaN, and (n, 4) RGBA.
    """
    table = _occlusions(table)
    step = max(size) / _STROKES_ACROSS
    places = sample(table, max(step, 2.0), _SMOOTHING)
    contour = np.repeat(np.arange(len(table)), np.diff(places.offsets))
    middle, half = places.positions, places.tangents * places.lengths[:, None] / 2
    tip = middle + left_of(places.tangents) * (step * table.figure[contour, None])
    owned = table.figure[contour] != 0
    ends = np.concatenate((np.stack((middle - half, middle + half), 1), np.stack((middle, tip), 1)[owned]))
    confidence = abs(2 * table.p_left - 1)[np.concatenate((contour, contour[owned]))]
    # Just short of a step's ends, since the end of one contour is as far along as the start of the next.
    arcs = np.cumsum(places.lengths, dtype=float)[:, None] - places.lengths[:, None] * (0.99, 0.5, 0.01)
    depths = _depths_along(table, arcs)
    return (
        ends,
        np.concatenate((depths[:, ::2], depths[owned][:, [1, 1]])),
        _UNSURE + confidence[:, None] * (_SURE - _UNSURE),
    )


def _depths_along(table: ContourTable, arcs: np.ndarray) -> np.ndarray:
    """At these distances along all the contours laid end to end."""
    if table.xyz is None or not len(table):
        return np.full(arcs.shape, np.nan)
    starts, stops = table.edges()
    lengths = np.hypot(*(stops - starts).T)
    reached = np.cumsum(lengths, dtype=float)
    edge = np.searchsorted(reached, arcs).clip(max=len(lengths) - 1)
    share = 1 - (reached[edge] - arcs) / np.maximum(lengths[edge], 1e-6)
    contour = np.searchsorted(table.offsets, edge, side="right") - 1
    following = np.where(edge + 1 == table.offsets[contour + 1], table.offsets[contour], edge + 1)
    # Along a straight line in space, it is one over depth that changes evenly across the picture.
    return 1 / ((1 - share) / table.xyz[edge, 2] + share / table.xyz[following, 2])


def _occlusions(table: ContourTable) -> ContourTable:
    return table if table.p_occlusion is None else table[table.p_occlusion >= 0.5]
