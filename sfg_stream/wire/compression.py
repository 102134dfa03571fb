"""Making images smaller, for another host or a recording. All are uint8, (height, width) or (height, width, channels).

Recordings hold these forms, so they can never change.
"""

import os
import struct

import numpy as np
import zstandard

from sfg_stream.wire.deep_pictures import unzipped

JPEG_QUALITY = 95

# Differences seldom repeat, so the search for repeats is all but switched off. That leaves Huffman coding.
_ENTROPY_ONLY = {"min_match": 7, "hash_log": 6, "window_log": 17}
_BYTES_PER_THREAD = 3_000_000
_JPEG_BASELINE_FRAME = 0xFFC0
# What may come before the frame's size: a JFIF header, and quantisation tables.
_JPEG_PREAMBLE = (0xFFE0, 0xFFDB)


def compress_lossless(image: np.ndarray) -> bytes:
    """Zstandard over the planes (of BGR: B-G, G and R-G), differenced down and then across, all modulo 256."""
    from sfg_stream.wire.differences import to_differences  # A subscriber to labels should not load Numba.

    rows = np.ascontiguousarray(image).reshape(len(image), -1)
    # Otherwise writable and read-only images would each need a compiled kernel.
    rows.flags.writeable = False
    planes = to_differences(rows, np.atleast_3d(image).shape[2])
    threads = min(planes.size // _BYTES_PER_THREAD, os.cpu_count() or 1)
    workers = threads if threads > 1 else 0
    parameters = zstandard.ZstdCompressionParameters.from_level(1, threads=workers, **_ENTROPY_ONLY)
    return zstandard.ZstdCompressor(compression_params=parameters).compress(planes.data)


def expand_lossless(data: bytes, shape: list[int]) -> np.ndarray:
    from sfg_stream.wire.differences import from_differences

    return from_differences(unzipped(data, shape).reshape(-1, shape[0], shape[1])).reshape(shape)


def compress_jpeg(image: np.ndarray, quality: int = JPEG_QUALITY) -> bytes:
    import cv2

    return cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, quality))[1].tobytes()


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
