"""Which way each pixel of a camera looks."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from sfg_stream.errors import InputError

Lens = Literal["pinhole", "fisheye"]
_COEFFICIENTS = {"pinhole": (0, 4, 5, 8, 12, 14), "fisheye": (4,)}
_ROS_LENSES: dict[str, Lens] = {
    "": "pinhole",
    "plumb_bob": "pinhole",
    "rational_polynomial": "pinhole",
    "equidistant": "fisheye",
    "fisheye": "fisheye",
}
_UNDISTORTING_STEPS = 50


@dataclass(frozen=True)
class Calibration:
    """A camera's lens, in OpenCV's terms, for pictures of `width` by `height`."""

    width: int
    height: int
    focal: tuple[float, float]
    centre: tuple[float, float]
    distortion: tuple[float, ...] = ()
    lens: Lens = "pinhole"

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, (*self.focal, *self.centre, *self.distortion))):
            raise InputError("the calibration holds a number that isn't finite")
        if min(self.width, self.height, *self.focal) <= 0:
            raise InputError("the calibration needs a size and focal lengths above 0; is the camera calibrated?")
        if len(self.distortion) not in _COEFFICIENTS[self.lens]:
            raise InputError(f"a {self.lens} lens can't have {len(self.distortion)} distortion coefficients")

    @staticmethod
    def guessed(width: int, height: int) -> "Calibration":
        """An ordinary lens, which sees 53 degrees across."""
        return Calibration(width, height, (width, width), ((width - 1) / 2, (height - 1) / 2))

    @staticmethod
    def from_camera_info(info: Any, rectified: bool) -> "Calibration":
        """From a ROS CameraInfo, for its region of interest. K and D describe a raw image, and P a rectified one."""
        if rectified and info.p[0]:
            (fx, cx, fy, cy), distortion, lens = np.take(info.p, [0, 2, 5, 6]).tolist(), [], _ROS_LENSES[""]
        elif info.distortion_model in _ROS_LENSES:
            fx, cx, fy, cy = np.take(info.k, [0, 2, 4, 5]).tolist()
            distortion, lens = list(map(float, info.d)), _ROS_LENSES[info.distortion_model]
        else:
            raise InputError(f"the distortion model {info.distortion_model!r:.40} is not supported")
        if lens == "fisheye":
            distortion = [*distortion, 0.0, 0.0, 0.0, 0.0][:4]
        roi = info.roi
        size = roi.width or info.width, roi.height or info.height
        return Calibration(*size, (fx, fy), (cx - roi.x_offset, cy - roi.y_offset), tuple(distortion), lens)

    @property
    def matrix(self) -> np.ndarray:
        (fx, fy), (cx, cy) = self.focal, self.centre
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)

    def resized(self, width: int, height: int) -> "Calibration":
        """For the same picture at another size."""
        (fx, fy), (cx, cy), across, down = self.focal, self.centre, width / self.width, height / self.height
        centre = (cx + 0.5) * across - 0.5, (cy + 0.5) * down - 0.5
        return Calibration(width, height, (fx * across, fy * down), centre, self.distortion, self.lens)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """(n, 2) pixels as (n, 3) points on the plane z = 1 of the optical frame: x right, y down, z forward."""
        plane = (pixels - np.array(self.centre)) / self.focal
        if len(plane) and (self.lens == "fisheye" or any(self.distortion)):
            plane = self._undistorted(plane[:, None])[:, 0]
        return np.column_stack((plane, np.ones(len(plane))))

    def _undistorted(self, plane: np.ndarray) -> np.ndarray:
        import cv2  # Subscribers load this module too.

        distortion, same = np.array(self.distortion), np.eye(3)
        if self.lens == "fisheye":
            return cv2.fisheye.undistortPoints(plane, same, distortion)
        # The usual five steps fall short in the corners of a wide lens.
        until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, _UNDISTORTING_STEPS, 1e-7
        return cv2.undistortImagePoints(plane, same, distortion, None, until)
