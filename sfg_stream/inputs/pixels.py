"""Images of any usual depth and channel count as 8-bit gray or BGR."""

from pathlib import Path

import cv2
import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.limits import check_frame_size

IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"})


class PixelConverter:
    """Converts one source's images."""

    def __call__(self, image: np.ndarray) -> np.ndarray:
        if not isinstance(image, np.ndarray):
            raise InputError(f"a frame should be a NumPy array, not {type(image).__name__}")
        if image.dtype != np.uint8 or not (image.ndim == 2 or (image.ndim == 3 and image.shape[2] in (1, 3, 4))):
            raise InputError(f"a frame should be uint8 gray, BGR or BGRA, not {image.dtype} {image.shape}")
        check_frame_size(image.shape[1], image.shape[0])
        if image.ndim == 3:
            image = image[..., 0] if image.shape[2] == 1 else image[..., :3]
        return np.require(image, requirements=("C", "W"))


def read_image(path: Path, flags: int = cv2.IMREAD_ANYCOLOR) -> np.ndarray:
    try:
        data = np.fromfile(path, np.uint8)
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from None
    image = cv2.imdecode(data, flags) if data.size else None
    if image is None:
        raise InputError(f"{path} is not an image that can be decoded")
    return image
