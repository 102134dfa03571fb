"""Bringing images to the forms that the rest works on."""

import math

import cv2
import numpy as np


def size_of(image: np.ndarray) -> tuple[int, int]:
    return image.shape[1], image.shape[0]


def to_gray(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def to_bgr(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)


def shrink(image: np.ndarray, max_pixels: int) -> np.ndarray:
    """Average down by the smallest whole factor that leaves at most about `max_pixels`."""
    width, height = size_of(image)
    factor = math.ceil(math.sqrt(width * height / max_pixels))
    return resize(image, (max(1, round(width / factor)), max(1, round(height / factor))))


def resize(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """To (width, height), without aliasing."""
    # OpenCV's area filter is fast only for exact halving, and bilinear is good enough for what then remains.
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    return image if size_of(image) == size else cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)
