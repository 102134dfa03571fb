"""From rings and lines to pictures. NumPy alone, because subscribers use it too."""

import numpy as np

from sfg_stream.vision.arrays import left_of, places_in_runs
from sfg_stream.vision.polylines import Polylines


def inside(rings: Polylines, box: tuple[int, int, int, int]) -> np.ndarray:
    """Which pixels of `box` (x0, y0, x1, y1, the last two exclusive) have their centre inside, by the even-odd rule."""
    left, top, right, bottom = box
    starts, stops = (ends.astype(np.float64) for ends in rings.edges())
    # Taking each edge downward gives two regions that share it the very same crossings.
    downward = (starts[:, 1] < stops[:, 1])[:, None]
    upper, lower = np.where(downward, starts, stops), np.where(downward, stops, starts)
    first, end = (np.ceil(ends[:, 1]).clip(top, bottom).astype(int) for ends in (upper, lower))
    edge, step = places_in_runs(end - first)
    y, (x0, y0), (x1, y1) = first[edge] + step, upper[edge].T, lower[edge].T
    x = np.ceil(x0 + (y - y0) * (x1 - x0) / (y1 - y0)).clip(left, right).astype(int)
    crossings = np.zeros((bottom - top, right - left + 1), bool)
    np.logical_xor.at(crossings, (y - top, x - left), True)
    return np.logical_xor.accumulate(crossings[:, :-1], axis=1)


def areas_of(rings: Polylines) -> np.ndarray:
    """Each ring's area: positive if it has its inside on the left, and negative for a hole."""
    (x0, y0), (x1, y1) = (ends.astype(np.float64).T for ends in rings.edges())
    return np.add.reduceat(x1 * y0 - x0 * y1, rings.offsets[:-1]) / 2


def around(lines: Polylines, radius: float, size: tuple[int, int]) -> np.ndarray:
    """A boolean picture of the pixels whose centre is within `radius` of a line."""
    (width, height), radius = size, min(radius, float(sum(size)))
    lines = lines.clipped(size, radius + 2)
    x, y = np.concatenate((lines.points, steps_along(lines, 1.0)[0])).T
    # Each point marks a run in each row, as +1 where it starts and -1 past its end.
    changes = np.zeros(height * (width + 1), np.int32)
    for shift in range(-int(radius) - 1, int(radius) + 2):
        row = y.round() + shift
        squared = radius**2 - (row - y) ** 2
        reached = (squared >= 0) & (row >= 0) & (row < height)
        half, start = np.sqrt(squared[reached]), row[reached].astype(int) * (width + 1)
        for column, change in ((np.ceil(x[reached] - half), 1), (np.floor(x[reached] + half) + 1, -1)):
            np.add.at(changes, start + column.clip(0, width).astype(int), np.int32(change))
    return changes.reshape(height, -1).cumsum(axis=1, dtype=np.int32)[:, :-1] > 0


def band(lines: Polylines, nearest: np.ndarray, farthest: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A boolean picture of what lies from `nearest` to `farthest` pixels to the left of each line."""
    (width, height), picture = size, np.zeros((size[1] + 2, size[0] + 2), bool)
    positions, normals, _, line = steps_along(lines.clipped(size, float(abs(farthest).max(initial=0)) + 2), 0.5)
    for share in np.linspace(0, 1, 2 + int(2 * abs(farthest - nearest).max(initial=0))):
        x, y = (positions + normals * (nearest + share * (farthest - nearest))[line, None] + 1.5).T
        picture[y.clip(0, height + 1).astype(int), x.clip(0, width + 1).astype(int)] = True
    return picture[1:-1, 1:-1]


def steps_along(lines: Polylines, spacing: float) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Steps of at most `spacing` along the lines: their middles, left normals, lengths and lines."""
    starts, stops = lines.edges()
    lengths = np.hypot(*(stops - starts).T)
    counts = np.ceil(lengths / spacing).astype(int)
    edge, step = places_in_runs(counts)
    ahead = (stops - starts)[edge]
    normals = left_of(ahead) / lengths[edge, None]
    line = np.searchsorted(lines.offsets, edge, side="right") - 1
    return starts[edge] + ahead * ((step + 0.5) / counts[edge])[:, None], normals, lengths[edge] / counts[edge], line
