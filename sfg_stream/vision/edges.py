"""Canny edges with thresholds that follow the scene's contrast."""

import cv2
import numpy as np

_SPARSE = np.s_[2::5, 2::5]
_LOW_OVER_HIGH = 0.4
# Keeps rounding steps on a smooth shading from counting as edges. A step of one gray level gives about 2.
_WEAKEST_EDGE = 8.0


def adaptive_canny(gray: np.ndarray, blur: float, threshold: float) -> np.ndarray:
    """A thin uint8 edge map. An edge starts where the gradient passes `threshold` times the scene's contrast.

    The contrast is the spread of the gray levels, so dim and bright views of a scene give the same edges.
    """
    width = 2 * round(2.2 * blur) + 1
    smooth = cv2.GaussianBlur(gray, (width, width), blur)
    dx, dy = cv2.spatialGradient(smooth)
    contrast = float(cv2.meanStdDev(smooth)[1][0, 0])
    high = max(threshold * contrast, _noise_level(dx, dy), _WEAKEST_EDGE)
    return cv2.Canny(dx, dy, _LOW_OVER_HIGH * high, high, L2gradient=True)


def _noise_level(dx: np.ndarray, dy: np.ndarray) -> float:
    """A gradient that noise hardly ever reaches, judged from the smoothest tenth of the image."""
    magnitudes = np.hypot(dx[_SPARSE], dy[_SPARSE], dtype=np.float32).ravel()
    if not magnitudes.size:
        return 0.0
    tenth = len(magnitudes) // 10
    return 9 * float(np.partition(magnitudes, tenth)[tenth])
