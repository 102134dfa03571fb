"""Making images smaller for the way to another host. All are uint8, (height, width) or (height, width, channels)."""

import math
import struct

import numpy as np
import zstandard

_JPEG_QUALITY = 95
_JPEG_BASELINE_FRAME = 0xFFC0
# What may come before the frame's size: a JFIF header, and quantisation tables.
_JPEG_PREAMBLE = (0xFFE0, 0xFFDB)


def compress_lossless(image: np.ndarray) -> bytes:
    """Zstandard over each row's difference from the one above, modulo 256."""
    return zstandard.ZstdCompressor(1).compress(np.diff(image, axis=0, prepend=np.uint8(0)).tobytes())


def expand_lossless(data: bytes, shape: list[int]) -> np.ndarray:
    try:
        if zstandard.frame_content_size(data) != math.prod(shape):
            raise ValueError(f"the compressed image is not of the shape {shape}")
        differences = np.frombuffer(zstandard.ZstdDecompressor().decompress(data), np.uint8)
    except zstandard.ZstdError as error:
        raise ValueError(error) from None
    return np.cumsum(differences.reshape(shape), axis=0, dtype=np.uint8)


def compress_jpeg(image: np.ndarray) -> bytes:
    import cv2

    return cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY))[1].tobytes()


def expand_jpeg(data: bytes, shape: list[int]) -> np.ndarray:
    import cv2

    # Checked first, because a few bytes can claim gigabytes.
    if _jpeg_size(data) != tuple(shape[:2]):
        raise ValueError(f"the JPEG image is not of the shape {shape}")
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if image is None or image.dtype != np.uint8:
        raise ValueError("the JPEG image is damaged")
    return image


def _jpeg_size(data: bytes) -> tuple[int, int] | None:
    at = 2
    while at + 9 <= len(data):
        marker, length, _, height, width = struct.unpack_from(">HHBHH", data, at)
        if marker not in _JPEG_PREAMBLE:
            return (height, width) if marker == _JPEG_BASELINE_FRAME else None
        at += 2 + length
    return None
