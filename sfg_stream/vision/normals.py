"""A normal at every vertex. NumPy alone, because subscribers use it too."""

import numpy as np

from sfg_stream.vision.polylines import Polylines

# Far enough to smooth away the staircase of a traced line.
_REACH = 3.0


def left_normals(lines: Polylines) -> np.ndarray:
    """(points, 2) float32 unit vectors toward the left side; zero on a line without length.

    Each is square to the chord between the places `_REACH` pixels before and after, so a polygon's corner gets its
    bisector however long its edges are.
    """
    if not len(lines):
        return np.zeros((0, 2), np.float32)
    starts, ends = lines.offsets[:-1], lines.offsets[1:]
    # One more vertex closes each ring, or repeats an open line's last.
    path = np.insert(lines.points.astype(np.float64), ends, lines.points[np.where(lines.closed, starts, ends - 1)], 0)
    first, last = starts + np.arange(len(lines)), ends + np.arange(len(lines))
    steps = np.hypot(*np.diff(path, axis=0, prepend=path[:1]).T)
    steps[first] = 1
    arc = np.cumsum(steps)

    line = np.repeat(np.arange(len(lines)), ends - starts)
    begin, length, closed = arc[first][line], (arc[last] - arc[first])[line], lines.closed[line]
    reach = np.where(closed, np.minimum(_REACH, length / 4), _REACH)
    along = np.delete(arc, last) - begin + [[1], [-1]] * reach
    along = begin + np.where(closed, along % np.maximum(length, 1e-9), along.clip(0, length))
    tx, ty = (np.subtract(*np.interp(along, arc, axis)) for axis in path.T)
    norm = np.hypot(tx, ty)
    return (np.stack([ty, -tx], axis=1) / np.where(norm > 1e-6, norm, np.inf)[:, None]).astype(np.float32)
