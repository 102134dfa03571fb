"""Moving contours that were found in a small picture onto the edges of the full-size one."""

import numpy as np

from sfg_stream.vision.compiled import kernel
from sfg_stream.vision.grid import bucket, near
from sfg_stream.vision.images import size_of
from sfg_stream.vision.polylines import Polylines
from sfg_stream.vision.sampling import vertex_normals

_PLACES = 13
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
    step = np.float32(2 * reach / (_PLACES - 1))
    normals = vertex_normals(lines)
    colours = _profiles(lines.points, normals, np.atleast_3d(image), step)
    room = _room(lines.points, normals, reach, *bucket(lines.points, *size_of(image), reach / _SHARE_OF_GAP))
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
            for other in order[first:stop]:
                dx, dy = points[other, 0] - x, points[other, 1] - y
                # A line that runs into this one is no rival for its edge.
                alongside = abs(nx * normals[other, 0] + ny * normals[other, 1]) > 0.7
                if (abs(dx * ny - dy * nx) < reach / 2) & alongside & (abs(other - i) > _OWN_NEIGHBOURS):
                    across = dx * nx + dy * ny
                    if abs(across) > abs(dx * ny - dy * nx):
                        room[i, int(across > 0)] = min(room[i, int(across > 0)], _SHARE_OF_GAP * abs(across))
    return room


@kernel
def _profiles(points: np.ndarray, normals: np.ndarray, image: np.ndarray, step: np.float32) -> np.ndarray:
    """(points, 3, places + 1): blue, green and red along each normal, halfway between the places."""
    height, width, channels = image.shape
    colours, pixels = np.empty((len(points), 3, _PLACES + 1), np.float32), image.ravel()
    for i in range(len(points)):
        for place in range(_PLACES + 1):
            out = np.float32(place - _PLACES / 2) * step
            x = min(max(points[i, 0] + out * normals[i, 0], np.float32(0)), np.float32(width - 1))
            y = min(max(points[i, 1] + out * normals[i, 1], np.float32(0)), np.float32(height - 1))
            column, row = int(x), int(y)
            across, down = x - np.float32(column), y - np.float32(row)
            right, below = channels * (column + 1 < width), channels * width * (row + 1 < height)
            for channel in range(3):
                at = (row * width + column) * channels + min(channel, channels - 1)
                a, b = np.float32(pixels[np.uint64(at)]), np.float32(pixels[np.uint64(at + right)])
                c, d = np.float32(pixels[np.uint64(at + below)]), np.float32(pixels[np.uint64(at + below + right)])
                upper = a + (b - a) * across
                colours[i, channel, place] = upper + (c + (d - c) * across - upper) * down
    return colours


@kernel
def _contrasts(colours: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(points, places): how fast the colour changes. A point's two neighbours join in, so that texture cancels."""
    contrasts, mean = np.empty((len(colours), _PLACES), np.float32), np.empty((3, _PLACES + 1), np.float32)
    for line in range(len(offsets) - 1):
        for i in range(offsets[line], offsets[line + 1]):
            before, after = max(i - 1, offsets[line]), min(i + 1, offsets[line + 1] - 1)
            for channel in range(3):
                for place in range(_PLACES + 1):
                    mean[channel, place] = (
                        colours[before, channel, place] + colours[i, channel, place] + colours[after, channel, place]
                    ) * np.float32(_PLACES / 6)
            for place in range(_PLACES):
                blue, green = mean[0, place + 1] - mean[0, place], mean[1, place + 1] - mean[1, place]
                red = mean[2, place + 1] - mean[2, place]
                light = (blue + green + green + red) / np.float32(4)
                redness, blueness = _CHROMA * (red - green), _CHROMA * (blue - light)
                contrasts[i, place] = np.sqrt(light * light + redness * redness + blueness * blueness)
    return contrasts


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
