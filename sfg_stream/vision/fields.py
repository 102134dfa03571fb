"""Reading dense maps at scattered places."""

import numpy as np

from sfg_stream.vision.compiled import brief_kernel


def read_field(field: np.ndarray, positions: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Bilinear values, (n, channels), of an (h, w, channels) map that covers an image of `size` (width, height).

    `positions` is (n, 2) in that image's pixels. Places outside it take the nearest border's value.
    """
    if not field.size:
        raise ValueError("the map is empty")
    return _interpolate(field, positions, field.shape[1] / size[0], field.shape[0] / size[1])


@brief_kernel
def beside(positions: np.ndarray, normals: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    """(len(reaches) * n, 2): all the positions moved the first reach along their normals, then the next."""
    places = np.empty((len(reaches) * len(positions), 2), np.float32)
    for which, reach in enumerate(reaches):
        for i in range(len(positions)):
            for axis in range(2):
                places[which * len(positions) + i, axis] = positions[i, axis] + reach * normals[i, axis]
    return places


@brief_kernel
def _interpolate(field: np.ndarray, positions: np.ndarray, scale_x: float, scale_y: float) -> np.ndarray:
    height, width, channels = field.shape
    values = np.empty((len(positions), channels), np.float32)
    for i in range(len(positions)):
        x = min(max(0.0, (positions[i, 0] + 0.5) * scale_x - 0.5), width - 1.0)
        y = min(max(0.0, (positions[i, 1] + 0.5) * scale_y - 0.5), height - 1.0)
        x0, y0 = int(x), int(y)
        x1, y1 = min(x0 + 1, width - 1), min(y0 + 1, height - 1)
        for c in range(channels):
            upper = field[y0, x0, c] * (x0 + 1 - x) + field[y0, x1, c] * (x - x0)
            lower = field[y1, x0, c] * (x0 + 1 - x) + field[y1, x1, c] * (x - x0)
            values[i, c] = upper + (lower - upper) * (y - y0)
    return values
