"""Finding each sample of a frame among those of the frame before."""

from typing import NamedTuple

import numpy as np

from sfg_stream.vision.compiled import brief_kernel, kernel
from sfg_stream.vision.fields import read_field
from sfg_stream.vision.grid import MAX_NEAR, bucket, near
from sfg_stream.vision.images import size_of

_FLOW_REACH = 10.0
_SHADE_REACH = 3.0
_MIN_ALIGNMENT = 0.7
_SHADE_SCALE = 60.0
_MAX_COST = 3.0
_SAME_GUESS = 0.5


class Marks(NamedTuple):
    """Samples as a tracker sees them. `shades` is (n, 2): the gray level to the left and to the right."""

    positions: np.ndarray
    normals: np.ndarray
    shades: np.ndarray


class Matches(NamedTuple):
    predecessors: np.ndarray
    """Indices, or -1 for a sample that is new."""
    directions: np.ndarray
    """+1 where the two contours run the same way, and -1 where they don't."""
    costs: np.ndarray
    """From 0 for a perfect match."""


def mark(gray: np.ndarray, positions: np.ndarray, normals: np.ndarray) -> Marks:
    sides = [read_field(gray[..., None], positions + side * _SHADE_REACH * normals, size_of(gray)) for side in (1, -1)]
    return Marks(positions, normals, np.hstack(sides))


def match(now: Marks, before: Marks, flow: np.ndarray, size: tuple[int, int], spacing: float, drift: float) -> Matches:
    """Each sample's predecessor.

    A boundary moves with its owner, which is not known yet, so the flow of each side is tried as well as its own.
    The predecessor may be `spacing` along the contour and `drift` across it from where the flow leads.
    """
    steps = np.stack([read_field(flow, now.positions + side * _FLOW_REACH * now.normals, size) for side in (0, 1, -1)])
    reach = max(spacing, drift)
    cells = bucket(before.positions, *size, reach)
    return Matches(*_match(now.positions + steps, now.normals, now.shades, *before, *cells, reach, drift))


@kernel
def _match(
    guesses: np.ndarray,
    normals: np.ndarray,
    shades: np.ndarray,
    old_positions: np.ndarray,
    old_normals: np.ndarray,
    old_shades: np.ndarray,
    firsts: np.ndarray,
    nexts: np.ndarray,
    reach: float,
    drift: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    predecessors = np.full(len(normals), -1, np.int32)
    directions = np.ones(len(normals), np.float32)
    costs = np.empty(len(normals), np.float32)
    found = np.empty(MAX_NEAR, np.int32)
    for new in range(len(normals)):
        nx, ny, best = normals[new, 0], normals[new, 1], _MAX_COST
        for guess in range(len(guesses)):
            x, y = guesses[guess, new, 0], guesses[guess, new, 1]
            if guess and abs(x - guesses[0, new, 0]) + abs(y - guesses[0, new, 1]) < _SAME_GUESS:
                continue
            for old in found[: near(firsts, nexts, reach, x, y, found)]:
                dx, dy = old_positions[old, 0] - x, old_positions[old, 1] - y
                across, along = (dx * nx + dy * ny) / drift, (dx * ny - dy * nx) / reach
                alignment = nx * old_normals[old, 0] + ny * old_normals[old, 1]
                cost = across * across + 0.5 * along * along + 2 * (1 - abs(alignment))
                # One branch, not four: most candidates fail, each for its own reason.
                if (cost >= best) | (abs(across) > 1) | (abs(along) > 1) | (abs(alignment) < _MIN_ALIGNMENT):
                    continue
                left = 0 if alignment > 0 else 1
                change = abs(shades[new, 0] - old_shades[old, left]) + abs(shades[new, 1] - old_shades[old, 1 - left])
                cost += change / _SHADE_SCALE
                if cost < best:
                    best, predecessors[new], directions[new] = cost, old, 1 - 2 * left
        costs[new] = best
    return predecessors, directions, costs


def inherit(groups: np.ndarray, old_groups: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` groups, the old group that it continues, or -1.

    The arguments pair up the groups of matched samples. The largest overlaps are settled first, and an old group
    goes to one heir only.
    """
    heirs = np.full(count, -1, np.int64)
    if len(groups):
        old_count = int(old_groups.max()) + 1
        pairs, overlaps = np.unique(groups.astype(np.int64) * old_count + old_groups, return_counts=True)
        _settle(pairs[np.argsort(-overlaps, kind="stable")], old_count, heirs)
    return heirs


@brief_kernel
def _settle(pairs: np.ndarray, old_count: int, heirs: np.ndarray) -> None:
    taken = np.zeros(old_count, np.bool_)
    for pair in pairs:
        group, old_group = pair // old_count, pair % old_count
        if heirs[group] < 0 and not taken[old_group]:
            heirs[group], taken[old_group] = old_group, True
