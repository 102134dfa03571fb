"""A picture cut into small patches that no boundary crosses, and what lies along the borders between them."""

from typing import NamedTuple

import numpy as np

from sfg_stream.vision.compiled import kernel


class Borders(NamedTuple):
    """A row for each pair of patches that touch. The last three are sums over the cracks between them."""

    pairs: np.ndarray
    """(n, 2), the lower number first."""
    lengths: np.ndarray
    strengths: np.ndarray
    owners: np.ndarray
    """Positive where the first is in front."""


@kernel
def basins(relief: np.ndarray) -> tuple[np.ndarray, int]:
    """An int32 picture that numbers the hollows that water would run to from each pixel, and their count."""
    height, width = relief.shape
    heights, drains = relief.ravel(), np.empty(relief.size, np.int32)
    for y in range(height):
        above, below = width * (y > 0), width * (y + 1 < height)
        for x in range(width):
            at = y * width + x
            drain, lowest = at, heights[at]
            # On level ground water runs up and to the left, so that a plain is one patch or a few.
            for other in (at - (x > 0), at - above):
                drain, lowest = (other, heights[other]) if heights[other] <= lowest and other != at else (drain, lowest)
            for other in (at + (x + 1 < width), at + below):
                drain, lowest = (other, heights[other]) if heights[other] < lowest else (drain, lowest)
            drains[at] = drain
    numbers, count = np.full(relief.size, -1, np.int32), 0
    for start in range(relief.size):
        at = start
        while numbers[at] < 0 and drains[at] != at:
            at = drains[at]
        if numbers[at] < 0:
            numbers[at], count = count, count + 1
        number, at = numbers[at], start
        while numbers[at] < 0:
            numbers[at], at = number, drains[at]
    return numbers.reshape(height, width), count


def borders(patches: np.ndarray, count: int, strength: np.ndarray, toward: np.ndarray) -> Borders:
    """At each pixel, `strength` is the probability of a boundary, and `toward` (h, w, 2) points into its owner."""
    return Borders(*_borders(patches, count, strength, toward))


@kernel
def _borders(
    patches: np.ndarray, count: int, strength: np.ndarray, toward: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    height, width = patches.shape
    # Connected patches form a planar graph, which has fewer than three edges for each.
    pairs, sums = np.empty((3 * count, 2), np.int32), np.zeros((3, 3 * count), np.float32)
    latest, earlier, found = np.full(count, -1, np.int32), np.empty(3 * count, np.int32), 0
    for axis in range(2):
        for y in range(height - axis):
            for x in range(width - 1 + axis):
                u, v = x + 1 - axis, y + axis
                here, there = patches[y, x], patches[v, u]
                if here == there:
                    continue
                first, second = min(here, there), max(here, there)
                row = latest[first]
                while row >= 0 and pairs[row, 1] != second:
                    row = earlier[row]
                if row < 0:
                    row, found = found, found + 1
                    pairs[row, 0], pairs[row, 1], earlier[row], latest[first] = first, second, latest[first], row
                sums[0, row] += 1
                sums[1, row] += max(strength[y, x], strength[v, u])
                sums[2, row] += (toward[y, x, axis] + toward[v, u, axis]) * (0.5 if here > there else -0.5)
    return pairs[:found], sums[0, :found], sums[1, :found], sums[2, :found]


@kernel
def totals(patches: np.ndarray, count: int, field: np.ndarray) -> np.ndarray:
    """(count, channels): the sum of an (h, w, channels) field over each patch."""
    sums = np.zeros((count, field.shape[2]), np.float32)
    for y in range(patches.shape[0]):
        for x in range(patches.shape[1]):
            for channel in range(field.shape[2]):
                sums[patches[y, x], channel] += field[y, x, channel]
    return sums
