"""Evenly spaced places along polylines. Reversing a line gives the same places, with opposite tangents."""

from typing import NamedTuple

import numpy as np

from sfg_stream.vision.compiled import brief_kernel, kernel
from sfg_stream.vision.polylines import Polylines

# The tangent is a sum of chords of these half-lengths, in units of `smoothing`: a derivative of a Gaussian.
_CHORDS = tuple((reach, float(reach * np.exp(-(reach**2) / 2))) for reach in (0.5, 1.0, 1.5, 2.0, 2.5))


class Places(NamedTuple):
    """The fields of the same names in `Samples`."""

    offsets: np.ndarray
    positions: np.ndarray
    tangents: np.ndarray
    lengths: np.ndarray
    cuts: np.ndarray


def sample(lines: Polylines, spacing: float, smoothing: float) -> Places:
    """Divide each line into equal parts near `spacing` long, at least one, and take their middles."""
    path, arc, starts, offsets = _unroll(lines.points, lines.offsets, lines.closed, float(spacing))
    return Places(offsets, *_sample(path, arc, starts, lines.closed, offsets, float(smoothing)))


@brief_kernel
def _unroll(
    points: np.ndarray, bounds: np.ndarray, closed: np.ndarray, spacing: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each line with one more vertex, which closes it or repeats its last; arc lengths; and sample offsets."""
    path = np.empty((len(points) + len(closed), 2))
    arc = np.zeros(len(path))
    starts = np.zeros(len(bounds), np.int64)
    offsets = np.zeros(len(bounds), np.int32)
    for line in range(len(closed)):
        first, count, start = bounds[line], bounds[line + 1] - bounds[line], starts[line]
        for i in range(count + 1):
            vertex = first + (i if i < count else 0 if closed[line] else count - 1)
            at = start + i
            path[at, 0], path[at, 1] = points[vertex, 0], points[vertex, 1]
            if i:
                dx, dy = path[at, 0] - path[at - 1, 0], path[at, 1] - path[at - 1, 1]
                arc[at] = arc[at - 1] + np.sqrt(dx * dx + dy * dy)
        starts[line + 1] = start + count + 1
        # The nudge keeps rounding error from deciding a tie differently in the two directions.
        offsets[line + 1] = offsets[line] + max(1, int(arc[start + count] / spacing + 0.5001))
    return path, arc, starts, offsets


@kernel
def _locate(path: np.ndarray, arc: np.ndarray, at: int, end: int, distance: float) -> tuple[int, float, float]:
    """The edge that holds arc length `distance`, searching from edge `at`, and the point there."""
    while arc[at] > distance:
        at -= 1
    while at + 2 < end and arc[at + 1] <= distance:
        at += 1
    share = (distance - arc[at]) / max(arc[at + 1] - arc[at], 1e-12)
    x = path[at, 0] + share * (path[at + 1, 0] - path[at, 0])
    return at, x, path[at, 1] + share * (path[at + 1, 1] - path[at, 1])


@kernel
def _sample(
    path: np.ndarray, arc: np.ndarray, starts: np.ndarray, closed: np.ndarray, offsets: np.ndarray, smoothing: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    positions = np.empty((offsets[-1], 2), np.float32)
    tangents = np.empty((offsets[-1], 2), np.float32)
    lengths = np.empty(offsets[-1], np.float32)
    cuts = np.empty(offsets[-1], np.int32)
    for line in range(len(closed)):
        start, end = starts[line], starts[line + 1]
        total = arc[end - 1]
        step = total / (offsets[line + 1] - offsets[line])
        edge = start
        for i in range(offsets[line], offsets[line + 1]):
            middle = (i - offsets[line] + 0.5) * step
            border = middle - step / 2
            edge, _, _ = _locate(path, arc, edge, end, max(0.0, border))
            nearest = edge + (arc[edge + 1] - border < border - arc[edge])
            cuts[i] = nearest - start if i > offsets[line] and abs(arc[nearest] - border) < 0.5001 * step else -1
            edge, positions[i, 0], positions[i, 1] = _locate(path, arc, edge, end, middle)
            lengths[i] = step
            dx = dy = 0.0
            for reach, weight in _CHORDS:
                for side in (-1.0, 1.0):
                    distance, near = middle + side * reach * smoothing, edge
                    if closed[line] and total > 0 and not 0 <= distance <= total:
                        distance, near = distance % total, start if side > 0 else end - 2
                    _, x, y = _locate(path, arc, near, end, min(max(distance, 0.0), total))
                    dx += side * weight * x
                    dy += side * weight * y
            norm = np.sqrt(dx * dx + dy * dy)
            tangents[i, 0], tangents[i, 1] = (dx / norm, dy / norm) if norm > 1e-6 else (0.0, 0.0)
    return positions, tangents, lengths, cuts


def vertex_normals(lines: Polylines) -> np.ndarray:
    """Unit vectors to the left, square to the chord between each vertex's second neighbours. For dense points."""
    return _normals(lines.points, lines.offsets, lines.closed)


@kernel
def _normals(points: np.ndarray, offsets: np.ndarray, closed: np.ndarray) -> np.ndarray:
    normals = np.empty_like(points)
    for line in range(len(closed)):
        first, count = offsets[line], offsets[line + 1] - offsets[line]
        for i in range(count):
            before = first + ((i - 2) % count if closed[line] else max(i - 2, 0))
            after = first + ((i + 2) % count if closed[line] else min(i + 2, count - 1))
            dx, dy = points[after, 0] - points[before, 0], points[after, 1] - points[before, 1]
            length = np.sqrt(dx * dx + dy * dy) + 1e-6
            normals[first + i, 0], normals[first + i, 1] = dy / length, -dx / length
    return normals
