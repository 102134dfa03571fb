"""Telling a sound stereo pair from one that is swapped or not rectified, by corners found in both views."""

import cv2
import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.vision.calibration import Calibration
from sfg_stream.vision.images import resize, size_of, to_gray
from sfg_stream.vision.rectification import rectification
from sfg_stream.vision.stereo import matching_size

_LEAST_MATCHES = 30
# In matched pixels: how far rows may disagree, and the disparity that is clearly not that of a distant scene.
_ROW_SLACK = 1.5
_CLEAR_DISPARITY = 3.0
_OVERRIDE = "(source.check_stereo=false skips this check)"


def check_pair(left: np.ndarray, right: np.ndarray, calibration: Calibration | None) -> bool:
    """Returns whether the pair could be judged. A plain or distant scene can't."""
    size = matching_size(size_of(left))
    views = to_gray(resize(left, size)), to_gray(resize(right, size))
    rig = rectification(calibration, size) if calibration and calibration.right else None
    shifts = _shifts(*(rig.rectified(*views) if rig else views))
    if len(shifts) < _LEAST_MATCHES:
        return False
    if (apart := float(np.median(abs(shifts[:, 1])))) > _ROW_SLACK:
        rows = f"the same point lies {apart * len(left) / size[1]:.0f} rows apart in the two views"
        if rig is None:
            raise InputError(f"the stereo pair isn't rectified: {rows}; give its --calibration {_OVERRIDE}")
        raise InputError(
            f"the calibration doesn't rectify the stereo pair: {rows}; either left and right are swapped, or it is for"
            f" other cameras, or the views are rectified already and need source.rectified=true {_OVERRIDE}"
        )
    low, high = np.percentile(shifts[abs(shifts[:, 1]) <= _ROW_SLACK, 0], [10, 90])
    if low < -_CLEAR_DISPARITY and high <= 1:
        raise InputError(
            f"the left and right views seem to be swapped: near things should lie further left in the right view,"
            f" and here they lie further right {_OVERRIDE}"
        )
    return bool(high > _CLEAR_DISPARITY)


def _shifts(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(n, 2): each sure match's place in the left view minus its place in the right."""
    finder = cv2.ORB.create(800, nlevels=2, edgeThreshold=16, fastThreshold=8)
    (here, looks), (there, other_looks) = (finder.detectAndCompute(view, None) for view in (left, right))
    if min(len(here), len(there)) < _LEAST_MATCHES:
        return np.empty((0, 2))
    matcher = cv2.BFMatcher(cv2.NORM_HAMMING)
    back = [match.trainIdx for match in matcher.match(other_looks, looks)]
    # A repeating pattern matches in many places, and so fails the comparison with its second best.
    sure = [
        np.subtract(here[best.queryIdx].pt, there[best.trainIdx].pt)
        for best, second in matcher.knnMatch(looks, other_looks, 2)
        if best.distance < 0.7 * second.distance and back[best.trainIdx] == best.queryIdx
    ]
    return np.reshape(sure, (-1, 2))
