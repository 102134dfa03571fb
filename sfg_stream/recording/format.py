"""What the writer and the reader of recordings agree on. Every later release has to open what this one writes."""

from pathlib import Path

from sfg_stream.inputs.mcap_files import profile_of

PROFILE = "sfg-stream"
VERSION = 1
LOSSLESS = "lossless"

# The names of MCAP metadata records.
ABOUT = "sfg-stream"
BREAK = "sfg-stream/break"

IGNORE_MASK = "ignore_mask/"
"""The start of an attachment's name; the source's name follows."""


def is_recording(path: Path | str) -> bool:
    return profile_of(path) == PROFILE


def is_expendable(path: Path) -> bool:
    """Whether this is an empty file, as `mktemp` leaves one, so that replacing it loses nothing."""
    return path.exists() and not path.stat().st_size
