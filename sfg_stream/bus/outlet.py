"""The socket that outside subscribers connect to. Any plain SUB socket will do on their side.

With a file source, the first subscribers get everything and the rest must never hold it up. ZeroMQ chooses between
waiting and dropping per send, not per subscriber. So the counted ones alone are entered in the socket's
subscription table, and each message is sent twice: to the table, waiting, and then to everyone else, dropping.
"""

import math
import secrets
import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence

import msgpack
import zmq
from zmq.utils.monitor import recv_monitor_message

from sfg_stream import topics, wire
from sfg_stream.bus.dead_peers import hang_up_if_unreachable
from sfg_stream.bus.source_states import SourceStates
from sfg_stream.bus.transport import MAX_SUBSCRIPTION_BYTES, POLL_MS, Transport, close_monitored, receive_parts
from sfg_stream.messages.control import GRAPH_FAILED, STOPPED_EARLY, EndOfStream

HEARTBEAT_SECONDS = 0.5
_SEND_QUEUE = 64
_SEND_BUFFER_BYTES = 2**18
_LINGER_MS, _CUT_SHORT_LINGER_MS = 1000, 250
_CATCH_UP_SECONDS = 1
# More than the buffers at both ends of a connection hold between them.
_FLUSH_BYTES = 2**23


