"""Finding each sample of a frame among those of the frame before."""

from typing import NamedTuple

import numpy as np

from sfg_stream.vision.compiled import brief_kernel
from sfg_stream.vision.fields import beside, read_field
from sfg_stream.vision.grid import bucket, near
from sfg_stream.vision.images import size_of

_FLOW_REACHES = np.array([0, 10, -10], np.float32)
_SHADE_REACHES = np.array([3, -3], np.float32)
_MIN_ALIGNMENT = np.float32(0.7)
_SHADE_SCALE = np.float32(60)
_MAX_COST = np.float32(3)
_SAME_GUESS = 0.5
_LANES = 16
_COST_STEPS = 2**20
_X, _Y, _NORMAL_X, _NORMAL_Y, _LEFT, _RIGHT, _HANDICAP = range(7)


class Marks(NamedTuple):
    """Samples as a tracker sees them. `shades` is (2, n): the gray level to the left and to the right."""

    positions: np.ndarray
    normals: np.ndarray
    shades: np.ndarray

    def take(self, rows: np.ndarray) -> "Marks":
        return Marks(self.positions.take(rows, 0), self.normals.take(rows, 0), self.shades.take(rows, 1))

    def turned(self, directions: np.ndarray) -> "Marks":
        """For travel the other way, wherever `directions` is -1."""
        shades = np.where(directions > 0, self.shades, self.shades[::-1])
        return Marks(self.positions, self.normals * directions[:, None], shades)

    def followed_by(self, other: "Marks") -> "Marks":
        return Marks(*(np.concatenate(pair, axis) for *pair, axis in zip(self, other, (0, 0, 1), strict=True)))


class Matches(NamedTuple):
    predecessors: np.ndarray
    """Indices, or -1 for a sample that is new."""
    directions: np.ndarray
    """+1 where the two contours run the same way, and -1 where they don't."""
    costs: np.ndarray
    """From 0 for a perfect match."""


def mark(gray: np.ndarray, positions: np.ndarray, normals: np.ndarray) -> Marks:
    shades = read_field(gray[..., None], beside(positions, normals, _SHADE_REACHES), size_of(gray))
    return Marks(positions, normals, shades.reshape(2, len(positions)))


def match(
    now: Marks,
    before: Marks,
    handicaps: np.ndarray,
    flow: np.ndarray,
    size: tuple[int, int],
    spacing: float,
    drift: float,
) -> Matches:
    """Each sample's predecessor.

    A boundary moves with its owner, which is not known yet, so the flow of each side is tried as well as its own.
    The predecessor may be `spacing` along the contour and `drift` across it from where the flow leads. Its
    handicap is added to its cost.
    """
    places = beside(now.positions, now.normals, _FLOW_REACHES)
    steps = read_field(flow, places, size).reshape(len(_FLOW_REACHES), len(now.positions), 2)
    reach = float(max(spacing, drift))
    starts, order = bucket(before.positions, *size, reach)
    return Matches(*_match(*now, steps, _columns(*before, handicaps, order), starts, order, reach, float(drift)))


@brief_kernel
def _columns(
    positions: np.ndarray, normals: np.ndarray, shades: np.ndarray, handicaps: np.ndarray, order: np.ndarray
) -> np.ndarray:
    """The marks in `order`, in rows from `_X` to `_HANDICAP`. The padding has no normal, so it matches nothing."""
    columns = np.zeros((_HANDICAP + 1, len(order) + _LANES), np.float32)
    for at, i in enumerate(order):
        columns[_X, at], columns[_Y, at] = positions[i, 0], positions[i, 1]
        columns[_NORMAL_X, at], columns[_NORMAL_Y, at] = normals[i, 0], normals[i, 1]
        columns[_LEFT, at], columns[_RIGHT, at], columns[_HANDICAP, at] = shades[0, i], shades[1, i], handicaps[i]
    return columns


