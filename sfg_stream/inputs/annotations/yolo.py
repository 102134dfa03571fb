"""YOLO's text files. A line is a class, then a box or an outline, then perhaps a confidence and a tracker's id."""

import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.inputs.annotations.shapes import Shape, Shapes, Size, read_each


class YoloText(str):
    """A file's content, as opposed to its path."""


def read_yolo(text: str, size: Size) -> Shapes:
    rows = read_each("line", _numbers, (line for line in text.splitlines() if line.strip()), start=1)
    is_tracked = _ends_in_ids(rows)
    return Shapes(read_each("line", lambda row: _shape(row, is_tracked, size), rows, start=1))


def _numbers(line: str) -> np.ndarray:
    """Those after the class."""
    try:
        return np.array(line.split()[1:], float)
    except ValueError:
        raise InputError(f"expected a class and then numbers, as YOLO saves them, not {line[:40]!r}") from None


def _ends_in_ids(rows: list[np.ndarray]) -> bool:
    """Ids are different whole numbers, and everything else on a line is a fraction."""
    ends = {float(row[-1]) for row in rows if len(row) not in (0, 4)}
    if len(ends) < len(rows) or not all(end >= 1 and end.is_integer() for end in ends):
        return False
    if ends != {1} or len(rows[0]) % 2:
        return True
    # A lone 1 is either the first id, after a confidence, or an outline's last point on the frame's bottom edge.
    points = rows[0].reshape(-1, 2)
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    return len(points) <= 3 or bool(points[:-1, 1].max() < 1 and steps[-1] > 2 * steps[:-1].max())


def _shape(row: np.ndarray, is_tracked: bool, size: Size) -> Shape:
    row, track = (row[:-1], int(row[-1])) if is_tracked else (row, None)
    # Coordinates come in pairs, so a number left over is the confidence.
    pairs = row[: len(row) // 2 * 2].reshape(-1, 2)
    if not (abs(pairs - 0.5) <= 1).all():
        raise InputError("YOLO's coordinates should be fractions of the frame's width and height, from 0 to 1")
    points = pairs * size
    if len(points) == 1:
        raise InputError("expected a box's centre, width and height, or the points of an outline")
    if len(points) == 2:
        centre, extent = points
        (x0, y0), (x1, y1) = centre - extent / 2, centre + extent / 2
        return Shape.box(x0, y0, x1, y1, track)
    return Shape([points], id=track)
