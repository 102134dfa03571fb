"""Pushing frames into a running graph. Like `subscribe`, this loads neither OpenCV nor Numba."""

import math
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import zmq

from sfg_stream.bus.connection import Connection
from sfg_stream.bus.transport import POLL_MS, Transport
from sfg_stream.errors import InputError, SfgError
from sfg_stream.messages.header import Stamp
from sfg_stream.messages.stamps import to_stamp
from sfg_stream.vision.limits import MAX_MESSAGE_BYTES
from sfg_stream.wire import pushes


class FrameSender:
    """Sends to a graph whose source is `push://HOST:PORT`. Use one per thread.

    Each call returns once the graph has the message, which is before it is labelled. It raises InputError if the graph
    refuses it, and SfgError if no answer comes in `timeout` seconds. The sender stays usable after either.
    """

    def __init__(self, endpoint: str, *, timeout: float | None = 30, keys: str | Path | None = None) -> None:
        self._endpoint = endpoint.replace("push://", "tcp://", 1)
        self._timeout = math.inf if timeout is None else timeout
        self._transport = Transport(keys)
        self._connection = self._connect()

    def send(
        self,
        frame: np.ndarray | bytes,
        *,
        edges: Any = None,
        depth: np.ndarray | bytes | None = None,
        right: np.ndarray | bytes | None = None,
        stamp: Any = None,
        name: str = "",
        frame_id: str = "",
        reset: bool = False,
        **extras: Any,
    ) -> Stamp:
        """`frame` is BGR or gray, or the bytes of a JPEG or PNG. Returns its stamp, by default the present time.

        `extras` are `objects`, further `pictures`, by name, and a `calibration`.
        """
        when = Stamp.from_nanoseconds(time.time_ns()) if stamp is None else to_stamp(stamp)
        about = {"stamp": when, "name": name, "frame_id": frame_id, "reset": reset}
        # Left out when unused, so that an older graph still takes the frame.
        pictures = {key: picture for key, picture in (("depth", depth), ("right", right)) if picture is not None}
        self._request("frames", image=frame, **pictures, edges=edges, **about, **extras)
        return when

    def send_edges(self, edges: Any, stamp: Any) -> None:
        """The edges of the frame with this stamp, which may be sent before or after, and by another sender."""
        self._request("edges", edges=edges, stamp=to_stamp(stamp))

    def end(self) -> None:
        """End the graph's stream. Closing the sender doesn't, so that an app can restart."""
        self._request("end")

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> "FrameSender":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _request(self, topic: pushes.Topic, **fields: Any) -> None:
        parts = pushes.encode(topic, **fields)
        if len(parts[1]) > MAX_MESSAGE_BYTES:
            raise InputError(f"the message is past the limit of {MAX_MESSAGE_BYTES // 2**20} MB")
        try:
            answer = self._exchange(parts)
        except BaseException:
            # With a new socket, the message can't arrive stale, nor its answer be taken for the next one's.
            self._connection.close()
            self._connection = self._connect()
            raise
        if answer != pushes.ACCEPTED:
            raise InputError(answer.removeprefix(pushes.REFUSED).decode(errors="replace"))

    def _exchange(self, parts: list[bytes]) -> bytes:
        deadline = time.monotonic() + self._timeout
        # After a refused handshake there is nowhere to queue the message. Receiving then says why.
        with suppress(zmq.Again):
            self._connection.socket.send_multipart([b"", *parts], zmq.DONTWAIT, copy=False)
        while (left := deadline - time.monotonic()) > 0:
            if reply := self._connection.receive(min(POLL_MS, 1000 * left)):
                return reply[-1].bytes
        raise SfgError(f"no answer from {self._endpoint} in {self._timeout:g} s; is a graph reading push:// there?")

    def _connect(self) -> Connection:
        return Connection(self._transport, zmq.DEALER, [self._endpoint], {})
