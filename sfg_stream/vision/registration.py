"""A depth picture as the image's camera would have taken it."""

from functools import lru_cache

import cv2
import numpy as np

from sfg_stream.vision.calibration import Calibration
from sfg_stream.vision.compiled import kernel
from sfg_stream.vision.images import size_of, size_within
from sfg_stream.vision.rectification import flat_view, pixel_grid

# A reading covers a little more than its own pixel, so that no cracks open on a slanted surface.
_HALF_FOOTPRINT = 0.6


def registered(metres: np.ndarray, calibration: Calibration) -> np.ndarray:
    """float32, with about as much detail as it had. 0 where the depth camera saw nothing of the image's view."""
    assert calibration.depth is not None
    rays, flat, places, reach = _geometry(calibration, size_of(metres))
    moved = np.zeros((flat.height, flat.width), np.float32)
    _draw(np.array(metres, np.float32), rays, calibration.depth.position, flat.matrix, reach, moved)
    return cv2.remap(moved, places[..., 0], places[..., 1], cv2.INTER_NEAREST) if calibration.is_distorted else moved


@lru_cache(maxsize=8)
def _geometry(calibration: Calibration, size: tuple[int, int]) -> tuple[np.ndarray, Calibration, np.ndarray, float]:
    """The depth pixels' rays in the image's frame, the flat view that they are drawn into, and a reading's reach."""
    assert calibration.depth is not None
    camera = calibration.depth.calibration.resized(*size)
    rays = (camera.rays(pixel_grid(size)) @ calibration.depth.turn).astype(np.float32).reshape(size[1], size[0], 3)
    pixels = calibration.width * calibration.height * (camera.focal[0] / calibration.focal[0]) ** 2
    target = calibration.resized(*size_within(calibration.size, pixels, 2))
    flat, places = flat_view(target.rays(pixel_grid(target.size)), target.size)
    return rays, flat, places, _HALF_FOOTPRINT * float(np.clip(flat.focal[0] / camera.focal[0], 1, 4))


@kernel
def _draw(
    metres: np.ndarray, rays: np.ndarray, origin: np.ndarray, lens: np.ndarray, reach: float, moved: np.ndarray
) -> None:
    """Where two readings land on one pixel, the nearer hides the other."""
    height, width = moved.shape
    for row in range(metres.shape[0]):
        for column in range(metres.shape[1]):
            distance = metres[row, column]
            z = rays[row, column, 2] * distance + origin[2]
            if not (distance > 0 and z > 0):
                continue
            x = (rays[row, column, 0] * distance + origin[0]) / z * lens[0, 0] + lens[0, 2]
            y = (rays[row, column, 1] * distance + origin[1]) / z * lens[1, 1] + lens[1, 2]
            if not (-reach < x < width + reach and -reach < y < height + reach):
                continue
            for down in range(max(0, int(y - reach + 1)), min(height, int(y + reach + 1))):
                for across in range(max(0, int(x - reach + 1)), min(width, int(x + reach + 1))):
                    if moved[down, across] == 0 or z < moved[down, across]:
                        moved[down, across] = z
