"""Joining traced lines into whole outlines.

A ridge fades beside a junction, and a tracer can't tell which branch goes on. So lines are cut where another runs
into them, and the ends that meet are paired: an outline keeps its owner, its strength and roughly its heading.
Line i starts at end 2i and stops at end 2i + 1.
"""

import numpy as np

from sfg_stream.vision.compiled import kernel
from sfg_stream.vision.grid import bucket, near
from sfg_stream.vision.polylines import Polylines

_REACH = 6.0
_END_POINTS = 8
_SHARPEST_TURN = -0.7
# What a pair of ends earns or loses: by its weaker end's strength, by agreeing on the owner, and per pixel of gap.
_STRENGTH, _AGREEMENT, _GAP = 0.5, 1.0, 0.15
_CONFLICT = -0.1


def link(lines: Polylines, strength: np.ndarray, toward: np.ndarray, size: tuple[int, int], shortest: int) -> Polylines:
    """Lines of whole pixels in an image of `size`, joined, closed, and run on to the lines that they end at.

    At each point, `strength` is the log-odds of a boundary, and `toward` (n, 2) points into its owner. Lines that
    end up with fewer than `shortest` points are left out. A ring starts at its weakest point.
    """
    if not len(lines):
        return lines
    points = lines.points
    grid = bucket(points, *size, _REACH)
    offsets = np.union1d(lines.offsets, _landings(points, lines.offsets, *grid, 3).clip(0)).astype(np.int32)
    ends, traits = _ends(points, offsets, strength, toward)
    pairs, merits = _candidates(ends, traits, np.diff(offsets), *bucket(ends, *size, _REACH))
    partners = _pair_off(pairs[np.argsort(-merits, kind="stable")], len(ends))
    landings = _landings(points, offsets, *grid, 0)
    return Polylines(*_assemble(points, offsets, partners, landings, strength, shortest))


