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
    """The image itself, or a reduced copy of about `max_pixels` if it has more."""
    return resize(image, size_within(size_of(image), max_pixels))


def size_within(size: tuple[int, int], pixels: float, smallest_side: int = 1) -> tuple[int, int]:
    """The (width, height) of the same shape that has at most about this many pixels."""
    scale = min(1.0, math.sqrt(pixels / (size[0] * size[1])))
    return max(smallest_side, round(size[0] * scale)), max(smallest_side, round(size[1] * scale))


def resize(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """To (width, height), without aliasing."""
    # OpenCV's area filter is fast only for exact halving, and bilinear is good enough for what then remains.
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    return image if size_of(image) == size else cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)
