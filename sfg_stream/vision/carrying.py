"""Moving contours into a later frame, each with the surface that owns it."""

import cv2
import numpy as np

from sfg_stream.vision.compiled import kernel
from sfg_stream.vision.fields import read_field
from sfg_stream.vision.images import size_of
from sfg_stream.vision.polylines import Polylines
from sfg_stream.vision.sampling import vertex_normals

# Offsets along the contour and into its owner. The ground moves otherwise, so only the edge itself is taken from there.
_PATCH = np.array([(along, inward) for along in (-6, -3, 0, 3, 6) for inward in (-1, 0, 1, 2, 4)], np.float32)
_MARGIN = 8
_INTO_OWNER = np.float32(5)
_POINTS_A_PATCH = 5
_SEARCH_STEPS = 5
# In gray levels for each pixel away from the flow, so that a plain edge doesn't slide along itself.
_STRAYING = 0.3
_NOISE = 8
_NEAR_CELLS = 2
_OUTSIDE = 255.0

_Pair = tuple[float, float]


def carried(
    lines: Polylines, toward: np.ndarray, gray: np.ndarray, last: np.ndarray, later: np.ndarray, flow: np.ndarray
) -> tuple[Polylines, np.ndarray]:
    """The lines of the image `gray` as they lie in the image `later`, and each point's error there, over its contrast.

    `toward` points into each point's owner. `last` is the points a frame before `later`, where `flow` leads back to.
    """
    size, normals = size_of(gray), vertex_normals(lines)
    inward = _inward(normals, toward, lines.offsets)
    beside = last + _INTO_OWNER * inward
    onward = -read_field(flow, beside - read_field(flow, beside, size), size)
    gray, later = (np.pad(each, _MARGIN, "edge") for each in (gray, later))
    steps, errors = _steps(gray, later, lines.points, inward, last + onward - lines.points, lines.offsets, _PATCH)
    return Polylines(lines.points + steps, lines.offsets, lines.closed), errors


