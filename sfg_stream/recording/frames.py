"""A frame as it is stored: the bus's message, with its image compressed."""

import math
from dataclasses import dataclass
from typing import Literal

import cv2
import msgpack
import msgspec
import numpy as np
import zstandard

from sfg_stream import wire
from sfg_stream.errors import MessageError, describe
from sfg_stream.header import Header
from sfg_stream.limits import check_frame_size
from sfg_stream.messages import Frame, SuppliedEdges
from sfg_stream.recording.container import decompress

# Differences seldom repeat, so a search for repeats is all but switched off. That leaves Huffman coding.
_ENTROPY_ONLY = zstandard.ZstdCompressionParameters.from_level(1, min_match=7, hash_log=6, window_log=17)


@dataclass(frozen=True)
class StoredImage:
    """With the codec delta-zstd, `data` is Zstandard data holding (channels, height, width) bytes.

    Sum them along the rows and along the columns, modulo 256, to get the planes: gray, or B-G, G and R-G.
    """

    codec: Literal["delta-zstd", "jpeg"]
    channels: Literal[1, 3]
    data: bytes


@dataclass(frozen=True, eq=False)
class StoredFrame:
    """A frame as it was labelled, with the contours that were supplied for it."""

    header: Header
    image: StoredImage
    edges: SuppliedEdges | None = None


def encode_frame(frame: Frame, quality: int | None = None) -> bytes:
    """Lossless, unless a JPEG `quality` is given."""
    channels: Literal[1, 3] = 1 if frame.image.ndim == 2 else 3
    if quality is None:
        data = zstandard.ZstdCompressor(compression_params=_ENTROPY_ONLY).compress(_differences(frame.image).data)
    else:
        data = cv2.imencode(".jpg", frame.image, (cv2.IMWRITE_JPEG_QUALITY, quality))[1].tobytes()
    image = StoredImage("delta-zstd" if quality is None else "jpeg", channels, data)
    stored = StoredFrame(frame.header, image, frame.edges)
    return msgpack.packb(
        msgspec.to_builtins(stored, builtin_types=(bytes,), enc_hook=lambda a: wire._pack_array(a, None))
    )


def decode_frame(data: bytes) -> Frame:
    """Raises MessageError, and nothing else, for bytes that aren't a stored frame."""
    try:
        stored = msgspec.convert(msgpack.unpackb(data), StoredFrame, dec_hook=lambda _, p: wire._unpack_array(p, ()))
        check_frame_size(*stored.header.size)
        return Frame(stored.header, _pixels(stored.image, *stored.header.size), stored.edges)
    except (ValueError, TypeError, LookupError, OverflowError, cv2.error) as error:
        raise MessageError(f"malformed frame: {describe(error):.200}") from error


def _pixels(image: StoredImage, width: int, height: int) -> np.ndarray:
    if image.codec == "jpeg":
        pixels = cv2.imdecode(np.frombuffer(image.data, np.uint8), cv2.IMREAD_ANYCOLOR)
        if pixels is None:
            raise MessageError("a JPEG frame can't be decoded")
        return pixels
    shape = image.channels, height, width
    return _sums(np.frombuffer(decompress(image.data, math.prod(shape)), np.uint8).reshape(shape))


def _differences(image: np.ndarray) -> np.ndarray:
    planes = np.stack(cv2.split(image))
    if len(planes) == 3:
        planes[0] -= planes[1]
        planes[2] -= planes[1]
    down = np.empty_like(planes)
    down[:, 0] = planes[:, 0]
    np.subtract(planes[:, 1:], planes[:, :-1], out=down[:, 1:])
    planes[..., 0] = down[..., 0]
    np.subtract(down[..., 1:], down[..., :-1], out=planes[..., 1:])
    return planes


def _sums(differences: np.ndarray) -> np.ndarray:
    planes = np.cumsum(differences, axis=2, dtype=np.uint8)
    # Row by row is ten times as fast as cumsum along this axis.
    for row in range(1, planes.shape[1]):
        planes[:, row] += planes[:, row - 1]
    return planes[0] if len(planes) == 1 else cv2.merge((planes[0] + planes[1], planes[1], planes[2] + planes[1]))
