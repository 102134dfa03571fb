"""Any frame of a recording, on request."""

import logging
import threading
from collections import deque
from dataclasses import replace

from sfg_stream.outputs.previews import make_preview
from sfg_stream.recording.reader import Entry, RecordingReader
from sfg_stream.text.redaction import safe_line
from sfg_stream.viewer.feed import Shot, Status

log = logging.getLogger(__name__)

_INSTANT = 1e-6


class RecordedFeed:
    def __init__(self, recording: RecordingReader, title: str) -> None:
        self._recording = recording
        self._status = Status(title, "recording", list(recording.sources), duration=recording.duration)
        self._reading = threading.Lock()
        self._list(recording.problems)
        threading.Thread(target=self._look_for_damage, name="verify", daemon=True).start()

    def status(self) -> Status:
        return self._status

    def span(self, source: str) -> tuple[float, float]:
        return 0, self._recording.duration

    def after(self, source: str, position: float) -> Shot | None:
        if (start := position + _INSTANT) > self._recording.duration:
            return None
        with self._reading:
            return self._shot(next(self._recording.entries(start, source=source), None))

    def before(self, source: str, position: float) -> Shot | None:
        end, reach = min(position - _INSTANT, self._recording.duration), 0.1
        with self._reading:
            while not (found := deque(self._recording.entries(end - reach, end, source), 1)) and reach < end:
                reach *= 4
            return self._shot(found.pop() if found else None)

    def _look_for_damage(self) -> None:
        """With a reader of its own, so that the first frames can be shown while a long recording is read."""
        with RecordingReader(self._recording.path) as recording:
            known = len(recording.problems)
            recording.verify()
        self._list(recording.problems)
        for problem in recording.problems[known:]:
            log.warning("%s", problem)

    def _list(self, problems: list[str]) -> None:
        self._status = replace(self._status, problems=list(map(safe_line, problems)))

    def _shot(self, entry: Entry | None) -> Shot | None:
        if entry is None:
            return None
        return Shot(make_preview(entry.frame(), entry.labels(), self._recording.config), entry.time)
