"""Finding each sample of a frame among those of the frame before."""

from typing import NamedTuple

import numpy as np

from sfg_stream.vision.compiled import kernel
from sfg_stream.vision.fields import read_field
from sfg_stream.vision.images import size_of

_FLOW_REACH = 10.0
_SHADE_REACH = 3.0
_MAX_DRIFT = 5.0
_MIN_ALIGNMENT = 0.7
_SHADE_SCALE = 30.0
_MAX_COST = 3.0


class Marks(NamedTuple):
    """Samples as a tracker sees them. `shades` is (n, 2): the gray level to the left and to the right."""

    positions: np.ndarray
    normals: np.ndarray
    shades: np.ndarray


def mark(gray: np.ndarray, positions: np.ndarray, normals: np.ndarray) -> Marks:
    sides = [read_field(gray[..., None], positions + side * _SHADE_REACH * normals, size_of(gray)) for side in (1, -1)]
    return Marks(positions, normals, np.hstack(sides))


def match(
    now: Marks, before: Marks, flow: np.ndarray, size: tuple[int, int], spacing: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each sample, the index of its predecessor or -1, and +1 or -1 as their contours run the same way or not.

    A boundary moves with its owner, which is not known yet, so the flow of each side is tried as well as its own.
    """
    steps = np.stack([read_field(flow, now.positions + side * _FLOW_REACH * now.normals, size) for side in (0, 1, -1)])
    return _match(now.positions + steps, now.normals, now.shades, *before, *size, max(spacing, _MAX_DRIFT))


@kernel
def _match(
    guesses: np.ndarray,
    normals: np.ndarray,
    shades: np.ndarray,
    old_positions: np.ndarray,
    old_normals: np.ndarray,
    old_shades: np.ndarray,
    width: int,
    height: int,
    reach: float,
) -> tuple[np.ndarray, np.ndarray]:
    # Old samples are chained by grid cell. Cells are twice the reach, so four of them hold every candidate.
    cell = 2 * reach
    columns, rows = int(width / cell) + 3, int(height / cell) + 3
    heads = np.full(columns * rows, -1, np.int32)
    following = np.empty(len(old_positions), np.int32)
    for old in range(len(old_positions)):
        x, y = old_positions[old, 0] / cell + 1, old_positions[old, 1] / cell + 1
        if 0 <= x < columns and 0 <= y < rows:
            at = int(y) * columns + int(x)
            following[old], heads[at] = heads[at], old

    predecessors = np.full(len(normals), -1, np.int32)
    directions = np.ones(len(normals), np.float32)
    for new in range(len(normals)):
        nx, ny, best = normals[new, 0], normals[new, 1], _MAX_COST
        for guess in range(len(guesses)):
            gx, gy = guesses[guess, new, 0], guesses[guess, new, 1]
            x, y = gx / cell + 0.5, gy / cell + 0.5
            if not (0 <= x < columns - 1 and 0 <= y < rows - 1):
                continue
            for corner in range(4):
                old = heads[(int(y) + corner // 2) * columns + int(x) + corner % 2]
                while old >= 0:
                    dx, dy = old_positions[old, 0] - gx, old_positions[old, 1] - gy
                    drift, slide = (dx * nx + dy * ny) / _MAX_DRIFT, (dx * ny - dy * nx) / reach
                    alignment = nx * old_normals[old, 0] + ny * old_normals[old, 1]
                    if abs(drift) <= 1 and abs(slide) <= 1 and abs(alignment) >= _MIN_ALIGNMENT:
                        left = 0 if alignment > 0 else 1
                        change = abs(shades[new, 0] - old_shades[old, left])
                        change += abs(shades[new, 1] - old_shades[old, 1 - left])
                        cost = (
                            drift * drift + 0.5 * slide * slide + 2 * (1 - abs(alignment)) + change / (2 * _SHADE_SCALE)
                        )
                        if cost < best:
                            best, predecessors[new], directions[new] = cost, old, 1 - 2 * left
                    old = following[old]
    return predecessors, directions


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


@kernel
def _settle(pairs: np.ndarray, old_count: int, heirs: np.ndarray) -> None:
    taken = np.zeros(old_count, np.bool_)
    for pair in pairs:
        group, old_group = pair // old_count, pair % old_count
        if heirs[group] < 0 and not taken[old_group]:
            heirs[group], taken[old_group] = old_group, True
