"""Finding the points near a place, in constant time."""

import numpy as np

from sfg_stream.vision.compiled import brief_kernel

# A cell keeps only so many, or contours piled on one spot would take quadratic time.
_PER_CELL = 48


@brief_kernel
def bucket(points: np.ndarray, width: int, height: int, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Sort the points by grid cell. Returns where each cell's run starts, as (rows, columns), and their order."""
    # Cells are twice the reach, so the four around a place hold everything within reach of it.
    # There is a cell of margin all round, and each row ends in an empty cell, whose start is where the row stops.
    rows, columns = int(height / (2 * reach)) + 3, int(width / (2 * reach)) + 4
    starts = np.zeros(rows * columns, np.int32)
    cells = np.full(len(points), -1, np.int32)
    for i in range(len(points)):
        x, y = points[i, 0] / (2 * reach) + 1, points[i, 1] / (2 * reach) + 1
        if 0 <= x < columns - 1 and 0 <= y < rows and starts[int(y) * columns + int(x)] < _PER_CELL:
            cells[i] = int(y) * columns + int(x)
            starts[cells[i]] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    order = np.empty(starts[-1], np.int32)
    for i in range(len(points)):
        if cells[i] >= 0:
            starts[cells[i]] -= 1
            order[starts[cells[i]]] = i
    return starts.reshape(rows, columns), order


@brief_kernel
def near(starts: np.ndarray, reach: float, x: float, y: float) -> tuple[tuple[int, int], tuple[int, int]]:
    """Two (start, end) runs of `bucket`'s order that hold the points within reach of (x, y), and some beyond."""
    column, row = x / (2 * reach) + 0.5, y / (2 * reach) + 0.5
    if not (0 <= column < starts.shape[1] - 2 and 0 <= row < starts.shape[0] - 1):
        return (0, 0), (0, 0)
    left, top = int(column), int(row)
    upper = int(starts[top, left]), int(starts[top, left + 2])
    return upper, (int(starts[top + 1, left]), int(starts[top + 1, left + 2]))
