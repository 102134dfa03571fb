"""Passes labels, previews and diagnostics on to outside subscribers."""

from contextlib import suppress

from sfg_stream import topics, wire
from sfg_stream.bus.links import Subscription
from sfg_stream.errors import MessageError
from sfg_stream.messages import Preview
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.outlet_node import OutletNode


class GatewayNode(OutletNode):
    def __init__(self, context: Context, /) -> None:
        config, graph = context.config, context.graph
        super().__init__(context, str(config.publish), 0 if context.restarts else config.wait_for)
        makers = [graph.previews_endpoint] if "previews" in graph.nodes else []
        self._previews = Subscription(context.transport, makers, context.spec.name, queue=4)

    def run(self) -> None:
        self.serve_until(lambda: self.outlet.ready)
        super().run()

    def deliver_labels(self, delivery: wire.Delivery) -> None:
        live = self.context.graph.live[topics.source_of(delivery.topic)]
        (self.outlet.offer if live else self.outlet.publish)(delivery.parts)
        super().deliver_labels(delivery)

    def serve(self, timeout_ms: int) -> None:
        super().serve(timeout_ms)
        # Previews are made only while somebody subscribes to them.
        self._previews.tap(filter(self.outlet.wants, map(topics.preview, self.context.spec.sources)))
        with suppress(MessageError):
            while delivery := self._previews.receive(0):
                if isinstance(delivery.message, Preview):
                    self.outlet.offer_if_wanted(delivery)

    def finish(self) -> None:
        self.outlet.flush()

    def close(self) -> None:
        self._previews.close()
        super().close()
