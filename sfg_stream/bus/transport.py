"""The one place where sockets are opened, and so where it is decided who may connect."""

import errno
import logging
import secrets
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

import zmq
from zmq.utils import z85

from sfg_stream.bus.endpoints import check_vacant, is_loopback, socket_file, tcp_address
from sfg_stream.bus.keys import Key, read_key
from sfg_stream.errors import InputError
from sfg_stream.vision.limits import MAX_MESSAGE_BYTES

log = logging.getLogger(__name__)

_READABLE = int(zmq.POLLIN)
POLL_MS = 100
"""The longest that any wait goes on before it checks whether to stop."""
MAX_SUBSCRIPTION_BYTES = 4096

_COMMON_OPTIONS = {
    zmq.LINGER: 0,
    zmq.MAXMSGSIZE: MAX_MESSAGE_BYTES,
    # Start afresh rather than let TCP back off, so that a mended link is found soon.
    zmq.CONNECT_TIMEOUT: 2000,
    # ZeroMQ's own heartbeats would drop a reader that is merely slow. These find a host that has gone.
    zmq.TCP_KEEPALIVE: 1,
    zmq.TCP_KEEPALIVE_IDLE: 2,
    zmq.TCP_KEEPALIVE_INTVL: 1,
    zmq.TCP_KEEPALIVE_CNT: 8,
}


class Transport:
    """Sockets of one transport can reach each other's inproc endpoints.

    With `keys`, a file from `sfg keygen`, all TCP is encrypted and only allowed clients get in. Without, listening
    beyond loopback takes `plaintext`.
    """

    def __init__(self, keys: str | Path | None = None, plaintext: bool = False) -> None:
        if keys is not None and plaintext:
            raise InputError("give either keys or plaintext, not both")
        self.key = None if keys is None else read_key(keys)
        self._plaintext = plaintext
        self._context = zmq.Context()
        self._sockets: WeakSet[zmq.Socket] = WeakSet()
        self._socket_files: list[Path] = []
        if self.key and self.key.is_graphs:
            requests = self._context.socket(zmq.REP)
            requests.bind("inproc://zeromq.zap.01")
            threading.Thread(target=_admit_clients, args=(requests, self.key), name="sfg-keys", daemon=True).start()

    def open(self, kind: int, options: dict[Any, int]) -> zmq.Socket:
        """A socket to `listen` on or `dial` with. Anything that must see its first connection goes in between."""
        socket = self._context.socket(kind)
        self._sockets.add(socket)
        _set(socket, _COMMON_OPTIONS | options)
        return socket

    def bind(self, kind: int, endpoint: str, options: dict[Any, int]) -> zmq.Socket:
        socket = self.open(kind, options)
        self.listen(socket, endpoint)
        return socket

    def connect(self, kind: int, endpoints: Iterable[str], options: dict[Any, int]) -> zmq.Socket:
        socket = self.open(kind, options)
        for endpoint in endpoints:
            self.dial(socket, endpoint)
        return socket

    def listen(self, socket: zmq.Socket, endpoint: str) -> None:
        _set(socket, self._listening_options(endpoint))
        path = socket_file(endpoint)
        try:
            if path:
                check_vacant(path)
            socket.bind(endpoint.replace("tcp://localhost:", "tcp://127.0.0.1:"))
        except (zmq.ZMQError, OSError) as error:
            raise InputError(f"can't listen on {endpoint}: {_explain(error.errno)}") from None
        if path:
            self._socket_files.append(path)

    def dial(self, socket: zmq.Socket, endpoint: str) -> None:
        address = tcp_address(endpoint)
        if address and address[0] == "*":
            raise InputError(f"can't connect to {endpoint}: name the host, as in tcp://127.0.0.1:{address[1]}")
        # A connection keeps the options that it was made with.
        socket.set(zmq.IPV6, bool(address and ":" in address[0]))
        if self.key and address:
            socket.set_string(zmq.CURVE_SERVERKEY, self.key.server)
            socket.set_string(zmq.CURVE_PUBLICKEY, self.key.public)
            socket.set_string(zmq.CURVE_SECRETKEY, self.key.secret)
        elif self.key:
            socket.set(zmq.CURVE_SERVER, 0)
        try:
            socket.connect(endpoint)
        except zmq.ZMQError as error:
            raise InputError(f"can't connect to {endpoint}: {_explain(error.errno)}") from None

    def monitor(self, socket: zmq.Socket, events: int) -> zmq.Socket:
        """A socket that receives these events of another. Close it with `close_monitored`."""
        endpoint = f"inproc://monitor-{secrets.token_hex(8)}"
        socket.monitor(endpoint, events)
        # Without a limit, because a full queue of events would block all of ZeroMQ's input and output.
        return self.connect(zmq.PAIR, [endpoint], {zmq.RCVHWM: 0})

    def close(self) -> None:
        """Closes the sockets, which no thread may still be using, and waits for lingering messages."""
        for socket in list(self._sockets):
            if not socket.closed:
                socket.disable_monitor()
        for socket in list(self._sockets):
            socket.close()
        while self._socket_files:
            self._socket_files.pop().unlink(missing_ok=True)
        self._context.term()

    def _listening_options(self, endpoint: str) -> dict[Any, Any]:
        if (address := tcp_address(endpoint)) is None:
            return {}
        options: dict[Any, Any] = {zmq.IPV6: ":" in address[0]}
        if self.key is None:
            if self._plaintext or is_loopback(address[0]):
                return options
            raise InputError(
                f"{endpoint} is open to other hosts: give --keys from `sfg keygen`, or --plaintext to let anyone in"
            )
        if not self.key.is_graphs:
            raise InputError(f"listening on {endpoint} takes the graph's key (graph.key), and this one is a client's")
        return options | {zmq.CURVE_SERVER: 1, zmq.CURVE_SECRETKEY: self.key.secret.encode()}


def receive_parts(socket: zmq.Socket, timeout_ms: float) -> list[zmq.Frame] | None:
    """The next message, uncopied, or None if none comes in time."""
    # Polling gives up the GIL, so it is kept for when there is really something to wait for.
    ready = int(socket.get(zmq.EVENTS)) & _READABLE or (timeout_ms and socket.poll(round(timeout_ms)))
    return socket.recv_multipart(copy=False) if ready else None


def close_monitored(socket: zmq.Socket, events: zmq.Socket, linger_ms: int = 0) -> None:
    # An event with nobody left to receive it would block ZeroMQ's thread for good.
    if not socket.closed:
        socket.disable_monitor()
    events.close()
    socket.close(linger_ms)


def _set(socket: zmq.Socket, options: dict[Any, Any]) -> None:
    for option, value in options.items():
        socket.set(option, value)


def _admit_clients(requests: zmq.Socket, key: Key) -> None:
    """Answers ZeroMQ's authentication requests (RFC 27) until the transport closes."""
    allowed = {public.encode() for public in (key.public, *key.allowed.values())}
    last_refused = None
    with requests, suppress(zmq.ContextTerminated):
        while True:
            version, request, _, address, *_, credentials = requests.recv_multipart()
            public = z85.encode(credentials)
            if public not in allowed and public != last_refused:
                last_refused = public
                log.warning("refused a client at %s, whose key is not on the allowed list", address.decode())
            requests.send_multipart([version, request, b"200" if public in allowed else b"400", b"", b"", b""])


def _explain(number: int | None) -> str:
    if number in (errno.ENODEV, errno.EADDRNOTAVAIL):
        return "this host has no such address or interface"
    return zmq.strerror(number or errno.EINVAL)
