"""Messages as ZeroMQ frames: `[topic, msgpack]`, then any arrays too large to be worth copying."""

import math
import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgpack
import msgspec
import numpy as np

from sfg_stream.errors import MessageError, describe
from sfg_stream.labels import Labels
from sfg_stream.messages import Contours, Diagnostics, EndOfStream, Evidence, Frame, Heartbeat, Samples

VERSION = 1
TYPES: dict[str, type] = {
    "frame": Frame,
    "contours": Contours,
    "samples": Samples,
    "evidence": Evidence,
    "labels": Labels,
    "diagnostics": Diagnostics,
    "heartbeat": Heartbeat,
    "end": EndOfStream,
}
_TYPE_NAMES = {kind: name for name, kind in TYPES.items()}
_DTYPES = {name: np.dtype(name).newbyteorder("<") for name in ("bool", "int8", "uint8", "int32", "uint32", "float32")}
_DTYPE_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
_OWN_PART_BYTES = 65536

Parts = Sequence[Any]


@dataclass(frozen=True)
class Delivery:
    topic: str
    run: str
    counter: int
    message: Any
    parts: Parts
    """As received, for passing on unchanged."""


def encode(topic: str, message: object, run: str, counter: int) -> list[Any]:
    kind = _TYPE_NAMES[type(message)]
    # Labels stay in one piece, so that they are easy to read in any language.
    attached: list[np.ndarray] | None = None if kind == "labels" else []
    body = msgspec.to_builtins(message, builtin_types=(bytes,), enc_hook=lambda array: _pack_array(array, attached))
    envelope = {"version": VERSION, "type": kind, "run": run, "counter": counter}
    return [topic.encode(), msgpack.packb(envelope | body), *(attached or ())]


class Encoder:
    """Numbers the messages of one run, by topic."""

    def __init__(self) -> None:
        self._run = secrets.token_hex(8)
        self._counters: Counter[str] = Counter()

    def __call__(self, topic: str, message: object) -> list[Any]:
        counter = self._counters[topic]
        # An end may be repeated, and that should not look like a loss.
        self._counters[topic] += not isinstance(message, EndOfStream)
        return encode(topic, message, self._run, counter)


class _Envelope(msgspec.Struct):
    type: str
    run: str
    counter: int


def decode(parts: Parts) -> Delivery:
    """Raises MessageError, and nothing else, for bytes that aren't a valid message."""
    try:
        body = msgpack.unpackb(parts[1])
        if body["version"] != VERSION:
            raise MessageError(f"message version {body['version']!r:.20} is not supported; this is version {VERSION}")
        envelope = msgspec.convert(body, _Envelope)
        message: Any = msgspec.convert(
            body, TYPES[envelope.type], dec_hook=lambda _, packed: _unpack_array(packed, parts[2:])
        )
        return Delivery(bytes(parts[0]).decode(), envelope.run, envelope.counter, message, parts)
    except (ValueError, TypeError, LookupError, OverflowError, msgspec.MsgspecError) as error:
        raise MessageError(f"malformed message: {describe(error):.200}") from error


class LossCounter:
    """Tells lost messages from a publisher's restart, by each topic's run id and counter."""

    def __init__(self) -> None:
        self.missed = 0
        self.restarts = 0
        self._expected: dict[str, tuple[str, int]] = {}

    def see(self, delivery: Delivery) -> None:
        run, counter = self._expected.get(delivery.topic, (delivery.run, delivery.counter))
        if delivery.run == run:
            self.missed += max(0, delivery.counter - counter)
        else:
            self.restarts += 1
        self._expected[delivery.topic] = delivery.run, delivery.counter + 1


def _pack_array(array: np.ndarray, attached: list[np.ndarray] | None) -> dict[str, Any]:
    packed: dict[str, Any] = {"dtype": _DTYPE_NAMES[array.dtype], "shape": array.shape}
    if attached is None or array.nbytes < _OWN_PART_BYTES:
        return packed | {"data": array.tobytes()}
    attached.append(np.ascontiguousarray(array))
    return packed | {"part": len(attached) - 1}


def _unpack_array(packed: dict[str, Any], attached: Parts) -> np.ndarray:
    shape = msgspec.convert(packed["shape"], list[int])
    if "part" in packed:
        array = np.frombuffer(attached[packed["part"]], _DTYPES[packed["dtype"]])
    else:
        # The copy is aligned and writable, as compiled kernels and users expect.
        array = np.frombuffer(packed["data"], _DTYPES[packed["dtype"]]).copy()
    if math.prod(shape) != array.size:
        raise ValueError(f"{array.size} values don't fill the shape {shape}")
    return array.reshape(shape)
