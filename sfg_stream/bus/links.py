"""Publishers and subscriptions between the nodes of a graph.

A node follows its subscription to a topic with a second one, to `~NAME/TOPIC`. Nothing is sent there: it tells
the publisher who has joined, and later who has left, so that neither the start nor the end needs a sleep.
"""

import logging
import math
import time
from collections.abc import Callable, Iterable, Mapping

import zmq

from sfg_stream import topics, wire
from sfg_stream.bus import by_reference
from sfg_stream.bus.connection import Connection
from sfg_stream.bus.transport import MAX_SUBSCRIPTION_BYTES, POLL_MS, Transport, receive_parts
from sfg_stream.errors import PeerLost
from sfg_stream.messages import EndOfStream

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 10
_SEND_QUEUE = 4


def _greeting(node: str, topic: str) -> bytes:
    return f"~{node}{topic}".encode()


def _is_in_process(endpoint: str) -> bool:
    return endpoint.startswith("inproc://")


class Publisher:
    """A lossless publisher waits for its slowest subscriber. Any other drops what a subscriber has no room for."""

    def __init__(
        self,
        transport: Transport,
        endpoint: str,
        subscribers: Mapping[str, Iterable[str]],
        lossless: bool,
        check_stop: Callable[[bool], None],
        compress: str = "none",
    ) -> None:
        """`subscribers` names the nodes to expect, by topic.

        `check_stop` is called during waits, and may raise. Its argument is true when there is no stream to finish
        in order, because it has yet to begin or has lost a subscriber.
        """
        options = {
            zmq.SNDHWM: _SEND_QUEUE,
            zmq.SNDTIMEO: POLL_MS,
            zmq.MAXMSGSIZE: MAX_SUBSCRIPTION_BYTES,
            zmq.XPUB_NODROP: int(lossless),
        }
        self._socket = transport.bind(zmq.XPUB, endpoint, options)
        self._topics = list(subscribers)
        self._expected = {_greeting(node, topic): node for topic, nodes in subscribers.items() for node in nodes}
        self._present: set[bytes] = set()
        self._lossless, self._check_stop = lossless, check_stop
        self._encoder, self._in_process = wire.Encoder(compress), _is_in_process(endpoint)
        self.begun = self._ended = False

    def wait_for_subscribers(self) -> None:
        complain_at = time.monotonic() + _PATIENCE_SECONDS
        self.note_subscribers()
        while absent := [greeting for greeting in self._expected if greeting not in self._present]:
            self._check_stop(not self.begun)
            if time.monotonic() > complain_at:
                complain_at = float("inf")
                log.info("still waiting for %s to subscribe to %s", self._expected[absent[0]], ", ".join(self._topics))
            self.note_subscribers(POLL_MS)
        self.begun = True

    def publish(self, topic: str, message: object) -> None:
        parts = self._pack(topic, message)
        while not self._send(parts, 0):
            self._check_stop(False)
            self.note_subscribers()

    def offer(self, topic: str, message: object) -> None:
        """Publish if that takes no waiting."""
        self._send(self._pack(topic, message), zmq.NOBLOCK)

    def note_subscribers(self, timeout_ms: int = 0) -> None:
        """Note who has joined or left. A lossless stream can't go on without one of its subscribers."""
        while parts := receive_parts(self._socket, timeout_ms):
            timeout_ms, joined, greeting = 0, parts[0].bytes[:1] == b"\1", parts[0].bytes[1:]
            if joined and greeting in self._expected:
                self._present.add(greeting)
            elif joined and greeting.startswith(b"~") and greeting.endswith(tuple(map(str.encode, self._topics))):
                stranger = greeting[1:].partition(b"/")[0].decode(errors="replace")
                log.warning("the node %.50r is not in this graph; give every node the same config", stranger)
            elif greeting in self._present:
                self._present.remove(greeting)
                if self._lossless and not self._ended:
                    self._check_stop(True)
                    raise PeerLost(f"the node '{self._expected[greeting]}' went away")

    def end(self, failure: str = "", patience: float = math.inf, incomplete: Mapping[str, str] | None = None) -> None:
        """End every topic, and wait up to `patience` seconds until the subscribers have read that far.

        `incomplete` says, by source, why frames are missing.
        """
        if self._ended:
            return
        if not failure:
            # A node that is being restarted must hear the end too.
            self.wait_for_subscribers()
        self._ended, give_up_at = True, time.monotonic() + patience
        # Repeated, because a full queue drops an end as it does anything else.
        while self._present and time.monotonic() < give_up_at:
            for topic in self._topics:
                lack = (incomplete or {}).get(topics.source_of(topic), "")
                self.offer(topic, EndOfStream(bool(failure), cause=failure, incomplete=lack))
            self.note_subscribers(POLL_MS)
            self._check_stop(False)

    def close(self) -> None:
        self._socket.close()

    def _pack(self, topic: str, message: object) -> wire.Parts:
        return (
            by_reference.pack(self._encoder.number(topic, message))
            if self._in_process
            else self._encoder(topic, message)
        )

    def _send(self, parts: wire.Parts, flags: int) -> bool:
        try:
            self._socket.send_multipart(parts, flags, copy=False)
        except zmq.Again:
            return False
        return True


class Subscription:
    def __init__(
        self, transport: Transport, endpoints: Iterable[str], node: str, queue: int, watched: bool = False
    ) -> None:
        """A `watched` one has a `connection`, and raises InputError if a publisher's keys don't fit."""
        endpoints, options = list(endpoints), {zmq.RCVHWM: queue, zmq.RECONNECT_IVL: 20}
        watched = watched and not all(map(_is_in_process, endpoints))
        self.connection = Connection(transport, zmq.SUB, endpoints, options) if watched else None
        self._socket = self.connection.socket if self.connection else transport.connect(zmq.SUB, endpoints, options)
        self._node = node
        self._tapped: set[str] = set()

    def join(self, topic: str) -> None:
        self._socket.subscribe(topic)
        self._socket.subscribe(_greeting(self._node, topic))

    def leave(self, topic: str) -> None:
        self._socket.unsubscribe(topic)
        self._socket.unsubscribe(_greeting(self._node, topic))

    def tap(self, wanted: Iterable[str]) -> None:
        """Take these topics from now on, in place of those tapped before, without their publishers waiting for that."""
        before, self._tapped = self._tapped, set(wanted)
        for topic in self._tapped - before:
            self._socket.subscribe(topic)
        for topic in before - self._tapped:
            self._socket.unsubscribe(topic)

    def receive(self, timeout_ms: float = POLL_MS) -> wire.Delivery | None:
        """Raises MessageError for a message that can't be read."""
        parts = self.connection.receive(timeout_ms) if self.connection else receive_parts(self._socket, timeout_ms)
        return by_reference.unpack(parts) if parts else None

    def close(self) -> None:
        (self.connection or self._socket).close()
