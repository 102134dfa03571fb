"""Turning a calibrated pair of views so that a point lies on the same row in both, and turning the result back."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from sfg_stream.vision.calibration import Calibration

# A flat picture can't hold all that a fisheye sees. This tangent keeps 56 degrees to each side.
_WIDEST = 1.5


@dataclass(frozen=True, eq=False)
class Rectification:
    """All its pictures have one size."""

    focal: float
    """Of the rectified views along their rows, in pixels."""
    baseline: float
    sources: list[tuple[np.ndarray, np.ndarray]]
    """For the left and the right view, the x and y that each rectified pixel comes from."""
    seen: tuple[np.ndarray, ...]
    """For the left and the right view, the rectified pixels that come from inside it."""
    places: np.ndarray
    """(h, w, 2): where each pixel of the left view lies in the rectified one."""
    along_axis: np.ndarray
    """For each pixel of the left view, its depth over its depth in the rectified view."""

    def rectified(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        left, right = (
            cv2.remap(view, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            for view, (x, y) in zip((left, right), self.sources, strict=True)
        )
        return left, right

    def in_left_view(self, rectified: np.ndarray) -> np.ndarray:
        """NaN outside. Values are never blended, which would put them between two surfaces."""
        return cv2.remap(rectified, self.places[..., 0], self.places[..., 1], cv2.INTER_NEAREST, borderValue=np.nan)


@lru_cache(maxsize=8)
def rectification(calibration: Calibration, size: tuple[int, int]) -> Rectification:
    """For views of this size. Rows run along the baseline, so the second camera may be on any side of the first."""
    assert calibration.right is not None
    (width, height), second = size, calibration.right
    left, right = calibration.resized(*size), second.calibration.resized(*size)
    baseline = float(np.linalg.norm(second.position))
    across = second.position / baseline
    down = np.cross([0, 0, 1], across)
    down /= np.linalg.norm(down)
    turn = np.array([across, down, np.cross(across, down)])

    rays = left.rays(pixel_grid(size)) @ turn.T
    flat, places = flat_view(rays, size)
    sources = [_sources(left, turn, flat.matrix), _sources(right, turn @ second.turn.T, flat.matrix)]
    seen = tuple((abs(x - (width - 1) / 2) < width / 2) & (abs(y - (height - 1) / 2) < height / 2) for x, y in sources)
    along_axis = (1 / np.maximum(rays[:, 2], 1e-6)).astype(np.float32).reshape(height, width)
    return Rectification(flat.focal[0], baseline, sources, seen, places, along_axis)


def flat_view(rays: np.ndarray, size: tuple[int, int]) -> tuple[Calibration, np.ndarray]:
    """A lens without distortion that just takes in the rays of a picture's pixels, and where it sees each."""
    plane = rays[:, :2] / np.maximum(rays[:, 2:], 1e-6)
    low, high = np.clip([plane.min(axis=0), plane.max(axis=0)], -_WIDEST, _WIDEST)
    focal = np.maximum(np.subtract(size, 1), 1) / np.maximum(high - low, 1e-6)
    places = ((plane - low) * focal).clip(-2, max(size) + 1).astype(np.float32)
    return Calibration(*size, tuple(focal), tuple(-low * focal)), places.reshape(size[1], size[0], 2)


def pixel_grid(size: tuple[int, int]) -> np.ndarray:
    """(width * height, 2): the x and y of every pixel, row by row."""
    return np.indices(size[::-1], float)[::-1].reshape(2, -1).T


def _sources(camera: Calibration, turn: np.ndarray, flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    maps: Any = cv2.fisheye.initUndistortRectifyMap if camera.lens == "fisheye" else cv2.initUndistortRectifyMap
    distortion = np.array(camera.distortion or (0.0,) * 4)
    return maps(camera.matrix, distortion, turn, flat, camera.size, cv2.CV_32FC1)
