"""Passes labels and diagnostics on to outside subscribers."""

from contextlib import suppress

from sfg_stream import topics, wire
from sfg_stream.bus.links import Subscription
from sfg_stream.bus.outlet import Outlet
from sfg_stream.bus.transport import POLL_MS
from sfg_stream.errors import MessageError
from sfg_stream.messages import EndOfStream
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.node import Node


class GatewayNode(Node):
    inputs = (topics.FIGURE_GROUND,)
    backlog = 64

    def __init__(self, context: Context, /) -> None:
        super().__init__(context)
        config, graph = context.config, context.graph
        self._outlet = Outlet(
            context.transport,
            str(config.publish),
            context.spec.sources,
            0 if context.restarts else config.wait_for,
            context.live,
            context.signals.check,
        )
        self._diagnostics = Subscription(context.transport, map(graph.endpoint, graph.nodes.values()), "gateway", 16)
        self._diagnostics.join(topics.DIAGNOSTICS)

    def run(self) -> None:
        while not (self._outlet.ready or self.context.signals.drain):
            self.context.signals.check()
            self._outlet.serve(POLL_MS)
        try:
            super().run()
        except Exception:
            self.context.signals.failed = True
            raise
        self._outlet.flush()

    def deliver(self, delivery: wire.Delivery) -> None:
        parts = delivery.parts
        if isinstance(delivery.message, EndOfStream):
            end = EndOfStream(last=not self.context.open_inputs)
            parts = wire.encode(delivery.topic, end, delivery.run, delivery.counter)
        self._outlet.publish(parts)
        super().deliver(delivery)

    def tick(self) -> None:
        self._outlet.serve()
        with suppress(MessageError):
            while report := self._diagnostics.receive(0):
                if self._outlet.wants(topics.DIAGNOSTICS):
                    self._outlet.offer(report.parts)

    def close(self) -> None:
        if self.context.signals.failed:
            for topic in self.context.spec.inputs:
                self._outlet.offer(wire.Encoder()(topic, EndOfStream(failed=True)))
        self._diagnostics.close()
        self._outlet.close()
