"""Which way each pixel of a camera looks."""

import math
from dataclasses import dataclass, replace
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
    # RealSense's and Kalibr's names.
    **dict.fromkeys(("none", "radtan", "brown conrady", "modified brown conrady"), "pinhole"),
    "inverse brown conrady": "pinhole",
    "kannala brandt4": "fisheye",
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
    right: "SecondCamera | None" = None
    """If this is the left camera of a stereo pair, the other one."""
    depth: "SecondCamera | None" = None
    """The camera that took the depth picture, if that is not yet aligned with the image."""

    def __post_init__(self) -> None:
        for name in ("focal", "centre", "distortion"):
            object.__setattr__(self, name, _plain(getattr(self, name)))
        if not all(map(math.isfinite, (*self.focal, *self.centre, *self.distortion))):
            raise InputError("the calibration holds a number that isn't finite")
        if min(self.width, self.height, *self.focal) <= 0:
            raise InputError("the calibration needs a size and focal lengths above 0; is the camera calibrated?")
        if len(self.distortion) not in _COEFFICIENTS[self.lens]:
            raise InputError(f"a {self.lens} lens can't have {len(self.distortion)} distortion coefficients")
        if self.right and np.hypot(*self.right.position[:2]) <= abs(self.right.position[2]):
            raise InputError("the calibration's second camera should be beside the first, but has no sideways baseline")

    @staticmethod
    def guessed(width: int, height: int) -> "Calibration":
        """An ordinary lens, which sees 53 degrees across."""
        return Calibration(width, height, (width, width), ((width - 1) / 2, (height - 1) / 2))

    @staticmethod
    def from_camera_info(info: Any, rectified: bool) -> "Calibration":
        """From a ROS CameraInfo, for its region of interest. K and D describe a raw image, and P a rectified one."""
        if rectified and info.p[0]:
            (fx, cx, fy, cy), distortion, lens = np.take(info.p, [0, 2, 5, 6]).tolist(), [], _ROS_LENSES[""]
        elif (model := info.distortion_model.lower()) in _ROS_LENSES:
            fx, cx, fy, cy = np.take(info.k, [0, 2, 4, 5]).tolist()
            distortion, lens = list(map(float, info.d)), _ROS_LENSES[model]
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

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def is_distorted(self) -> bool:
        return self.lens == "fisheye" or any(self.distortion)

    def resized(self, width: int, height: int) -> "Calibration":
        """For the same picture at another size."""
        (fx, fy), (cx, cy), across, down = self.focal, self.centre, width / self.width, height / self.height
        centre = (cx + 0.5) * across - 0.5, (cy + 0.5) * down - 0.5
        return replace(self, width=width, height=height, focal=(fx * across, fy * down), centre=centre)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """(n, 2) pixels as (n, 3) points on the plane z = 1 of the optical frame: x right, y down, z forward."""
        plane = (pixels - np.array(self.centre)) / self.focal
        if len(plane) and self.is_distorted:
            plane = self._undistorted(plane[:, None])[:, 0]
        return np.column_stack((plane, np.ones(len(plane))))

    def project(self, points: np.ndarray) -> np.ndarray:
        """The (n, 2) pixels at which (n, 3) points in front of the camera are seen. It undoes `rays`."""
        if not (len(points) and self.is_distorted):
            return points[:, :2] / points[:, 2:] * self.focal + self.centre
        import cv2

        project: Any = cv2.fisheye.projectPoints if self.lens == "fisheye" else cv2.projectPoints
        still = np.zeros(3)
        return project(points[None].astype(float), still, still, self.matrix, np.array(self.distortion))[0].reshape(
            -1, 2
        )

    def _undistorted(self, plane: np.ndarray) -> np.ndarray:
        import cv2  # Subscribers load this module too.

        distortion, same = np.array(self.distortion), np.eye(3)
        if self.lens == "fisheye":
            return cv2.fisheye.undistortPoints(plane, same, distortion)
        # The usual five steps fall short in the corners of a wide lens.
        until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, _UNDISTORTING_STEPS, 1e-7
        return cv2.undistortImagePoints(plane, same, distortion, None, until)


@dataclass(frozen=True)
class SecondCamera:
    """A point X of the first camera's optical frame is at `rotation @ X + translation` in this camera's, in metres.

    These are OpenCV's R, row by row, and T. A right camera 12 cm away has the translation (-0.12, 0, 0).
    """

    calibration: Calibration
    translation: tuple[float, ...]
    rotation: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)

    def __post_init__(self) -> None:
        for name in ("translation", "rotation"):
            object.__setattr__(self, name, _plain(getattr(self, name)))
        if len(self.translation) != 3 or not all(map(math.isfinite, self.translation)):
            raise InputError("the translation between two cameras should be three finite numbers")
        if len(self.rotation) != 9 or not np.allclose(self.turn @ self.turn.T, np.eye(3), atol=0.01):
            raise InputError("the rotation between two cameras should be a 3x3 rotation matrix")

    @staticmethod
    def placed(calibration: Calibration, transform: np.ndarray) -> "SecondCamera":
        """`transform` is (4, 4), and holds the rotation and the translation."""
        return SecondCamera(calibration, _plain(transform[:3, 3]), _plain(transform[:3, :3]))

    @staticmethod
    def from_camera_infos(left: Any, right: Any, rectified: bool) -> "SecondCamera | None":
        """From the R and P of a stereo pair's two CameraInfos. None if they don't hold a baseline."""
        if not (left.p[0] and right.p[0]):
            return None
        shifts = [np.array([info.p[3] / info.p[0], info.p[7] / (info.p[5] or info.p[0]), 0]) for info in (left, right)]
        if not (shift := shifts[1] - shifts[0]).any():
            return None
        first, second = (np.reshape(i.r, (3, 3)) if any(i.r) and not rectified else np.eye(3) for i in (left, right))
        lens = Calibration.from_camera_info(right, rectified)
        return SecondCamera(lens, _plain(second.T @ shift), _plain(second.T @ first))

    @property
    def turn(self) -> np.ndarray:
        return np.reshape(self.rotation, (3, 3))

    @property
    def position(self) -> np.ndarray:
        """Where this camera is, in the first one's frame."""
        return -self.turn.T @ np.array(self.translation)


def _plain(numbers: Any) -> tuple[float, ...]:
    """Lists and arrays would keep a calibration from being compared or cached."""
    return tuple(np.ravel(numbers).astype(float).tolist())
