"""Making pictures of 16 bits and more smaller, without loss. Recordings hold these forms, so they can never change.

`zstd` is Zstandard over the values. `steps` is Zstandard over the steps from each value to the next, taken as integers,
zigzag coded and split into one plane per byte.
"""

import math

import numpy as np
import zstandard

DEEP_FORMS = ("zstd", "steps")


def compress_deep(picture: np.ndarray) -> tuple[str, bytes]:
    """The form's name, and the data."""
    # Floats that were once integers repeat exactly, which their steps don't.
    if picture.dtype.kind == "f" and len(plain := zstandard.compress(picture.tobytes())) < picture.nbytes / 2:
        return "zstd", plain
    values = picture.ravel().view(f"<i{picture.itemsize}")
    steps = np.diff(values, prepend=values.dtype.type(0))
    zigzag = (steps << 1) ^ (steps >> (8 * picture.itemsize - 1))
    return "steps", zstandard.compress(zigzag.view(np.uint8).reshape(-1, picture.itemsize).T.tobytes())


def expand_deep(form: str, data: bytes, shape: list[int], dtype: np.dtype) -> np.ndarray:
    content = unzipped(data, shape, dtype.itemsize)
    if form == "zstd":
        return content.view(dtype).reshape(shape).copy()
    zigzag = np.ascontiguousarray(content.reshape(dtype.itemsize, -1).T).view(f"<u{dtype.itemsize}").ravel()
    return np.cumsum((zigzag >> 1) ^ -(zigzag & 1), dtype=zigzag.dtype).view(dtype).reshape(shape)


def unzipped(data: bytes, shape: list[int], item_bytes: int = 1) -> np.ndarray:
    """Flat bytes. The size is checked first, because a few bytes can claim gigabytes."""
    try:
        if zstandard.frame_content_size(data) != math.prod(shape) * item_bytes:
            raise ValueError(f"the compressed image is not of the shape {shape}")
        return np.frombuffer(zstandard.decompress(data), np.uint8)
    except zstandard.ZstdError as error:
        raise ValueError(error) from None
