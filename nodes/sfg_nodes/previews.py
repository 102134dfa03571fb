"""Makes previews while somebody asks for them, and plays a file at its own speed for someone who only watches."""

import logging
import sys
import time

from sfg_stream import topics, wire
from sfg_stream.bus.endpoints import to_listen_on
from sfg_stream.config.effective import label_settings
from sfg_stream.messages.labels import Labels
from sfg_stream.outputs.previews import Previewer
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.graph import STAGES, Graph
from sfg_stream.runtime.metronome import Metronome
from sfg_stream.runtime.outlet_node import OutletNode
from sfg_stream.viewer.frame_tap import FrameTap

log = logging.getLogger(__name__)

# A file at full speed keeps every core busy, so each preview that a browser draws is taken from the graph.
_PREVIEW_RATE, _FULL_SPEED_PREVIEW_RATE = 30, 2
_FRAME_LEAD_SECONDS = 0.05
_LONGEST_GAP_SECONDS = 2.0
_VIEWER_PATIENCE_SECONDS = 2


class PreviewsNode(OutletNode):
    outputs = (topics.PREVIEWS_END,)

    def __init__(self, context: Context, /, playback: bool | None = None) -> None:
        """With `playback`, files run at their own speed and only while watched; `_is_for_watching` is the default."""
        graph, sources = context.graph, context.spec.sources
        super().__init__(context, to_listen_on(graph.previews_endpoint), 0)
        self._live = all(graph.live.values())
        self._playback = (_is_for_watching(graph) if playback is None else playback) and not context.live
        self._metronomes = {source: Metronome(longest_gap=_LONGEST_GAP_SECONDS) for source in sources}
        rate = _PREVIEW_RATE if self._live else _FULL_SPEED_PREVIEW_RATE
        self._previewer = Previewer(self.outlet, label_settings(context.config), rate)
        self._taps = {source: FrameTap(context, source) for source in sources}
        self._page_was_open = False

    def run(self) -> None:
        if self._playback:
            self.context.publisher.wait_for_subscribers()
            log.info("the file plays while the page is open")
            self.serve_until(lambda: all(tap.misses_none for tap in self._taps.values()))
        super().run()
        self.context.end(patience=_VIEWER_PATIENCE_SECONDS)

    def deliver_labels(self, delivery: wire.Delivery) -> None:
        if self._playback:
            # The graph waits behind these labels, and the metronome starts afresh after the wait.
            self.serve_until(self._anyone_watching)
            due = self._metronomes[topics.source_of(delivery.topic)].due_at(delivery.message.stamp.seconds)
            self.serve_until(lambda: time.monotonic() >= due and self._anyone_watching())
        super().deliver_labels(delivery)

    def receive(self, message: Labels) -> None:
        tap = self._taps.get(message.source)
        if tap and (pair := tap.pair(message)) and (self._playback or self._previewer.due(message.source)):
            self._previewer.offer(*pair)

    def serve(self, timeout_ms: int) -> None:
        super().serve(timeout_ms)
        self._page_was_open = self._page_was_open or self._page_is_open()
        for source, tap in self._taps.items():
            # A live frame costs little to take, and by the time its labels come it is too late to ask.
            steady = self._live and self._previewer.wanted(source)
            tap.let_flow(self._playback or steady or self._previewer.due(source, _FRAME_LEAD_SECONDS))

    def finish(self) -> None:
        context = self.context
        if context.signals.drain:
            return
        if self._playback:
            log.info("finished; close the page to quit")
            self.serve_until(lambda: not self._page_is_open())
        elif context.config.view and not (self._page_was_open or context.live):
            log.info("the run ended before the page was opened; --record it, and `sfg view` the recording")

    def close(self) -> None:
        for tap in self._taps.values():
            tap.close()
        super().close()

    def _anyone_watching(self) -> bool:
        return any(map(self._previewer.wanted, self._taps))

    def _page_is_open(self) -> bool:
        """An open page asks for the diagnostics even while it is paused."""
        return self.outlet.wants(topics.DIAGNOSTICS)


def _is_for_watching(graph: Graph) -> bool:
    """Whether someone at a terminal has the page as the only output, so that waiting costs nothing."""
    others = [node for node in graph.nodes.values() if node.kind not in STAGES]
    return {node.kind for node in others} == {"previews", "viewer"} and sys.stderr.isatty()
