"""A connecting socket that says why nothing arrives. ZeroMQ alone would retry, or give up, in silence."""

import socket
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import zmq
from zmq.utils.monitor import parse_monitor_message

from sfg_stream.bus.endpoints import tcp_address
from sfg_stream.bus.transport import Transport, close_monitored, receive_parts
from sfg_stream.errors import InputError, MessageError

_EVENTS = (
    zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_SUCCEEDED
    | zmq.EVENT_DISCONNECTED
    | zmq.EVENT_CONNECT_RETRIED
)
_FAILURES_TO_JUDGE = 3
_RETRY_SECONDS = 0.5
_CHECK_SECONDS = 0.05


class Connection:
    def __init__(self, transport: Transport, kind: int, endpoints: Iterable[str], options: dict[Any, int]) -> None:
        self._transport, self._endpoints = transport, list(endpoints)
        self.socket = transport.open(kind, options)
        self._events = transport.monitor(self.socket, _EVENTS)
        self.breaks = 0
        """How many established connections have ended."""
        self._established: set[str] = set()
        self._failures = 0
        # When each connection ended that ZeroMQ has not retried, and whether it had been established.
        self._abandoned: dict[str, tuple[float, bool]] = {}
        self._next_check = 0.0
        for endpoint in self._endpoints:
            transport.dial(self.socket, endpoint)

    @property
    def is_up(self) -> bool:
        self.check()
        return bool(self._established)

    def receive(self, timeout_ms: float) -> list[zmq.Frame] | None:
        """Raises InputError if the keys don't fit, and MessageError for a message too large to take."""
        self.check()
        parts = receive_parts(self.socket, timeout_ms)
        if parts is None and self._abandoned:
            self._revive()
        return parts

    def check(self) -> None:
        """Bring `breaks` up to date. Raises InputError if the keys don't fit."""
        if time.monotonic() >= self._next_check:
            self._next_check = time.monotonic() + _CHECK_SECONDS
            self._read_events()

    def close(self) -> None:
        close_monitored(self.socket, self._events)

    def _read_events(self) -> None:
        failing = None
        while self._events.poll(0):
            report = parse_monitor_message(self._events.recv_multipart())
            event, endpoint = report["event"], report["endpoint"].decode()
            if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                self._established.add(endpoint)
                self._failures = 0
            elif event == zmq.EVENT_DISCONNECTED:
                self._abandoned[endpoint] = time.monotonic(), endpoint in self._established
                self.breaks += endpoint in self._established
                self._established.discard(endpoint)
            elif event == zmq.EVENT_CONNECT_RETRIED:
                self._abandoned.pop(endpoint, None)
            elif event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
                raise InputError(f"{endpoint} refused this key: it is not on the graph's list of allowed clients")
            else:
                self._failures += 1
                failing = endpoint
        if failing and self._failures >= _FAILURES_TO_JUDGE:
            self._explain_failures(failing)

    def _explain_failures(self, endpoint: str) -> None:
        # A tunnel or a container's port also hangs up while nothing runs behind it, and that is worth waiting out.
        self._failures = 0
        theirs, ours = _mechanism_at(endpoint), b"CURVE" if self._transport.key else b"NULL"
        if theirs == ours == b"CURVE":
            raise InputError(f"{endpoint} refused this key: it was made for another graph's")
        if theirs == b"CURVE":
            raise InputError(f"{endpoint} is encrypted: give a key from its `sfg keygen`")
        if theirs == b"NULL" != ours:
            raise InputError(f"{endpoint} is not encrypted: give keys to both sides or to neither")

    def _revive(self) -> None:
        """ZeroMQ never reconnects after an oversized or garbled message."""
        self._read_events()
        overdue = [was_up for at, was_up in self._abandoned.values() if time.monotonic() - at > _RETRY_SECONDS]
        if not overdue:
            return
        self._abandoned.clear()
        for endpoint in self._endpoints:
            with suppress(zmq.ZMQError):
                self.socket.disconnect(endpoint)
            self._transport.dial(self.socket, endpoint)
        if any(overdue):
            raise MessageError("the message was past the size limit, or garbled")


def _mechanism_at(endpoint: str) -> bytes | None:
    """The security mechanism that a ZeroMQ listener names in its greeting (RFC 23), if one answers."""
    if address := tcp_address(endpoint):
        with suppress(OSError), socket.create_connection(address, timeout=1) as probe, probe.makefile("rb") as reply:
            probe.sendall(b"\xff" + bytes(8) + b"\x7f\x03")
            return reply.read(32)[12:].rstrip(b"\0")
    return None
