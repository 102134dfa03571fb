"""Refusing a source that has no frame to give, before any output is touched."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from sfg_stream.errors import InputError
from sfg_stream.plugin import Capture, Unreadable
from sfg_stream.text.redaction import redact

# One letter before the colon would be a Windows drive.
_LOGIN_AT_HOST = re.compile(r"[^\s:/]{2,}:.+@")


def existing_path(name: str) -> Path:
    path = Path(name)
    if name and path.exists():
        return path
    # Someone who forgot a stream's scheme may still have typed its password.
    if _LOGIN_AT_HOST.match(name):
        shown = redact(f"://{name}").removeprefix("://")
        raise InputError(f"{shown} doesn't exist; if it is a stream, begin it with rtsp:// or http://")
    raise InputError(f"{name or 'an empty path'} doesn't exist")


def begin_reading(
    frames: Iterator[Capture | Unreadable], if_empty: str = "there are no frames"
) -> Iterator[Capture | Unreadable]:
    """The same frames, of which there must be at least one, read now as far as the first good one."""
    failures: list[Unreadable] = []
    for frame in frames:
        if isinstance(frame, Capture):
            return chain(failures, [frame], frames)
        failures.append(frame)
    if not failures:
        raise InputError(if_empty)
    raise InputError(failures[0].cause + (", and no other frame can be read either" if len(failures) > 1 else ""))
