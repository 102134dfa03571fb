"""Following any public topic as it is on the wire, for `sfg topic`."""

import time
from collections.abc import Iterator

import zmq

from sfg_stream import topics, wire
from sfg_stream.bus.connection import Connection
from sfg_stream.bus.transport import POLL_MS, Transport
from sfg_stream.client.ending import Ending
from sfg_stream.errors import InputError, SfgError
from sfg_stream.messages import EndOfStream, Heartbeat
from sfg_stream.text.wording import suggest


class Listener:
    """Creating one waits for the publisher. Any wait raises SfgError after `timeout` seconds without a sign of it."""

    def __init__(self, transport: Transport, endpoint: str, timeout: float) -> None:
        self._connection = Connection(transport, zmq.SUB, [endpoint], {zmq.RCVHWM: 64})
        self._connection.socket.subscribe(topics.HEARTBEAT)
        self._endpoint, self._timeout, self._heard_at = endpoint, timeout, time.monotonic()
        while not ((delivery := self._receive()) and isinstance(delivery.message, Heartbeat)):
            pass
        self.topics = topics.public(delivery.message.sources)
        """Each with the type of its messages."""

    def follow(self, topic: str | None) -> Iterator[wire.Delivery | None]:
        """A topic's messages, or every source's labels, until their end. Gives None now and then while none come."""
        if topic is not None and topic not in self.topics:
            raise InputError(f"unknown topic '{topic}'; {suggest(topic, self.topics)}")
        names = {topic} if topic else {name for name, kind in self.topics.items() if kind == "labels"}
        self._connection.socket.subscribe(topic or "/")
        ending = Ending(one_topic=topic is not None)
        while True:
            delivery = self._receive()
            if delivery is None or delivery.topic not in names:
                yield None
            elif not isinstance(end := delivery.message, EndOfStream):
                yield delivery
            elif ending.is_final(end):
                return

    def _receive(self) -> wire.Delivery | None:
        if parts := self._connection.receive(POLL_MS):
            self._heard_at = time.monotonic()
            return wire.decode(parts)
        if time.monotonic() - self._heard_at > self._timeout:
            raise SfgError(f"no publisher answered at {self._endpoint} for {self._timeout:g} s")
        return None
