"""The latest of what a running graph publishes. It asks for a topic only while a page is asking for it."""

import secrets
import threading
import time
from contextlib import suppress
from dataclasses import replace

from sfg_stream import topics, wire
from sfg_stream.bus.links import Subscription
from sfg_stream.bus.transport import Transport
from sfg_stream.errors import MessageError
from sfg_stream.messages import Diagnostics, EndOfStream, Heartbeat, Preview
from sfg_stream.viewer.feed import Shot, SourceState, State, Status
from sfg_stream.viewer.history import History

_POLL_MS = 50
_WAIT_SECONDS = 1.0
_SILENT_SECONDS = 2.0
# How long a topic stays subscribed after a page's request. The longer one outlasts a reload of the page.
_KEEP_PREVIEWS, _KEEP_DIAGNOSTICS = 0.3, 3.0
# Only a topic's whole name asks for previews. This prefix asks for none, but lets in those that are already under way.
_ANY_PREVIEW = topics.preview("")


class LiveFeed:
    def __init__(self, transport: Transport, endpoint: str, title: str) -> None:
        self._subscription = Subscription(transport, [endpoint], "viewer", queue=8, watched=True)
        self._title = title
        self._changed = threading.Condition()
        self._wanted_until: dict[str, float] = {}
        self._graph_run = self._run = ""
        self._state: State = "waiting"
        self._heard_at = 0.0
        self._heartbeat = Heartbeat([], paced=False)
        self._nodes: dict[str, tuple[Diagnostics, float]] = {}
        self._histories: dict[str, History] = {}

    def pump(self) -> None:
        """Take in a message, if one comes soon. Call it in a loop, from one thread."""
        with self._changed:
            wanted = [topic for topic, until in self._wanted_until.items() if until > time.monotonic()]
        self._subscription.tap([topics.HEARTBEAT, *wanted])
        with suppress(MessageError):
            if delivery := self._subscription.receive(_POLL_MS):
                with self._changed:
                    self._accept(delivery)
                    self._changed.notify_all()

    def close(self) -> None:
        self._subscription.close()

    def status(self) -> Status:
        with self._changed:
            now = time.monotonic()
            self._want(_KEEP_DIAGNOSTICS, topics.DIAGNOSTICS, _ANY_PREVIEW)
            silent = self._state == "running" and now - self._heard_at > _SILENT_SECONDS
            # A node that is held up sends no reports.
            nodes = [node if now - at < _SILENT_SECONDS else replace(node, rate=0) for node, at in self._nodes.values()]
            beat, state = self._heartbeat, "silent" if silent else self._state
            states = {source: _state_of(source, beat) for source in beat.sources}
            problems = [f"{source}: {cause}" for source, cause in beat.ended.items() if cause]
            return Status(self._title, state, beat.sources, nodes, None, problems, states, self._run)

    def span(self, source: str) -> tuple[float, float]:
        with self._changed:
            return self._history(source).span

    def after(self, source: str, position: float) -> Shot | None:
        """Only a page that has caught up asks the graph for more, so a file that is played waits for a slow one."""

        def following() -> Shot | None:
            return self._history(source).after(position)

        with self._changed:
            if source in self._histories and not following():
                self._want(_KEEP_DIAGNOSTICS, _ANY_PREVIEW)
                self._want(_WAIT_SECONDS + _KEEP_PREVIEWS, topics.preview(source))
                self._changed.wait_for(lambda: following() or source in self._heartbeat.ended, _WAIT_SECONDS)
                self._want(_KEEP_PREVIEWS, topics.preview(source))
            return following()

    def before(self, source: str, position: float) -> Shot | None:
        with self._changed:
            return self._history(source).before(position)

    def _history(self, source: str) -> History:
        return self._histories.get(source) or History()

    def _want(self, seconds: float, *wanted: str) -> None:
        self._wanted_until |= dict.fromkeys(wanted, time.monotonic() + seconds)

    def _accept(self, delivery: wire.Delivery) -> None:
        message, self._heard_at = delivery.message, time.monotonic()
        if isinstance(message, Heartbeat):
            self._heartbeat = message
            if delivery.run != self._graph_run:
                self._graph_run, self._run, self._state = delivery.run, secrets.token_hex(8), "running"
                self._nodes.clear()
                self._histories = {source: History() for source in message.sources}
            if self._state == "running" and len(message.ended) == len(message.sources):
                self._state = "ended"
        elif isinstance(message, Diagnostics):
            self._nodes[message.node] = message, self._heard_at
        elif isinstance(message, Preview):
            self._history(message.labels.source).add(message, sum(map(len, delivery.parts)))
        elif isinstance(message, EndOfStream) and message.last:
            self._state = "failed" if message.failed else "ended"


def _state_of(source: str, heartbeat: Heartbeat) -> SourceState:
    if source in heartbeat.ended:
        return "incomplete" if heartbeat.ended[source] else "ended"
    return "stalled" if source in heartbeat.stalled else "live" if source in heartbeat.live else "running"
