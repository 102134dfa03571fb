"""A quick way to write the points of detected contours, which are most of a labels file and in tenths of a pixel."""

from itertools import pairwise

import numpy as np
from orjson import Fragment

from sfg_stream.vision.compiled import kernel
from sfg_stream.vision.polylines import Polylines

# Below this, a float32's shortest decimal form is its tenths. Taken as bits, negative numbers lie above it too.
_TOO_LARGE = int(np.float32(100_000).view(np.uint32))
_BYTES_PER_POINT = len("[99999.9,99999.9],")
_OPEN, _CLOSE, _COMMA, _DOT = b"[],."
_ZERO, _TEN = np.uint64(ord("0")), np.uint64(10)


def spell_points(lines: Polylines) -> list[Fragment] | None:
    """Each line's points exactly as orjson would write them, or None unless all are whole tenths from 0 up."""
    characters, bounds = _spell(lines.points.ravel(), lines.offsets)
    if not len(characters):
        return None
    text = characters.tobytes()
    return [Fragment(text[start:end]) for start, end in pairwise(bounds.tolist())]


@kernel
def _spell(values: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The text, which is empty if a value doesn't fit, and where each line's part of it starts."""
    text = np.empty(_BYTES_PER_POINT * len(values) // 2 + len(offsets), np.uint8)
    bounds, at, bits = np.zeros(len(offsets), np.int64), 0, values.view(np.uint32)

    def write_number(at: int, tenths: np.uint64) -> int:
        dot = at + 1 + int(tenths >= 100) + int(tenths >= 1000) + int(tenths >= 10_000) + int(tenths >= 100_000)
        text[dot], text[dot + 1] = _DOT, _ZERO + tenths % _TEN
        for place in range(dot - 1, at - 1, -1):
            tenths //= _TEN
            text[place] = _ZERO + tenths % _TEN
        return dot + 2

    for line in range(len(offsets) - 1):
        for i in range(offsets[line], offsets[line + 1]):
            text[at] = _OPEN if i == offsets[line] else _COMMA
            at += 1
            for axis in range(2):
                tenths = np.uint64(np.float64(values[2 * i + axis]) * 10 + 0.5)
                if bits[2 * i + axis] >= _TOO_LARGE or np.float32(np.int64(tenths) / 10) != values[2 * i + axis]:
                    return text[:0], bounds
                text[at] = _COMMA if axis else _OPEN
                at = write_number(at + 1, tenths)
            text[at] = _CLOSE
            at += 1
        text[at] = _CLOSE
        bounds[line + 1] = at = at + 1
    return text[:at], bounds
