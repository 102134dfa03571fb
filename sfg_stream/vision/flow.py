"""Coarse optical flow between consecutive frames, and the cuts that it can't explain."""

import cv2
import numpy as np

from sfg_stream.vision.images import resize, size_of, size_within

_SMALLEST_SIDE = 32
_LEAST_LIKENESS = 0.45
# In gray levels: if no pixel changed by more, nothing moved, and flow would only follow the noise.
_STILL = 4
# In gray levels, with the noise averaged out: a cut changes the frame by more than this on average.
_LEAST_CUT = 1.5


class FlowEstimator:
    def __init__(self, pixels: int) -> None:
        self._pixels = pixels
        self._previous: np.ndarray | None = None
        self._size = 0, 0
        self._search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)

    def forget(self) -> None:
        self._previous = None

    def __call__(self, gray: np.ndarray) -> np.ndarray | None:
        """(h, w, 2) steps, in pixels of `gray`, back to the previous frame. None for a first frame and at a cut."""
        width, height = size_of(gray)
        size = size_within((width, height), self._pixels, _SMALLEST_SIDE)
        previous, current = self._previous, resize(gray, size)
        self._previous, same_size, self._size = current, self._size == (width, height), (width, height)
        if previous is None or not same_size:
            return None
        if cv2.norm(current, previous, cv2.NORM_INF) <= _STILL:
            return np.zeros((*current.shape, 2), np.float32)
        # OpenCV changes this setting itself when it meets a small image.
        self._search.setFinestScale(0)
        flow = self._search.calc(current, previous, None)  # type: ignore[call-overload]
        if _is_cut(current, _aligned(previous, flow)):
            return None
        return cv2.multiply(flow, (width / size[0], height / size[1], 0, 0))


def _aligned(previous: np.ndarray, flow: np.ndarray) -> np.ndarray:
    height, width = previous.shape
    places = flow.copy()
    places[..., 0] += np.arange(width, dtype=np.float32)
    places[..., 1] += np.arange(height, dtype=np.float32)[:, None]
    return cv2.remap(previous, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _is_cut(current: np.ndarray, aligned: np.ndarray) -> bool:
    """Whether both the detail and the broad layout differ.

    New exposure changes only the layout's levels. In a dark or plain scene the detail is noise, new in every frame.
    """
    first, second = _detail(current), _detail(aligned)
    if np.vdot(first, second) > _LEAST_LIKENESS * cv2.norm(first) * cv2.norm(second):
        return False
    change = cv2.blur(cv2.subtract(current, aligned, dtype=cv2.CV_32F), (9, 9))
    return bool(abs(change).mean() > _LEAST_CUT)


def _detail(gray: np.ndarray) -> np.ndarray:
    return cv2.subtract(gray, cv2.blur(gray, (5, 5)), dtype=cv2.CV_32F)
