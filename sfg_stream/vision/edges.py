"""Thin edge maps: Canny's, with thresholds that follow the scene's contrast, and the crests of a boundary map."""

import cv2
import numpy as np

from sfg_stream.vision.compiled import kernel
from sfg_stream.vision.images import to_bgr, to_gray

_LOW_OVER_HIGH = 0.4
# In gray levels: anything less is rounding on a smooth shading.
_WEAKEST_STEP = 3.0
_NOISE_MARGIN = 6.0
# Canny takes 16-bit gradients; this is their unit per gray level of step.
_FIXED_POINT = 32


def adaptive_canny(image: np.ndarray, blur: float, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """A thin uint8 edge map of a gray or colour image, and the height of the step at every pixel.

    An edge starts at a step of `threshold` times the spread of the gray levels, so dim and bright views of a scene
    give the same edges. In a noisy image it takes more.
    """
    taps = cv2.getGaussianKernel(2 * round(2.3 * blur) + 1, blur, cv2.CV_32F)
    smooth = cv2.sepFilter2D(to_bgr(image), cv2.CV_32F, taps, taps)
    # A blurred step's central difference is its height over this.
    gain = np.float32(_FIXED_POINT * blur * np.sqrt(np.pi / 2))
    dx, dy, steps = _strongest_gradients(smooth.reshape(len(smooth), -1), gain)
    contrast = float(cv2.meanStdDev(to_gray(image[::2]))[1][0, 0])
    high = _FIXED_POINT * max(threshold * contrast, _NOISE_MARGIN * _smoothest_tenth(steps), _WEAKEST_STEP)
    return cv2.Canny(dx, dy, _LOW_OVER_HIGH * high, high, L2gradient=True), steps


def _smoothest_tenth(steps: np.ndarray) -> float:
    some = steps[2::5, 2::5].ravel()
    return float(np.partition(some, len(some) // 10)[len(some) // 10]) if some.size else 0.0


@kernel
def _strongest_gradients(rows: np.ndarray, gain: np.float32) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At each pixel, the gradient of the channel that changes most. `rows` has three channels, interleaved."""
    height, width = len(rows), rows.shape[1] // 3
    dx, dy = np.zeros((height, width), np.int16), np.zeros((height, width), np.int16)
    steps = np.zeros((height, width), np.float32)
    for y in range(1, height - 1):
        left, right, above, below = rows[y], rows[y, 6:], rows[y - 1, 3:], rows[y + 1, 3:]
        for x in range(width - 2):
            best = best_x = best_y = np.float32(0)
            for channel in range(3):
                at = 3 * x + channel
                gx, gy = right[at] - left[at], below[at] - above[at]
                if gx * gx + gy * gy > best:
                    best, best_x, best_y = gx * gx + gy * gy, gx, gy
            dx[y, x + 1], dy[y, x + 1] = np.int32(best_x * gain), np.int32(best_y * gain)
            steps[y, x + 1] = np.sqrt(best) * gain / np.float32(_FIXED_POINT)
    return dx, dy, steps


@kernel
def crests(heights: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """A thin uint8 map of the `allowed` pixels that top a ridge of the float32 map `heights`."""
    rows, columns = heights.shape
    marked = np.zeros((rows, columns), np.uint8)
    for y in range(1, rows - 1):
        for x in range(1, columns - 1):
            if not allowed[y, x]:
                continue
            height = heights[y, x]
            # A ridge falls away fastest across itself.
            steepest, is_top = 0.0, False
            for dx, dy, weight in ((1, 0, 1.0), (0, 1, 1.0), (1, 1, 0.5), (1, -1, 0.5)):
                before, after = heights[y - dy, x - dx], heights[y + dy, x + dx]
                fall = weight * (2 * height - before - after)
                if fall > steepest:
                    steepest, is_top = fall, height >= before and height > after
            marked[y, x] = is_top
    return marked
