"""Teaching what is flat in real photos: markings laid onto their surfaces, and print that their depth gives away."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from sfg_stream.scenes.prints import PRINT_SIDE, draw_marking
from sfg_stream.training.pictures import Picture

_FAINT_RIDGE = 0.1
_LEAST_SURFACE = 0.1  # of the picture
_PLANE_WINDOW = (19, 19)  # pixels; wide, because measured steps lie several pixels off the image's edges
_PLANE_ERROR = 0.007  # of the depth
_LEFT_ON_A_PLANE = 0.15


def marked(picture: Picture, photos: Sequence[NDArray], rng: Generator) -> Picture | None:
    """With tape, lettering, posters or a shadow on a surface, in perspective. None if no surface is large enough."""
    clear = cv2.erode((picture.targets[..., 0] < _FAINT_RIDGE).astype(np.uint8), np.ones((7, 7), np.uint8))
    _, surfaces, stats, _ = cv2.connectedComponentsWithStats(clear)
    chosen = surfaces[rng.integers(len(clear) // 3, len(clear)), rng.integers(clear.shape[1])]
    if not chosen or stats[chosen, cv2.CC_STAT_AREA] < _LEAST_SURFACE * clear.size:
        return None
    surface = cv2.GaussianBlur(cv2.dilate((surfaces == chosen).astype(np.float32), np.ones((9, 9))), (0, 0), 0.8)
    image = picture.image.astype(np.float32)
    sheet = _shadows(rng) if (is_shadow := rng.random() < 0.3) else _markings(rng, photos)
    laid = cv2.warpPerspective(sheet, _perspective(rng, clear.shape), clear.shape[::-1], borderMode=cv2.BORDER_REFLECT)
    laid = cv2.GaussianBlur(laid.astype(np.float32), (0, 0), rng.uniform(0.7, 2) if is_shadow else 0.6)
    colour, cover = laid[..., :3] * surface[..., None], laid[..., 3:] / 255 * surface[..., None]
    if is_shadow:
        image *= 1 - cover * rng.uniform(0.3, 0.7) * (0.88, 1, 1.05)
    else:
        # Paint keeps the light and some of the grain of what it lies on.
        gray = image.mean(axis=2, keepdims=True) + 20
        light = (gray / np.average(gray[..., 0], weights=surface)) ** rng.uniform(0.3, 0.9)
        image += rng.uniform(0.7, 1) * (colour * light * rng.uniform(0.7, 1) - cover * image)
    return replace(picture, kind="marked", image=image.clip(0, 255).astype(np.uint8), objects=())


def without_print(targets: NDArray, depth: NDArray) -> NDArray:
    """The targets, faded wherever the depth is one plane."""
    nearness = 1 / (depth.astype(np.float32) + 1)
    off_plane = nearness / cv2.GaussianBlur(nearness, (0, 0), 6) - 1
    flat = cv2.dilate(abs(cv2.GaussianBlur(off_plane, (0, 0), 2)), np.ones(_PLANE_WINDOW)) < _PLANE_ERROR
    fading = 1 - (1 - _LEFT_ON_A_PLANE) * cv2.GaussianBlur(flat.astype(np.float32), (0, 0), 2)
    return (targets * fading[..., None]).astype(targets.dtype)


def _markings(rng: Generator, photos: Sequence[NDArray]) -> NDArray:
    """A BGRA sheet, with its colours multiplied by its opacity. Drawing on black and on white tells them apart."""
    seed, sheets = rng.integers(2**32), []
    for ground in (0, 255):
        same, sheet = np.random.default_rng(seed), np.full((PRINT_SIDE, PRINT_SIDE, 3), ground, np.uint8)
        for _ in range(same.integers(2, 6)):
            draw_marking(same, sheet)
        if same.random() < 0.4:
            (x, y), (width, height) = same.integers(0, PRINT_SIDE // 2, 2), same.integers(40, PRINT_SIDE // 2, 2)
            photo = photos[int(same.integers(len(photos)))]
            sheet[y : y + height, x : x + width] = cv2.resize(photo, (width, height), interpolation=cv2.INTER_AREA)
        sheets.append(sheet)
    return np.dstack([sheets[0], 255 - (sheets[1] - sheets[0])[..., 0]])


def _shadows(rng: Generator) -> NDArray:
    sheet = np.zeros((PRINT_SIDE, PRINT_SIDE, 4), np.uint8)
    for _ in range(rng.integers(2, 6)):
        corners = rng.uniform(0, PRINT_SIDE, 2) + rng.normal(0, rng.uniform(8, 70, 2), (rng.integers(4, 20), 2))
        cv2.fillPoly(sheet, [cv2.convexHull(corners.astype(np.int32))], (0, 0, 0, 255))
    return sheet


def _perspective(rng: Generator, shape: tuple[int, ...]) -> NDArray:
    """From a sheet into a picture, as on a floor or on a wall."""
    turn = np.vstack([cv2.getRotationMatrix2D((0, 0), rng.choice([0, rng.uniform(0, 360)]), 1), (0, 0, 1)])
    lean = rng.uniform(0, 1.2) / max(shape)
    is_floor, squeeze = rng.random() < 0.65, rng.uniform(0.35, 1)
    tilt = np.diag([1, squeeze, 1] if is_floor else [squeeze, 1, 1]).astype(float)
    tilt[2, :2] = (0, -lean * squeeze) if is_floor else (rng.choice([-lean, lean]) * squeeze, 0)
    place = np.array([[1.3, 0, shape[1] / 2], [0, 1.3, 0.6 * shape[0]], [0, 0, 1]])
    return place @ tilt @ turn
