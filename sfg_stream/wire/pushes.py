"""What an app pushes into a graph: `[topic, msgpack]`, or imagezmq's `[JSON, image]`. See docs/push.md."""

from collections.abc import Sequence
from dataclasses import dataclass, is_dataclass, replace
from typing import Any, Literal

import msgpack
import msgspec
import numpy as np

from sfg_stream.errors import InputError, describe
from sfg_stream.messages.extras import Extras
from sfg_stream.messages.stamps import to_stamp
from sfg_stream.wire.arrays import layout_of, pack_array, unpack_array

VERSION = 1
ACCEPTED, REFUSED = b"OK", b"ERROR: "

Topic = Literal["frames", "edges", "end"]

_LONGEST_TEXT = 1024


@dataclass(frozen=True, eq=False, kw_only=True)
class Push(Extras):
    topic: Topic
    version: int = VERSION
    stamp: Any = None
    """A `Stamp` once decoded."""
    image: Any = None
    """An array, or the content of an image file."""
    edges: Any = None
    depth: Any = None
    right: Any = None
    objects: Any = None
    name: str = ""
    frame_id: str = ""
    reset: bool = False


def encode(topic: Topic, **fields: Any) -> list[bytes]:
    try:
        return [topic.encode(), msgpack.packb({"version": VERSION, **fields}, default=_pack)]
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"can't send this: {error}") from None


def decode(parts: Sequence[memoryview]) -> Push:
    """Raises InputError, and nothing else, for parts that aren't a valid push."""
    if len(parts) != 2:
        raise InputError(f"a push should have two parts, a topic and its content, not {len(parts)}")
    try:
        head = bytes(parts[0])
        return _checked(_from_imagezmq(head, parts[1]) if head.startswith(b"{") else _from_msgpack(head, parts[1]))
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(f"malformed push: {describe(error):.200}") from None


def _from_msgpack(topic: bytes, content: memoryview) -> Push:
    body = msgpack.unpackb(content, object_hook=lambda fields: _array(fields) if "dtype" in fields else fields)
    if not isinstance(body, dict):
        raise InputError("a push's content should be a msgpack map")
    if body.get("version", VERSION) != VERSION:
        raise InputError(f"push version {body['version']!r:.20} is not supported; this is version {VERSION}")
    if unknown := body.keys() - Push.__dataclass_fields__:
        raise InputError(f"a push has no field {min(map(str, unknown))!r:.40}")
    return msgspec.convert(body | {"topic": topic.decode()}, Push)


def _from_imagezmq(head: bytes, content: memoryview) -> Push:
    fields = msgspec.json.decode(head, type=dict)
    image = _array(fields | {"data": content}) if "dtype" in fields else bytes(content)
    # Its message is free text, or any JSON, that usually names the sender or the image.
    message = fields.get("msg", "")
    name = message if isinstance(message, str) else msgspec.json.encode(message).decode()
    return Push(topic="frames", image=image, name=name[:_LONGEST_TEXT])


def _checked(push: Push) -> Push:
    if push.topic == "frames" and not isinstance(push.image, np.ndarray | bytes):
        raise InputError("a frame needs an `image`: an array, or the bytes of a JPEG or PNG")
    if not all(isinstance(picture, np.ndarray | bytes | None) for picture in (push.depth, push.right)):
        raise InputError("`depth` and `right` should each be an array, or the bytes of an image file")
    if push.topic == "edges" and (push.stamp is None or push.edges is None):
        raise InputError("a push on the edges topic needs `edges`, and the `stamp` of their frame")
    # Text would be taken for a path on the graph's host.
    if isinstance(push.edges, str) or isinstance(push.objects, str):
        raise InputError("pushed edges and objects should be the points or the image itself, not text or a path")
    if max(len(push.name), len(push.frame_id)) > _LONGEST_TEXT:
        raise InputError(f"`name` and `frame_id` are limited to {_LONGEST_TEXT} characters")
    return push if push.stamp is None else replace(push, stamp=to_stamp(push.stamp))


def _pack(value: Any) -> Any:
    return vars(value) if is_dataclass(value) else pack_array(value)


def _array(fields: dict[str, Any]) -> np.ndarray:
    return unpack_array(fields["data"], *layout_of(fields))
