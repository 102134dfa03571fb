"""Frames that another program sends."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
import zmq
from msgspec import Meta

from sfg_stream.bus.connection import Connection
from sfg_stream.bus.transport import POLL_MS, Transport, receive_parts
from sfg_stream.errors import InputError, MessageError
from sfg_stream.inputs.depth.intake import check_shape
from sfg_stream.inputs.depth.units import check_units, standard_depth
from sfg_stream.inputs.edges import EdgeReader
from sfg_stream.inputs.edges.pictures import Kind
from sfg_stream.inputs.image_files import decode_image
from sfg_stream.inputs.matching import Matcher, Pairs
from sfg_stream.inputs.objects import ObjectReader
from sfg_stream.plugin import Capture, Source, Unreadable
from sfg_stream.vision.images import size_of
from sfg_stream.vision.pixels import PixelConverter
from sfg_stream.wire import pushes

_QUEUE = 8
_MAX_WAITING, _MAX_WAITING_BYTES = 256, 256 * 2**20
_LAST_REPLY_MS = 500


class Push(Source):
    """Frames sent by an app or by imagezmq: push://HOST:PORT listens, and sub://HOST:PORT joins a publisher."""

    live = True
    gives_away = True

    def __init__(
        self,
        uri: str,
        /,
        pair_edges: bool = False,
        edges_wait: Annotated[float, Meta(ge=1e-3, le=60)] = 1.0,
        unpaired: Literal["drop", "empty", "detect"] = "drop",
        edges_kind: Kind | None = None,
        regions: bool = False,
        depth_scale: float | None = None,
        keys: str | None = None,
        plaintext: bool = False,
    ) -> None:
        self._pairing = Matcher(_MAX_WAITING, _MAX_WAITING_BYTES) if pair_edges else None
        self._edges_wait, self._depth_scale, self._units_are_judged = edges_wait, depth_scale, bool(depth_scale)
        self._unpaired, self._read_edges = unpaired, EdgeReader(edges_kind)
        self._regions = regions
        self._sender: bytes | None = None
        self._ended = self._owes_reset = False
        self._transport = Transport(keys, plaintext)
        try:
            self._inbox = (_Subscriber if uri.startswith("sub://") else _Listener)(self._transport, _endpoint(uri))
        except InputError:
            self._transport.close()
            raise

    @staticmethod
    def accepts(uri: str) -> bool:
        return uri.startswith(("push://", "sub://"))

    def frames(self) -> Iterator[Capture | Unreadable | None]:
        while not self._ended:
            results = self._next_results()
            if self._pairing:
                results += self._completed(self._pairing.expire(0 if self._ended else self._edges_wait))
            yield from results
            yield None

    def close(self) -> None:
        self._transport.close()

    def _next_results(self) -> list[Capture | Unreadable]:
        try:
            if (parts := self._inbox.receive()) is None:
                return []
        except MessageError as error:
            return [Unreadable(f"dropped a push: {error}")]
        try:
            results = self._take(pushes.decode(parts), sum(part.nbytes for part in parts))
        except InputError as error:
            self._inbox.reply(pushes.REFUSED + str(error).encode())
            return [Unreadable(f"dropped a push: {error}")]
        self._inbox.reply(pushes.ACCEPTED)
        return results

    def _take(self, push: pushes.Push, size: int) -> list[Capture | Unreadable]:
        if push.topic == "end":
            self._ended = True
            return []
        if push.topic == "edges":
            if self._pairing is None:
                raise InputError("this graph takes no edges topic; start it with --set source.pair_edges=true")
            return self._completed(self._pairing.add_partner(push.stamp, push.edges, size))
        capture = self._capture(push)
        if self._pairing is None:
            return [capture]
        if push.edges is not None:
            return [*self._completed(self._pairing.give_up_frames()), self._onward(capture)]
        if push.stamp is None:
            raise InputError("a frame needs a stamp to be paired with its edges")
        return self._completed(self._pairing.add_frame(push.stamp, capture, capture.image.nbytes))

    def _capture(self, push: pushes.Push) -> Capture:
        image = _pixels(push.image, "image")
        # Refused here, a bad image costs one frame and not the run. Deeper ones are scaled with the stream in mind.
        converted = PixelConverter()(image)
        capture = Capture(
            converted if image.dtype == np.uint8 else image, push.stamp, push.name, push.frame_id, **push.extras
        )
        capture = replace(capture, pictures=self._pictures(push, size_of(converted)))
        capture = capture if push.edges is None else self._with_edges(capture, push.edges)
        if push.objects is not None:
            if not self._regions:
                raise InputError("this graph orders no objects; start it with --regions")
            capture = replace(capture, objects=ObjectReader()(push.objects, size_of(image), push.name))
        # Another connection may be another camera.
        previous, self._sender = self._sender, self._inbox.sender
        return replace(capture, reset=push.reset or previous != self._sender)

    def _pictures(self, push: pushes.Push, size: tuple[int, int]) -> dict[str, np.ndarray]:
        """Checked here too, so that the sender hears of a mistake and the run goes on."""
        pictures = dict(push.pictures)
        if push.depth is not None:
            pictures["depth"] = _pixels(push.depth, "depth")
            depth = standard_depth(pictures["depth"], self._depth_scale)
            self._units_are_judged = self._units_are_judged or check_units(depth)
        if push.right is not None:
            pictures["right"] = _pixels(push.right, "right view")
            check_shape("right view", PixelConverter()(pictures["right"]), size, "the left is")
        return pictures

    def _completed(self, pairs: Pairs) -> list[Capture | Unreadable]:
        return [self._complete(capture, edges) for capture, edges in pairs]

    def _complete(self, capture: Capture, edges: Any) -> Capture | Unreadable:
        assert capture.stamp is not None
        self._owes_reset |= capture.reset
        if edges is None and self._unpaired == "detect":
            return self._onward(capture)
        try:
            if edges is None and self._unpaired == "drop":
                raise InputError("no edges came for it in time")
            return self._onward(self._with_edges(capture, [] if edges is None else edges))
        except InputError as error:
            return Unreadable(f"dropped the frame stamped {capture.stamp.seconds:.6f}: {error}")

    def _onward(self, capture: Capture) -> Capture:
        """A reset that came with a dropped frame passes to the next."""
        reset, self._owes_reset = capture.reset or self._owes_reset, False
        return replace(capture, reset=reset)

    def _with_edges(self, capture: Capture, edges: Any) -> Capture:
        return replace(capture, edges=self._read_edges(edges, size_of(capture.image), capture.name))


