"""A node's connection to the rest of its graph."""

import logging
import math
import time
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace

from sfg_stream import topics, wire
from sfg_stream.bus.links import Publisher, Subscription
from sfg_stream.bus.transport import POLL_MS, Transport
from sfg_stream.errors import MessageError, PeerLost, SfgError
from sfg_stream.messages import Diagnostics, EndOfStream
from sfg_stream.runtime.graph import Graph, NodeSpec
from sfg_stream.runtime.signals import Aborted, Signals

log = logging.getLogger(__name__)

_REPORT_SECONDS = 0.25
_FILE_QUEUE, _DIAGNOSTICS_QUEUE = 4, 16
_WIND_DOWN_SECONDS = 5
# The first frames may wait for kernels to compile, and those queued behind them then come in a burst.
_WARM_UP_FRAMES = 8


class Meter:
    """Keeps a node's diagnostics."""

    def __init__(self, node: str) -> None:
        self.counts = Diagnostics(node)
        self._first_at = self._last_at = self._busy = 0.0
        self._reported_at, self._reported_frames, self._reported_busy = time.monotonic(), 0, 0.0

    def count_frame(self, seconds: float) -> None:
        self._last_at = time.monotonic()
        if self.counts.frames < _WARM_UP_FRAMES:
            self._first_at = self._last_at
        self._busy += seconds
        self.counts.frames += 1

    def report_if_due(self) -> Diagnostics | None:
        now = time.monotonic()
        if now - self._reported_at < _REPORT_SECONDS:
            return None
        frames, busy = self.counts.frames - self._reported_frames, self._busy - self._reported_busy
        report = replace(self.counts, rate=frames / (now - self._reported_at), latency=busy / max(frames, 1))
        self._reported_at, self._reported_frames, self._reported_busy = now, self.counts.frames, self._busy
        return report

    def summary(self) -> Diagnostics:
        """With a rate that leaves start-up out."""
        frames, seconds = self.counts.frames, self._last_at - self._first_at
        rate = (frames - _WARM_UP_FRAMES) / seconds if seconds else 0
        return replace(self.counts, rate=rate, latency=self._busy / max(frames, 1))


def subscribe_to_diagnostics(graph: Graph, transport: Transport) -> Subscription:
    subscription = Subscription(transport, map(graph.endpoint, graph.nodes.values()), "", _DIAGNOSTICS_QUEUE)
    subscription.tap([topics.DIAGNOSTICS])
    return subscription


