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
            all(graph.live.values()),
            context.signals.check,
        )
        self._latest: dict[str, wire.Delivery] = {}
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

    def deliver(self, delivery: wire.Delivery) -> None:
        self._latest[delivery.topic] = delivery
        if isinstance(delivery.message, EndOfStream):
            end = EndOfStream(last=not self.context.open_inputs)
            self._outlet.publish(wire.encode(delivery.topic, end, delivery.run, delivery.counter))
            if end.last:
                self._outlet.flush()
        elif self.context.graph.live[topics.source_of(delivery.topic)]:
            self._outlet.offer(delivery.parts)
        else:
            self._outlet.publish(delivery.parts)
        super().deliver(delivery)

    def tick(self) -> None:
        self._outlet.serve()
        with suppress(MessageError):
            while report := self._diagnostics.receive(0):
                if self._outlet.wants(topics.DIAGNOSTICS):
                    self._outlet.offer(report.parts)

    def close(self) -> None:
        signals = self.context.signals
        # A run that is cut short on purpose, or by a failure, is not coming back. One that is killed may be.
        for topic in self.context.spec.inputs if signals.failed or (signals.drain and signals.abort) else ():
            latest = self._latest.get(topic)
            run, counter = (latest.run, latest.counter + 1) if latest else ("", 0)
            self._outlet.offer(wire.encode(topic, EndOfStream(signals.failed), run, counter))
        self._diagnostics.close()
        self._outlet.close()
