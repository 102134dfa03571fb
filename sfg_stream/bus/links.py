"""Publishers and subscriptions between the nodes of a graph.

A node follows its subscription to a topic with a second one, to `~NAME/TOPIC`. Nothing is sent there: it tells
the publisher who has joined, and later who has left, so that neither the start nor the end needs a sleep.
"""

from collections.abc import Callable, Iterable, Mapping

import zmq

from sfg_stream import wire
from sfg_stream.bus.transport import POLL_MS, Transport, receive_parts
from sfg_stream.errors import PeerLost
from sfg_stream.messages import EndOfStream

_SEND_QUEUE = 4


def _greeting(node: str, topic: str) -> bytes:
    return f"~{node}{topic}".encode()


class Publisher:
    """A lossless publisher waits for its slowest subscriber. Any other drops what a subscriber has no room for."""

    def __init__(
        self,
        transport: Transport,
        endpoint: str,
        subscribers: Mapping[str, Iterable[str]],
        lossless: bool,
        check_stop: Callable[[], None],
    ) -> None:
        """`subscribers` names the nodes to expect, by topic. `check_stop` is called during waits, and may raise."""
        options = {zmq.SNDHWM: _SEND_QUEUE, zmq.SNDTIMEO: POLL_MS, zmq.XPUB_NODROP: int(lossless)}
        self._socket = transport.bind(zmq.XPUB, endpoint, options)
        self._topics = list(subscribers)
        self._expected = {_greeting(node, topic): node for topic, nodes in subscribers.items() for node in nodes}
        self._present: set[bytes] = set()
        self._lossless, self._check_stop = lossless, check_stop
        self._encode = wire.Encoder()
        self._ended = False

    def wait_for_subscribers(self) -> None:
        while len(self._present) < len(self._expected):
            self._check_stop()
            self.take_roll(POLL_MS)

    def publish(self, topic: str, message: object) -> None:
        parts = self._encode(topic, message)
        while not self._send(parts, 0):
            self._check_stop()

    def offer(self, topic: str, message: object) -> None:
        """Publish if that takes no waiting."""
        self._send(self._encode(topic, message), zmq.NOBLOCK)

    def take_roll(self, timeout_ms: int = 0) -> None:
        """Note who has joined or left. A lossless stream can't go on without one of its subscribers."""
        while parts := receive_parts(self._socket, timeout_ms):
            timeout_ms, joined, greeting = 0, parts[0].bytes[:1] == b"\1", parts[0].bytes[1:]
            if joined and greeting in self._expected:
                self._present.add(greeting)
            elif greeting in self._present:
                self._present.remove(greeting)
                if self._lossless and not self._ended:
                    raise PeerLost(f"the node '{self._expected[greeting]}' went away")

    def end(self, failed: bool = False) -> None:
        """End every topic, and wait until the subscribers have read that far. After a failure, wait only briefly."""
        if self._ended:
            return
        if not failed:
            self.take_roll()
        self._ended = True
        # Repeated, because a full queue drops an end as it does anything else.
        while self._present:
            for topic in self._topics:
                self.offer(topic, EndOfStream(failed))
            self.take_roll(POLL_MS)
            if failed:
                return
            self._check_stop()

    def close(self) -> None:
        self._socket.close()

    def _send(self, parts: wire.Parts, flags: int) -> bool:
        try:
            self._socket.send_multipart(parts, flags, copy=False)
        except zmq.Again:
            return False
        return True


class Subscription:
    def __init__(self, transport: Transport, endpoints: Iterable[str], node: str, queue: int) -> None:
        self._socket = transport.connect(zmq.SUB, endpoints, {zmq.RCVHWM: queue, zmq.RECONNECT_IVL: 20})
        self._node = node

    def join(self, topic: str) -> None:
        self._socket.subscribe(topic)
        self._socket.subscribe(_greeting(self._node, topic))

    def leave(self, topic: str) -> None:
        self._socket.unsubscribe(topic)
        self._socket.unsubscribe(_greeting(self._node, topic))

    def receive(self, timeout_ms: float = POLL_MS) -> wire.Delivery | None:
        """Raises MessageError for a message that can't be read."""
        parts = receive_parts(self._socket, timeout_ms)
        return wire.decode(parts) if parts else None

    def close(self) -> None:
        self._socket.close()