class Context:
    def __init__(self, spec: NodeSpec, graph: Graph, transport: Transport, signals: Signals, meter: Meter) -> None:
        self.spec, self.graph, self.transport, self.signals, self.meter = spec, graph, transport, signals, meter
        self.config = graph.config
        self.live = graph.is_live(spec)
        self.restarts = 0
        self.open_inputs: set[str] = set()
        self.incomplete: dict[str, str] = {}
        """By source, why its stream lacks frames. It is known once an input has ended, and passed on by `end`."""
        self._losses = wire.LossCounter(from_start=not self.live)
        self._upstream = [node for node in graph.nodes.values() if set(node.outputs) & set(spec.inputs)]
        self._ended_inputs: set[str] = set()
        self._failure: PeerLost | None = None
        self._give_up_at = float("inf")
        expected = {topic: [node.name for node in graph.subscribers(topic)] for topic in spec.outputs}
        self.publisher = Publisher(
            transport, graph.listen_address(spec), expected, not self.live, self._check_stop, graph.compression(spec)
        )
        queue = spec.backlog if self.live or spec.kind == "ingest" else _FILE_QUEUE
        endpoints = map(graph.endpoint, self._upstream)
        self._subscription = Subscription(transport, endpoints, spec.name, queue, watched=True)
        # Apart from the inputs, so that a report never takes a frame's place in a queue.
        self._diagnostics = subscribe_to_diagnostics(graph, transport) if topics.DIAGNOSTICS in spec.streams else None
        self._inputs_turn = False

    def subscribe(self) -> None:
        """Join the input topics, which lets their publishers start."""
        for topic in self.spec.inputs:
            self._subscription.join(topic)
        self.open_inputs = set(self.spec.inputs)

    def publish(self, source: str, stream: str, message: object) -> None:
        self.publisher.publish(topics.topic(source, stream), message if self.spec.read_only else deepcopy(message))

    def receive(self, timeout_ms: float = POLL_MS) -> wire.Delivery | None:
        """The next input, or None after `timeout_ms`. Call it often: it also reports, and stops the node if told to."""
        self._check_stop()
        if report := self.meter.report_if_due():
            self.publisher.note_subscribers()
            self.publisher.offer(topics.DIAGNOSTICS, report)
        # The two take turns, so that a slow node starves neither.
        inputs_turn, self._inputs_turn = self._inputs_turn, False
        if not inputs_turn and (delivery := self.receive_diagnostics()):
            self._inputs_turn = True
            return delivery
        try:
            delivery = self._subscription.receive(0 if inputs_turn else timeout_ms)
            if delivery is None or delivery.topic not in self.open_inputs:
                return None
            self._admit(delivery)
        except MessageError as error:
            if not self.meter.counts.errors:
                log.warning("%s: dropped a message, and will only count any more: %s", self.spec.name, error)
            self.meter.counts.errors += 1
            return None
        asked_for = topics.stream_of(delivery.topic) in self.spec.streams
        return delivery if asked_for or isinstance(delivery.message, EndOfStream) else None

    def receive_diagnostics(self) -> wire.Delivery | None:
        """The next report that is waiting, if this node takes them."""
        with suppress(MessageError):
            delivery = self._diagnostics.receive(0) if self._diagnostics else None
            if delivery and isinstance(delivery.message, Diagnostics):
                return delivery
        return None

    def end(self, patience: float = math.inf) -> None:
        """End this node's topics, and wait up to `patience` seconds until their subscribers have read that far."""
        self.publisher.end(patience=patience, incomplete=self.incomplete)

    def wind_down(self, failure: str) -> None:
        """Pass a failure on, behind the frames already sent, so that those still reach the outputs.

        The stages form a ring, in which a node that left early would cut those frames off. So each stays until the
        failure has come round to it.
        """
        self._give_up_at = time.monotonic() + _WIND_DOWN_SECONDS
        with suppress(Aborted, SfgError):
            self.publisher.end(failure)
            while self.feeds_others and self.open_inputs:
                self.receive()

    @property
    def feeds_others(self) -> bool:
        return self.publisher.begun and any(map(self.graph.subscribers, self.spec.outputs))

    def close(self) -> None:
        self._subscription.close()
        if self._diagnostics:
            self._diagnostics.close()
        self.publisher.close()

    def _check_stop(self, nothing_to_finish: bool = False) -> None:
        self.signals.check()
        if nothing_to_finish and self.signals.drain:
            raise Aborted
        if time.monotonic() > self._give_up_at:
            raise self._failure or Aborted
        if connection := self._subscription.connection:
            connection.check()
            if connection.breaks and not self.live:
                self._check_publishers(connection.breaks)

    def _check_publishers(self, gone: int) -> None:
        """A publisher stays until we have read its end, so any that leaves before has failed."""
        owing = [node.name for node in self._upstream if set(node.outputs) & set(self.spec.inputs) - self._ended_inputs]
        if gone > len(self._upstream) - len(owing):
            if self.signals.drain:
                raise Aborted
            raise PeerLost(f"lost the node '{' or '.join(owing)}', and a file run can't go on without it")

    def _end_input(self, topic: str, end: EndOfStream) -> None:
        self.open_inputs.remove(topic)
        self._ended_inputs.add(topic)
        self._subscription.leave(topic)
        if end.incomplete:
            self.incomplete.setdefault(topics.source_of(topic), end.incomplete)
        if end.failed and not self._failure:
            self._failure = PeerLost(end.cause)
            self._give_up_at = min(self._give_up_at, time.monotonic() + _WIND_DOWN_SECONDS)
        # A node that takes both frames and labels still has labels coming when the frames fail.
        if self._failure and topics.source_of(topic) not in map(topics.source_of, self.open_inputs):
            raise self._failure

    def _admit(self, delivery: wire.Delivery) -> None:
        topic, message = delivery.topic, delivery.message
        if isinstance(message, EndOfStream):
            self._end_input(topic, message)
        elif not isinstance(message, topics.TYPES.get(topics.stream_of(topic), object)):
            raise MessageError(f"{topic} doesn't carry {type(message).__name__}")
        missed, restarts = self._losses.missed, self._losses.restarts
        self._losses.see(delivery)
        self.meter.counts.drops += self._losses.missed - missed
        broken = (missed, restarts) != (self._losses.missed, self._losses.restarts)
        if broken and not self.graph.live[topics.source_of(topic)]:
            raise PeerLost(f"messages on {topic} were lost, and a file run may lose none")