class Outlet:
    def __init__(
        self,
        transport: Transport,
        endpoint: str,
        sources: Sequence[str],
        wait_for: int,
        live: Collection[str],
        check_stop: Callable[[], bool],
    ) -> None:
        """`live` names the live sources. During waits, `check_stop` raises or says whether the run is stopping."""
        self.sources = SourceStates(sources, live)
        self._paced = wait_for > 0 and len(live) < len(sources)
        options = {
            zmq.SNDHWM: _SEND_QUEUE,
            zmq.SNDTIMEO: POLL_MS,
            zmq.SNDBUF: _SEND_BUFFER_BYTES,
            zmq.MAXMSGSIZE: MAX_SUBSCRIPTION_BYTES,
            zmq.XPUB_MANUAL if self._paced else zmq.XPUB_VERBOSER: 1,
        }
        self._socket = transport.open(zmq.XPUB, options)
        self._events = transport.monitor(self._socket, zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED)
        transport.listen(self._socket, endpoint)
        self._wait_for, self._check_stop = wait_for, check_stop
        self._label_topics = [topics.topic(source, topics.FIGURE_GROUND).encode() for source in sources]
        self._interest: Counter[bytes] = Counter()
        # Subscribers are told apart by their file descriptors.
        self._connected: set[int] = set()
        self._joined: set[int] = set()
        self._unpaced: set[int] = set()
        self.ready = wait_for == 0
        """Whether enough subscribers have joined."""
        self._run, self._heartbeats = secrets.token_hex(8), 0
        self._next_heartbeat = 0.0
        self._overflowed = self._stopping = False
        self._give_up_at = math.inf

    def serve(self, timeout_ms: int = 0) -> None:
        """Admit subscribers and send heartbeats. Call it several times a second."""
        while True:
            parts = receive_parts(self._socket, timeout_ms)
            self._note_connections()
            if not parts:
                break
            self._note_subscription(parts[0])
            timeout_ms = 0
        if time.monotonic() >= self._next_heartbeat:
            self._next_heartbeat = time.monotonic() + HEARTBEAT_SECONDS
            for peer in self._connected:
                hang_up_if_unreachable(peer)
            if self.wants(topics.HEARTBEAT):
                self._send_heartbeat()

    def wants(self, topic: str) -> bool:
        """Whether anyone has asked for this topic by name."""
        return self._interest[topic.encode()] > 0

    def publish(self, parts: wire.Parts) -> None:
        self._wait_for_counted(parts)
        self._send_to_others(parts)

    def end(self, source: str, incomplete: str = "", failed: bool = False) -> None:
        """End a source's labels. Whoever missed that would wait for ever, so those who lag get a moment to read."""
        end = self.sources.end_of(source, incomplete, failed)
        parts = end.parts
        self._wait_for_counted(parts)
        if self._overflowed or not self._try_others(parts, dropping=False):
            self._overflowed = False
            self._let_catch_up()
            self._send_to_others(parts)
        self.sources.ended[source] = end.message.incomplete
        if self.wants(topics.HEARTBEAT):
            # There may be no later one to tell a viewer. The counted have the end, and may read no further.
            self._send_to_others(self._heartbeat(paced=False))
            self._heartbeats += 1
        if not self.sources.running:
            self._end_side_topics(failed)

    def cut_short(self, failed: bool = False, incomplete: str = STOPPED_EARLY) -> None:
        """End whatever is still running, and wait for nobody longer than a moment. `incomplete` is for the files."""
        self._give_up_at, self._next_heartbeat = time.monotonic() + _CATCH_UP_SECONDS, 0.0
        self._serve_while_waiting(0)
        for source in self.sources.running:
            self.end(source, GRAPH_FAILED if failed else "" if source in self.sources.live else incomplete, failed)
        self._let_catch_up()

    def offer(self, parts: wire.Parts) -> None:
        """Send to whoever has room."""
        if self._paced:
            self._send_to_counted(parts, zmq.NOBLOCK)
        self._send_to_others(parts)

    def offer_if_wanted(self, delivery: wire.Delivery) -> None:
        if self.wants(delivery.topic):
            self.offer(delivery.parts)

    def flush(self) -> None:
        """Wait until all that the counted subscribers are owed has reached their processes, and briefly for others."""
        if self._paced:
            self._flush_counted()
        # A reader that is behind when a Unix socket hangs up loses what it has yet to read, the end included.
        self._let_catch_up()

    def close(self) -> None:
        close_monitored(self._socket, self._events, _CUT_SHORT_LINGER_MS if self._is_cut_short else _LINGER_MS)

    @property
    def _is_cut_short(self) -> bool:
        return math.isfinite(self._give_up_at)

    def _end_side_topics(self, failed: bool) -> None:
        end = EndOfStream(failed, incomplete=next(filter(None, self.sources.ended.values()), ""))
        for topic in (*map(topics.preview, self.sources.ended), topics.DIAGNOSTICS):
            self.offer_if_wanted(wire.Delivery(topic, "", 0, end))

    def _let_catch_up(self) -> None:
        """Over as soon as everyone has left, as `subscribe` does on reading the end."""
        until = min(time.monotonic() + _CATCH_UP_SECONDS, self._give_up_at)
        while self._connected and time.monotonic() < until:
            self._serve_while_waiting(5)

    def _flush_counted(self) -> None:
        # Lingering would wait for the other subscribers too, so push a filler through and watch it go.
        body = msgpack.unpackb(self._heartbeat(paced=True)[1]) | {"padding": bytes(_FLUSH_BYTES)}
        filler = zmq.Frame(msgpack.packb(body), copy=False, track=True)
        self._wait_for_counted([b"~flush", filler])
        tracker = filler.tracker
        del filler
        while tracker is not None and not tracker.done:
            self._serve_while_waiting(5)

    def _heartbeat(self, paced: bool) -> wire.Parts:
        return wire.encode(topics.HEARTBEAT, self.sources.heartbeat(paced, self._stopping), self._run, self._heartbeats)

    def _send_heartbeat(self) -> None:
        if self._paced:
            self._send_to_counted(self._heartbeat(paced=True), zmq.NOBLOCK)
        self._send_to_others(self._heartbeat(paced=False))
        self._heartbeats += 1

    def _note_connections(self) -> None:
        while self._events.poll(0):
            report = recv_monitor_message(self._events)
            if report["event"] == zmq.EVENT_ACCEPTED:
                self._connected.add(report["value"])
            else:
                for peers in (self._connected, self._joined, self._unpaced):
                    peers.discard(report["value"])

    def _note_subscription(self, frame: zmq.Frame) -> None:
        action, prefix = frame.bytes[:1], frame.bytes[1:]
        if action == b"\0":
            self._interest -= Counter([prefix])
        if action != b"\1":
            return
        self._interest[prefix] += 1
        if prefix == topics.HEARTBEAT.encode():
            self._next_heartbeat = 0.0
        if self.ready:
            return
        peer = int(frame.get(zmq.SRCFD))
        if peer not in self._connected:
            return
        if prefix == topics.UNPACED.encode():
            self._unpaced.add(peer)
        elif any(topic.startswith(prefix) for topic in self._label_topics):
            if self._paced and peer not in self._unpaced:
                # Entered for everything, so that no dropping send ever reaches it. It filters for itself.
                self._socket.subscribe(b"")
            self._joined.add(peer)
            self.ready = len(self._joined) >= self._wait_for

    def _wait_for_counted(self, parts: wire.Parts) -> None:
        while self._paced and not self._send_to_counted(parts) and time.monotonic() < self._give_up_at:
            self._serve_while_waiting(0)

    def _serve_while_waiting(self, timeout_ms: int) -> None:
        self._stopping = self._is_cut_short or bool(self._check_stop())
        self.serve(timeout_ms)

    def _send_to_counted(self, parts: wire.Parts, flags: int = 0) -> bool:
        return self._send(parts, flags, to_others=False, dropping=False)

    def _send_to_others(self, parts: wire.Parts) -> None:
        # ZeroMQ drops in silence, so only a send that may not drop shows that a queue has filled.
        if not self._try_others(parts, dropping=False):
            self._overflowed = True
            self._try_others(parts, dropping=True)

    def _try_others(self, parts: wire.Parts, dropping: bool) -> bool:
        return self._send(parts, zmq.NOBLOCK, to_others=True, dropping=dropping)

    def _send(self, parts: wire.Parts, flags: int, to_others: bool, dropping: bool) -> bool:
        self._socket.set(zmq.INVERT_MATCHING, to_others and self._paced)
        self._socket.set(zmq.XPUB_NODROP, not dropping)
        try:
            self._socket.send_multipart(parts, flags, copy=False)
        except zmq.Again:
            return False
        return True
