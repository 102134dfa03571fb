"""Reads a source. It follows the labels too, so that only a few frames are ever under way."""

import logging
import time
from contextlib import closing
from dataclasses import replace
from functools import partial

from sfg_stream import topics
from sfg_stream.bus.transport import POLL_MS
from sfg_stream.config.plugins import prepare
from sfg_stream.errors import PeerLost
from sfg_stream.messages.control import STOPPED_EARLY
from sfg_stream.messages.labels import Labels
from sfg_stream.plugin import Capture, Source, Unreadable
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.live import NewestFrame
from sfg_stream.runtime.node import Node
from sfg_stream.runtime.pacing import Pacer, Shedder
from sfg_stream.runtime.right_view import right_view
from sfg_stream.runtime.sources import captures_of
from sfg_stream.stages.ingest import Ingest
from sfg_stream.text.redaction import redact

log = logging.getLogger(__name__)

_FILE_FRAMES_UNDER_WAY = 6


class IngestNode(Node):
    inputs = (topics.FIGURE_GROUND,)
    outputs = (topics.FRAMES,)
    per_source = read_only = True
    backlog = 8 * _FILE_FRAMES_UNDER_WAY

    def __init__(self, context: Context, /, shed_work: bool = True) -> None:
        super().__init__(context)
        (self._name,) = context.spec.sources
        section = context.config.sources[self._name]
        where = "source" if len(context.config.sources) == 1 else f"sources.{self._name}"
        self._open = partial(prepare("source", str(section.kind), section, where), str(section.uri))
        self._ingest = Ingest(self._name, section)
        self._pacer, self._shedder, self._shed_work = Pacer(), Shedder(), shed_work
        self._counts = context.meter.counts

    def run(self) -> None:
        self.context.subscribe()
        try:
            self._read(known_good=self.context.restarts > 0)
        except PeerLost:
            raise
        except Exception:
            # Winding down allows only seconds, and the frames before the bad one get their labels however slow.
            while len(self._pacer) and not (self.context.live and self._pacer.overdue(time.monotonic())):
                self._follow_labels(POLL_MS)
            raise
        self.context.end()
        while self.context.open_inputs:
            self._follow_labels(POLL_MS)

    def _read(self, known_good: bool) -> None:
        section = self.context.config.sources[self._name]
        with right_view(self._name, section, self._counts, known_good) as self._add_right:
            if self.context.live:
                with closing(NewestFrame(self._name, self._open, self._counts, known_good)) as newest:
                    self._run_live(newest)
            else:
                with closing(self._open()) as source:
                    self._run_file(source)

    def _run_file(self, source: Source) -> None:
        self._counts.total = source.total
        self.context.publisher.wait_for_subscribers()
        for seq, capture in enumerate(filter(None, captures_of(source))):
            while len(self._pacer) >= _FILE_FRAMES_UNDER_WAY:
                self._follow_labels(POLL_MS)
            if self.context.signals.drain:
                self._counts.total = None
                self.context.incomplete.setdefault(self._name, STOPPED_EARLY)
                return
            if isinstance(capture, Unreadable):
                log.warning("%s", capture.cause)
                self._counts.errors += 1
                self.context.incomplete.setdefault(self._name, redact(capture.cause))
            else:
                self._send(capture if capture.seq is not None else replace(capture, seq=seq))
            self._follow_labels(0)
        # The estimate becomes exact, so a file is finished when `frames` equals `total`.
        self._counts.total = self._counts.frames + len(self._pacer)

    def _run_live(self, newest: NewestFrame) -> None:
        signals = self.context.signals
        while not (newest.wait_until_open(POLL_MS / 1000) or signals.drain):
            signals.check()
        self.context.publisher.wait_for_subscribers()
        newest.start()
        while not (signals.drain or newest.ended):
            lost = self._pacer.overdue(time.monotonic())
            if not (lost or self._pacer.has_room(newest.interval)):
                self._follow_labels(POLL_MS, newest.interval)
                continue
            # With labels still to come, wait only briefly, so that their delay is measured well.
            if capture := newest.take(0.002 if len(self._pacer) and not lost else POLL_MS / 1000):
                lost = lost and self._still_overdue(newest.interval)
                # After a loss the stages may have seen different frames, and a reset keeps replay exact.
                self._send(replace(capture, reset=capture.reset or lost, shed=self._shedder.level))
            self._follow_labels(0, newest.interval)

    def _still_overdue(self, interval: float) -> bool:
        """The labels of a frame that was only slow may have come during the wait for the next."""
        for _ in range(len(self._pacer)):
            self._follow_labels(0, interval)
        return self._pacer.overdue(time.monotonic())

    def _send(self, capture: Capture) -> None:
        frame = self._ingest(self._add_right(capture))
        self._counts.shed += self.context.live and frame.header.shed > 0
        self._pacer.sent(frame.header.seq, time.monotonic())
        self.context.publish(self._name, topics.FRAMES, frame)

    def _follow_labels(self, timeout_ms: float, interval: float = 0.0) -> None:
        """`interval` is the time between the frames of a live source."""
        delivery = self.context.receive(timeout_ms)
        if not (delivery and isinstance(labels := delivery.message, Labels)):
            return
        now = time.monotonic()
        delay = self._pacer.labelled(labels.seq, now)
        self.context.meter.count_frame(delay or 0.0)
        if delay and interval and self._shed_work:
            before = self._shedder.level
            self._shedder.observe(labels.seq, delay / interval, now)
            if self._shedder.level > before:
                log.info("%s: can't keep up; shedding work (level %d)", self._name, self._shedder.level)
            elif before and not self._shedder.level:
                log.info("%s: no longer shedding work", self._name)
