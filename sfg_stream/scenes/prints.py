"""Flat things to lay on surfaces: scraps of photos, posters, lettering, tape and painted shapes."""

import string
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

PRINT_SIDE = 256


def random_print(rng: Generator, photos: Sequence[NDArray]) -> NDArray:
    """A square uint8 BGR sheet: plain, or a scrap of one of the BGR `photos`, with or without markings."""
    sheet = np.full((PRINT_SIDE, PRINT_SIDE, 3), rng.integers(150, 256), np.uint8)
    if rng.random() < 0.6:
        sheet = _scrap(rng, photos, 0.15, 0.5, (PRINT_SIDE, PRINT_SIDE))
    for _ in range(rng.choice([0, 0, 2, 6])):
        if rng.random() < 0.25:
            (x, y), (width, height) = rng.integers(0, PRINT_SIDE // 2, 2), rng.integers(30, PRINT_SIDE // 2, 2)
            sheet[y : y + height, x : x + width] = _scrap(rng, photos, 0.4, 1.0, (int(width), int(height)))
        else:
            draw_marking(rng, sheet)
    return sheet


def draw_marking(rng: Generator, sheet: NDArray) -> None:
    """Draw lettering, tape, a frame or a spot somewhere on a uint8 BGR sheet."""
    colour = (rng.integers(0, 256, 3) if rng.random() < 0.5 else np.full(3, rng.choice([20, 240]))).tolist()
    (x, y), (width, height) = rng.integers(0, len(sheet), 2).tolist(), rng.integers(8, 70, 2).tolist()
    thickness, kind = int(rng.integers(1, 8)), rng.integers(5)
    if kind < 2:
        font, scale = int(rng.integers(5)), rng.uniform(0.4, 1.8)
        for row in range(rng.integers(1, 4)):
            text = "".join(rng.choice(list(string.ascii_letters + string.digits), rng.integers(3, 10)))
            at = x // 2, y + round(32 * scale * row)
            cv2.putText(sheet, text, at, font, scale, colour, 1 + round(scale * thickness / 3), cv2.LINE_AA)
    elif kind == 2:
        end = (len(sheet), y) if rng.random() < 0.5 else (x, len(sheet))
        cv2.line(sheet, (x * (end[0] == x), y * (end[1] == y)), end, colour, 2 * thickness, cv2.LINE_AA)
    elif kind == 3:
        cv2.rectangle(sheet, (x - width, y - height), (x + width, y + height), colour, int(rng.choice([-1, thickness])))
    else:
        cv2.ellipse(sheet, (x, y), (width // 2, height // 2), 0, 0, 360, colour, -1, cv2.LINE_AA)


def _scrap(rng: Generator, photos: Sequence[NDArray], least: float, most: float, size: tuple[int, int]) -> NDArray:
    """A square between the shares `least` and `most` of a photo's shorter side, resized."""
    photo = photos[int(rng.integers(len(photos)))]
    side = max(round(rng.uniform(least, most) * min(photo.shape[:2])), 1)
    y, x = (rng.integers(length - side + 1) for length in photo.shape[:2])
    return cv2.resize(photo[y : y + side, x : x + side], size, interpolation=cv2.INTER_AREA)
