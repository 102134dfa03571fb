"""How a boundary moves against the ground behind it."""

import numpy as np

from sfg_stream.vision.compiled import brief_kernel

# Offsets along the contour and away from it: far enough out to have been in sight a frame ago.
_GROUND = np.array([(along, out) for along in (-6, -2, 2, 6) for out in (9, 12, 15)], np.float32)
GROUND_REACH = 14.0
# In gray levels. A plain ground would fit any motion, so it moves with the camera unless its own fits this much better.
_BETTER = 1.5
_ALONG_A_STRAIGHT_LINE = 0.02


@brief_kernel
def ground_steps(
    gray: np.ndarray,
    previous: np.ndarray,
    positions: np.ndarray,
    outward: np.ndarray,
    own: np.ndarray,
    camera: np.ndarray,
) -> np.ndarray:
    """(n, 2) steps back to `previous` of the ground that `outward` points into: `own` or `camera`, whichever fits."""
    steps, (height, width) = camera.copy(), gray.shape
    for i in range(len(positions)):
        if abs(own[i, 0] - camera[i, 0]) + abs(own[i, 1] - camera[i, 1]) < 0.3:
            continue
        gain = 0.0
        for k in range(len(_GROUND)):
            x = positions[i, 0] + _GROUND[k, 1] * outward[i, 0] - _GROUND[k, 0] * outward[i, 1]
            y = positions[i, 1] + _GROUND[k, 1] * outward[i, 1] + _GROUND[k, 0] * outward[i, 0]
            column, row = min(max(round(x), 0), width - 1), min(max(round(y), 0), height - 1)
            for way, step in ((1, camera), (-1, own)):
                from_column = min(max(column + round(step[i, 0]), 0), width - 1)
                from_row = min(max(row + round(step[i, 1]), 0), height - 1)
                gain += way * abs(float(gray[row, column]) - float(previous[from_row, from_column]))
        if gain > _BETTER * len(_GROUND):
            steps[i, 0], steps[i, 1] = own[i, 0], own[i, 1]
    return steps


@brief_kernel
def pooled_motion(
    outward: np.ndarray, shifts: np.ndarray, weights: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From each sample's (n, 2) shift, each contour's mean shift outward, and the (m, 2) slide that explains them.

    Only the part of a shift across the contour counts, since a sample may be matched anywhere along it.
    """
    means, slides = np.zeros(len(offsets) - 1, np.float32), np.zeros((len(offsets) - 1, 2), np.float32)
    for piece in range(len(means)):
        total, mean, xx, xy, yy, x, y = 1e-6, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
        for i in range(offsets[piece], offsets[piece + 1]):
            nx, ny, weight = outward[i, 0], outward[i, 1], weights[i]
            out = weight * (nx * shifts[i, 0] + ny * shifts[i, 1])
            total, mean, x, y = total + weight, mean + out, x + out * nx, y + out * ny
            xx, xy, yy = xx + weight * nx * nx, xy + weight * nx * ny, yy + weight * ny * ny
        xx, yy = xx + _ALONG_A_STRAIGHT_LINE * total, yy + _ALONG_A_STRAIGHT_LINE * total
        means[piece], determinant = mean / total, xx * yy - xy * xy
        x, y, gain = (yy * x - xy * y) / determinant, (xx * y - xy * x) / determinant, 0.0
        # By absolute errors, so that an outline at rest stays so when part of it belongs to something that moves.
        for i in range(offsets[piece], offsets[piece + 1]):
            out = outward[i, 0] * shifts[i, 0] + outward[i, 1] * shifts[i, 1]
            gain += weights[i] * (abs(out) - abs(out - outward[i, 0] * x - outward[i, 1] * y))
        if gain > 0:
            slides[piece, 0], slides[piece, 1] = x, y
    return means, slides