class _Listener:
    """Takes messages from REQ and DEALER sockets, and answers those that come with an envelope."""

    def __init__(self, transport: Transport, endpoint: str) -> None:
        self._socket = transport.bind(zmq.ROUTER, endpoint, {zmq.RCVHWM: _QUEUE, zmq.LINGER: _LAST_REPLY_MS})
        self._envelope: list[zmq.Frame] = []
        self.sender = b""

    def receive(self) -> list[memoryview] | None:
        if (parts := receive_parts(self._socket, POLL_MS)) is None:
            return None
        delimiter = next((index for index, part in enumerate(parts[:-1]) if not len(part)), 0)
        self.sender, self._envelope = parts[0].bytes, parts[: delimiter + 1] if delimiter else []
        return [part.buffer for part in parts[delimiter + 1 :]]

    def reply(self, answer: bytes) -> None:
        if self._envelope:
            self._socket.send_multipart([*self._envelope, answer])


class _Subscriber:
    def __init__(self, transport: Transport, endpoint: str) -> None:
        self._connection = Connection(transport, zmq.SUB, [endpoint], {zmq.RCVHWM: _QUEUE})
        self._connection.socket.subscribe(b"")

    @property
    def sender(self) -> bytes:
        return b"%d" % self._connection.breaks

    def receive(self) -> list[memoryview] | None:
        parts = self._connection.receive(POLL_MS)
        return None if parts is None else [part.buffer for part in parts]

    def reply(self, answer: bytes) -> None:
        """A publisher takes no answers."""


def _pixels(pushed: np.ndarray | bytes, noun: str) -> np.ndarray:
    # `cv2.imencode` gives a file's bytes as a flat array.
    is_file = isinstance(pushed, bytes) or pushed.ndim == 1
    return decode_image(bytes(pushed), f"the pushed {noun}") if is_file else np.asarray(pushed)


def _endpoint(uri: str) -> str:
    scheme, _, address = uri.partition("://")
    host, _, port = address.rpartition(":")
    if not port.isdecimal():
        raise InputError(f"{uri} names no port; a source looks like {scheme}://127.0.0.1:5556")
    return f"tcp://{host or '127.0.0.1'}:{port}"
