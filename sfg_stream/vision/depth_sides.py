"""The two surfaces that meet at a contour: how near each is, and a depth picture in which they meet there too."""

import cv2
import numpy as np

from sfg_stream.vision.arrays import left_of
from sfg_stream.vision.compiled import kernel
from sfg_stream.vision.depth_profiles import REACH, Surface, nearness_of
from sfg_stream.vision.images import size_of
from sfg_stream.vision.polylines import Polylines
from sfg_stream.vision.sampling import sample

# As shares of the depth: the least step that is worth moving, and how far a reading may be off its side's.
_LEAST_STEP, _TOLERANCE = 0.03, 0.02


def sides_of(surface: Surface, positions: np.ndarray, inward: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearness of the owner, which `inward` points into, and of what lies behind; NaN where it is unknown."""
    owners, behinds = _sides(surface.readings(positions, inward))
    return owners, behinds


def sharpened(depth: np.ndarray, lines: Polylines, sides: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A float32 depth picture with its steps moved onto the lines, and no reading left between two surfaces.

    The lines are in the pixels of an image of `size`, which the picture covers. `sides` is +1 for an owner on the left.
    """
    surface = Surface(nearness_of(depth), size_of(depth))
    places = sample(lines.clipped(size, 2).rescaled(size, surface.size), 0.5, 1.5 * surface.spacing)
    inward = left_of(places.tangents) * sides.repeat(np.diff(places.offsets))[:, None]
    readings, result = surface.readings(places.positions, inward), _without_flying(depth)
    _extend(result, places.positions, inward, surface.spacing, readings, _sides(readings))
    return _without_shadows(result, places.positions, REACH * surface.spacing)


def _without_shadows(depth: np.ndarray, positions: np.ndarray, reach: float) -> np.ndarray:
    """A narrow hole within `reach` of the lines takes the farther of the readings beside it."""
    away = np.ones(depth.shape, np.uint8)
    x, y = positions.round().astype(int).clip(0, np.subtract(size_of(depth), 1)).T
    away[y, x] = 0
    nearness = nearness_of(depth)
    return np.divide(-1, nearness, depth, where=(nearness < 0) & (cv2.distanceTransform(away, cv2.DIST_L2, 3) <= reach))


def _without_flying(depth: np.ndarray) -> np.ndarray:
    """A reading that is far from both its nearest and its farthest neighbour, on a cliff, joins the closer of them."""
    given = np.where(depth > 0, depth, np.float32(np.inf))
    (low, high), (wide_low, wide_high) = (
        (cv2.erode(given, around), cv2.dilate(depth, around)) for around in (np.ones((3, 3)), np.ones((7, 7)))
    )
    with np.errstate(all="ignore"):
        # On a slope, the wider window spans three times as much.
        on_a_cliff = wide_high - wide_low < 2.2 * (high - low)
        flying = on_a_cliff & (np.minimum(depth - low, high - depth) > _TOLERANCE * depth)
        return np.where(flying, np.where(depth - wide_low < wide_high - depth, wide_low, wide_high), depth)


@kernel
def _sides(readings: np.ndarray) -> np.ndarray:
    """(2, n). A sensor smears an edge, so each side's is its reading that lies furthest toward its own extreme."""
    sides = np.full((2, len(readings)), np.nan, np.float32)
    for i in range(len(readings)):
        nearest = second = 0.0
        for k in range(REACH, 2 * REACH - 2):
            nearest, second = max(nearest, readings[i, k]), max(second, min(nearest, readings[i, k]))
        farthest = next_farthest = np.inf
        for k in range(1, REACH):
            value = abs(readings[i, k]) if readings[i, k] else np.inf
            farthest, next_farthest = min(farthest, value), min(next_farthest, max(farthest, value))
        if second > 0:
            sides[0, i] = second
        if next_farthest < np.inf:
            sides[1, i] = next_farthest
    return sides


@kernel
def _extend(
    depth: np.ndarray,
    positions: np.ndarray,
    inward: np.ndarray,
    spacing: float,
    readings: np.ndarray,
    sides: np.ndarray,
) -> None:
    """On each side of a line, carry the first reading that belongs there up to the line."""
    height, width = depth.shape
    distances = np.full((height, width), np.inf, np.float32)
    for i in range(len(positions)):
        step = sides[0, i] - sides[1, i]
        if not step > _LEAST_STEP * sides[0, i]:
            continue
        for side in range(2):
            way, proper, value = 1 - 2 * side, 0, 0.0
            for k in range(REACH):
                value = abs(readings[i, REACH + k if side == 0 else REACH - 1 - k])
                if abs(value - sides[side, i]) < max(_TOLERANCE * sides[side, i], 0.05 * step):
                    proper = k + 1
                    break
            # A hole behind the line is the owner's shadow, and is filled for the whole reach.
            for half in range(int(2 * (REACH if side and proper else proper) * spacing)):
                x = int(positions[i, 0] + way * inward[i, 0] * half / 2 + 0.5)
                y = int(positions[i, 1] + way * inward[i, 1] * half / 2 + 0.5)
                out = way * ((x - positions[i, 0]) * inward[i, 0] + (y - positions[i, 1]) * inward[i, 1])
                if 0 <= x < width and 0 <= y < height and 0 <= out < distances[y, x]:
                    distances[y, x] = out
                    if not depth[y, x] or (half < 2 * proper * spacing and abs(depth[y, x] * value - 1) > _TOLERANCE):
                        depth[y, x] = 1 / value
