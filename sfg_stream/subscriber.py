"""Receiving labels from a running graph."""

import threading
import time
import weakref
from collections import deque

import zmq

from sfg_stream import topics, wire
from sfg_stream.bus.transport import POLL_MS, Transport, receive_parts
from sfg_stream.errors import InputError, MessageError, SfgError
from sfg_stream.labels import Labels
from sfg_stream.messages import EndOfStream, Heartbeat
from sfg_stream.parameters import suggest

_QUEUE = 256
_ALIVE_SECONDS = 2.0


class PublisherSilent(TimeoutError):
    """The publisher is running, but has no labels to send."""


class PublisherGone(TimeoutError):
    """Nothing answers at the endpoint."""


class StreamFailed(SfgError):
    """The graph ended with a failure."""


class _Inbox:
    """Reads the socket on its own thread, so that a slow caller misses frames but never the end of the stream."""

    def __init__(self, endpoint: str, source: str | None, latest: bool) -> None:
        self._transport = Transport()
        self._socket = self._transport.connect(zmq.SUB, [endpoint], {zmq.RCVHWM: 16})
        self._source, self._latest = source, latest
        if latest:
            self._socket.subscribe(topics.UNPACED)
        self._socket.subscribe("/" if source is None else topics.topic(source, topics.FIGURE_GROUND))
        self._socket.subscribe(topics.HEARTBEAT)
        self.changed = threading.Condition()
        self.queue: deque[Labels] = deque()
        self.losses = wire.LossCounter()
        self.skipped = self.malformed = 0
        self.heard_at = -float("inf")
        self.ended = False
        self.error: Exception | None = None
        # Until the publisher says otherwise, assume that nothing may be dropped.
        self._paced = True
        threading.Thread(target=self._read, name="sfg-subscriber", daemon=True).start()

    def end(self, error: Exception | None = None) -> None:
        with self.changed:
            self.ended, self.error = True, self.error or error
            self.changed.notify_all()

    def _read(self) -> None:
        while not self.ended:
            if parts := receive_parts(self._socket, POLL_MS):
                try:
                    self._accept(wire.decode(parts))
                except MessageError:
                    self.malformed += 1
        self._socket.close()
        self._transport.close()

    def _accept(self, delivery: wire.Delivery) -> None:
        message, self.heard_at = delivery.message, time.monotonic()
        if isinstance(message, Heartbeat):
            self._paced = message.paced
            if self._source is not None and self._source not in message.sources:
                self.end(InputError(f"unknown source '{self._source}'; {suggest(self._source, message.sources)}"))
        elif isinstance(message, Labels):
            self.losses.see(delivery)
            self._put(message)
        elif isinstance(message, EndOfStream):
            if message.failed:
                self.end(StreamFailed("the publisher's graph failed; its own output gives the cause"))
                return
            self.losses.see(delivery)
            if message.last or self._source is not None:
                self.end()

    def _put(self, labels: Labels) -> None:
        with self.changed:
            if self._paced and not self._latest:
                self.changed.wait_for(lambda: len(self.queue) < _QUEUE or self.ended)
            before = len(self.queue)
            if self._latest:
                self.queue = deque(older for older in self.queue if older.source != labels.source)
            if len(self.queue) >= _QUEUE:
                self.queue.popleft()
            self.skipped += before - len(self.queue)
            self.queue.append(labels)
            self.changed.notify_all()


class Subscriber:
    """An iterator over `Labels`, in order. See `subscribe`."""

    def __init__(self, endpoint: str, timeout: float | None, inbox: _Inbox) -> None:
        self._endpoint, self._timeout, self._inbox = endpoint, timeout, inbox
        # Leaving a loop early should let go of a publisher that is waiting for us.
        self.close = weakref.finalize(self, inbox.end)

    @property
    def missed(self) -> int:
        """Messages that were published but not received, or were skipped for newer ones."""
        return self._inbox.losses.missed + self._inbox.skipped

    @property
    def restarts(self) -> int:
        return self._inbox.losses.restarts

    @property
    def malformed(self) -> int:
        return self._inbox.malformed

    @property
    def publisher_alive(self) -> bool:
        return time.monotonic() - self._inbox.heard_at < _ALIVE_SECONDS

    def __iter__(self) -> "Subscriber":
        return self

    def __next__(self) -> Labels:
        inbox = self._inbox
        with inbox.changed:
            if not inbox.changed.wait_for(lambda: inbox.queue or inbox.ended, self._timeout):
                if self.publisher_alive:
                    raise PublisherSilent(f"{self._endpoint} is running, but sent no labels for {self._timeout} s")
                raise PublisherGone(f"no publisher answered at {self._endpoint} for {self._timeout} s")
            if inbox.queue:
                inbox.changed.notify_all()
                return inbox.queue.popleft()
        raise inbox.error or StopIteration

    def __enter__(self) -> "Subscriber":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def subscribe(
    endpoint: str, *, timeout: float | None = None, latest: bool = False, source: str | None = None
) -> Subscriber:
    """The labels published at `endpoint`, until the stream ends. If the publisher dies, this waits for its restart.

    After `timeout` seconds without labels, iterating raises a TimeoutError. With `latest`, each step gives the newest
    labels and skips those before. `source` picks one of several.
    """
    return Subscriber(endpoint, timeout, _Inbox(endpoint, source, latest))