@kernel
def _last_points(offsets: np.ndarray, end: int) -> tuple[int, int]:
    """The point at an end, and one a little way back from it."""
    first, last = offsets[end // 2], offsets[end // 2 + 1] - 1
    return (last, max(last - _END_POINTS, first)) if end % 2 else (first, min(first + _END_POINTS, last))


@kernel
def _landings(points: np.ndarray, offsets: np.ndarray, starts: np.ndarray, order: np.ndarray, clear: int) -> np.ndarray:
    """For each end, the point that it runs into; or -1 if there is none, or that is within `clear` of its own end."""
    landings = np.full(2 * (len(offsets) - 1), -1, np.int32)
    for end in range(len(landings)):
        tip, back = _last_points(offsets, end)
        x, y = points[tip, 0], points[tip, 1]
        ahead_x, ahead_y = x - points[back, 0], y - points[back, 1]
        length, least, landing = np.sqrt(ahead_x * ahead_x + ahead_y * ahead_y) + 1e-6, _REACH, -1
        for first, stop in near(starts, _REACH, x, y):
            for at in range(first, stop):
                other = order[at]
                if (other >= offsets[end // 2]) & (other < offsets[end // 2 + 1]) & (abs(other - tip) < 3 * _REACH):
                    continue
                dx, dy = points[other, 0] - x, points[other, 1] - y
                # What lies aside counts as twice as far as what lies ahead.
                cost = 2 * np.sqrt(dx * dx + dy * dy) - (dx * ahead_x + dy * ahead_y) / length
                if cost < least:
                    least, landing = cost, other
        line = np.searchsorted(offsets[1:], landing, side="right")
        if min(landing - offsets[line], offsets[line + 1] - 1 - landing) >= clear:
            landings[end] = landing
    return landings


@kernel
def _ends(
    points: np.ndarray, offsets: np.ndarray, strength: np.ndarray, toward: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each end's place, and its traits: the heading out of it, its strength, and -1 to 1 for an owner on the left."""
    ends, traits = np.empty((2 * (len(offsets) - 1), 2), np.float32), np.empty((2 * (len(offsets) - 1), 4), np.float32)
    for end in range(len(ends)):
        tip, back = _last_points(offsets, end)
        dx, dy = points[tip, 0] - points[back, 0], points[tip, 1] - points[back, 1]
        length, count = np.sqrt(dx * dx + dy * dy) + 1e-6, abs(tip - back) + 1
        total = left = 0.0
        for i in range(min(tip, back), max(tip, back) + 1):
            total += strength[i]
            left += (toward[i, 0] * dy - toward[i, 1] * dx) / length
        ends[end, 0], ends[end, 1] = points[tip, 0], points[tip, 1]
        traits[end, 0], traits[end, 1] = dx / length, dy / length
        traits[end, 2], traits[end, 3] = total / count, np.tanh(left / count / 2)
    return ends, traits


@kernel
def _candidates(
    ends: np.ndarray, traits: np.ndarray, counts: np.ndarray, starts: np.ndarray, order: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of ends that could be one outline, and the merit of each."""
    pairs, merits, found = np.empty((8 * len(ends), 2), np.int32), np.empty(8 * len(ends), np.float32), 0
    for end in range(len(ends)):
        for first, stop in near(starts, _REACH, ends[end, 0], ends[end, 1]):
            for at in range(first, stop):
                other = order[at]
                if other <= end or found == len(merits) or (other // 2 == end // 2 and counts[end // 2] < 3 * _REACH):
                    continue
                dx, dy = ends[other, 0] - ends[end, 0], ends[other, 1] - ends[end, 1]
                gap = np.sqrt(dx * dx + dy * dy)
                straightness = -traits[end, 0] * traits[other, 0] - traits[end, 1] * traits[other, 1]
                approach = (dx * (traits[end, 0] - traits[other, 0]) + dy * (traits[end, 1] - traits[other, 1])) / 2
                agreement = -traits[end, 3] * traits[other, 3]
                if 2 * gap - approach <= _REACH and straightness > _SHARPEST_TURN and agreement > _CONFLICT:
                    weaker = min(traits[end, 2], traits[other, 2])
                    merits[found] = straightness + _STRENGTH * weaker + _AGREEMENT * agreement - _GAP * gap
                    pairs[found, 0], pairs[found, 1] = end, other
                    found += 1
    return pairs[:found], merits[:found]


@kernel
def _pair_off(pairs: np.ndarray, ends: int) -> np.ndarray:
    partners = np.full(ends, -1, np.int32)
    for i in range(len(pairs)):
        if partners[pairs[i, 0]] < 0 and partners[pairs[i, 1]] < 0:
            partners[pairs[i, 0]], partners[pairs[i, 1]] = pairs[i, 1], pairs[i, 0]
    return partners


@kernel
def _assemble(
    points: np.ndarray,
    offsets: np.ndarray,
    partners: np.ndarray,
    landings: np.ndarray,
    strength: np.ndarray,
    shortest: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fields of `Polylines`: first the chains that have a loose end, and then what is left, which is rings."""
    joined = np.empty((len(points) + len(partners) * (int(_REACH) + 1), 2), np.float32)
    bounds, closed, lines = np.zeros(len(offsets), np.int32), np.zeros(len(offsets), np.bool_), 0
    route, used = np.empty(len(points) + 2, np.int32), np.zeros(len(offsets), np.bool_)
    for start in range(2 * len(partners)):
        is_ring, end = start >= len(partners), start % len(partners)
        if used[end // 2] or (partners[end] >= 0) != is_ring:
            continue
        route[0], count = landings[end], int(landings[end] >= 0 and not is_ring)
        traced, last = 0, end
        while not used[end // 2]:
            used[end // 2], first, stop = True, offsets[end // 2], offsets[end // 2 + 1]
            for i in range(stop - first):
                route[count + i] = stop - 1 - i if end % 2 else first + i
            count, traced, last = count + stop - first, traced + stop - first, end ^ 1
            end = partners[last] if partners[last] >= 0 else end
        if traced < shortest:
            continue
        route[count], weakest = landings[last], 0
        count += landings[last] >= 0 and not is_ring
        for i in range(count * is_ring):
            weakest = i if strength[route[i]] < strength[route[weakest]] else weakest
        at = bounds[lines]
        for i in range(count):
            here = route[(weakest + i) % count]
            following = route[(weakest + i + 1) % count] if is_ring or i + 1 < count else here
            dx, dy = points[following, 0] - points[here, 0], points[following, 1] - points[here, 1]
            steps = max(int(max(abs(dx), abs(dy)) + 0.5), 1)
            for step in range(steps):
                joined[at, 0], joined[at, 1] = points[here, 0] + dx * step / steps, points[here, 1] + dy * step / steps
                at += 1
        closed[lines], bounds[lines + 1] = is_ring, at
        lines += 1
    return joined[: bounds[lines]], bounds[: lines + 1], closed[:lines]
