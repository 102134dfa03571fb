"""The receiving side of `subscribe`."""

import atexit
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from weakref import WeakSet

import zmq

from sfg_stream import topics, wire
from sfg_stream.bus.connection import Connection
from sfg_stream.bus.links import Subscription
from sfg_stream.bus.transport import POLL_MS, Transport
from sfg_stream.client.ending import Ending
from sfg_stream.errors import InputError, MessageError, StreamFailed
from sfg_stream.messages import EndOfStream, Heartbeat
from sfg_stream.messages.labels import Labels
from sfg_stream.text.wording import suggest

log = logging.getLogger(__name__)

_QUEUE = 256
_ALIVE_SECONDS = 2.0
_FRESH_SECONDS = 0.25
_LABELS_SUFFIX = f"/{topics.FIGURE_GROUND}".encode()
_open_inboxes: "WeakSet[Inbox]" = WeakSet()


class _Queued(NamedTuple):
    labels: Labels
    arrived: float

    def lead_over(self, earlier: "_Queued") -> float:
        """In seconds. Stamps show it where labels arrive in a burst, and arrivals where stamps don't follow a clock."""
        return max(self.arrived - earlier.arrived, self.labels.stamp.seconds - earlier.labels.stamp.seconds)


class Inbox:
    """Reads the socket on its own thread, so that a slow caller misses frames but never the end of the stream."""

    def __init__(self, endpoint: str, source: str | None, latest: bool, backlog: bool, keys: str | Path | None) -> None:
        self.endpoint, self._source, self._latest, self._backlog = endpoint, source, latest, backlog
        self.losses = wire.LossCounter()
        self.skipped = self.malformed = 0
        self.error: Exception | None = None
        self._changed = threading.Condition()
        self._queue: deque[_Queued] = deque()
        self._listeners: list[Callable[[], None]] = []
        self._heard_at = -float("inf")
        self._ended = self._publisher_stopping = self._counted = self._begun = False
        self._ending, self._breaks = Ending(one_topic=source is not None), 0
        self._live: list[str] = []
        self._heartbeats: Subscription | None = None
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
        return not self._ended and time.monotonic() - self._heard_at < _ALIVE_SECONDS

    @property
    def exhausted(self) -> bool:
        return self._ended and not self._queue

    def take(self, timeout: float | None) -> Labels | None:
        """None once the stream is exhausted, or after `timeout` seconds."""
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._ended, None if timeout == float("inf") else timeout)
            self._changed.notify_all()
            return self._queue.popleft().labels if self._queue else None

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
            self._read_side_heartbeats()
            breaks = self._connection.breaks
            if (parts := self._connection.receive(POLL_MS)) is None:
                self._note_breaks(breaks)
            elif (topic := parts[0].bytes).endswith(_LABELS_SUFFIX) or topic == topics.HEARTBEAT.encode():
                self._accept(wire.decode(parts))
        except MessageError as error:
            if not self.malformed:
                log.warning("%s: dropped a message, and will only count any more: %s", self.endpoint, error)
            self.malformed += 1

    def _note_breaks(self, breaks: int) -> None:
        """Called once all that came before those breaks has been read."""
        if breaks > self._breaks:
            if self._counted and self._begun:
                # How much more was lost can't be known, but its end was.
                self.losses.missed += 1
                raise StreamFailed("the stream is incomplete: the publisher went away before its end")
            self._breaks, self._counted = breaks, False

    def _accept(self, delivery: wire.Delivery) -> None:
        message, self._heard_at = delivery.message, time.monotonic()
        if isinstance(message, Heartbeat):
            self._accept_heartbeat(message)
        elif isinstance(message, Labels):
            self.losses.see(delivery)
            self._begun = True
            self._wait_for_room()
            self._put(_Queued(message, time.monotonic()))
        elif isinstance(message, EndOfStream):
            self.losses.see(delivery)
            if self._ending.is_final(message):
                self._end()
        else:
            raise MessageError(f"{delivery.topic:.100} doesn't carry {type(message).__name__}")

    def _accept_heartbeat(self, heartbeat: Heartbeat) -> None:
        self._paced = self._counted = heartbeat.paced and not self._latest
        self._live = heartbeat.live
        if self._source is not None and self._source not in heartbeat.sources:
            raise InputError(f"unknown source '{self._source}'; {suggest(self._source, heartbeat.sources)}")
        # These ends were before we joined, or found our queue full.
        for source, incomplete in heartbeat.ended.items():
            if self._source in (None, source) and self._ending.is_final(EndOfStream(last=False, incomplete=incomplete)):
                self._end()
        if len(heartbeat.ended) == len(heartbeat.sources) and self._ending.is_final(EndOfStream()):
            self._end()

    def _wait_for_room(self) -> None:
        """Make the publisher wait by not reading. When it has to stop, take all that it has left instead."""
        while self._paced and len(self._queue) >= _QUEUE and not (self._ended or self._publisher_stopping):
            if self._heartbeats is None:
                # On the first connection, heartbeats now queue behind the labels.
                self._heartbeats = Subscription(self._transport, [self.endpoint], "", queue=64)
                self._heartbeats.tap([topics.HEARTBEAT])
            with self._changed:
                self._changed.wait_for(lambda: len(self._queue) < _QUEUE or self._ended, POLL_MS / 1000)
            self._read_side_heartbeats()

    def _read_side_heartbeats(self) -> None:
        with suppress(MessageError):
            while self._heartbeats and (delivery := self._heartbeats.receive(0)):
                if isinstance(delivery.message, Heartbeat):
                    self._heard_at, self._publisher_stopping = time.monotonic(), delivery.message.stopping

    def _put(self, newest: _Queued) -> None:
        source = newest.labels.source
        with self._changed:
            if self._ended:
                return
            before = len(self._queue)
            if self._latest or (source in self._live and not self._backlog):
                self._queue = deque(
                    older
                    for older in self._queue
                    if older.labels.source != source or (not self._latest and newest.lead_over(older) <= _FRESH_SECONDS)
                )
            if len(self._queue) >= _QUEUE and not self._paced:
                self._queue.popleft()
            self.skipped += before - len(self._queue)
            self._queue.append(newest)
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
