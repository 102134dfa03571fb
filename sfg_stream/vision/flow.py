"""Coarse optical flow between consecutive frames, and the cuts that it can't explain."""

import threading
from typing import NamedTuple

import cv2
import numpy as np

from sfg_stream.vision.images import resize, size_of, size_within

_SMALLEST_SIDE = 32
_LEAST_LIKENESS = 0.45
# In gray levels: if only this share of the pixels changed by more, nothing moved, and flow would only follow the noise.
_STILL, _GRIT = 4, 0.002
# In gray levels, with the noise averaged out: a cut changes the frame by more than this on average.
_LEAST_CUT = 1.5
_LEAST_GAIN, _LARGEST_ERROR = 0.15, 3.0
_PATCH, _SURPRISING = np.ones((7, 7), np.uint8), 20  # in gray levels, all over the patch
_SPARSE = np.s_[2::6]
_RIDGE = np.float32(1e-6) * np.eye(3, dtype=np.float32)


class Flows(NamedTuple):
    """(h, w, 2) each."""

    whole: np.ndarray
    camera: np.ndarray


class _Searches(threading.local):
    """OpenCV's search keeps its buffers between calls, so each thread has its own."""

    def __init__(self) -> None:
        self.search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)


_searches = _Searches()


def for_flow(gray: np.ndarray, pixels: int) -> np.ndarray:
    """The reduced copy that `flow_between` compares."""
    return resize(gray, size_within(size_of(gray), pixels, _SMALLEST_SIDE))


def flow_between(current: np.ndarray, previous: np.ndarray, size: tuple[int, int]) -> Flows | None:
    """The steps back to `previous`, in pixels of an image of `size` (width, height). None at a cut."""
    rest = np.zeros((*current.shape, 2), np.float32)
    if is_only_noise(current, previous):
        return Flows(rest, rest)
    # OpenCV changes this setting itself when it meets a small image.
    _searches.search.setFinestScale(0)
    flow = _searches.search.calc(current, previous, None)  # type: ignore[call-overload]
    detail, aligned = _detail(current), _aligned(previous, flow)
    aligned_detail, unmoved_detail = _detail(aligned), _detail(previous)
    if _is_unlike(detail, aligned_detail) and _is_relit(current, aligned):
        return None
    camera = _camera_motion(flow)
    # Flow spreads from what moves into plain surroundings, so it has to explain the detail better than rest does.
    unmoved = cv2.absdiff(detail, unmoved_detail)
    if _capped_mean(unmoved) <= _capped_mean(cv2.absdiff(detail, _aligned(unmoved_detail, camera))):
        gain = cv2.blur(unmoved - cv2.absdiff(detail, aligned_detail), (9, 9))
        flow, camera = cv2.copyTo(flow, (gain > _LEAST_GAIN).view(np.uint8), rest.copy()), rest
    scale = size[0] / current.shape[1], size[1] / current.shape[0], 0, 0
    return Flows(cv2.multiply(flow, scale), cv2.multiply(camera, scale))


def is_only_noise(current: np.ndarray, previous: np.ndarray) -> bool:
    """Noise is slight, alike all over, and changes sign from one pixel to the next. Compression adds lone specks."""
    difference = cv2.subtract(current, previous, dtype=cv2.CV_32F)
    size = cv2.norm(difference, cv2.NORM_L1) / difference.size
    if size > _STILL:
        return False
    peak = cv2.norm(cv2.blur(difference, (3, 3)), cv2.NORM_INF)
    return peak < 3 * size or bool(
        peak <= _STILL + 1 and np.count_nonzero(abs(difference) > _STILL) <= _GRIT * current.size
    )


def has_surprise(gray: np.ndarray, previous: np.ndarray, flow: np.ndarray) -> bool:
    """Whether a patch of the picture is far from what the flow brings there, as when a thing appears or vanishes."""
    scale = *np.divide(size_of(flow), size_of(gray)).tolist(), 0, 0
    now, before = (cv2.resize(each, size_of(flow)) for each in (gray, previous))
    errors = cv2.absdiff(now, _aligned(before, cv2.multiply(flow, scale)))
    return bool(cv2.erode(errors, _PATCH, borderValue=(0,)).max() > _SURPRISING)


def _capped_mean(errors: np.ndarray) -> float:
    return cv2.mean(cv2.min(errors, _LARGEST_ERROR))[0]


def _camera_motion(flow: np.ndarray) -> np.ndarray:
    """(h, w, 2): the affine motion that most of the frame shares, by least absolute error."""
    height, width = flow.shape[:2]
    x, y = np.linspace(-1, 1, width, dtype=np.float32), np.linspace(-1, 1, height, dtype=np.float32)[:, None]
    terms = np.stack(np.broadcast_arrays(np.float32(1), x[_SPARSE], y[_SPARSE]), axis=-1).reshape(-1, 3)
    steps = flow[_SPARSE, _SPARSE].reshape(-1, 2)
    weights = np.ones((len(terms), 1), np.float32)
    for _ in range(6):
        fit = np.linalg.solve((terms * weights).T @ terms + _RIDGE, (terms * weights).T @ steps)
        weights = 1 / (0.1 + np.hypot(*(steps - terms @ fit).T)[:, None])
    return cv2.merge([fit[0, axis] + fit[1, axis] * x + fit[2, axis] * y for axis in range(2)])


def _aligned(previous: np.ndarray, flow: np.ndarray) -> np.ndarray:
    height, width = previous.shape
    places = flow.copy()
    places[..., 0] += np.arange(width, dtype=np.float32)
    places[..., 1] += np.arange(height, dtype=np.float32)[:, None]
    return cv2.remap(previous, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _is_unlike(detail: np.ndarray, other: np.ndarray) -> bool:
    """Not a cut by itself: in a dark or plain scene the detail is noise, new in every frame."""
    return bool(np.vdot(detail, other) <= _LEAST_LIKENESS * cv2.norm(detail) * cv2.norm(other))


def _is_relit(current: np.ndarray, aligned: np.ndarray) -> bool:
    """Whether the broad layout differs. Not a cut by itself either: new exposure does that too."""
    return bool(abs(cv2.blur(cv2.subtract(current, aligned, dtype=cv2.CV_32F), (9, 9))).mean() > _LEAST_CUT)


def _detail(gray: np.ndarray) -> np.ndarray:
    return cv2.subtract(gray, cv2.blur(gray, (5, 5)), dtype=cv2.CV_32F)
