"""A quick way to write the points of detected contours, which are most of a labels file and in tenths of a pixel."""

from itertools import pairwise

import numpy as np
from orjson import Fragment

from sfg_stream.vision.compiled import brief_kernel
from sfg_stream.vision.polylines import Polylines

# Below this, a float32's shortest decimal form is its tenths.
_TOO_MANY_TENTHS = 10**6
_BYTES_PER_POINT = len("[99999.9,99999.9],")
_OPEN, _CLOSE, _COMMA, _DOT, _ZERO = b"[],.0"


def spell_points(lines: Polylines) -> list[Fragment] | None:
    """Each line's points exactly as orjson would write them, or None unless all are whole tenths from 0 up."""
    tenths = np.rint(lines.points.clip(0, _TOO_MANY_TENTHS / 10 - 1) * np.float32(10)).astype(np.uint32)
    if (tenths.astype(np.float32) / np.float32(10)).tobytes() != lines.points.tobytes():
        return None
    characters, bounds = _spell(tenths, lines.offsets)
    text = characters.tobytes()
    return [Fragment(text[start:end]) for start, end in pairwise(bounds.tolist())]


@brief_kernel
def _spell(tenths: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    text = np.empty(_BYTES_PER_POINT * len(tenths) + len(offsets), np.uint8)
    bounds, at = np.zeros(len(offsets), np.int64), 0
    for line in range(len(offsets) - 1):
        for i in range(offsets[line], offsets[line + 1]):
            text[at] = _OPEN if i == offsets[line] else _COMMA
            at += 1
            for axis in range(2):
                text[at] = _COMMA if axis else _OPEN
                at = _write_number(text, at + 1, tenths[i, axis])
            text[at] = _CLOSE
            at += 1
        text[at] = _CLOSE
        bounds[line + 1] = at = at + 1
    return text[:at], bounds


@brief_kernel
def _write_number(text: np.ndarray, at: int, tenths: int) -> int:
    """Returns where the number ends."""
    dot = at + 1 + (tenths >= 100) + (tenths >= 1000) + (tenths >= 10_000) + (tenths >= 100_000)
    text[dot], text[dot + 1] = _DOT, _ZERO + tenths % 10
    for place in range(dot - 1, at - 1, -1):
        tenths //= 10
        text[place] = _ZERO + tenths % 10
    return dot + 2
