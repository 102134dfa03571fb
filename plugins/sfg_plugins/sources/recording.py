"""A recording made with --record."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from sfg_stream.errors import InputError, MessageError
from sfg_stream.plugin import Capture, Source, Unreadable
from sfg_stream.recording.format import is_recording

Seconds = Annotated[float, Meta(ge=0, le=1e9)]


class Recording(Source):
    """The frames of a recording, with all else that shaped their labels."""

    priority = 1
    gives_away = True

    def __init__(self, uri: str, /, only: str | None = None, start: Seconds = 0.0, end: Seconds | None = None) -> None:
        """`only` names one of several recorded sources. `start` and `end` count from the recording's first frame."""
        from sfg_stream.recording.reader import RecordingReader  # Every run loads this plugin, and few use it.

        self._reader = reader = RecordingReader(uri)
        if only is None and len(reader.sources) > 1:
            raise InputError(f"{uri} holds the sources {', '.join(reader.sources)}; name one with the key 'only'")
        name = reader.sources[0] if only is None else only
        self._entries = reader.entries(start, math.inf if end is None else end, name)
        self.total = reader.frame_counts[name] if not start and end is None else None

    @staticmethod
    def accepts(uri: str) -> bool:
        return "://" not in uri and (Path(uri).suffix.lower() == ".mcap" or is_recording(uri))

    def frames(self) -> Iterator[Capture | Unreadable]:
        for entry in self._entries:
            try:
                frame = entry.frame()
            except MessageError as error:
                yield Unreadable(f"{self._reader.path}: the frame at {entry.time:.3f} s can't be read: {error}")
                continue
            yield Capture.of(frame)
        yield from map(Unreadable, self._reader.problems)

    def close(self) -> None:
        self._reader.close()