@brief_kernel
def _match(
    positions: np.ndarray,
    normals: np.ndarray,
    shades: np.ndarray,
    steps: np.ndarray,
    old: np.ndarray,
    starts: np.ndarray,
    order: np.ndarray,
    reach: float,
    drift: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    predecessors = np.full(len(normals), -1, np.int32)
    directions = np.ones(len(normals), np.float32)
    costs = np.empty(len(normals), np.float32)
    scales = np.float32(1 / drift), np.float32(1 / reach)
    for new in range(len(normals)):
        normal, sides = (normals[new, 0], normals[new, 1]), (shades[0, new], shades[1, new])
        best, best_at = int(_MAX_COST * _COST_STEPS), -1
        for guess in range(len(steps)):
            step_x, step_y = steps[guess, new, 0], steps[guess, new, 1]
            if guess and abs(step_x - steps[0, new, 0]) + abs(step_y - steps[0, new, 1]) < _SAME_GUESS:
                continue
            place = positions[new, 0] + step_x, positions[new, 1] + step_y
            for first, stop in near(starts, reach, *place):
                for at in range(first, stop, _LANES):
                    cost, lane = divmod(_cheapest(old, at, place, normal, sides, scales), _LANES)
                    best, best_at = (cost, at + lane) if cost < best else (best, best_at)
        costs[new] = best / _COST_STEPS
        if best_at >= 0:
            predecessors[new] = order[best_at]
            directions[new] = 1 if normal[0] * old[_NORMAL_X, best_at] + normal[1] * old[_NORMAL_Y, best_at] > 0 else -1
    return predecessors, directions, costs


_Pair = tuple[np.float32, np.float32]


@brief_kernel
def _cheapest(old: np.ndarray, first: int, place: _Pair, normal: _Pair, sides: _Pair, scales: _Pair) -> int:
    """The best of a batch of candidates, as its cost in steps times `_LANES`, plus its lane.

    With a fixed count and no branches, the batch is one pass of SIMD. It may run on into the next cells, whose
    samples are judged like any other.
    """
    (x, y), (nx, ny), (left, right), one = place, normal, sides, np.float32(1)
    best = np.int32(_MAX_COST * _COST_STEPS * _LANES)
    for lane in range(_LANES):
        at = np.uint64(first + lane)
        dx, dy = old[_X, at] - x, old[_Y, at] - y
        across, along = (dx * nx + dy * ny) * scales[0], (dx * ny - dy * nx) * scales[1]
        alignment = nx * old[_NORMAL_X, at] + ny * old[_NORMAL_Y, at]
        same_way = abs(left - old[_LEFT, at]) + abs(right - old[_RIGHT, at])
        other_way = abs(left - old[_RIGHT, at]) + abs(right - old[_LEFT, at])
        cost = across * across + np.float32(0.5) * along * along + np.float32(2) * (one - abs(alignment))
        cost += (same_way if alignment > 0 else other_way) / _SHADE_SCALE + old[_HANDICAP, at]
        possible = (abs(across) <= one) & (abs(along) <= one) & (abs(alignment) >= _MIN_ALIGNMENT)
        cost_steps = np.int32((cost if possible else _MAX_COST) * np.float32(_COST_STEPS))
        best = min(best, np.int32(cost_steps * _LANES + lane))
    return int(best)


def inherit(
    offsets: np.ndarray, old_groups: np.ndarray, claims: np.ndarray, old_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each group of samples, `offsets[i]:offsets[i + 1]`, the old group that it continues, and its main origin.

    `old_groups` is each sample's group in the frame before, or -1, and `claims` how much it counts. The largest
    overlaps are settled first, and an old group goes to one heir only.
    """
    pairs, overlaps = _overlaps(offsets, old_groups, claims, old_count)
    return settle(pairs, np.argsort(-overlaps, kind="stable"), len(offsets) - 1, old_count)


@brief_kernel
def _overlaps(
    offsets: np.ndarray, old_groups: np.ndarray, claims: np.ndarray, old_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of a group and an old group that it has samples of, and the sum of their claims."""
    pairs, overlaps = np.empty((len(old_groups), 2), np.int32), np.empty(len(old_groups), np.float32)
    sums, count = np.zeros(old_count, np.float32), 0
    for group in range(len(offsets) - 1):
        for i in range(offsets[group], offsets[group + 1]):
            if old_groups[i] >= 0:
                sums[old_groups[i]] += claims[i]
        for old in old_groups[offsets[group] : offsets[group + 1]]:
            if old >= 0 and sums[old]:
                pairs[count, 0], pairs[count, 1], overlaps[count] = group, old, sums[old]
                sums[old], count = 0, count + 1
    return pairs[:count], overlaps[:count]


@brief_kernel
def settle(pairs: np.ndarray, order: np.ndarray, count: int, old_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Grant the (new, old) `pairs` in `order`, each one once. Gives each new its old, and its first wish."""
    heirs, asked, taken = np.full(count, -1, np.int32), np.full(count, -1, np.int32), np.zeros(old_count, np.int32)
    for claim in order:
        new, old = pairs[claim, 0], pairs[claim, 1]
        asked[new] = old if asked[new] < 0 else asked[new]
        if heirs[new] < 0 and not taken[old]:
            heirs[new], taken[old] = old, True
    return heirs, asked
