"""From a thin edge map to polylines that hold each edge pixel once."""

import cv2
import numpy as np

from sfg_stream.vision.compiled import brief_kernel, kernel
from sfg_stream.vision.polylines import Polylines

# Edge-sharing neighbours come first, so that a staircase leaves no stray corners behind.
_NEIGHBOURS = ((1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1))
_HEADING_STEPS = 5
_SHARPEST_TURN = -0.6
_STRAIGHT_AHEAD = 0.8


def trace(edges: np.ndarray, min_points: int = 2, gap: int = 0) -> Polylines:
    """Follow the non-zero pixels of a uint8 map, going straightest at junctions.

    A line that ends jumps up to `gap` missing pixels to an edge straight ahead. Lines with fewer than
    `min_points` pixels are left out.
    """
    margin = gap + 1
    unvisited = cv2.copyMakeBorder(edges, margin, margin, margin, margin, cv2.BORDER_CONSTANT, value=0)
    seeds = cv2.findNonZero(unvisited)
    if seeds is None:
        return Polylines.of([])
    points, offsets, closed = _trace_all(unvisited, seeds.reshape(-1, 2), min_points, margin)
    return Polylines(points.astype(np.float32) - margin, offsets, closed)


def refine(lines: Polylines, strength: np.ndarray) -> Polylines:
    """Move each traced point, within its own pixel, to where the float32 map `strength` peaks across the line."""
    return Polylines(_to_peaks(lines.points, strength), lines.offsets, lines.closed)


def smooth(lines: Polylines, passes: int) -> Polylines:
    """Average each point with its two neighbours, so many times. The ends of open lines stay."""
    return Polylines(_averaged(lines.points, lines.offsets, lines.closed, passes), lines.offsets, lines.closed)


@brief_kernel
def _averaged(points: np.ndarray, offsets: np.ndarray, closed: np.ndarray, passes: int) -> np.ndarray:
    for _ in range(passes):
        old, points = points, points.copy()
        for line in range(len(closed)):
            first, last = offsets[line], offsets[line + 1] - 1
            for i in range(first + (not closed[line]), last + closed[line]):
                before, after = i - 1 if i > first else last, i + 1 if i < last else first
                for axis in range(2):
                    points[i, axis] = (old[before, axis] + old[after, axis] + old[i, axis]) / 3
    return points


@brief_kernel
def _to_peaks(points: np.ndarray, strength: np.ndarray) -> np.ndarray:
    moved = points.copy()
    for i in range(len(points)):
        x, y = int(points[i, 0]), int(points[i, 1])
        if 0 < x < strength.shape[1] - 1 and 0 < y < strength.shape[0] - 1:
            left, right, above, below = strength[y, x - 1], strength[y, x + 1], strength[y - 1, x], strength[y + 1, x]
            axis, before, after = (0, left, right) if left + right < above + below else (1, above, below)
            fall = 2 * strength[y, x] - before - after
            if fall > 0:
                moved[i, axis] += min(max((after - before) / (2 * fall), -0.44), 0.44)
    return moved


@kernel
def _trace_all(
    unvisited: np.ndarray, seeds: np.ndarray, min_points: int, reach: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    points = np.empty((len(seeds), 2), np.int32)
    offsets = np.zeros(len(seeds) + 1, np.int32)
    closed = np.zeros(len(seeds), np.bool_)
    lines = 0
    for seed in range(len(seeds)):
        x, y = seeds[seed, 0], seeds[seed, 1]
        if not unvisited[y, x]:
            continue
        unvisited[y, x] = 0
        start = offsets[lines]
        points[start, 0], points[start, 1] = x, y
        end = _extend(unvisited, points, start, start + 1, reach)
        for i in range((end - start) // 2):
            for axis in range(2):
                points[start + i, axis], points[end - 1 - i, axis] = points[end - 1 - i, axis], points[start + i, axis]
        end = _extend(unvisited, points, start, end, reach)
        if end - start >= min_points:
            ends_apart = max(abs(points[start, 0] - points[end - 1, 0]), abs(points[start, 1] - points[end - 1, 1]))
            closed[lines] = ends_apart <= reach and end - start > 4 * reach
            lines += 1
            offsets[lines] = end
    return points[: offsets[lines]], offsets[: lines + 1], closed[:lines]


@kernel
def _extend(unvisited: np.ndarray, points: np.ndarray, start: int, end: int, reach: int) -> int:
    """Walk on from the last of `points[start:end]`, and return the line's new end."""
    while True:
        x, y = points[end - 1, 0], points[end - 1, 1]
        behind = max(start, end - 1 - _HEADING_STEPS)
        heading_x, heading_y = float(x - points[behind, 0]), float(y - points[behind, 1])
        norm = np.sqrt(heading_x * heading_x + heading_y * heading_y) + 1e-9
        best, step_x, step_y = -1.0, 0, 0
        for dx, dy in _NEIGHBOURS:
            if unvisited[y + dy, x + dx]:
                diagonal = dx != 0 and dy != 0
                straightness = (dx * heading_x + dy * heading_y) / norm * (0.7071 if diagonal else 1.0)
                score = straightness + (0.0 if diagonal else 0.6)
                if straightness > _SHARPEST_TURN and score > best:
                    best, step_x, step_y = score, dx, dy
        if best == -1.0 and end - start > _HEADING_STEPS:
            for dy in range(-reach, reach + 1):
                for dx in range(-reach, reach + 1):
                    if unvisited[y + dy, x + dx]:
                        distance = np.sqrt(dx * dx + dy * dy)
                        straightness = (dx * heading_x + dy * heading_y) / (norm * distance)
                        if straightness > _STRAIGHT_AHEAD and straightness / distance > best:
                            best, step_x, step_y = straightness / distance, dx, dy
        if best == -1.0:
            return end
        unvisited[y + step_y, x + step_x] = 0
        points[end, 0], points[end, 1] = x + step_x, y + step_y
        end += 1
