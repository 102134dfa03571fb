"""Telling one kind of MCAP file from another."""

import struct
from pathlib import Path

MAGIC = b"\x89MCAP0\r\n"
# The magic, the header record's opcode and length, then its first string.
_START = struct.Struct("<8s9xI32s")


def profile_of(path: Path | str) -> str | None:
    """What an MCAP file says it holds, such as "ros2"; None for anything else. Every run asks, so it loads nothing."""
    try:
        if not Path(path).is_file():
            return None
        with Path(path).open("rb") as file:
            magic, length, text = _START.unpack(file.read(_START.size).ljust(_START.size, b"\0"))
    except OSError:
        return None
    return text[:length].decode(errors="replace") if magic == MAGIC else None
