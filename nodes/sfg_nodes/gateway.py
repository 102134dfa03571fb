"""Passes labels and diagnostics on to outside subscribers, and makes previews for those who ask."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

from sfg_stream import topics, wire
from sfg_stream.bus.endpoints import to_listen_on
from sfg_stream.bus.links import Subscription
from sfg_stream.bus.outlet import Outlet
from sfg_stream.config.effective import label_settings
from sfg_stream.errors import MessageError
from sfg_stream.messages import EndOfStream
from sfg_stream.messages.labels import Labels
from sfg_stream.outputs.previews import Previewer
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.node import Node
from sfg_stream.viewer.frame_tap import FrameTap
from sfg_stream.viewer.link import viewer_endpoint
from sfg_stream.viewer.playback import Metronome, is_for_watching

log = logging.getLogger(__name__)

# A file at full speed keeps every core busy, so each preview that a browser draws is taken from the graph.
_PREVIEW_RATE, _FULL_SPEED_PREVIEW_RATE = 30, 2
_FRAME_LEAD_SECONDS = 0.05
_SERVICE_SECONDS = 0.02
_STEP_MS = 5
_VIEWER_PATIENCE_SECONDS = 2


class GatewayNode(Node):
    inputs = (topics.FIGURE_GROUND,)
    outputs = (topics.LIFELINE,)
    backlog = 64
    read_only = True

    def __init__(self, context: Context, /, playback: bool | None = None) -> None:
        """With `playback`, files run at their own speed and only while watched; `is_for_watching` is the default."""
        super().__init__(context)
        config, graph = context.config, context.graph
        self._live = all(graph.live.values())
        self._public = (
            [self._open(config.publish, 0 if context.restarts else config.wait_for)] if config.publish else []
        )
        self._outlets = self._public + ([self._open(to_listen_on(viewer_endpoint(graph)), 0)] if config.view else [])
        playback = is_for_watching(graph) if playback is None else playback
        self._metronome = Metronome() if playback and not context.live else None
        rate = _PREVIEW_RATE if self._live else _FULL_SPEED_PREVIEW_RATE
        self._previewer = Previewer(self._outlets, label_settings(config), rate)
        self._taps = {source: FrameTap(context, source) for source in context.spec.sources}
        self._latest: dict[str, wire.Delivery] = {}
        self._watched = self._ended = False
        self._next_service = 0.0
        self._diagnostics = Subscription(context.transport, map(graph.endpoint, graph.nodes.values()), "gateway", 16)
        self._diagnostics.join(topics.DIAGNOSTICS)

    def run(self) -> None:
        self._serve_until(lambda: all(outlet.ready for outlet in self._public))
        if self._metronome:
            self.context.publisher.wait_for_subscribers()
            log.info("the file plays while the page is open")
            self._serve_until(self._anyone_playing)
        try:
            super().run()
        except Exception:
            self.context.signals.failed = True
            raise
        if not self.context.signals.drain:
            self._see_the_page_out()
        self.context.publisher.end(patience=_VIEWER_PATIENCE_SECONDS)

    def deliver(self, delivery: wire.Delivery) -> None:
        self._latest[delivery.topic] = delivery
        if isinstance(delivery.message, EndOfStream):
            self._end(delivery)
            return
        if self._metronome:
            self._wait_to_show(delivery.message, self._metronome)
        live = self.context.graph.live[topics.source_of(delivery.topic)]
        for outlet in self._public:
            (outlet.offer if live else outlet.publish)(delivery.parts)
        super().deliver(delivery)

    def receive(self, message: Labels) -> None:
        tap = self._taps.get(message.source)
        if tap and (pair := tap.pair(message)) and (self._metronome or self._previewer.due(message.source)):
            self._previewer.offer(*pair)

    def tick(self) -> None:
        if time.monotonic() >= self._next_service:
            self._serve(0)

    def close(self) -> None:
        signals = self.context.signals
        # A run that is cut short on purpose, or by a failure, is not coming back. One that is killed may be.
        if signals.failed or (signals.drain and not self._ended):
            self._end_side_topics(signals.failed)
            for topic in self.context.spec.inputs:
                latest = self._latest.get(topic)
                run, counter = (latest.run, latest.counter + 1) if latest else ("", 0)
                for outlet in self._public:
                    outlet.offer(wire.encode(topic, EndOfStream(signals.failed), run, counter))
        self._diagnostics.close()
        for tap in self._taps.values():
            tap.close()
        for outlet in self._outlets:
            outlet.close()

    def _open(self, endpoint: str, wait_for: int) -> Outlet:
        context = self.context
        return Outlet(context.transport, endpoint, context.spec.sources, wait_for, self._live, context.signals.check)

    def _end(self, delivery: wire.Delivery) -> None:
        end = EndOfStream(last=not self.context.open_inputs)
        for outlet in self._public:
            outlet.end(wire.encode(delivery.topic, end, delivery.run, delivery.counter))
        if end.last:
            self._ended = True
            self._end_side_topics(failed=False)
            for outlet in self._public:
                outlet.flush()

    def _end_side_topics(self, failed: bool) -> None:
        for topic in (*map(topics.preview, self._taps), topics.DIAGNOSTICS):
            self._offer_if_wanted(topic, wire.encode(topic, EndOfStream(failed), "", 0))

    def _offer_if_wanted(self, topic: str, parts: wire.Parts) -> None:
        for outlet in self._outlets:
            if outlet.wants(topic):
                outlet.offer(parts)

    def _see_the_page_out(self) -> None:
        if self._metronome:
            log.info("finished; close the page to quit")
            self._serve_until(lambda: not self._page_open())
        elif self.context.config.view and not (self._watched or self.context.live):
            log.info("the run ended before the page was opened; --record it, and `sfg view` the recording")

    def _wait_to_show(self, labels: Labels, metronome: Metronome) -> None:
        self._serve_until(self._anyone_playing)
        due = metronome.due_at(labels)
        self._serve_until(lambda: time.monotonic() >= due)

    def _anyone_playing(self) -> bool:
        return any(map(self._previewer.wanted, self._taps))

    def _page_open(self) -> bool:
        return any(outlet.wants(topics.DIAGNOSTICS) for outlet in self._outlets)

    def _serve(self, timeout_ms: int) -> None:
        self._next_service = time.monotonic() + _SERVICE_SECONDS
        for outlet in self._outlets:
            outlet.serve(timeout_ms)
        self._watched = self._watched or self._page_open()
        for source, tap in self._taps.items():
            # A live frame costs little to take, and by the time its labels come it is too late to ask.
            steady = self._live and self._previewer.wanted(source)
            tap.let_flow(bool(self._metronome) or steady or self._previewer.due(source, _FRAME_LEAD_SECONDS))
        with suppress(MessageError):
            while report := self._diagnostics.receive(0):
                self._offer_if_wanted(topics.DIAGNOSTICS, report.parts)

    def _serve_until(self, condition: Callable[[], bool]) -> None:
        while not (condition() or self.context.signals.drain):
            self.context.signals.check()
            self._serve(_STEP_MS)