def warped(
    maps: np.ndarray, flow: np.ndarray, before: np.ndarray, after: np.ndarray, size: tuple[int, int]
) -> np.ndarray:
    """Maps of an image of `size`, moved by `flow`, but near the points `after` exactly as those came from `before`."""
    scale = np.divide(size_of(maps), size).astype(np.float32)
    places = _places(cv2.resize(flow, size_of(maps)), before, after, scale[0], scale[1])
    return cv2.remap(maps, places, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


@kernel
def _inward(normals: np.ndarray, toward: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each normal, turned to the side that the points around it favour."""
    lefts = normals[:, 0] * toward[:, 0] + normals[:, 1] * toward[:, 1]
    inward = normals.copy()
    for line in range(len(offsets) - 1):
        for i in range(offsets[line], offsets[line + 1]):
            total = np.float32(0)
            for other in range(max(i - _POINTS_A_PATCH, offsets[line]), min(i + _POINTS_A_PATCH, offsets[line + 1])):
                total += lefts[other]
            if total < 0:
                inward[i, 0], inward[i, 1] = -normals[i, 0], -normals[i, 1]
    return inward


@kernel
def _steps(
    gray: np.ndarray,
    later: np.ndarray,
    points: np.ndarray,
    inward: np.ndarray,
    guesses: np.ndarray,
    offsets: np.ndarray,
    patch: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """A patch is matched every few points. Each point then takes the median of three, and shares it with the next."""
    steps, errors = np.empty_like(points), np.empty(len(points), np.float32)
    found = np.empty((len(points) // _POINTS_A_PATCH + 4, 3), np.float32)
    pixels, values = np.empty(len(patch), np.int64), np.empty(len(patch), np.int64)
    for line in range(len(offsets) - 1):
        first, count = offsets[line], offsets[line + 1] - offsets[line]
        patches = count // _POINTS_A_PATCH + 1
        for k in range(patches):
            i = first + int((k + 0.5) * count / patches)
            x, y = (
                min(max(points[i, 0], 0), gray.shape[1] - 2 * _MARGIN - 1) + _MARGIN,
                min(max(points[i, 1], 0), gray.shape[0] - 2 * _MARGIN - 1) + _MARGIN,
            )
            for p in range(len(patch)):
                row = int(y + patch[p, 1] * inward[i, 1] + patch[p, 0] * inward[i, 0] + 0.5)
                column = int(x + patch[p, 1] * inward[i, 0] - patch[p, 0] * inward[i, 1] + 0.5)
                pixels[p], values[p] = row * gray.shape[1] + column, gray[row, column]
            guess = guesses[i, 0], guesses[i, 1]
            other = (found[k, 0], found[k, 1]) if k else guess
            found[k + 1, 0], found[k + 1, 1], error = _search(later, pixels, values, (x, y), guess, other)
            mean, contrast = values.sum() // len(values), 0
            for value in values:
                contrast += abs(value - mean)
            found[k + 1, 2] = error / (contrast / len(values) + _NOISE)
        for axis in range(3):
            before = found[min(2, patches), axis]
            found[patches + 1, axis] = found[max(patches - 1, 1), axis]
            for k in range(1, patches + 1):
                own, after = found[k, axis], found[k + 1, axis]
                found[k, axis], before = max(min(before, own), min(max(before, own), after)), own
        for i in range(count):
            at = min(max((i + 0.5) * patches / count + 0.5, 1.0), patches)
            k, share = int(at), np.float32(at - int(at))
            for axis in range(2):
                steps[first + i, axis] = found[k, axis] + share * (found[k + 1, axis] - found[k, axis])
            errors[first + i] = found[k, 2]
    return steps, errors


@kernel
def _search(
    later: np.ndarray, pixels: np.ndarray, values: np.ndarray, centre: _Pair, guess: _Pair, other: _Pair
) -> tuple[float, float, float]:
    """A patch's step and error: downhill from the better of two guesses. One that has left keeps the first."""
    (height, width), flat = later.shape, later.ravel()

    def cost(dx: int, dy: int) -> float:
        if not (_MARGIN <= centre[0] + dx <= width - _MARGIN - 1 and _MARGIN <= centre[1] + dy <= height - _MARGIN - 1):
            return _OUTSIDE
        total, step = 0, dy * width + dx
        for p in range(len(pixels)):
            total += abs(np.int64(flat[np.uint64(pixels[p] + step)]) - values[p])
        return total / len(pixels) + _STRAYING * (abs(dx - guess[0]) + abs(dy - guess[1]))

    dx, dy = round(guess[0]), round(guess[1])
    best, rival = cost(dx, dy), cost(round(other[0]), round(other[1]))
    if best == _OUTSIDE:
        return guess[0], guess[1], 0.0
    if rival < best:
        dx, dy, best = round(other[0]), round(other[1]), rival
    for _ in range(_SEARCH_STEPS):
        left, right, up, down = cost(dx - 1, dy), cost(dx + 1, dy), cost(dx, dy - 1), cost(dx, dy + 1)
        least = min(left, right, up, down)
        if least >= best:
            if dx == 0 and dy == 0 and guess[0] == 0 and guess[1] == 0:
                break
            # Absolute errors make a V, and not a parabola.
            across, downward = max(left, right) - best + 1e-3, max(up, down) - best + 1e-3
            return dx + (left - right) / (2 * across), dy + (up - down) / (2 * downward), best
        if least == min(left, right):
            dx += 1 if right < left else -1
        else:
            dy += 1 if down < up else -1
        best = least
    return float(dx), float(dy), best


@kernel
def _places(flow: np.ndarray, before: np.ndarray, after: np.ndarray, scale_x: float, scale_y: float) -> np.ndarray:
    """Where each cell of the maps comes from. `flow` has their size, and is in the points' pixels."""
    height, width, _ = flow.shape
    places, nearest = np.empty_like(flow), np.full((height, width), np.inf, np.float32)
    for row in range(height):
        for column in range(width):
            places[row, column, 0] = column + scale_x * flow[row, column, 0]
            places[row, column, 1] = row + scale_y * flow[row, column, 1]
    for i in range(len(after)):
        x, y = (after[i, 0] + 0.5) * scale_x - 0.5, (after[i, 1] + 0.5) * scale_y - 0.5
        back_x, back_y = scale_x * (before[i, 0] - after[i, 0]), scale_y * (before[i, 1] - after[i, 1])
        for row in range(max(int(y) + 1 - _NEAR_CELLS, 0), min(int(y) + 1 + _NEAR_CELLS, height)):
            for column in range(max(int(x) + 1 - _NEAR_CELLS, 0), min(int(x) + 1 + _NEAR_CELLS, width)):
                distance = (column - x) ** 2 + (row - y) ** 2
                if distance < nearest[row, column]:
                    nearest[row, column] = distance
                    places[row, column, 0], places[row, column, 1] = column + back_x, row + back_y
    return places
