"""Finding the points near a place, in constant time."""

import numpy as np

from sfg_stream.vision.compiled import brief_kernel

# A cell keeps only so many, or contours piled on one spot would take quadratic time.
_PER_CELL = 24
MAX_NEAR = 4 * _PER_CELL


@brief_kernel
def bucket(points: np.ndarray, width: int, height: int, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Chain the points by grid cell: each cell's first point, and each point's next, with -1 for none."""
    # Cells are twice the reach, so the four around a place hold everything within reach of it.
    firsts = np.full((int(height / (2 * reach)) + 3, int(width / (2 * reach)) + 3), -1, np.int32)
    counts = np.zeros(firsts.shape, np.int32)
    nexts = np.empty(len(points), np.int32)
    for i in range(len(points)):
        x, y = points[i, 0] / (2 * reach) + 1, points[i, 1] / (2 * reach) + 1
        if 0 <= x < firsts.shape[1] and 0 <= y < firsts.shape[0] and counts[int(y), int(x)] < _PER_CELL:
            nexts[i], firsts[int(y), int(x)] = firsts[int(y), int(x)], i
            counts[int(y), int(x)] += 1
    return firsts, nexts


@brief_kernel
def near(firsts: np.ndarray, nexts: np.ndarray, reach: float, x: float, y: float, found: np.ndarray) -> int:
    """Fill `found`, of length MAX_NEAR, with the points within reach of (x, y) and some beyond. Returns how many."""
    column, row, count = x / (2 * reach) + 0.5, y / (2 * reach) + 0.5, 0
    if 0 <= column < firsts.shape[1] - 1 and 0 <= row < firsts.shape[0] - 1:
        for corner in range(4):
            i = firsts[int(row) + corner // 2, int(column) + corner % 2]
            while i >= 0:
                found[count], i = i, nexts[i]
                count += 1
    return count
