"""Joining patches into surfaces, cheapest border first.

A border's cost is the log-odds of its mean strength, less whatever suggests that its two sides are one thing.
"""

import heapq
from typing import NamedTuple

import numpy as np

from sfg_stream.vision.basins import Borders
from sfg_stream.vision.compiled import kernel

# A small patch joins more readily, by this much for each factor of e that it is below this share of the frame.
_SMALLNESS, _LARGE = 0.7, 0.025
# A patch inside a figure is likely to be its pattern.
_INSIDE_A_FIGURE = 1.5
# Two that move alike against the camera are one thing. Below this many pixels a frame, motion counts for little.
_MOVING_TOGETHER, _SLOW, _DIVERGENCE = 2.5, 0.7, 0.4
_TOGETHER_BEFORE = 0.8

_AREA, _PERIMETER, _OWNED, _STEP_X, _STEP_Y, _EARLIER = range(6)
_LENGTH, _STRENGTH, _OWNER = range(3)


class Patches(NamedTuple):
    """A row for each."""

    areas: np.ndarray
    rims: np.ndarray
    """Its length along the frame's edge."""
    steps: np.ndarray
    """(n, 2): its motion against the camera's, in pixels a frame."""
    earlier: np.ndarray
    """(n, k): the share of it that lay in each of the last frame's regions."""


def merge(patches: Patches, borders: Borders, threshold: float, most: int) -> np.ndarray:
    """Each patch's region, from 0. Borders go until the cheapest costs `threshold`, and `most` or fewer are left."""
    count, (first, second) = len(patches.areas), borders.pairs.T
    perimeters = patches.rims + np.bincount(borders.pairs.ravel(), borders.lengths.repeat(2), count)
    owned = np.bincount(first, borders.owners, count) - np.bincount(second, borders.owners, count)
    # Every column is a sum over the patch, so that joining two is adding their rows.
    means = np.column_stack((patches.steps, patches.earlier))
    nodes = np.column_stack((patches.areas, perimeters, owned, means * patches.areas[:, None])).astype(np.float32)
    roots = _merge(borders.pairs.copy(), np.column_stack(borders[1:]), nodes, float(threshold), most)
    return np.unique(roots, return_inverse=True)[1].astype(np.int32)


@kernel
def _cost(nodes: np.ndarray, edges: np.ndarray, edge: int, first: int, second: int, frame: float) -> float:
    length, owner = edges[edge, _LENGTH], edges[edge, _OWNER]
    small, large = first, second
    if nodes[first, _AREA] > nodes[second, _AREA]:
        small, large, owner = second, first, -owner
    area, large_area = nodes[small, _AREA], nodes[large, _AREA]
    strength = min(max(edges[edge, _STRENGTH] / length, 1e-3), 0.99)
    cost = np.log(strength / (1 - strength)) + _SMALLNESS * np.log(min(area / frame / _LARGE, 1.0))

    is_figure = (nodes[large, _OWNED] + owner) / (nodes[large, _PERIMETER] - length + 5)
    cost -= _INSIDE_A_FIGURE * max(is_figure, 0.0) * length / nodes[small, _PERIMETER]

    x, y = nodes[small, _STEP_X] / area, nodes[small, _STEP_Y] / area
    u, v = nodes[large, _STEP_X] / large_area, nodes[large, _STEP_Y] / large_area
    speed = np.sqrt(min(x * x + y * y, u * u + v * v))
    cost -= _MOVING_TOGETHER * speed / (speed + _DIVERGENCE * np.sqrt((x - u) ** 2 + (y - v) ** 2) + _SLOW)

    shared = np.float32(0)
    for column in range(_EARLIER, nodes.shape[1]):
        shared += nodes[small, column] * nodes[large, column]
    return float(cost - _TOGETHER_BEFORE * shared / area / large_area)


@kernel
def _merge(pairs: np.ndarray, edges: np.ndarray, nodes: np.ndarray, threshold: float, most: int) -> np.ndarray:
    """The node that each has been joined into. Each node has a linked list of its edges' halves, 2e and 2e + 1."""
    left, frame = len(nodes), 0.0
    heads, following = np.full(left, -1, np.int32), np.empty(2 * len(edges), np.int32)
    roots, edge_to = np.empty(left, np.int32), np.full(left, -1, np.int32)
    for node in range(left):
        roots[node], frame = node, frame + nodes[node, _AREA]
    # An entry of the heap is stale unless it has its edge's present cost.
    costs, heap = np.empty(len(edges)), [(np.inf, 0)]
    for edge in range(len(edges)):
        for half in range(2):
            following[2 * edge + half], heads[pairs[edge, half]] = heads[pairs[edge, half]], 2 * edge + half
        costs[edge] = _cost(nodes, edges, edge, pairs[edge, 0], pairs[edge, 1], frame)
        heapq.heappush(heap, (costs[edge], edge))
    while len(heap) > 1:
        cost, joining = heapq.heappop(heap)
        if cost != costs[joining]:
            continue
        if cost > threshold and left <= most:
            break
        kept, gone = pairs[joining, 0], pairs[joining, 1]
        costs[joining], roots[gone], left = np.nan, kept, left - 1
        for column in range(nodes.shape[1]):
            nodes[kept, column] += nodes[gone, column]
        nodes[kept, _PERIMETER] -= 2 * edges[joining, _LENGTH]
        _gather(pairs, edges, costs, heads, following, edge_to, kept, gone)
        half = heads[kept]
        while half >= 0:
            edge = int(half // 2)
            edge_to[pairs[edge, 1 - half % 2]] = -1
            costs[edge] = _cost(nodes, edges, edge, pairs[edge, 0], pairs[edge, 1], frame)
            heapq.heappush(heap, (costs[edge], edge))
            half = following[half]
    for node in range(len(roots)):
        while roots[roots[node]] != roots[node]:
            roots[node] = roots[roots[node]]
    return roots


@kernel
def _gather(
    pairs: np.ndarray,
    edges: np.ndarray,
    costs: np.ndarray,
    heads: np.ndarray,
    following: np.ndarray,
    edge_to: np.ndarray,
    kept: int,
    gone: int,
) -> None:
    """Give `kept` the edges of both nodes, adding up those that lead to the same neighbour."""
    gathered = -1
    for node in (kept, gone):
        upcoming = heads[node]
        while upcoming >= 0:
            half, upcoming = upcoming, following[upcoming]
            edge, neighbour = half // 2, pairs[half // 2, 1 - half % 2]
            if np.isnan(costs[edge]):
                continue
            twin = edge_to[neighbour]
            if twin < 0:
                pairs[edge, half % 2], edge_to[neighbour], following[half], gathered = kept, half, gathered, half
            else:
                edges[twin // 2, _LENGTH] += edges[edge, _LENGTH]
                edges[twin // 2, _STRENGTH] += edges[edge, _STRENGTH]
                edges[twin // 2, _OWNER] += edges[edge, _OWNER] * (1 if twin % 2 == half % 2 else -1)
                costs[edge] = np.nan
    heads[kept] = gathered
