"""How far each source of a publisher has got, for its heartbeats and its ends."""

import math
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sfg_stream import topics, wire
from sfg_stream.messages import EndOfStream, Heartbeat

_STALL_SECONDS, _STALL_INTERVALS = 2.0, 3


@dataclass
class _Progress:
    run: str = ""
    next_counter: int = 0
    labelled_at: float = -math.inf
    interval: float = math.inf
    previous_interval: float = 0.0

    @property
    def stalled(self) -> bool:
        # The shorter of two, so that one outage doesn't pass for a slow camera's pace.
        usual = min(self.interval, self.previous_interval)
        patience = max(_STALL_SECONDS, _STALL_INTERVALS * usual if math.isfinite(usual) else 0)
        return time.monotonic() - self.labelled_at > patience


class SourceStates:
    def __init__(self, sources: Sequence[str], live: Collection[str]) -> None:
        self.live = list(live)
        self.ended: dict[str, str] = {}
        """The sources that have ended, each with why it is incomplete, or with nothing."""
        self._progress = {source: _Progress() for source in sources}

    @property
    def running(self) -> list[str]:
        return [source for source in self._progress if source not in self.ended]

    def note(self, delivery: wire.Delivery) -> None:
        """Take note of a source's labels, or of their end."""
        progress, now = self._progress[topics.source_of(delivery.topic)], time.monotonic()
        progress.run = delivery.run
        progress.next_counter = delivery.counter + (not isinstance(delivery.message, EndOfStream))
        progress.previous_interval, progress.interval = progress.interval, now - progress.labelled_at
        progress.labelled_at = now

    def end_of(self, source: str, incomplete: str, failed: bool) -> wire.Delivery:
        last, progress = self.running == [source], self._progress[source]
        # A reader that doesn't know `incomplete` should not take such a stream for a whole one.
        end = EndOfStream(failed or (last and bool(incomplete)), last, incomplete=incomplete)
        return wire.Delivery(topics.topic(source, topics.FIGURE_GROUND), progress.run, progress.next_counter, end)

    def heartbeat(self, paced: bool, stopping: bool) -> Heartbeat:
        stalled = [source for source in self.running if source in self.live and self._progress[source].stalled]
        return Heartbeat(list(self._progress), paced, self.live, stalled, self.ended, stopping)
