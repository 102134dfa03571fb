"""Serves the graph's figures to Prometheus, and its health to whatever restarts it."""

import logging

from sfg_stream import topics, wire
from sfg_stream.bus.endpoints import Port, is_loopback, url_of
from sfg_stream.config.schema import Positive
from sfg_stream.export.prometheus import Monitor, serving
from sfg_stream.messages import Diagnostics, EndOfStream
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.node import Node

log = logging.getLogger(__name__)


class MetricsNode(Node):
    inputs = (topics.FIGURE_GROUND, topics.DIAGNOSTICS)
    backlog = 64
    read_only = expendable = True

    def __init__(self, context: Context, /, host: str = "127.0.0.1", port: Port = 9464, max_age: Positive = 10) -> None:
        """A source is unhealthy once it has given no labels for `max_age` seconds."""
        super().__init__(context)
        self._host, self._port = host, port
        self._monitor = Monitor(context.spec.sources, context.graph.nodes, max_age)

    def run(self) -> None:
        with serving(self._monitor, self._host, self._port) as port:
            log.info("metrics at %s/metrics", url_of("http", self._host, port))
            if not is_loopback(self._host):
                log.warning("anyone who can reach that address can read them")
            super().run()

    def deliver(self, delivery: wire.Delivery) -> None:
        if isinstance(delivery.message, Diagnostics):
            self._monitor.note_report(delivery.message, delivery.run)
        elif isinstance(delivery.message, EndOfStream):
            self._monitor.note_end(topics.source_of(delivery.topic))
        else:
            self._monitor.note_labels(topics.source_of(delivery.topic))
            super().deliver(delivery)
