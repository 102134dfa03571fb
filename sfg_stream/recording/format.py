"""What the writer and the reader of recordings agree on. Every later release has to open what this one writes."""

import struct
from pathlib import Path

MAGIC = b"\x89MCAP0\r\n"
PROFILE = "sfg-stream"
VERSION = 1
LOSSLESS = "lossless"

# The names of MCAP metadata records.
ABOUT = "sfg-stream"
BREAK = "sfg-stream/break"

IGNORE_MASK = "ignore_mask/"
"""The start of an attachment's name; the source's name follows."""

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


def is_recording(path: Path | str) -> bool:
    return profile_of(path) == PROFILE


def is_expendable(path: Path) -> bool:
    """Whether this is an empty file, as `mktemp` leaves one, so that replacing it loses nothing."""
    return path.exists() and not path.stat().st_size
