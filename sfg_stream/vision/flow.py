"""Coarse optical flow between consecutive frames, and the cuts that it can't explain."""

import threading

import cv2
import numpy as np

from sfg_stream.vision.images import resize, size_of, size_within

_SMALLEST_SIDE = 32
_LEAST_LIKENESS = 0.45
# In gray levels: if no pixel changed by more, nothing moved, and flow would only follow the noise.
_STILL = 4
# In gray levels, with the noise averaged out: a cut changes the frame by more than this on average.
_LEAST_CUT = 1.5


class _Searches(threading.local):
    """OpenCV's search keeps its buffers between calls, so each thread has its own."""

    def __init__(self) -> None:
        self.search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)


_searches = _Searches()


def for_flow(gray: np.ndarray, pixels: int) -> np.ndarray:
    """The reduced copy that `flow_between` compares."""
    return resize(gray, size_within(size_of(gray), pixels, _SMALLEST_SIDE))


def flow_between(current: np.ndarray, previous: np.ndarray, size: tuple[int, int]) -> np.ndarray | None:
    """(h, w, 2) steps back to `previous`, in pixels of an image of `size` (width, height). None at a cut."""
    if cv2.norm(current, previous, cv2.NORM_INF) <= _STILL:
        return np.zeros((*current.shape, 2), np.float32)
    # OpenCV changes this setting itself when it meets a small image.
    _searches.search.setFinestScale(0)
    flow = _searches.search.calc(current, previous, None)  # type: ignore[call-overload]
    if _is_cut(current, _aligned(previous, flow)):
        return None
    return cv2.multiply(flow, (size[0] / current.shape[1], size[1] / current.shape[0], 0, 0))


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
