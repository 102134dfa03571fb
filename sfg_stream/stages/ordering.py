"""Which of two neighbouring regions is in front, from the contours along their border and from their shapes."""

from typing import NamedTuple

import cv2
import numpy as np

from sfg_stream.messages.contours import ContourTable
from sfg_stream.vision.arrays import pair_keys
from sfg_stream.vision.images import size_of
from sfg_stream.vision.rings import Arcs
from sfg_stream.vision.sampling import sample
from sfg_stream.vision.voting import probability

# The weights of the two kinds of evidence, and the depth of a bite, over its length, that counts for half.
_CONTOURS, _CONVEXITY, _SLIGHT_BITE = 1.2, 2.5, 0.03
# In pixels of the regions' picture.
_SPACING, _SHORTEST_BORDER = 2.0, 3.0
# Log-odds of an owner at which a border counts as half an occlusion: below it, the two are more likely level.
_HALF_LEVEL = 0.1


class Pairs(NamedTuple):
    """A row for each pair of neighbours. Regions are numbered from 0, and lengths are in pixels of their picture."""

    fronts: np.ndarray
    behinds: np.ndarray
    p: np.ndarray
    p_occlusion: np.ndarray
    lengths: np.ndarray


def order(
    picture: np.ndarray, arcs: Arcs, contours: ContourTable, size: tuple[int, int], reach: float, distinct: float
) -> Pairs:
    """`picture` numbers the regions from 1, and `arcs` are its borders. `contours` are those of a frame of `size`.

    A contour speaks of the two regions that lie `reach` pixels to its sides. `distinct` is the probability that
    a border is more than paint, before the contours are heard.
    """
    shared = np.flatnonzero(arcs.sides.min(axis=1) > 0)
    keys, pair_of_arc = np.unique(pair_keys(arcs.sides[shared, 0], arcs.sides[shared, 1]), return_inverse=True)
    lengths = np.bincount(pair_of_arc, arcs.lines.lengths()[shared], len(keys))
    first, second = np.divmod(keys, 2**32)

    pair, contour, ways, steps = _crossings(picture, contours, size, reach, keys)
    occluding = steps * (1 if contours.p_occlusion is None else contours.p_occlusion[contour])
    votes = ways * sum(contours.cues.values(), np.zeros(len(contours)))[contour]
    seen, weight, total = (np.bincount(pair, each, len(keys)) for each in (steps, occluding, occluding * votes))
    log_odds = _CONTOURS * total / np.maximum(weight, lengths / 2)
    log_odds += _CONVEXITY * _intrusions(arcs, shared, pair_of_arc, first)

    is_step = abs(log_odds) / (abs(log_odds) + _HALF_LEVEL)
    p_occlusion = (distinct + (1 - distinct) * (weight / np.maximum(seen, 0.7 * lengths)).clip(max=1)) * is_step
    fronts, behinds = np.where(log_odds >= 0, (first, second), (second, first)) - 1
    columns = fronts, behinds, probability(abs(log_odds)), p_occlusion, lengths
    return Pairs(*(column[lengths >= _SHORTEST_BORDER] for column in columns))


def _crossings(
    picture: np.ndarray, contours: ContourTable, size: tuple[int, int], reach: float, keys: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each step of contour along a border: its pair and contour, +1 if the pair's first is left, and its length."""
    width, height = size_of(picture)
    places = sample(contours.clipped(size, 2).rescaled(size, (width, height)), _SPACING, 1.5)
    (x, y), (along_x, along_y) = places.positions.T + 0.5, places.tangents.T
    left, right = (
        picture[(y - out * along_x).clip(0, height - 1).astype(int), (x + out * along_y).clip(0, width - 1).astype(int)]
        for out in (reach, -reach)
    )
    found = pair_keys(left, right)
    rows = np.flatnonzero(np.isin(found, keys))
    contour = np.searchsorted(places.offsets, rows, side="right") - 1
    return np.searchsorted(keys, found[rows]), contour, np.sign(right - left)[rows], places.lengths[rows]


def _intrusions(arcs: Arcs, shared: np.ndarray, pair_of_arc: np.ndarray, first: np.ndarray) -> np.ndarray:
    """From -1 to 1: how much further each border bites into the second region's convex hull than into the first's.

    Things tend to be convex, so the one with a bite out of it is behind.
    """
    outlines: dict[int, list[np.ndarray]] = {}
    for arc, sides in enumerate(arcs.sides.tolist()):
        for region in sides:
            outlines.setdefault(region, []).append(arcs.lines.line(arc))
    hulls = {
        region: cv2.convexHull(np.concatenate(outlines[region])) for region in np.unique(arcs.sides[shared]).tolist()
    }
    bites, lengths = np.zeros((len(first), 2)), np.zeros(len(first))
    for arc, pair, length in zip(
        shared.tolist(), pair_of_arc.tolist(), arcs.lines.lengths()[shared].tolist(), strict=True
    ):
        points = arcs.lines.line(arc)
        probes = points[np.arange(1, 6, 2) * len(points) // 6].tolist()
        for region in arcs.sides[arc].tolist():
            depth = sum(cv2.pointPolygonTest(hulls[region], probe, True) for probe in probes) / len(probes)
            bites[pair, int(region != first[pair])] += length * max(depth, 0)
        lengths[pair] += length
    into_first, into_second = bites.T / np.maximum(lengths, 1e-6)
    return (into_second - into_first) / (into_second + into_first + _SLIGHT_BITE * lengths + 1)
