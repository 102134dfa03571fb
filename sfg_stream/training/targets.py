"""Dense training targets, made from each kind of truth.

Targets are (H, W, 4) float16:
- ridge: a thin line along every boundary, as high as the boundary is sure
- band: a wider line along the boundaries that have an owner
- pull x, pull y: band times the unit normal into the figure, shortened to 2p - 1 where the owner has probability p
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt
from scipy.special import expit

from sfg_stream.scoring.matching import Contours, along

RIDGE_SIGMA = 1.3  # pixels
BAND_SIGMA = 2.8
_DEPTH_BAND_SIGMA = 4.0  # measured depth steps lie several pixels off the image's edges
_DEPTH_STEPS = (0.02, 0.05)  # hysteresis, in log depth


def from_lines(lines: NDArray, band_sigma: float = BAND_SIGMA) -> NDArray:
    """Widen (H, W, 4) targets that are one pixel thick."""
    ridge = _widen(lines[..., 0], RIDGE_SIGMA).clip(max=1)
    owned = _widen(lines[..., 1:], band_sigma)
    return np.dstack([ridge, owned / owned[..., :1].clip(min=1)]).astype(np.float16)


def from_contours(contours: Contours, shape: tuple[int, ...]) -> NDArray:
    """From a truth file's contours, for an image of `shape`."""
    points = along(contours, [contour["owner"] for contour in contours])
    values = np.column_stack([np.ones(len(points)), abs(points.value), points.normal * points.value[:, None]])
    return from_points(points.xy, values, shape)


def from_points(xy: NDArray, values: NDArray, shape: tuple[int, ...]) -> NDArray:
    """From (N, 2) places a pixel apart along the boundaries, and their (N, 4) targets."""
    lines = np.zeros((*shape[:2], 4), np.float32)
    for offset in ((0, 0), (0, 1), (1, 0), (1, 1)):
        pixel = np.floor(xy) + offset
        share = (1 - abs(xy - pixel)).prod(axis=1, keepdims=True)
        x, y = pixel.astype(int).clip(0, (shape[1] - 1, shape[0] - 1)).T
        np.add.at(lines, (y, x), share * values)
    return from_lines(lines)


def from_drawings(share: NDArray) -> NDArray:
    """From the (H, W) uint8 share of people who drew a boundary at each pixel. Nothing is owned."""
    lines = np.zeros((*share.shape, 4), np.float32)
    # The drawings mark the pixel above and left of each crack, and an even box filter moves them back onto it.
    lines[..., 0] = cv2.blur(share.astype(np.float32) / 255, (2, 2))
    return from_lines(lines)


def from_maps(maps: NDArray) -> NDArray:
    """The targets that a network with these (H, W, 3) maps already meets."""
    ridge, vector = expit(maps[..., 0]), maps[..., 1:]
    # Faint boundaries keep some of their weight, since supplied contours ask for an owner there too.
    band = (2 * cv2.GaussianBlur(ridge, (0, 0), 2)).clip(max=1) ** 0.7
    odds = np.linalg.norm(vector, axis=2) + 1e-6
    return np.dstack([ridge, band, vector * (band * np.tanh(odds / 2) / odds)[..., None]]).astype(np.float16)


def from_depth(depth: NDArray) -> NDArray:
    """From (H, W) depth in any unit. The ridge stays empty, because the steps are too far off to teach it."""
    nearness = -np.log(depth.astype(np.float32) + 4)
    step, on_step = _step(nearness), depth_steps(nearness, *_DEPTH_STEPS)
    lines = np.zeros((*depth.shape, 4), np.float32)
    lines[on_step, 1] = 1
    lines[on_step, 2:] = step[on_step] / np.linalg.norm(step[on_step], axis=1, keepdims=True)
    return from_lines(lines, _DEPTH_BAND_SIGMA)


def depth_steps(nearness: NDArray, low: float, high: float) -> NDArray:
    """An (H, W) mask of thin lines along the steps, found with hysteresis between two heights."""
    dx, dy = (20 * _step(nearness) / low).clip(-3e4, 3e4).astype(np.int16).transpose(2, 0, 1).copy()
    return cv2.Canny(dx, dy, 20, 20 * high / low, L2gradient=True) > 0


def _step(nearness: NDArray) -> NDArray:
    """A slanted surface has the same slope at both scales, so only steps remain."""
    step = 5 * (slope(nearness, 1.5) - slope(nearness, 5))
    return step * ((step * slope(nearness, 1.5)).sum(axis=2) > 0)[..., None]


def laid_over(front: NDArray, back: NDArray) -> NDArray:
    """The front's targets, and the back's away from the front's boundaries."""
    return front + back * (1 - front[..., 1:2]) ** 2


def without_slivers(numbers: NDArray) -> NDArray:
    """Neighbouring regions, numbered from 1 in an (H, W) map, grown over the thin gaps between them."""
    sliver = cv2.morphologyEx((numbers > 0).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8)) > numbers
    nearest = numbers[tuple(distance_transform_edt(numbers == 0, return_distances=False, return_indices=True))]
    between = cv2.erode(nearest, np.ones((7, 7), np.uint8)) != cv2.dilate(nearest, np.ones((7, 7), np.uint8))
    return np.where(sliver & between, nearest, numbers)


def slope(field: NDArray, sigma: float) -> NDArray:
    """The (H, W, 2) gradient, x first, of a smoothed (H, W) field."""
    return np.dstack(np.gradient(cv2.GaussianBlur(field, (0, 0), sigma))[::-1])


def _widen(lines: NDArray, sigma: float) -> NDArray:
    """A Gaussian blur that keeps a straight line's height."""
    return cv2.GaussianBlur(lines, (0, 0), sigma) * (sigma * math.sqrt(2 * math.pi))
