"""ROS depth messages as arrays: 16UC1, 32FC1, and compressedDepth as PNG or RVL."""

import struct
from typing import Any

import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.inputs.ros_images import to_array
from sfg_stream.vision.compiled import kernel
from sfg_stream.vision.limits import check_frame_size

_FLOATS = {"32fc1": "f4", "64fc1": "f8"}
# compressedDepth begins with a format number and the two terms of its quantisation. RVL adds the width and height.
_PREFIX, _RVL_PREFIX = struct.Struct("<iff"), struct.Struct("<iffII")


def to_picture(role: str, message: Any) -> np.ndarray:
    """Depth keeps the message's units: millimetres as uint16, or metres as floats."""
    if role != "depth":
        return to_array(message)
    if hasattr(message, "format"):
        return _decompress(message)
    if (code := _FLOATS.get(message.encoding.strip().lower())) is None:
        return to_array(message)
    check_frame_size(message.width, message.height)
    data, dtype = np.frombuffer(message.data, np.uint8), np.dtype(f"{'>' if message.is_bigendian else '<'}{code}")
    row = message.width * dtype.itemsize
    step = row if data.size == row * message.height else message.step
    if step < row or data.size < step * (message.height - 1) + row:
        raise InputError(f"{data.size:,} bytes don't make a {message.width}x{message.height} {message.encoding} image")
    return np.ndarray((message.height, message.width), dtype, data.data, strides=(step, dtype.itemsize)).astype("f4")


def _decompress(message: Any) -> np.ndarray:
    description, data = message.format.lower(), bytes(message.data)
    values = _from_rvl(data) if "rvl" in description else to_array(message)
    if not (description.startswith("32fc1") and "compresseddepth" in description):
        return values
    # Floats are sent as quantised inverse depth.
    _, scale, offset = _PREFIX.unpack_from(data)
    with np.errstate(all="ignore"):
        return np.where(values > 0, np.float32(scale) / (values.astype(np.float32) - np.float32(offset)), np.float32(0))


def _from_rvl(data: bytes) -> np.ndarray:
    if len(data) >= _RVL_PREFIX.size:
        *_, width, height = _RVL_PREFIX.unpack_from(data)
        check_frame_size(width, height)
        words = np.frombuffer(data, "<u4", (len(data) - _RVL_PREFIX.size) // 4, _RVL_PREFIX.size)
        nibbles = (words[:, None] >> np.arange(28, -1, -4, dtype=np.uint32) & 15).astype(np.uint8).ravel()
        depth = np.zeros(width * height, np.uint16)
        if _fill_from_rvl(nibbles, depth):
            return depth.reshape(height, width)
    raise InputError("the RVL depth image is cut off or damaged")


@kernel
def _next_number(nibbles: np.ndarray, at: int) -> tuple[int, int]:
    """The number, or -1, and where the next begins. A nibble has three bits of it, and a flag that more follow."""
    value = 0
    for place in range(min(11, len(nibbles) - at)):
        nibble = int(nibbles[at + place])
        value |= (nibble & 7) << (3 * place)
        if nibble < 8:
            return value, at + place + 1
    return -1, len(nibbles)


@kernel
def _fill_from_rvl(nibbles: np.ndarray, depth: np.ndarray) -> bool:
    """Wilson's RVL: counts of holes and of readings by turns, each reading as a zigzag step from the one before."""
    at = filled = previous = 0
    while filled < len(depth):
        holes, at = _next_number(nibbles, at)
        readings, at = _next_number(nibbles, at)
        if min(holes, readings) < 0 or filled + holes + readings > len(depth):
            return False
        for index in range(filled + holes, filled + holes + readings):
            step, at = _next_number(nibbles, at)
            if step < 0:
                return False
            previous += (step >> 1) ^ -(step & 1)
            depth[index] = previous & 0xFFFF
        filled += holes + readings
    return True
