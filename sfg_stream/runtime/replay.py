"""Publishing a recording's labels as a running graph would."""

import logging
import time

from sfg_stream import topics, wire
from sfg_stream.bus.outlet import Outlet
from sfg_stream.bus.transport import POLL_MS
from sfg_stream.errors import MessageError
from sfg_stream.messages.control import STOPPED_EARLY
from sfg_stream.outputs.previews import Previewer
from sfg_stream.recording.reader import Entry, RecordingReader
from sfg_stream.runtime.metronome import Metronome
from sfg_stream.runtime.signals import Aborted, Signals

log = logging.getLogger(__name__)


class Player:
    def __init__(self, recording: RecordingReader, outlet: Outlet, signals: Signals, rate: float) -> None:
        """At a `rate` of 2 time passes twice as fast, and at 0 there are no pauses."""
        self._recording, self._outlet, self._signals = recording, outlet, signals
        self._encoder, self._metronome = wire.Encoder(), Metronome(rate)
        self._previewer = Previewer(outlet, recording.config)
        self.frames = 0
        self.problems: list[str] = []
        """What could not be read. Each is reported once, however often a loop comes by."""

    def run(self, start: float, end: float, loop: bool) -> None:
        """Until the end, or until the signals say to abort, which is how a loop normally ends."""
        self._report(self._recording.problems)
        try:
            while not self._outlet.ready:
                self._serve(POLL_MS)
            self._play(start, end)
            while loop and self.frames:
                self._play(start, end)
            for source in self._recording.sources:
                self._outlet.end(source, self._damage)
            self._outlet.flush()
        except Aborted:
            self._outlet.cut_short(incomplete=self._damage or ("" if loop else STOPPED_EARLY))

    @property
    def _damage(self) -> str:
        return self.problems[0] if self.problems else ""

    def _play(self, start: float, end: float) -> None:
        for index, entry in enumerate(self._recording.entries(start, end)):
            due = self._metronome.due_at(entry.time, starts_over=index == 0)
            self._serve(0)
            while (left := due - time.monotonic()) > 0:
                self._serve(max(1, int(min(POLL_MS, 1000 * left))))
            try:
                self._publish(entry)
            except MessageError as error:
                self._report([f"the frame at {entry.time:.3f} s can't be read: {error}"])
        self._report(self._recording.problems)

    def _serve(self, timeout_ms: int) -> None:
        self._signals.check()
        self._outlet.serve(timeout_ms)

    def _report(self, problems: list[str]) -> None:
        for problem in problems:
            if problem not in self.problems:
                self.problems.append(problem)
                log.warning("%s", problem)

    def _publish(self, entry: Entry) -> None:
        labels = entry.labels()
        delivery = self._encoder.number(topics.topic(entry.source, topics.FIGURE_GROUND), labels)
        self._outlet.sources.note(delivery)
        self._outlet.publish(delivery.parts)
        self.frames += 1
        if self._previewer.due(entry.source):
            self._previewer.offer(entry.frame(), labels)
