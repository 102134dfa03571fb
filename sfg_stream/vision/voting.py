"""Pooling the samples' votes along contours, and cutting contours where the votes change."""

from typing import NamedTuple

import numpy as np

from sfg_stream.vision.arrays import offsets_of
from sfg_stream.vision.compiled import brief_kernel
from sfg_stream.vision.polylines import Polylines


def independent_votes(lengths: np.ndarray, span: float, correlation: float) -> np.ndarray:
    """How many independent votes contours of these lengths are worth, however densely they were sampled.

    Votes nearer than `span` count as one, and those further apart still share `correlation`. So the result starts
    at 1 and never passes 1 / correlation.
    """
    further = lengths / span
    return (1 + further) / (1 + further * correlation)


@brief_kernel
def smooth_votes(votes: np.ndarray, costs: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each sample's log-odds given all the votes on its contour: the max-marginals of a two-state chain.

    `costs` is the log-odds against a change of label just before each sample.
    """
    beliefs = np.empty(len(votes), np.float32)
    for line in range(len(offsets) - 1):
        first, end = offsets[line], offsets[line + 1]
        carried = 0.0
        for i in range(first, end):
            carried = votes[i] + _pass_on(carried, costs[i])
            beliefs[i] = carried
        carried = 0.0
        for i in range(end - 1, first, -1):
            carried = _pass_on(carried + votes[i], costs[i])
            beliefs[i - 1] += carried
    return beliefs


@brief_kernel
def _pass_on(belief: float, cost: float) -> float:
    # The slight loss breaks ties, so that a cut through a stretch without evidence falls in its middle.
    return min(max(belief, -cost), cost) * (0.999 if cost < np.inf else 1.0)


class Pieces(NamedTuple):
    """Contours after cutting. Piece i is made of samples `offsets[i]:offsets[i + 1]`."""

    offsets: np.ndarray
    parents: np.ndarray
    """The line that each was cut from."""
    vertices: np.ndarray
    """(n, 2): its first and last vertex on that line."""
    lines: Polylines


def cut(lines: Polylines, offsets: np.ndarray, cuts: np.ndarray, labels: np.ndarray, share_ends: bool) -> Pieces:
    """Cut the lines wherever the samples' labels change.

    With `share_ends`, neighbouring pieces both hold the vertex between them, so that no length is lost.
    Otherwise every vertex stays in one piece only.
    """
    begins = cuts > 0
    begins[1:] &= labels[1:] != labels[:-1]
    # Two cuts at one vertex would leave a piece without length between them.
    twins = np.flatnonzero(begins[:-1] & begins[1:] & (cuts[:-1] == cuts[1:]))
    begins[twins] = begins[twins + 1] = False
    begins[offsets[:-1]] = True
    starts = np.flatnonzero(begins)
    parents = np.searchsorted(offsets, starts, "right") - 1
    sizes = np.diff(lines.offsets)[parents]
    is_first, is_last = starts == offsets[parents], np.diff(parents, append=len(lines)) > 0
    whole = is_first & is_last

    first = np.where(is_first, 0, cuts[starts])
    closes_ring = lines.closed[parents] & ~whole & share_ends
    last = np.where(is_last, sizes - 1 + closes_ring, np.append(first[1:], 0)[: len(first)] - (not share_ends))
    counts = np.maximum(last - first + 1, 1)
    bounds = offsets_of(counts)
    points = _gather(lines.points, lines.offsets[parents], sizes, first, bounds)
    vertices = np.stack([first % sizes, last % sizes], axis=1).astype(np.int32)
    pieces = Polylines(points, bounds, lines.closed[parents] & whole)
    return Pieces(np.append(starts, len(cuts)), parents, vertices, pieces)


@brief_kernel
def _gather(
    points: np.ndarray, bases: np.ndarray, sizes: np.ndarray, first: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    gathered = np.empty((bounds[-1], 2), np.float32)
    for piece in range(len(first)):
        for i in range(bounds[piece + 1] - bounds[piece]):
            vertex = first[piece] + i
            source = bases[piece] + (vertex if vertex < sizes[piece] else vertex % sizes[piece])
            gathered[bounds[piece] + i, 0], gathered[bounds[piece] + i, 1] = points[source, 0], points[source, 1]
    return gathered
