"""Publishing a recording's labels as a running graph would."""

import logging
import time

from sfg_stream import topics, wire
from sfg_stream.bus.outlet import Outlet
from sfg_stream.bus.transport import POLL_MS
from sfg_stream.errors import MessageError
from sfg_stream.messages import EndOfStream
from sfg_stream.outputs.previews import Previewer
from sfg_stream.recording.reader import Entry, RecordingReader
from sfg_stream.runtime.signals import Signals

log = logging.getLogger(__name__)

_USUAL_INTERVAL = 1 / 30
_MAX_LATENESS = 0.25


class Player:
    def __init__(self, recording: RecordingReader, outlet: Outlet, signals: Signals, rate: float) -> None:
        """At a `rate` of 2 time passes twice as fast, and at 0 there are no pauses."""
        self._recording, self._outlet, self._signals, self._rate = recording, outlet, signals, rate
        self._encode = wire.Encoder()
        self._previewer = Previewer([outlet], recording.config)
        self._due = 0.0
        self._interval = _USUAL_INTERVAL
        self.frames = 0
        self.problems: set[str] = set()
        """What could not be read. Each is reported once, however often a loop comes by."""

    def run(self, start: float, end: float, loop: bool) -> None:
        self._report(self._recording.problems)
        while not (self._outlet.ready or self._signals.drain):
            self._outlet.serve(POLL_MS)
        self._play(start, end)
        while loop and self.frames and not self._signals.drain:
            self._play(start, end)
        self._end()

    def _play(self, start: float, end: float) -> None:
        """A further call follows on after one frame time."""
        previous = None
        for entry in self._recording.entries(start, end):
            step = self._interval if previous is None else entry.time - previous
            self._interval, previous = step or self._interval, entry.time
            self._pause(step if self.frames else 0)
            if self._signals.drain:
                break
            try:
                self._publish(entry)
            except MessageError as error:
                self._report([f"the frame at {entry.time:.3f} s can't be read: {error}"])
        self._report(self._recording.problems)

    def _end(self) -> None:
        for source in self._recording.sources:
            end = EndOfStream(last=source == self._recording.sources[-1])
            self._outlet.end(self._encode(topics.topic(source, topics.FIGURE_GROUND), end))
            if self._outlet.wants(topics.preview(source)):
                self._outlet.offer(self._encode(topics.preview(source), end))
        self._outlet.flush()

    def _report(self, problems: list[str]) -> None:
        for problem in problems:
            if problem not in self.problems:
                self.problems.add(problem)
                log.warning("%s", problem)

    def _pause(self, seconds: float) -> None:
        now = time.monotonic()
        self._due += seconds / self._rate if self._rate else 0
        # After a subscriber has held things up, go on at the usual pace instead of rushing to catch up.
        if self._due < now - _MAX_LATENESS:
            self._due = now
        self._outlet.serve()
        while (left := self._due - time.monotonic()) > 0 and not self._signals.drain:
            self._outlet.serve(max(1, int(min(POLL_MS, 1000 * left))))

    def _publish(self, entry: Entry) -> None:
        labels = entry.labels()
        self._outlet.publish(self._encode(topics.topic(entry.source, topics.FIGURE_GROUND), labels))
        self.frames += 1
        if self._previewer.due(entry.source):
            self._previewer.offer(entry.frame(), labels)
