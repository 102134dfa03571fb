"""The Gestalt cues, from the contours' geometry alone. Each is a number per sample, positive for the left side."""

import numpy as np

from sfg_stream.vision.compiled import kernel

FEATURES = ("convex_near", "convex_far", "smaller", "enclosed", "lower", "junctions")

# Lengths are shares of the image's diagonal, so that a scene reads the same at any size.
_NEAR, _FAR = 0.025, 0.1
_CELLS_ON_DIAGONAL = 160
_RAY_START, _RAY_END = 2.5, 64.0
_FAN = tuple((float(np.cos(angle)), float(np.sin(angle))) for angle in (-1.0, -0.5, 0.0, 0.5, 1.0))
_JUNCTION_CELLS = 4


def shape_features(
    size: tuple[int, int],
    closed: np.ndarray,
    offsets: np.ndarray,
    positions: np.ndarray,
    tangents: np.ndarray,
    lengths: np.ndarray,
) -> np.ndarray:
    """(n, len(FEATURES)) float32, for the samples of an image of `size` (width, height)."""
    diagonal = float(np.hypot(*size))
    scale = np.float32(_CELLS_ON_DIAGONAL / diagonal)
    cells, cell_lengths = (positions + np.float32(0.5)) * scale, lengths * scale
    extent = float(size[0] * scale), float(size[1] * scale)
    features = np.empty((len(positions), len(FEATURES)), np.float32)
    features[:, 0] = _convexity(closed, offsets, positions, tangents, lengths, _NEAR * diagonal)
    features[:, 1] = _convexity(closed, offsets, positions, tangents, lengths, _FAR * diagonal)
    features[:, 2:4] = _room(_occupancy(cells, tangents, cell_lengths, *extent), cells, tangents, *extent)
    features[:, 4] = -tangents[:, 0]
    features[:, 5] = _junctions(closed, offsets, cells, tangents, cell_lengths, *extent)
    return features


@kernel
def _convexity(
    closed: np.ndarray,
    offsets: np.ndarray,
    positions: np.ndarray,
    tangents: np.ndarray,
    lengths: np.ndarray,
    reach: float,
) -> np.ndarray:
    """How far the contour has bent to the left at `reach` before and after each sample, as a share of `reach`."""
    bends = np.zeros(len(positions), np.float32)
    for line in range(len(closed)):
        first, count = offsets[line], offsets[line + 1] - offsets[line]
        span = max(1, int(min(reach / max(lengths[first], 1e-6) + 0.5, count // 3 if closed[line] else count)))
        for i in range(count):
            if closed[line]:
                before, after = (i - span) % count, (i + span) % count
            else:
                before, after = max(i - span, 0), min(i + span, count - 1)
            ax, ay = (
                positions[first + i, 0] - positions[first + before, 0],
                positions[first + i, 1] - positions[first + before, 1],
            )
            bx, by = (
                positions[first + after, 0] - positions[first + i, 0],
                positions[first + after, 1] - positions[first + i, 1],
            )
            arm = span * lengths[first]
            bends[first + i] = (ay * bx - ax * by) / max(arm * arm, 1e-6)
    return bends


@kernel
def _occupancy(cells: np.ndarray, tangents: np.ndarray, lengths: np.ndarray, width: float, height: float) -> np.ndarray:
    """The contours on a coarse grid that is centred on the image."""
    grid = np.zeros((int(height) + 2, int(width) + 2), np.bool_)
    shift_x, shift_y = (grid.shape[1] - width) / 2, (grid.shape[0] - height) / 2
    for i in range(len(cells)):
        steps = int(3 * lengths[i]) + 2
        for step in range(steps + 1):
            along = (step / steps - 0.5) * lengths[i]
            x, y = cells[i, 0] + along * tangents[i, 0], cells[i, 1] + along * tangents[i, 1]
            if 0 <= x < width and 0 <= y < height:
                grid[int(y + shift_y), int(x + shift_x)] = True
    return grid


@kernel
def _room(grid: np.ndarray, cells: np.ndarray, tangents: np.ndarray, width: float, height: float) -> np.ndarray:
    """Cast a fan of rays to each side: how much shorter they are on the left, and how many more meet a contour."""
    room = np.zeros((len(cells), 2), np.float32)
    shift_x, shift_y = (grid.shape[1] - width) / 2, (grid.shape[0] - height) / 2
    for i in range(len(cells)):
        tx, ty = tangents[i, 0], tangents[i, 1]
        for side in (1.0, -1.0):
            product, hits = 1.0, 0
            for outward, along in _FAN:
                dx, dy = side * outward * ty + along * tx, -side * outward * tx + along * ty
                distance = _RAY_START / outward
                while distance < _RAY_END:
                    x, y = cells[i, 0] + distance * dx, cells[i, 1] + distance * dy
                    if not (0 <= x < width and 0 <= y < height):
                        # The region goes on beyond the frame.
                        distance = _RAY_END
                    elif grid[int(y + shift_y), int(x + shift_x)]:
                        hits += 1
                        break
                    else:
                        distance += 0.9
                product *= min(distance, _RAY_END)
            room[i, 0] -= side * np.log(product) / len(_FAN)
            room[i, 1] += side * hits / len(_FAN)
    return room


@kernel
def _junctions(
    closed: np.ndarray,
    offsets: np.ndarray,
    cells: np.ndarray,
    tangents: np.ndarray,
    lengths: np.ndarray,
    width: float,
    height: float,
) -> np.ndarray:
    """A contour that runs into another and stops has gone behind it, so the stem of a T is on the ground's side.

    Each end spreads its direction over the grid around it. Where a bar is itself cut in two at the junction, the
    directions of its halves cancel.
    """
    stems = np.zeros((int(height) + 2, int(width) + 2, 2), np.float32)
    shift_x, shift_y = (stems.shape[1] - width) / 2, (stems.shape[0] - height) / 2
    for line in range(len(closed)):
        if closed[line]:
            continue
        for i, way in ((offsets[line] + 0, -1.0), (offsets[line + 1] - 1, 1.0)):
            dx, dy = way * tangents[i, 0], way * tangents[i, 1]
            x, y = cells[i, 0] + dx * lengths[i] / 2 + shift_x, cells[i, 1] + dy * lengths[i] / 2 + shift_y
            if not (1 <= x < stems.shape[1] - 1 and 1 <= y < stems.shape[0] - 1):
                continue
            for row in range(max(0, int(y) - _JUNCTION_CELLS), min(stems.shape[0], int(y) + _JUNCTION_CELLS + 1)):
                for column in range(
                    max(0, int(x) - _JUNCTION_CELLS), min(stems.shape[1], int(x) + _JUNCTION_CELLS + 1)
                ):
                    nearness = max(0.0, 1 - ((column + 0.5 - x) ** 2 + (row + 0.5 - y) ** 2) / _JUNCTION_CELLS**2)
                    stems[row, column, 0] += nearness * dx
                    stems[row, column, 1] += nearness * dy
    votes = np.zeros(len(cells), np.float32)
    for i in range(len(cells)):
        if 0 <= cells[i, 0] < width and 0 <= cells[i, 1] < height:
            row, column = int(cells[i, 1] + shift_y), int(cells[i, 0] + shift_x)
            votes[i] = stems[row, column, 0] * tangents[i, 1] - stems[row, column, 1] * tangents[i, 0]
    return votes
