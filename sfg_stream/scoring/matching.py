"""Contours as evenly spaced points, and the pairing of true points with labelled ones and with earlier ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import cKDTree

from sfg_stream.vision.arrays import offsets_of, places_in_runs

Contours = Sequence[Mapping[str, Any]]

_TANGENT_SIGMA = 2.0  # pixels
_TANGENT_REACH = 8  # points to each side that the smoothing looks at
_CANDIDATES = 12
_MIN_ALIGNMENT = 0.5  # cosine of 60 degrees
_FLOW_INSET = 4  # pixels into the figure, whose motion the boundary shares
_SAME_SPOT_DISTANCE = 3  # pixels
_SAME_SPOT_ALIGNMENT = 0.7
_IN_PLACE_DISTANCE = 1.5  # pixels
_IN_PLACE_ALIGNMENT = 0.9


@dataclass(frozen=True)
class Points:
    """Positions and unit normals, both (N, 2) as (x, y), each with one value, (N,)."""

    xy: NDArray
    normal: NDArray
    value: NDArray

    def __len__(self) -> int:
        return len(self.xy)

    @cached_property
    def tree(self) -> cKDTree:
        return cKDTree(self.xy)

    def where(self, chosen: NDArray) -> "Points":
        return Points(self.xy[chosen], self.normal[chosen], self.value[chosen])


def along(contours: Contours, values: Sequence[Any]) -> Points:
    """A point per pixel of length, with the left normal. Each contour has one value, or one for each vertex."""
    pairs = [(each, value) for each, value in zip(contours, values, strict=True) if len(each["points"])]
    if not pairs:
        return Points(np.empty((0, 2)), np.empty((0, 2)), np.empty(0, int))
    lines = [each["points"] for each, _ in pairs]
    counts, closed = np.array([(len(each["points"]), bool(each.get("closed"))) for each, _ in pairs]).T
    line, step = places_in_runs(counts + closed)
    rows = offsets_of(counts)[line] + step % counts[line]
    xy, passed, offsets = _walk(np.concatenate(lines, dtype=float).take(rows, axis=0), offsets_of(counts + closed))
    given = [value for _, value in pairs]
    by_vertex = np.repeat(given, counts) if np.ndim(given[0]) == 0 else np.concatenate(given)
    return Points(xy, _left_normals(xy, offsets), by_vertex[rows[passed]])


def _walk(vertices: NDArray, offsets: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Equal steps of about a pixel from end to end of each line, the last vertex passed at each, and their offsets."""
    edges = np.diff(vertices, axis=0, append=vertices[-1:])
    travelled = np.roll(np.sqrt(edges[:, 0] ** 2 + edges[:, 1] ** 2), 1)
    travelled[offsets[:-1]] = 0
    # One sum over all lines would round differently, and points on the cracks between pixels often tie.
    for start, end in pairwise(offsets.tolist()):
        np.add.accumulate(travelled[start:end], out=travelled[start:end])
    lengths = travelled[offsets[1:] - 1]
    strides = np.rint(lengths).clip(min=1).astype(int)
    line, step = places_in_runs(strides + 1)
    stops = np.where(step < strides[line], step * (lengths / strides)[line], lengths[line])
    # Complex numbers sort by their real part first, so each stop is sought on its own line.
    passed = (places_in_runs(np.diff(offsets))[0] + 1j * travelled).searchsorted(line + 1j * stops, side="right") - 1
    spans = np.diff(travelled, append=0)
    slopes = edges / np.where(spans > 0, spans, 1)[:, None]
    xy = slopes.take(passed, axis=0) * (stops - travelled[passed])[:, None] + vertices.take(passed, axis=0)
    return xy, passed, offsets_of(strides + 1)


def _left_normals(xy: NDArray, offsets: NDArray) -> NDArray:
    """Each line's ends are repeated, so that one pass smooths all lines and none reaches into the next."""
    counts = np.diff(offsets)
    line, step = places_in_runs(counts + 2 * _TANGENT_REACH)
    within = (step - _TANGENT_REACH).clip(0, counts[line] - 1)
    padded = xy.T.take(offsets[line] + within, axis=1)
    tangents = gaussian_filter1d(padded, _TANGENT_SIGMA, order=1, truncate=_TANGENT_REACH / _TANGENT_SIGMA)
    tx, ty = tangents.compress(within == step - _TANGENT_REACH, axis=1)
    length = np.hypot(tx, ty) + 1e-9
    return np.column_stack([ty / length, -tx / length])


def nearest_parallel(wanted: Points, offered: Points, reach: float) -> tuple[NDArray, NDArray]:
    """Indices into `wanted` and `offered` of the nearest pairs within `reach` pixels that run roughly the same way."""
    _, candidates = offered.tree.query(wanted.xy, k=_CANDIDATES, distance_upper_bound=reach)
    # The tree marks "no neighbour" with an index one past the end; a zero normal there aligns with nothing.
    x, y = (np.append(column, 0)[candidates] for column in offered.normal.T)
    parallel = abs(x * wanted.normal[:, :1] + y * wanted.normal[:, 1:]) > _MIN_ALIGNMENT
    found = np.flatnonzero(parallel.any(axis=1))
    return found, candidates[found, parallel[found].argmax(axis=1)]


def count_within(points: Points, of: Points, reach: float) -> int:
    distance, _ = of.tree.query(points.xy, distance_upper_bound=reach + 1)
    return int(np.count_nonzero(distance <= reach))


def in_place(now: Points, before: Points) -> tuple[NDArray, NDArray]:
    """Indices into `now` and `before` of the points that have not moved, whichever way their contours run."""
    distance, earlier = before.tree.query(now.xy, distance_upper_bound=_IN_PLACE_DISTANCE)
    near = np.flatnonzero(np.isfinite(distance))
    found = near[abs(cosines(now.normal[near], before.normal[earlier[near]])) > _IN_PLACE_ALIGNMENT]
    return found, earlier[found]


def same_spots(now: Points, image: NDArray, before: Points, earlier_image: NDArray) -> tuple[NDArray, NDArray]:
    """Indices into `now` and `before` of the points that optical flow pairs up. Normals point into the figure."""
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST).calc(image, earlier_image, cast(NDArray, None))
    height, width = image.shape
    column, row = np.rint(now.xy + _FLOW_INSET * now.normal).clip(0, (width - 1, height - 1)).astype(int).T
    distance, earlier = before.tree.query(now.xy + flow[row, column])
    alike = cosines(now.normal, before.normal[earlier]) > _SAME_SPOT_ALIGNMENT
    found = np.flatnonzero(alike & (distance < _SAME_SPOT_DISTANCE))
    return found, earlier[found]


def cosines(first: NDArray, second: NDArray) -> NDArray:
    """Row by row, between two (N, 2) arrays of unit vectors."""
    return np.einsum("nd,nd->n", first, second)
