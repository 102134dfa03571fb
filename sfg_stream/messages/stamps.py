"""Capture times in the forms that callers have them."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import msgspec

from sfg_stream.errors import InputError
from sfg_stream.messages.header import NANOSECONDS, Stamp

# What fits in 64 bits of nanoseconds: up to the year 2262.
_LATEST = 2**63 // NANOSECONDS


def to_stamp(stamp: Any) -> Stamp:
    """From seconds, or from `sec` and `nanosec` as keys or attributes, as in the labels file and in ROS."""
    if isinstance(stamp, Real):
        return Stamp.from_seconds(_checked(float(stamp)))
    try:
        parts = [stamp[key] if isinstance(stamp, Mapping) else getattr(stamp, key) for key in ("sec", "nanosec")]
        whole = msgspec.convert({"sec": parts[0].__index__(), "nanosec": parts[1].__index__()}, Stamp)
    except (AttributeError, KeyError, msgspec.ValidationError):
        raise InputError(f"a stamp should be seconds, or whole `sec` and `nanosec`, not {stamp!r:.60}") from None
    _checked(whole.sec)
    return whole


def _checked(seconds: float) -> float:
    if not abs(seconds) < _LATEST:
        raise InputError(f"the stamp {seconds} is not a time in seconds; divide milliseconds or nanoseconds down first")
    return seconds
