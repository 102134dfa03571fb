"""A dense map of what is nearer, from contours alone."""

import numpy as np
from scipy import fft, ndimage

from sfg_stream.vision.filling import steps_along
from sfg_stream.vision.polylines import Polylines

_PIXELS = 300_000


def nearness(lines: Polylines, lefts: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(height, width) float32 from 0 to 1: the smoothest surface that steps up by `lefts` to the left of each line.

    It solves Poisson's equation, laplace(z) = div(steps), by the cosine transform.
    """
    scale = min(1.0, (_PIXELS / (size[0] * size[1])) ** 0.5)
    width, height = grid = max(1, round(size[0] * scale)), max(1, round(size[1] * scale))
    positions, normals, lengths, line = steps_along(lines.clipped(size, 2).rescaled(size, grid), 0.5)
    divergence = np.zeros((height, width), np.float32)
    for ahead, rises in zip(np.eye(2, dtype=int), normals.T * lengths * lefts[line], strict=True):
        # Each step lies on the crack between a pixel and the next.
        before = np.floor(positions + 0.5 - ahead / 2).astype(int)
        within = ((before >= 0) & (before + ahead < grid)).all(axis=1)
        for cells, sign in ((before, 1), (before + ahead, -1)):
            np.add.at(divergence, tuple(cells[within].T[::-1]), sign * rises[within])
    down, across = (2 * np.cos(np.pi * np.arange(length) / length) - 2 for length in (height, width))
    surface = fft.idctn(fft.dctn(divergence) / np.minimum(down[:, None] + across, -1e-9).astype(np.float32))
    surface = (surface - surface.min()) / max(np.ptp(surface), 1e-6)
    zoom = size[1] / height, size[0] / width
    return ndimage.zoom(surface, zoom, order=1, mode="nearest", grid_mode=True) if grid != size else surface
