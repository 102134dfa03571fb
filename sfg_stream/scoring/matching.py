"""Contours as evenly spaced points, and the pairing of true points with labelled ones and with earlier ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import cKDTree

Contours = Sequence[Mapping[str, Any]]

_TANGENT_SIGMA = 2.0  # pixels
_CANDIDATES = 12
_MIN_ALIGNMENT = 0.5  # cosine of 60 degrees
_FLOW_INSET = 4  # pixels into the figure, whose motion the boundary shares
_SAME_SPOT_DISTANCE = 3  # pixels
_SAME_SPOT_ALIGNMENT = 0.7


@dataclass(frozen=True)
class Points:
    """Positions and unit normals, both (N, 2) as (x, y), each with one value, (N,)."""

    xy: NDArray
    normal: NDArray
    value: NDArray

    def __len__(self) -> int:
        return len(self.xy)

    def where(self, chosen: NDArray) -> "Points":
        return Points(self.xy[chosen], self.normal[chosen], self.value[chosen])


def along(contours: Contours, values: Sequence[Any]) -> Points:
    """A point per pixel of length, with the left normal. Each contour has one value, or one for each vertex."""
    positions, tangents, spread = [np.empty((0, 2))], [np.empty((0, 2))], [np.empty(0, int)]
    for contour, value in zip(contours, values, strict=True):
        vertices = np.asarray(contour["points"], float)
        if len(vertices):
            xy, preceding = _walk(np.vstack([vertices, vertices[0]]) if contour.get("closed") else vertices)
            positions.append(xy)
            tangents.append(gaussian_filter1d(xy, _TANGENT_SIGMA, axis=0, order=1, mode="nearest"))
            spread.append(np.take(value, preceding, mode="wrap"))
    tx, ty = np.concatenate(tangents).T
    left = np.column_stack([ty, -tx]) / (np.hypot(tx, ty)[:, None] + 1e-9)
    return Points(np.concatenate(positions), left, np.concatenate(spread))


def _walk(vertices: NDArray) -> tuple[NDArray, NDArray]:
    """Equal steps of about a pixel from the first vertex to the last, and the last vertex passed at each."""
    travelled = np.zeros(len(vertices))
    np.cumsum(np.sqrt(np.square(vertices[1:] - vertices[:-1]).sum(axis=1)), out=travelled[1:])
    stops = np.linspace(0, travelled[-1], max(round(travelled[-1]), 1) + 1)
    xy = np.column_stack([np.interp(stops, travelled, coordinate) for coordinate in vertices.T])
    return xy, travelled.searchsorted(stops, side="right") - 1


def nearest_parallel(wanted: Points, offered: Points, reach: float) -> tuple[NDArray, NDArray]:
    """Indices into `wanted` and `offered` of the nearest pairs within `reach` pixels that run roughly the same way."""
    _, candidates = cKDTree(offered.xy).query(wanted.xy, k=_CANDIDATES, distance_upper_bound=reach)
    # The tree marks "no neighbour" with an index one past the end; a zero normal there aligns with nothing.
    normals = np.vstack([offered.normal, (0, 0)])[candidates]
    parallel = abs(np.einsum("nkd,nd->nk", normals, wanted.normal)) > _MIN_ALIGNMENT
    found = np.flatnonzero(parallel.any(axis=1))
    return found, candidates[found, parallel[found].argmax(axis=1)]


def count_within(points: Points, of: Points, reach: float) -> int:
    distance, _ = cKDTree(of.xy).query(points.xy, distance_upper_bound=reach + 1)
    return int(np.count_nonzero(distance <= reach))


def same_spots(now: Points, image: NDArray, before: Points, earlier_image: NDArray) -> tuple[NDArray, NDArray]:
    """Indices into `now` and `before` of the points that optical flow pairs up. Normals point into the figure."""
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST).calc(image, earlier_image, cast(NDArray, None))
    height, width = image.shape
    column, row = np.rint(now.xy + _FLOW_INSET * now.normal).clip(0, (width - 1, height - 1)).astype(int).T
    distance, earlier = cKDTree(before.xy).query(now.xy + flow[row, column])
    alike = cosines(now.normal, before.normal[earlier]) > _SAME_SPOT_ALIGNMENT
    found = np.flatnonzero(alike & (distance < _SAME_SPOT_DISTANCE))
    return found, earlier[found]


def cosines(first: NDArray, second: NDArray) -> NDArray:
    """Row by row, between two (N, 2) arrays of unit vectors."""
    return np.einsum("nd,nd->n", first, second)
