"""Finding the T- and L-junctions that the paper left out by eye."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from sfg_stream.scoring.matching import Contours, along

_ARM_LENGTH = 6.0  # pixels
_WIDEST_CORNER = np.radians(110)


@dataclass(frozen=True, eq=False)
class Boundary:
    """An image's true contours, as a point for each pixel of length."""

    xy: np.ndarray
    tangents: np.ndarray
    """With the figure on the left, where the owner is known."""
    owned: np.ndarray
    contour: np.ndarray

    @staticmethod
    def of(truth: Contours) -> "Boundary":
        points = along(truth, [each["owner"] for each in truth])
        inward = points.normal * np.where(points.value < 0, -1, 1)[:, None]
        tangents = np.column_stack([-inward[:, 1], inward[:, 0]])
        return Boundary(points.xy, tangents, points.value != 0, along(truth, range(len(truth))).value)


def junctions(boundary: Boundary) -> np.ndarray:
    """(n, 2) places, told by the arms that cross a small circle about them.

    A T-junction is a contour's end with three arms or more. An L-junction has two arms at a sharp angle.
    """
    xy, continues = boundary.xy, np.diff(boundary.contour) == 0
    steps = np.flatnonzero(continues)
    point, near = _pairs_within(xy, xy[steps], _ARM_LENGTH + 2)
    start, end = xy[steps[near]] - xy[point], xy[steps[near] + 1] - xy[point]
    crosses = (np.hypot(*start.T) < _ARM_LENGTH) != (np.hypot(*end.T) < _ARM_LENGTH)
    point, arm = point[crosses], (start + end)[crosses]

    arms, total = np.bincount(point, minlength=len(xy)), np.zeros_like(xy)
    np.add.at(total, point, arm / np.hypot(*arm.T)[:, None])
    is_corner = (arms == 2) & (np.hypot(*total.T) > 2 * np.cos(_WIDEST_CORNER / 2))
    is_end = ~(np.r_[False, continues] & np.r_[continues, False])[: len(xy)]
    return xy[is_corner | (is_end & (arms >= 3))]


def has_junction(boundary: Boundary, patch_size: int) -> np.ndarray:
    """For each point, whether a junction lies in either of its patches."""
    places = junctions(boundary)
    point, junction = _pairs_within(boundary.xy, places, 1.5 * patch_size)
    (dx, dy), (tx, ty) = (places[junction] - boundary.xy[point]).T, boundary.tangents[point].T
    inside = (abs(dx * tx + dy * ty) <= patch_size / 2) & (abs(dx * ty - dy * tx) <= patch_size + 0.5)
    return np.bincount(point[inside], minlength=len(boundary.xy)) > 0


def _pairs_within(first: np.ndarray, second: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    pairs = cKDTree(first).sparse_distance_matrix(cKDTree(second), reach, output_type="ndarray")
    return pairs["i"], pairs["j"]
