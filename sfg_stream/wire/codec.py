"""Messages as ZeroMQ frames: `[topic, msgpack]`, then any arrays too large to be worth copying."""

import math
import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import msgpack
import msgspec
import numpy as np

from sfg_stream import topics
from sfg_stream.errors import MessageError, SfgError, describe
from sfg_stream.messages import EndOfStream, Frame
from sfg_stream.vision.limits import MAX_CONTOURS, MAX_MESSAGE_BYTES
from sfg_stream.wire import compression
from sfg_stream.wire.arrays import describe_array, layout_of, pack_array, unpack_array
from sfg_stream.wire.compression import JPEG_QUALITY
from sfg_stream.wire.deep_pictures import DEEP_FORMS, compress_deep, expand_deep
from sfg_stream.wire.vetting import vet

VERSION = 1
_OWN_PART_BYTES = 65536
_EXPAND = {"lossless": compression.expand_lossless, "jpeg": compression.expand_jpeg}

Parts = Sequence[Any]


@dataclass(frozen=True)
class Delivery:
    topic: str
    run: str
    counter: int
    message: Any
    received: Parts | None = None
    """None for a message that came from another thread without being encoded."""

    @cached_property
    def parts(self) -> Parts:
        """For passing it on unchanged."""
        return self.received or encode(self.topic, self.message, self.run, self.counter)


def encode(
    topic: str, message: object, run: str, counter: int, compress: str = "none", quality: int = JPEG_QUALITY
) -> list[Any]:
    """`compress` is none, lossless or jpeg. Only a source's frame is ever made a JPEG, so that losses don't add up."""
    if (kind := topics.WIRE_NAMES.get(type(message))) is None:
        raise SfgError(f"to send a {type(message).__name__} to another process, name its topic with topics.declare")
    # Labels stay in one piece, to be easy to read in any language, and so does whatever a recording stores.
    attach = kind not in ("labels", "preview") and compress == "none"
    pack = _ArrayPacker(attach, compress, quality, message if isinstance(message, Frame) else None)
    body = msgspec.to_builtins(message, builtin_types=(bytes,), enc_hook=pack, str_keys=True)
    envelope = {"version": VERSION, "type": kind, "run": run, "counter": counter}
    return [topic.encode(), msgpack.packb(envelope | body), *pack.attached]


class Encoder:
    """Numbers the messages of one run, by topic."""

    def __init__(self, compress: str = "none", quality: int = JPEG_QUALITY) -> None:
        self._run, self._compress, self._quality = secrets.token_hex(8), compress, quality
        self._counters: Counter[str] = Counter()

    def __call__(self, topic: str, message: object) -> list[Any]:
        return encode(topic, message, self._run, self.number(topic, message).counter, self._compress, self._quality)

    def number(self, topic: str, message: object) -> Delivery:
        counter = self._counters[topic]
        # An end may be repeated, and that should not look like a loss.
        self._counters[topic] += not isinstance(message, EndOfStream)
        return Delivery(topic, self._run, counter, message)


class _Envelope(msgspec.Struct):
    type: str
    run: str
    counter: Annotated[int, msgspec.Meta(ge=0)]


def decode(parts: Parts) -> Delivery:
    """Raises MessageError, and nothing else, for bytes that aren't a valid message."""
    try:
        body = msgpack.unpackb(parts[1], max_array_len=min(len(parts[1]), MAX_CONTOURS))
        if body["version"] != VERSION:
            raise MessageError(f"message version {body['version']!r:.20} is not supported; this is version {VERSION}")
        envelope = msgspec.convert(body, _Envelope)
        message: Any = msgspec.convert(
            body, topics.TYPES[envelope.type], dec_hook=_ArrayUnpacker(parts[2:]), str_keys=True
        )
        vet(message)
        return Delivery(bytes(parts[0]).decode(), envelope.run, envelope.counter, message, parts)
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError, msgspec.MsgspecError) as error:
        raise MessageError(f"malformed message: {describe(error):.200}") from error


class LossCounter:
    """Tells lost messages from a publisher's restart, by each topic's run id and counter."""

    def __init__(self, from_start: bool = False) -> None:
        """With `from_start`, what a topic carried before the first message seen counts as missed too."""
        self.missed = 0
        self.restarts = 0
        self._from_start = from_start
        self._expected: dict[str, tuple[str, int]] = {}

    def see(self, delivery: Delivery) -> None:
        run, counter = self._expected.get(delivery.topic, (delivery.run, 0 if self._from_start else delivery.counter))
        if delivery.run != run:
            self.restarts += 1
            counter = 0
        self.missed += max(0, delivery.counter - counter)
        self._expected[delivery.topic] = delivery.run, delivery.counter + 1


class _ArrayPacker:
    def __init__(self, attach: bool, compress: str, quality: int, frame: Frame | None) -> None:
        self._attach, self._compress, self._quality = attach, compress, quality
        self._pictures = {id(picture) for picture in frame.pictures.values()} if frame else set()
        self._lossy = frame.image if frame and compress == "jpeg" and id(frame.image) not in self._pictures else None
        self.attached: list[np.ndarray] = []

    def __call__(self, value: Any) -> Any:
        packed, array = describe_array(value)
        if self._compress != "none" and array.dtype == np.uint8 and array.ndim in (2, 3) and array.size:
            lossy = value is self._lossy
            data = compression.compress_jpeg(array, self._quality) if lossy else compression.compress_lossless(array)
            return packed | {"compression": "jpeg" if lossy else "lossless", "data": data}
        if self._compress != "none" and id(value) in self._pictures and array.itemsize > 1:
            form, data = compress_deep(array)
            return packed | {"compression": form, "data": data}
        if not self._attach or array.nbytes < _OWN_PART_BYTES:
            return pack_array(value)
        self.attached.append(np.ascontiguousarray(array))
        return packed | {"part": len(self.attached) - 1}


class _ArrayUnpacker:
    def __init__(self, attached: Parts) -> None:
        self._attached = attached
        self._room = MAX_MESSAGE_BYTES

    def __call__(self, _: type, packed: dict[str, Any]) -> np.ndarray:
        shape, dtype = layout_of(packed)
        # Compressed or named twice, an array takes more room than it did in the message.
        self._room -= math.prod(shape) * dtype.itemsize
        if self._room < 0:
            raise ValueError(f"its arrays are past the limit of {MAX_MESSAGE_BYTES // 2**20} MB")
        if packed.get("compression") in DEEP_FORMS:
            return expand_deep(packed["compression"], packed["data"], shape, dtype)
        if "compression" in packed:
            return _EXPAND[packed["compression"]](packed["data"], shape).reshape(shape)
        return unpack_array(self._attached[packed["part"]] if "part" in packed else packed["data"], shape, dtype)
