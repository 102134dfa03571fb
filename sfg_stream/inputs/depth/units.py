"""Depth pictures in any unit, as uint16 millimetres or float32 metres."""

from typing import Any

import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.vision.limits import check_frame_size

# In metres. No depth camera has all its readings nearer than the first, or farther than the second.
_NEAREST, _FARTHEST = 0.03, 300.0
# Floats that are all whole numbers are suspect sooner: they were most likely integer millimetres.
_FARTHEST_WHOLE = 100.0
_BEYOND_ANY_READING = 1e6
_READINGS_TO_JUDGE = 20_000
_REMEDY = "set source.depth_scale to the number of its units in a metre"


def standard_depth(depth: Any, scale: float | None) -> np.ndarray:
    """`scale` is the units in a metre or, if it is below 1, the metres in a unit. The result is a new array."""
    depth = _one_channel(depth)
    if depth.dtype.itemsize == 1 and scale is None:
        raise InputError(f"the depth has only 8 bits, so it seems to be a picture for viewing; if it isn't, {_REMEDY}")
    units = 1.0 if depth.dtype.kind == "f" else 1000.0
    units = units if scale is None else max(scale, 1 / scale)
    if depth.dtype.kind == "u" and depth.dtype.itemsize == 2 and abs(units - 1000) < 1e-3:
        return depth.astype(np.uint16, order="C")
    with np.errstate(over="ignore"):
        return depth.astype(np.float32, order="C") / np.float32(units)


def in_metres(depth: np.ndarray) -> np.ndarray:
    """Standard depth as float32 metres, with 0 wherever there is no reading."""
    if depth.dtype == np.uint16:
        return depth * np.float32(0.001)
    return np.where((depth > 0) & (depth < _BEYOND_ANY_READING), depth, 0).astype(np.float32, copy=False)


def check_units(depth: np.ndarray) -> bool:
    """For standard depth that had no scale. Returns whether it has readings to judge by."""
    readings = depth[np.isfinite(depth) & (depth > 0)]
    if not len(readings):
        return False
    readings = readings[:: 1 + len(readings) // _READINGS_TO_JUDGE]
    is_metres = depth.dtype.kind == "f"
    near, far = np.percentile(readings, [1, 99]) / (1 if is_metres else 1000)
    if far < _NEAREST:
        raise InputError(f"the depth's units seem wrong: it puts everything within {1000 * far:.3g} mm; {_REMEDY}")
    if near > (_FARTHEST if (readings % 1).any() else _FARTHEST_WHOLE):
        raise InputError(
            f"the depth's units seem wrong: floats are read as metres, which puts everything beyond {near:,.0f} m;"
            f" {_REMEDY}, which is 1000 for millimetres and 1 for metres"
        )
    return True


def _one_channel(depth: Any) -> np.ndarray:
    if not (isinstance(depth, np.ndarray) and depth.dtype.kind in "uif"):
        kind = depth.dtype if isinstance(depth, np.ndarray) else type(depth).__name__
        raise InputError(f"depth should be a NumPy array of numbers, not {kind}")
    if depth.ndim == 3 and depth.shape[2] in (1, 3, 4):
        if depth.shape[2] > 1 and not np.array_equal(depth[..., 0], depth[..., 2], equal_nan=True):
            raise InputError("the depth is in colour, so it is a picture for viewing; give the measured values")
        depth = depth[..., 0]
    if depth.ndim != 2:
        raise InputError(f"depth should have the shape (height, width), not {depth.shape}")
    check_frame_size(depth.shape[1], depth.shape[0])
    return np.ma.filled(depth, 0)
