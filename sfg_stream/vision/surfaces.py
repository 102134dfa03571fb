"""From contours with gaps in them to patches that are closed."""

from typing import NamedTuple

import cv2
import numpy as np

from sfg_stream.vision.basins import Borders, basins, borders
from sfg_stream.vision.compiled import brief_kernel
from sfg_stream.vision.images import resize
from sfg_stream.vision.polylines import Polylines
from sfg_stream.vision.sampling import sample

# The height of a blurred line is its strength over this.
_LINE_GAIN = 2.5
# Without a detector's map, a step of this many gray levels counts as half a boundary.
_HALF_A_BOUNDARY = 40


class Mosaic(NamedTuple):
    patches: np.ndarray
    """An int32 picture."""
    count: int  # type: ignore[assignment]
    borders: Borders


def mosaic(relief: np.ndarray, faint: np.ndarray, lines: Polylines, strengths: np.ndarray, lefts: np.ndarray) -> Mosaic:
    """Patches of a picture in which `lines` have been found.

    Per line, `strengths` is the probability of a boundary, and `lefts` runs from 1 for an owner on the left to -1.
    Away from the lines, `faint` is the probability of a boundary, and patches meet on the ridges of `relief`.
    """
    strength, toward = np.zeros(relief.shape, np.float32), np.zeros((*relief.shape, 2), np.float32)
    places = sample(lines, 0.8, 1.0)
    _draw(places.offsets, places.positions, places.tangents, strengths, lefts, strength, toward)
    relief = relief + _LINE_GAIN * cv2.GaussianBlur(strength, (5, 5), 0.8)
    patches, count = basins(cv2.GaussianBlur(relief, (3, 3), 0.6))
    strength = np.maximum(strength, faint)
    return Mosaic(patches, count, borders(patches, count, strength, _LINE_GAIN * cv2.GaussianBlur(toward, (5, 5), 1)))


def relief_of(image: np.ndarray, log_odds: np.ndarray | None, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """`mosaic`'s `relief` and `faint` at this size: from a map of the log-odds of a boundary, or else from contrast."""
    if log_odds is not None:
        log_odds = cv2.resize(log_odds, size)
        faint = 1 / (1 + cv2.exp(-log_odds))
        return faint + np.float32(0.02) * log_odds, faint
    smooth = cv2.GaussianBlur(resize(image, size), (5, 5), 1.2)
    steps = np.maximum.reduce(cv2.split(cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, np.ones((3, 3))))).astype(
        np.float32
    )
    faint = steps / (steps + _HALF_A_BOUNDARY)
    return faint, faint


@brief_kernel
def _draw(
    offsets: np.ndarray,
    positions: np.ndarray,
    tangents: np.ndarray,
    strengths: np.ndarray,
    lefts: np.ndarray,
    strength: np.ndarray,
    toward: np.ndarray,
) -> None:
    height, width = strength.shape
    for line in range(len(strengths)):
        for i in range(offsets[line], offsets[line + 1]):
            x, y = positions[i, 0] + 0.5, positions[i, 1] + 0.5
            if 0 <= x < width and 0 <= y < height and strengths[line] > strength[int(y), int(x)]:
                pull = lefts[line] * strengths[line]
                strength[int(y), int(x)] = strengths[line]
                toward[int(y), int(x), 0], toward[int(y), int(x), 1] = pull * tangents[i, 1], -pull * tangents[i, 0]
