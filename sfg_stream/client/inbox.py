"""The receiving side of `subscribe`."""

import atexit
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from weakref import WeakSet

import zmq

from sfg_stream import topics, wire
from sfg_stream.bus.connection import Connection
from sfg_stream.bus.transport import POLL_MS, Transport
from sfg_stream.errors import InputError, MessageError, StreamFailed
from sfg_stream.messages import EndOfStream, Heartbeat
from sfg_stream.messages.labels import Labels
from sfg_stream.text.wording import suggest

log = logging.getLogger(__name__)

_QUEUE = 256
_ALIVE_SECONDS = 2.0
_LABELS_SUFFIX = f"/{topics.FIGURE_GROUND}".encode()
_open_inboxes: "WeakSet[Inbox]" = WeakSet()


class Inbox:
    """Reads the socket on its own thread, so that a slow caller misses frames but never the end of the stream."""

    def __init__(self, endpoint: str, source: str | None, latest: bool, keys: str | Path | None) -> None:
        self.endpoint, self._source, self._latest = endpoint, source, latest
        self.losses = wire.LossCounter()
        self.skipped = self.malformed = 0
        self.error: Exception | None = None
        self._changed = threading.Condition()
        self._queue: deque[Labels] = deque()
        self._listeners: list[Callable[[], None]] = []
        self._heard_at = -float("inf")
        self._ended = self._holding_back = False
        # Until the publisher says otherwise, assume that nothing may be dropped.
        self._paced = not latest
        self._transport = Transport(keys)
        try:
            self._connection = self._connect()
        except InputError:
            self._transport.close()
            raise
        self.thread = threading.Thread(target=self._read, name="sfg-subscriber", daemon=True)
        self.thread.start()
        _open_inboxes.add(self)

    @property
    def publisher_alive(self) -> bool:
        return not self._ended and (self._holding_back or time.monotonic() - self._heard_at < _ALIVE_SECONDS)

    @property
    def exhausted(self) -> bool:
        return self._ended and not self._queue

    def take(self, timeout: float | None) -> Labels | None:
        """None once the stream is exhausted, or after `timeout` seconds."""
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._ended, None if timeout == float("inf") else timeout)
            self._changed.notify_all()
            return self._queue.popleft() if self._queue else None

    @contextmanager
    def on_news(self, listener: Callable[[], None]) -> Iterator[None]:
        """Calls `listener`, from any thread, when `take` would not have to wait."""
        with self._changed:
            self._listeners.append(listener)
            if self._queue or self._ended:
                listener()
        try:
            yield
        finally:
            with self._changed:
                self._listeners.remove(listener)

    def close(self) -> None:
        with self._changed:
            self._queue.clear()
            self._end()

    def _connect(self) -> Connection:
        connection = Connection(self._transport, zmq.SUB, [self.endpoint], {zmq.RCVHWM: 16})
        if self._latest:
            connection.socket.subscribe(topics.UNPACED)
        connection.socket.subscribe("/" if self._source is None else topics.topic(self._source, topics.FIGURE_GROUND))
        connection.socket.subscribe(topics.HEARTBEAT)
        return connection

    def _read(self) -> None:
        try:
            with closing(self._transport):
                while not self._ended:
                    self._read_one()
        except Exception as error:
            self._end(error)

    def _read_one(self) -> None:
        try:
            parts = self._connection.receive(POLL_MS)
            if parts and ((topic := parts[0].bytes).endswith(_LABELS_SUFFIX) or topic == topics.HEARTBEAT.encode()):
                self._accept(wire.decode(parts))
        except MessageError as error:
            if not self.malformed:
                log.warning("%s: dropped a message, and will only count any more: %s", self.endpoint, error)
            self.malformed += 1

    def _accept(self, delivery: wire.Delivery) -> None:
        message, self._heard_at = delivery.message, time.monotonic()
        if isinstance(message, Heartbeat):
            self._paced = message.paced and not self._latest
            if self._source is not None and self._source not in message.sources:
                raise InputError(f"unknown source '{self._source}'; {suggest(self._source, message.sources)}")
        elif isinstance(message, Labels):
            self.losses.see(delivery)
            self._put(message)
        elif not isinstance(message, EndOfStream):
            raise MessageError(f"{delivery.topic:.100} doesn't carry {type(message).__name__}")
        elif message.failed:
            raise StreamFailed("the publisher's graph failed; its own output gives the cause")
        else:
            self.losses.see(delivery)
            if message.last or self._source is not None:
                self._end()

    def _put(self, labels: Labels) -> None:
        with self._changed:
            if self._paced and len(self._queue) >= _QUEUE:
                # No heartbeat gets through while we make the publisher wait.
                self._holding_back = True
                self._changed.wait_for(lambda: len(self._queue) < _QUEUE or self._ended)
                self._heard_at, self._holding_back = time.monotonic(), False
            if self._ended:
                return
            before = len(self._queue)
            if self._latest:
                self._queue = deque(older for older in self._queue if older.source != labels.source)
            if len(self._queue) >= _QUEUE:
                self._queue.popleft()
            self.skipped += before - len(self._queue)
            self._queue.append(labels)
            self._announce()

    def _end(self, error: Exception | None = None) -> None:
        with self._changed:
            if not self._ended:
                self.error, self._ended = error, True
            self._announce()

    def _announce(self) -> None:
        self._changed.notify_all()
        for listener in self._listeners:
            listener()


@atexit.register
def _close_all() -> None:
    """A thread that is still inside ZeroMQ when Python shuts down can crash it."""
    inboxes = list(_open_inboxes)
    for inbox in inboxes:
        inbox.close()
    for inbox in inboxes:
        inbox.thread.join(2)
