"""The one place where sockets are opened."""

from collections.abc import Iterable
from typing import Any

import zmq

from sfg_stream.errors import InputError
from sfg_stream.limits import MAX_MESSAGE_BYTES

POLL_MS = 100
"""The longest that any wait goes on before it checks whether to stop."""

_COMMON_OPTIONS = {
    zmq.LINGER: 0,
    zmq.MAXMSGSIZE: MAX_MESSAGE_BYTES,
    # ZeroMQ's own heartbeats would drop a reader that is merely slow. These find a host that has gone.
    zmq.TCP_KEEPALIVE: 1,
    zmq.TCP_KEEPALIVE_IDLE: 5,
    zmq.TCP_KEEPALIVE_INTVL: 1,
    zmq.TCP_KEEPALIVE_CNT: 5,
}


class Transport:
    """Sockets of one transport can reach each other's inproc endpoints."""

    def __init__(self) -> None:
        self._context = zmq.Context()

    def bind(self, kind: int, endpoint: str, options: dict[Any, int]) -> zmq.Socket:
        socket = self._open(kind, options)
        try:
            socket.bind(endpoint.replace("//localhost:", "//127.0.0.1:"))
        except zmq.ZMQError as error:
            socket.close()
            raise InputError(f"can't listen on {endpoint}: {_explain(error)}") from None
        return socket

    def connect(self, kind: int, endpoints: Iterable[str], options: dict[Any, int]) -> zmq.Socket:
        socket = self._open(kind, options)
        for endpoint in endpoints:
            try:
                socket.connect(endpoint)
            except zmq.ZMQError as error:
                socket.close()
                raise InputError(f"can't connect to {endpoint}: {_explain(error)}") from None
        return socket

    def close(self) -> None:
        """Waits for lingering messages. Close the sockets first."""
        self._context.term()

    def _open(self, kind: int, options: dict[Any, int]) -> zmq.Socket:
        socket = self._context.socket(kind)
        for option, value in (_COMMON_OPTIONS | options).items():
            socket.set(option, value)
        return socket


def receive_parts(socket: zmq.Socket, timeout_ms: float) -> list[zmq.Frame] | None:
    """The next message, uncopied, or None if none comes in time."""
    return socket.recv_multipart(copy=False) if socket.poll(round(timeout_ms)) else None


def _explain(error: zmq.ZMQError) -> str:
    if error.errno in (zmq.EINVAL, zmq.EPROTONOSUPPORT):
        return "an endpoint looks like tcp://127.0.0.1:5555"
    return zmq.strerror(error.errno or 0)
