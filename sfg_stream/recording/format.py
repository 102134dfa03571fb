"""What the writer and the reader of recordings agree on. Every later release has to open what this one writes."""

from pathlib import Path

from sfg_stream.inputs.mcap_files import profile_of

PROFILE = "sfg-stream"
VERSION = 1
LOSSLESS = "lossless"

# The names of MCAP metadata records.
ABOUT = "sfg-stream"
BREAK = "sfg-stream/break"
INCOMPLETE = "sfg-stream/incomplete"

IGNORE_MASK = "ignore_mask/"
"""The start of an attachment's name; the source's name follows."""


def is_recording(path: Path | str) -> bool:
    return profile_of(path) == PROFILE
