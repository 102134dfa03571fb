"""LabelMe's shapes as polylines."""

import math

import numpy as np

from sfg_stream.errors import InputError

_CLOSED = {"polygon": True, "oriented_rectangle": True, "line": False, "linestrip": False, "point": False}
_CIRCLE_STEP = 2.0
_CIRCLE_VERTICES = (12, 1024)


def outline_of(shape_type: str | None, points: np.ndarray) -> tuple[np.ndarray, bool]:
    """The shape's (n, 2) vertices, and whether they close. A shape without a type is a polygon."""
    shape_type = shape_type or "polygon"
    if points.size and points.shape[1:] != (2,):
        raise InputError("points should be [x, y] pairs")
    if shape_type in _CLOSED:
        return points.reshape(-1, 2), _CLOSED[shape_type]
    if shape_type not in ("rectangle", "circle"):
        raise InputError(f"a LabelMe '{shape_type:.40}' has no outline; export the labels as an image and supply that")
    if shape_type == "rectangle" and len(points) == 4:
        return points, True
    if len(points) != 2 or not np.isfinite(points).all():
        raise InputError(f"a {shape_type} should have two finite points")
    (x0, y0), (x1, y1) = points
    if shape_type == "rectangle":
        return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)]), True
    radius = math.hypot(x1 - x0, y1 - y0)
    count = int(np.clip(math.tau * radius / _CIRCLE_STEP, *_CIRCLE_VERTICES))
    angles = math.atan2(y1 - y0, x1 - x0) + np.linspace(0, math.tau, count, endpoint=False)
    return np.stack([x0 + radius * np.cos(angles), y0 + radius * np.sin(angles)], axis=1), True
