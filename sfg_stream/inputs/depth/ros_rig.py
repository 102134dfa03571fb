"""A camera's calibration with its second camera, from the CameraInfos and transforms of a bag or a live system."""

import re
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.vision.calibration import Calibration, SecondCamera

_TRANSPORTS = re.compile(r"/compressed(Depth)?$")
# The recorder of RealSense's own SDK has a layout of its own.
REALSENSE_IMAGES = "/image/data"
# In metres and radians: cameras this close together have one view.
_SAME_PLACE = 1e-4


def info_topic(image_topic: str) -> str:
    """Beside the image, as in image_transport."""
    if image_topic.endswith(REALSENSE_IMAGES):
        return f"{image_topic.removesuffix(REALSENSE_IMAGES)}/info/camera_info"
    return f"{_TRANSPORTS.sub('', image_topic).rpartition('/')[0]}/camera_info"


def is_rectified(topic: str) -> bool:
    """Nothing in the messages says so, but image_proc and camera drivers name such topics image_rect."""
    return re.search(r"(?<![a-z])rect(ified)?(?![a-z])", topic) is not None


class Transforms:
    """The latest pose of each tf frame in its parent."""

    def __init__(self) -> None:
        self._parents: dict[str, tuple[str, np.ndarray]] = {}

    def add_message(self, message: Any) -> None:
        for stamped in message.transforms:
            self.add(stamped.header.frame_id, stamped.child_frame_id, matrix_of(stamped.transform))

    def add(self, parent: str, child: str, to_parent: np.ndarray) -> None:
        self._parents[child.lstrip("/")] = parent.lstrip("/"), to_parent

    def between(self, first: str, second: str) -> np.ndarray | None:
        """(4, 4), from points in the first frame to the same points in the second. None if nothing links them."""
        above_first, above_second = self._ancestors(first), self._ancestors(second)
        shared = next((frame for frame in above_first if frame in above_second), None)
        return None if shared is None else np.linalg.inv(above_second[shared]) @ above_first[shared]

    def _ancestors(self, frame: str) -> dict[str, np.ndarray]:
        frame = frame.lstrip("/")
        found = {frame: np.eye(4)}
        while (link := self._parents.get(frame)) and link[0] not in found:
            found[link[0]], frame = link[1] @ found[frame], link[0]
        return found


def matrix_of(transform: Any) -> np.ndarray:
    """A geometry_msgs/Transform as (4, 4)."""
    turn, shift, matrix = transform.rotation, transform.translation, np.eye(4)
    axis = np.array([turn.x, turn.y, turn.z])
    if length := np.linalg.norm(axis):
        matrix[:3, :3] = cv2.Rodrigues(axis / length * 2 * np.arctan2(length, turn.w))[0]
    matrix[:3, 3] = shift.x, shift.y, shift.z
    return matrix


class RosCamera:
    """What is known of one image topic."""

    def __init__(self, topic: str, rectified: bool | None = None) -> None:
        self.topic = topic
        self._rectified = is_rectified(topic) if rectified is None else rectified
        self.info: Any = None
        self.frame = ""

    @property
    def rectified(self) -> bool:
        """Whether P, and not K, is the lens. Without distortion it serves a raw image too, unless that is named raw."""
        return self._rectified or not (any(self.info.d) or "raw" in self.topic)

    def lens(self) -> Calibration | None:
        if self.info is None:
            return None
        lens = Calibration.from_camera_info(self.info, self.rectified)
        return lens.resized(lens.width // max(1, self.info.binning_x), lens.height // max(1, self.info.binning_y))


def with_second_camera(role: str, first: RosCamera, second: RosCamera, transforms: Transforms) -> Calibration | None:
    """The first camera's calibration. Without the two CameraInfos, the second camera is taken to be aligned."""
    lens, other = first.lens(), second.lens()
    if lens is None or other is None:
        return lens
    transform = transforms.between(first.frame, second.frame) if first.frame and second.frame else np.eye(4)
    is_beside = transform is not None and not np.allclose(transform, np.eye(4), rtol=0, atol=_SAME_PLACE)
    if role == "right":
        by_tf = SecondCamera.placed(other, transform) if transform is not None and is_beside else None
        return replace(lens, right=SecondCamera.from_camera_infos(first.info, second.info, first.rectified) or by_tf)
    fitted = other.resized(*lens.size)
    if not is_beside and np.allclose((*fitted.focal, *fitted.centre), (*lens.focal, *lens.centre), rtol=0, atol=1):
        return lens
    if transform is None:
        raise InputError(
            f"aligning the depth needs the transform from {first.frame} to {second.frame}, and tf has none"
        )
    return replace(lens, depth=SecondCamera.placed(other, transform))


def doubt_about_depth(first: RosCamera, second: RosCamera) -> str | None:
    """Why depth that is taken to be aligned may not be."""
    lacking = [info_topic(camera.topic) for camera in (first, second) if camera.info is None]
    if not (lacking and first.frame and second.frame) or first.frame.lstrip("/") == second.frame.lstrip("/"):
        return None
    return f"taking the depth to be aligned, though its frame is {second.frame}: there is no CameraInfo on {lacking[0]}"
