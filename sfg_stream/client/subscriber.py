"""Receiving labels from a running graph."""

import asyncio
import time
import weakref
from contextlib import suppress
from functools import partial
from pathlib import Path

from sfg_stream.client.inbox import Inbox
from sfg_stream.errors import InputError, PublisherGone, PublisherSilent
from sfg_stream.messages.labels import Labels


class Subscriber:
    """Gives `Labels` in order, to `for` or to `async for`. See `subscribe`."""

    def __init__(self, inbox: Inbox, timeout: float | None) -> None:
        self._inbox, self._timeout = inbox, timeout
        # Leaving a loop early should let go of a publisher that is waiting for us.
        weakref.finalize(self, inbox.close)

    @property
    def missed(self) -> int:
        """Messages since the first that were published but not received, or were skipped for newer ones."""
        return self._inbox.losses.missed + self._inbox.skipped

    @property
    def restarts(self) -> int:
        return self._inbox.losses.restarts

    @property
    def malformed(self) -> int:
        """Messages that were dropped as unreadable, too large or of another version."""
        return self._inbox.malformed

    @property
    def publisher_alive(self) -> bool:
        return self._inbox.publisher_alive

    def close(self) -> None:
        """Disconnect, and end the iteration. Any thread may call it."""
        self._inbox.close()

    def __iter__(self) -> "Subscriber":
        return self

    def __next__(self) -> Labels:
        labels = self._inbox.take(self._timeout)
        if labels is None:
            raise self._why_none(StopIteration())
        return labels

    def __aiter__(self) -> "Subscriber":
        return self

    async def __anext__(self) -> Labels:
        """Cancelling this loses no labels: they leave the queue only once nothing more is awaited."""
        deadline = None if self._timeout is None else time.monotonic() + self._timeout
        # Even with labels waiting, other tasks get their turn.
        await asyncio.sleep(0)
        while (labels := self._inbox.take(0)) is None:
            remaining = None if deadline is None else deadline - time.monotonic()
            if self._inbox.exhausted or (remaining is not None and remaining <= 0):
                raise self._why_none(StopAsyncIteration())
            await self._wait_for_news(remaining)
        return labels

    def __enter__(self) -> "Subscriber":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> "Subscriber":
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    async def _wait_for_news(self, seconds: float | None) -> None:
        loop, news = asyncio.get_running_loop(), asyncio.Event()
        timer = None if seconds is None else loop.call_later(seconds, news.set)
        try:
            with self._inbox.on_news(partial(_set_from_thread, loop, news)):
                await news.wait()
        finally:
            if timer:
                timer.cancel()

    def _why_none(self, stop: Exception) -> Exception:
        inbox = self._inbox
        if inbox.exhausted:
            return inbox.error or stop
        if inbox.publisher_alive:
            return PublisherSilent(f"{inbox.endpoint} is running, but sent no labels for {self._timeout} s")
        return PublisherGone(f"no publisher answered at {inbox.endpoint} for {self._timeout} s")


def subscribe(
    endpoint: str,
    *,
    timeout: float | None = None,
    latest: bool = False,
    backlog: bool = False,
    source: str | None = None,
    keys: str | Path | None = None,
) -> Subscriber:
    """The labels published at `endpoint`, until the stream ends. An incomplete one raises StreamFailed at its end.

    A live source's labels are skipped once they are a quarter of a second behind its newest. With `backlog` they are
    kept, up to 256, and with `latest` only the very newest of any source are. After `timeout` seconds without labels,
    iterating raises a TimeoutError. `source` picks one of several. `keys` is a client's file from `sfg keygen`.
    """
    if latest and backlog:
        raise InputError("give either latest or backlog, not both")
    return Subscriber(Inbox(endpoint, source, latest, backlog, keys), timeout)


def _set_from_thread(loop: asyncio.AbstractEventLoop, event: asyncio.Event) -> None:
    with suppress(RuntimeError):  # The loop has closed.
        loop.call_soon_threadsafe(event.set)
