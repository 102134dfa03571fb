"""How wide, how long and how soft the shapes in a picture are. `ink` is a boolean image of them."""

import math

import cv2
import numpy as np

from sfg_stream.inputs.annotations.pictures import Picture

FULL_STRENGTH = 225
"""A pixel past this is part of a plateau."""
FEWEST_SOFT_LEVELS = 32
"""Fewer levels than this are region numbers, which a threshold would merge."""
_FAINTEST_FRINGE = 30
_WIDEST_FRINGE = 11


def scale_of(image: np.ndarray) -> float:
    """Widths are stated for frames up to a diagonal of 1,000 pixels, and grow by this factor on larger ones."""
    return max(1.0, math.hypot(*image.shape) / 1000)


def share(ink: np.ndarray) -> float:
    """How much of the picture it covers."""
    return np.count_nonzero(ink) / ink.size


def wider_than(ink: np.ndarray, width: float) -> np.ndarray:
    """The parts that a square of this width fits into."""
    square = np.ones((round(width) | 1,) * 2, np.uint8)
    return cv2.morphologyEx(ink.view(np.uint8), cv2.MORPH_OPEN, square).view(bool)


def share_wider_than(ink: np.ndarray, width: float) -> float:
    return np.count_nonzero(wider_than(ink, width)) / max(int(np.count_nonzero(ink)), 1)


def is_narrower_than(ink: np.ndarray, width: float) -> bool:
    """A quarter may be wider, as where lines cross."""
    return share_wider_than(ink, width) < 0.25


def elongation(ink: np.ndarray) -> float:
    """The length over the width of the connected part that the average pixel of ink belongs to. A disc has about 3."""
    pixels = ink.view(np.uint8)
    _, parts = cv2.connectedComponents(pixels)
    rim = pixels > cv2.erode(pixels, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    # A strip's rim is twice its length, so its elongation is rim² / (4 area).
    return float(np.square(np.bincount(parts[rim]), dtype=float).sum()) / (4 * max(int(np.count_nonzero(ink)), 1))


def fringe_of(picture: Picture) -> np.ndarray:
    """The pixels that are neither ground nor plateau."""
    return (picture.strength >= _FAINTEST_FRINGE) & (picture.strength <= FULL_STRENGTH)


def is_soft_mask(picture: Picture) -> bool:
    """Whether it is ground and a plateau, with only a narrow fringe between them."""
    fringe = fringe_of(picture)
    has_levels = picture.high - picture.low >= FEWEST_SOFT_LEVELS
    return has_levels and share(fringe) < 0.25 and is_narrower_than(fringe, _WIDEST_FRINGE * scale_of(fringe))
