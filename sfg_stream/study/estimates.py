"""Estimates with 95% intervals. Places in one image are alike, so the bootstrap redraws whole images."""

from typing import NamedTuple

import numpy as np

_RESAMPLES = 2000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def mean(values: np.ndarray, image: np.ndarray) -> Estimate | None:
    return ratio(values, np.ones(len(values)), image)


def ratio(numerators: np.ndarray, denominators: np.ndarray, image: np.ndarray) -> Estimate | None:
    """The one sum over the other. None if fewer than five images have a part in it, too few for an interval."""
    top, bottom = np.bincount(image, numerators), np.bincount(image, denominators)
    top, bottom = top[bottom > 0], bottom[bottom > 0]
    if len(top) < 5:
        return None
    rng = np.random.default_rng(0)
    redrawn = (rng.integers(len(top), size=len(top)) for _ in range(_RESAMPLES))
    low, high = np.percentile([top[images].sum() / bottom[images].sum() for images in redrawn], [2.5, 97.5])
    return Estimate(float(top.sum() / bottom.sum()), float(low), float(high))
