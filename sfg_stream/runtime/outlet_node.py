"""A node that serves readers outside the graph."""

import time
from collections.abc import Callable

from sfg_stream import topics, wire
from sfg_stream.bus.outlet import Outlet
from sfg_stream.messages import Diagnostics, EndOfStream
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.node import Node

_SERVICE_SECONDS = 0.02
_STEP_MS = 5


class OutletNode(Node):
    """Tells its readers how the sources and the nodes are doing, and how they end. Subclasses send the rest."""

    inputs = (topics.FIGURE_GROUND, topics.DIAGNOSTICS)
    backlog = 64
    read_only = True

    def __init__(self, context: Context, endpoint: str, wait_for: int, /) -> None:
        super().__init__(context)
        sources = context.spec.sources
        live = [source for source in sources if context.graph.live[source]]
        self.outlet = Outlet(context.transport, endpoint, sources, wait_for, live, context.signals.check)
        self._next_service = 0.0
        self._finished = False

    def run(self) -> None:
        try:
            super().run()
        except Exception:
            self.context.signals.failed = True
            raise

    def finish(self) -> None:
        """Called once every source has ended."""

    def deliver(self, delivery: wire.Delivery) -> None:
        if isinstance(delivery.message, Diagnostics):
            self.outlet.offer_if_wanted(delivery)
            return
        self.outlet.sources.note(delivery)
        if isinstance(delivery.message, EndOfStream):
            self.outlet.end(topics.source_of(delivery.topic), delivery.message.incomplete)
            if not self.outlet.sources.running:
                self.finish()
                self._finished = True
        else:
            self.deliver_labels(delivery)

    def deliver_labels(self, delivery: wire.Delivery) -> None:
        super().deliver(delivery)

    def tick(self) -> None:
        if time.monotonic() >= self._next_service:
            self.serve(0)

    def serve(self, timeout_ms: int) -> None:
        self._next_service = time.monotonic() + _SERVICE_SECONDS
        self.outlet.serve(timeout_ms)
        while report := self.context.receive_diagnostics():
            self.outlet.offer_if_wanted(report)

    def serve_until(self, condition: Callable[[], bool]) -> None:
        while not (condition() or self.context.signals.check()):
            self.serve(_STEP_MS)

    def close(self) -> None:
        signals = self.context.signals
        # A run that is cut short on purpose, or by a failure, is not coming back. One that is killed may be.
        if (signals.failed or signals.drain) and not self._finished:
            self.outlet.cut_short(signals.failed)
        self.outlet.close()
