"""Moving contours that were found in a small picture onto the edges of the full-size one."""

import cv2
import numpy as np

from sfg_stream.vision.compiled import kernel
from sfg_stream.vision.grid import bucket, near
from sfg_stream.vision.images import size_of
from sfg_stream.vision.polylines import Polylines
from sfg_stream.vision.sampling import vertex_normals

_PLACES = 13
_AT_ONCE = 32_000  # points; OpenCV maps no more
_OWN_NEIGHBOURS = 4
_CHROMA = np.float32(1.2)
# In gray levels across the whole reach: a step much lower than this is noise, and draws a point only weakly.
_FAINT = np.float32(20)
# What it costs to go the full reach, and to go one place further than the point before. The best edge earns 1.
_STRAYING, _KINKING = np.float32(0.5), np.float32(0.02)
# Two contours must not land on one edge, so each may cross only this much of the gap between them.
_SHARE_OF_GAP = 0.45


def snap(lines: Polylines, image: np.ndarray, reach: float) -> Polylines:
    """Move each point along its normal, by up to `reach` pixels, onto the line of strongest contrast.

    `image` is uint8, gray or BGR. The points should lie about half a reach apart. They are not smoothed, so
    corners stay sharp.
    """
    if not len(lines):
        return lines
    step = np.float32(2 * reach / (_PLACES - 1))
    normals = vertex_normals(lines)
    colours = _profiles(lines.points, normals, image, step)
    # Every second point is enough to tell where a neighbour runs.
    starts, rivals = bucket(lines.points[::2].copy(), *size_of(image), reach / _SHARE_OF_GAP)
    room = _room(lines.points, normals, reach, starts, 2 * rivals)
    shifts = _best_path(_contrasts(colours, lines.offsets), room / step, lines.offsets)
    points = lines.points + normals * (step * shifts)[:, None]
    return Polylines(points.clip(-0.5, np.array(size_of(image), np.float32) - 0.5), lines.offsets, lines.closed)


@kernel
def _room(points: np.ndarray, normals: np.ndarray, reach: float, starts: np.ndarray, order: np.ndarray) -> np.ndarray:
    """(points, 2): how far each may go to the right and to the left."""
    room = np.full((len(points), 2), 2 * reach, np.float32)
    for i in range(len(points)):
        x, y, nx, ny = points[i, 0], points[i, 1], normals[i, 0], normals[i, 1]
        for first, stop in near(starts, reach / _SHARE_OF_GAP, x, y):
            for at in range(first, stop):
                other = order[at]
                dx, dy = points[other, 0] - x, points[other, 1] - y
                # A line that runs into this one is no rival for its edge.
                alongside = abs(nx * normals[other, 0] + ny * normals[other, 1]) > 0.7
                if (abs(dx * ny - dy * nx) < 0.6 * reach) & alongside & (abs(other - i) > _OWN_NEIGHBOURS):
                    across = dx * nx + dy * ny
                    if abs(across) > abs(dx * ny - dy * nx):
                        room[i, int(across > 0)] = min(room[i, int(across > 0)], _SHARE_OF_GAP * abs(across))
    return room


def _profiles(points: np.ndarray, normals: np.ndarray, image: np.ndarray, step: np.float32) -> np.ndarray:
    """(places + 1, points, channels): the colours along each normal, halfway between the places."""
    colours = [
        cv2.remap(image, _probes(points[some], normals[some], step), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        for some in (slice(first, first + _AT_ONCE) for first in range(0, len(points), _AT_ONCE))
    ]
    return np.atleast_3d(np.hstack(colours))


@kernel
def _probes(points: np.ndarray, normals: np.ndarray, step: np.float32) -> np.ndarray:
    places, starts, ways = np.empty((_PLACES + 1, points.size), np.float32), points.ravel(), normals.ravel()
    for place in range(_PLACES + 1):
        out = np.float32(place - _PLACES / 2) * step
        for i in range(len(starts)):
            places[place, i] = starts[i] + out * ways[i]
    return places.reshape(_PLACES + 1, len(points), 2)


@kernel
def _contrasts(colours: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(points, places): how fast the colour changes. A point's two neighbours join in, so that texture cancels."""
    _, count, channels = colours.shape
    contrasts, changes = np.empty((_PLACES, count), np.float32), np.zeros((3, count + 2), np.float32)
    has_before, has_after = np.ones(count, np.float32), np.ones(count, np.float32)
    for line in range(len(offsets) - 1):
        has_before[offsets[line]] = has_after[offsets[line + 1] - 1] = 0
    own, pooled = np.float32(3) - has_before - has_after, np.empty((3, count), np.float32)
    for place in range(_PLACES):
        near, far = colours[place].ravel(), colours[place + 1].ravel()
        for channel in range(3):
            change, at = changes[channel], min(channel, channels - 1)
            for i in range(count):
                change[i + 1] = np.int32(far[np.uint64(channels * i + at)]) - np.int32(
                    near[np.uint64(channels * i + at)]
                )
            for i in range(count):
                pooled[channel, i] = has_before[i] * change[i] + own[i] * change[i + 1] + has_after[i] * change[i + 2]
        for i in range(count):
            blue, green, red = pooled[0, i], pooled[1, i], pooled[2, i]
            light = (blue + green + green + red) / np.float32(4)
            redness, blueness = _CHROMA * (red - green), _CHROMA * (blue - light)
            contrasts[place, i] = np.sqrt(light * light + redness * redness + blueness * blueness) * np.float32(
                _PLACES / 6
            )
    return np.ascontiguousarray(contrasts.T)


@kernel
def _best_path(contrasts: np.ndarray, room: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each point's shift in places, by Viterbi's algorithm, and then to the middle of the edge that it found."""
    middle = _PLACES // 2
    # Two places of padding on each side spare the inner loop its bounds.
    totals = np.full((len(contrasts) + 1, _PLACES + 4), -np.inf, np.float32)
    shifts = np.empty(len(contrasts), np.float32)
    for line in range(len(offsets) - 1):
        first, end = offsets[line], offsets[line + 1]
        for i in range(first, end):
            strongest = np.float32(0)
            for place in range(_PLACES):
                strongest = max(strongest, contrasts[i, place])
            before, scale = totals[i - 1], np.float32(1) / (strongest + _FAINT)
            for place in range(_PLACES):
                near = max(before[place + 1], before[place + 3]) - _KINKING
                far = max(before[place], before[place + 4]) - np.float32(4) * _KINKING
                carried = max(before[place + 2], near, far) if i > first else np.float32(0)
                straying = _STRAYING * np.float32((place - middle) ** 2 / middle**2)
                allowed = (middle - place <= room[i, 0]) & (place - middle <= room[i, 1])
                totals[i, place + 2] = carried + (contrasts[i, place] * scale if allowed else -1) - straying
        chosen = middle
        for i in range(end - 1, first - 1, -1):
            best, following, span = -np.inf, chosen, 2 if i < end - 1 else _PLACES
            for place in range(max(following - span, 0), min(following + span + 1, _PLACES)):
                total = totals[i, place + 2] - (_KINKING * (place - following) ** 2 if i < end - 1 else 0)
                if total > best:
                    best, chosen = total, place
            moment = weight = 1e-3
            for place in range(max(chosen - 1, 0), min(chosen + 2, _PLACES)):
                moment += (place - chosen) * contrasts[i, place] ** 2
                weight += contrasts[i, place] ** 2
            shifts[i] = chosen - middle + (moment - 1e-3) / weight
    return shifts
