"""Masks to cut out of pictures: objects found from their ownership targets, and made-up shapes."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from sfg_stream.training.pictures import Picture
from sfg_stream.training.targets import slope

_MIN_AREA = 1500  # pixels
_MIN_AGREEMENT = 0.62
_MAX_ON_BORDER = 0.2  # of the outline's length
_OBJECTS_PER_PICTURE = 3


def find_objects(picture: Picture) -> list[NDArray]:
    """(H, W) masks of regions that own nearly all of their outline, best first and none overlapping."""
    ridge, band, pull = np.split(picture.targets.astype(np.float32), [1, 2], axis=2)
    inward = pull / band.clip(min=1e-3) * ridge
    height = _integrate(inward)
    # An outline that follows a ridge scores the ridge's height, so faint but whole outlines get some help.
    support = inward / np.sqrt(ridge.clip(min=0.05))
    candidates = []
    for level in np.linspace(height.min(), height.max(), 14)[3:-1]:
        _, regions, stats, _ = cv2.connectedComponentsWithStats((height > level).astype(np.uint8))
        for region in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] > _MIN_AREA) + 1:
            candidates.append((_agreement(regions == region, support), regions == region))
    found: list[NDArray] = []
    for agreement, mask in sorted(candidates, key=lambda candidate: -candidate[0]):
        if agreement > _MIN_AGREEMENT and not any((mask & other).any() for other in found):
            found.append(mask)
    return found[:_OBJECTS_PER_PICTURE]


def random_shape(rng: np.random.Generator, shape: tuple[int, ...]) -> NDArray:
    """An (H, W) mask: a few boxes, ellipses, polygons and sticks run together, sometimes with a hole."""
    mask = np.zeros(shape[:2], np.uint8)
    middle = rng.uniform(0.35, 0.65, 2) * shape[1::-1]
    for _ in range(rng.integers(1, 4)):
        _draw_part(rng, mask, middle + rng.normal(0, 28, 2), rng.uniform(45, 100), 1)
    if rng.random() < 0.2:
        _draw_part(rng, mask, middle + rng.normal(0, 15, 2), rng.uniform(12, 35), 0)
    return mask > 0


def _draw_part(rng: np.random.Generator, mask: NDArray, middle: NDArray, radius: float, value: int) -> None:
    corners = rng.choice([3, 4, 4, 6, 48, 48])
    angles = (np.arange(corners) + 0.5 + rng.normal(0, 0.06, corners)) * 2 * np.pi / corners
    lobes = 1 + rng.choice([0, 0.25]) * np.sin(rng.integers(2, 6) * angles + rng.uniform(0, 7))
    outline = radius * lobes * (np.cos(angles) + 1j * np.sin(angles) * rng.choice([0.08, 0.3, 0.6, 0.8, 1]))
    outline = outline * np.exp(1j * rng.choice([0, np.pi / 2, rng.uniform(0, 7)])) + complex(*middle)
    cv2.fillPoly(mask, [np.column_stack([outline.real, outline.imag]).round().astype(np.int32)], (value,))


def _integrate(field: NDArray) -> NDArray:
    """The (H, W) surface whose gradient is nearest the field, relaxing to zero far from it: figures stand out of it."""
    divergence = np.gradient(field[..., 0], axis=1) + np.gradient(field[..., 1], axis=0)
    down, across = (np.pi * np.arange(length) / length for length in divergence.shape)
    return fft.idctn(-fft.dctn(divergence) / (down[:, None] ** 2 + across**2 + 1e-4))


def _agreement(mask: NDArray, inward: NDArray) -> float:
    outline = slope(mask.astype(np.float32), 0.8)
    length = np.linalg.norm(outline, axis=2).sum() + 1
    on_border = mask[[0, -1]].sum() + mask[:, [0, -1]].sum()
    return float((outline * inward).sum() / length) if on_border < _MAX_ON_BORDER * length else 0.0
