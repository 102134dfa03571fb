"""Pooling the samples' votes along contours, and cutting contours where the votes change."""

from typing import NamedTuple

import numpy as np

from sfg_stream.vision.compiled import brief_kernel
from sfg_stream.vision.polylines import Polylines

# Cutting a contour where it was cut a frame ago costs this share of a new cut.
_KEEPING_A_CUT = 0.1


def probability(log_odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def independent_votes(lengths: np.ndarray, span: float, correlation: float) -> np.ndarray:
    """How many independent votes contours of these lengths are worth, however densely they were sampled.

    Votes nearer than `span` count as one, and those further apart still share `correlation`. So the result starts
    at 1 and never passes 1 / correlation.
    """
    further = lengths / span
    return (1 + further) / (1 + further * correlation)


@brief_kernel
def classify(
    votes: np.ndarray,
    weights: np.ndarray,
    held: np.ndarray,
    offsets: np.ndarray,
    shares: np.ndarray,
    cuts: np.ndarray,
    cost: float,
) -> np.ndarray:
    """A label per sample, with a bit for each row of `votes`: its sign, once a change of sign has to pay `cost`.

    A vote counts for its share of an independent one, times its weight over the mean on its line. `held` is the sign
    that each sample had a frame ago.
    """
    worth, costs = np.empty(len(weights), np.float32), np.empty(len(weights), np.float32)
    for line in range(len(offsets) - 1):
        first, end = offsets[line], offsets[line + 1]
        total = 0.0
        for i in range(first, end):
            total += weights[i]
        for i in range(first, end):
            worth[i] = shares[i] * weights[i] * (end - first) / total
            costs[i] = cost if cuts[i] >= 0 else np.inf
            if i and held[i] * held[i - 1] < 0:
                costs[i] *= _KEEPING_A_CUT
    labels = np.zeros(len(weights), np.int32)
    for row in votes:
        for i, belief in enumerate(_smooth(row, worth, costs, offsets)):
            labels[i] = 2 * labels[i] + (belief > 0)
    return labels


@brief_kernel
def _smooth(votes: np.ndarray, worth: np.ndarray, costs: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each sample's log-odds given all the votes on its contour: the max-marginals of a two-state chain.

    `costs` is the log-odds against a change of label just before each sample.
    """
    beliefs = np.empty(len(votes), np.float32)
    for line in range(len(offsets) - 1):
        first, end = offsets[line], offsets[line + 1]
        carried = 0.0
        for i in range(first, end):
            carried = votes[i] * worth[i] + _pass_on(carried, costs[i])
            beliefs[i] = carried
        carried = 0.0
        for i in range(end - 1, first, -1):
            carried = _pass_on(carried + votes[i] * worth[i], costs[i])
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
    starts, parents = _starts(offsets, cuts, labels)
    vertices, bounds, closed = _extents(lines.offsets, lines.closed, offsets, cuts, starts, parents, share_ends)
    points = _gather(lines.points, lines.offsets, parents, vertices, bounds)
    return Pieces(starts, parents, vertices, Polylines(points, bounds, closed))


@brief_kernel
def _starts(offsets: np.ndarray, cuts: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pieces' `offsets` and `parents`."""
    changes = np.zeros(len(cuts) + 1, np.int32)
    for i in range(1, len(cuts)):
        changes[i] = cuts[i] > 0 and labels[i] != labels[i - 1]
    starts, parents, count = np.empty(len(cuts) + 1, np.int32), np.empty(len(cuts), np.int32), 0
    for line in range(len(offsets) - 1):
        for i in range(offsets[line], offsets[line + 1]):
            # Two cuts at one vertex would leave a piece without length between them.
            if i == offsets[line] or (
                changes[i]
                and not (changes[i - 1] and cuts[i - 1] == cuts[i])
                and not (changes[i + 1] and cuts[i + 1] == cuts[i])
            ):
                starts[count], parents[count] = i, line
                count += 1
    starts[count] = len(cuts)
    return starts[: count + 1], parents[:count]


@brief_kernel
def _extents(
    line_bounds: np.ndarray,
    rings: np.ndarray,
    offsets: np.ndarray,
    cuts: np.ndarray,
    starts: np.ndarray,
    parents: np.ndarray,
    share_ends: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pieces' `vertices`, and the `offsets` and `closed` of their lines."""
    vertices, bounds = np.empty((len(parents), 2), np.int32), np.zeros(len(starts), np.int32)
    closed = np.empty(len(parents), np.bool_)
    for piece, line in enumerate(parents):
        size = line_bounds[line + 1] - line_bounds[line]
        is_first, is_last = starts[piece] == offsets[line], starts[piece + 1] == offsets[line + 1]
        closed[piece] = rings[line] and is_first and is_last
        closes_ring = rings[line] and share_ends and not is_first
        first = 0 if is_first else cuts[starts[piece]]
        last = size - 1 + closes_ring if is_last else cuts[starts[piece + 1]] - (not share_ends)
        vertices[piece, 0], vertices[piece, 1] = first % size, last % size
        bounds[piece + 1] = bounds[piece] + max(last - first + 1, 1)
    return vertices, bounds, closed


@brief_kernel
def _gather(
    points: np.ndarray, line_bounds: np.ndarray, parents: np.ndarray, vertices: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    gathered = np.empty((bounds[-1], 2), np.float32)
    for piece, line in enumerate(parents):
        source = line_bounds[line] + vertices[piece, 0]
        for i in range(bounds[piece], bounds[piece + 1]):
            gathered[i, 0], gathered[i, 1] = points[source, 0], points[source, 1]
            source = source + 1 if source + 1 < line_bounds[line + 1] else line_bounds[line]
    return gathered


@brief_kernel
def pool(votes: np.ndarray, weights: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The weighted mean of each row of `votes` on each piece."""
    means = np.empty((len(votes), len(offsets) - 1), np.float32)
    for piece in range(len(offsets) - 1):
        for row in range(len(votes)):
            total = weight = 0.0
            for i in range(offsets[piece], offsets[piece + 1]):
                total += votes[row, i] * weights[i]
                weight += weights[i]
            means[row, piece] = total / weight
    return means


@brief_kernel
def stretches(groups: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """A number per sample that rises wherever its line passes into another group. Lone samples and -1 don't count."""
    numbers = np.zeros(len(groups), np.int32)
    for line in range(len(offsets) - 1):
        group, number = -1, 0
        for i in range(offsets[line], offsets[line + 1]):
            if groups[i] >= 0 and groups[i] != group and i + 1 < offsets[line + 1] and groups[i + 1] == groups[i]:
                group, number = groups[i], number + (group >= 0)
            numbers[i] = number
    return numbers


@brief_kernel
def carried_over(groups: np.ndarray, free: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each run of `free` samples, whose group is -1, takes the group that adjoins it on its line."""
    groups = groups.copy()
    for line in range(len(offsets) - 1):
        for i in range(offsets[line] + 1, offsets[line + 1]):
            groups[i] = groups[i - 1] if free[i] else groups[i]
        for i in range(offsets[line + 1] - 2, offsets[line] - 1, -1):
            groups[i] = groups[i + 1] if free[i] and groups[i] < 0 else groups[i]
    return groups
