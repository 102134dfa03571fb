"""A bag's depth or right view, paired with the frames of its image topic."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from types import SimpleNamespace
from typing import Any

import numpy as np

from sfg_stream.errors import InputError, describe
from sfg_stream.inputs.bag_reading import OpenBag
from sfg_stream.inputs.depth.ros_depth import to_picture
from sfg_stream.inputs.depth.ros_rig import (
    REALSENSE_IMAGES,
    RosCamera,
    Transforms,
    doubt_about_depth,
    info_topic,
    matrix_of,
    with_second_camera,
)
from sfg_stream.inputs.depth.timeline import Timeline
from sfg_stream.inputs.ros_images import frame_id_of, stamp_of
from sfg_stream.messages.header import NANOSECONDS
from sfg_stream.plugin import Capture, Unreadable
from sfg_stream.vision.calibration import Calibration

log = logging.getLogger(__name__)

# Two cameras on one rig don't move apart, so the first transform between them serves the whole bag.
_TF_MESSAGES_TO_SEARCH = 2000


def _calibration_in(
    bag: OpenBag, role: str, image_topic: str, topic: str, rectified: bool | None
) -> Calibration | None:
    cameras, transforms = [RosCamera(image_topic, rectified), RosCamera(topic, rectified)], Transforms()
    for camera in cameras:
        camera.info = _in_lower_case(_first(bag, info_topic(camera.topic)))
        camera.frame = frame_id_of(_first(bag, camera.topic))
        stream = camera.topic.removesuffix(REALSENSE_IMAGES)
        if (pose := _first(bag, f"{stream}/tf/0")) is not None:
            # Unlike tf's, it takes points from the device's frame into the stream's.
            transforms.add("device", stream, np.linalg.inv(matrix_of(pose)))
            camera.frame = stream
    for name in sorted((name for name in bag.others if name.endswith(("/tf", "/tf_static"))), key=len, reverse=True):
        for _, unpack in islice(bag.entries(name), _TF_MESSAGES_TO_SEARCH):
            if transforms.between(cameras[0].frame, cameras[1].frame) is not None:
                break
            transforms.add_message(unpack())
    if role == "depth" and (doubt := doubt_about_depth(*cameras)):
        log.warning("%s", doubt)
    return with_second_camera(role, cameras[0], cameras[1], transforms)


def _metres_per_unit(bag: OpenBag, topic: str) -> float | None:
    """What a RealSense recording says of its depth, if that isn't in millimetres."""
    unit = _first(bag, f"{topic.removesuffix(REALSENSE_IMAGES).rpartition('/')[0]}/option/Depth Units/value")
    return unit.data if unit is not None and unit.data > 0 and abs(unit.data - 0.001) > 1e-6 else None


class SecondTopic:
    """Give it a bag of its own, since it reads on while the images are being read."""

    def __init__(self, bag: OpenBag, role: str, topic: str, within: float | None) -> None:
        self._bag, self._role, self._topic = bag, role, topic
        self._calibration: Calibration | None = None
        self._unit: float | None = None
        self._timeline: Timeline[Any] = Timeline(role, within)
        self._problems: list[Unreadable] = []
        self._upcoming = self._messages(bag)

    def calibrate(self, image_topic: str, rectified: bool | None, has_file: bool, has_scale: bool) -> None:
        """The user's calibration file and depth scale come before what the bag says."""
        if image_topic == self._topic:
            raise InputError(f"{image_topic} is the image topic, so --{self._role} should name another")
        try:
            self._calibration = _calibration_in(self._bag, self._role, image_topic, self._topic, rectified)
            self._unit = None if has_scale or self._role != "depth" else _metres_per_unit(self._bag, self._topic)
        except Exception as error:
            if not has_file:
                cause = f"{describe(error)}; give a --calibration file"
                raise InputError(f"can't use the bag's calibration for {self._topic}: {cause}") from None

    def paired(self, frames: Iterator[Capture | Unreadable]) -> Iterator[Capture | Unreadable]:
        has_paired = False
        for frame in frames:
            if isinstance(frame, Unreadable):
                yield frame
                continue
            picture = self._picture_for(frame)
            has_paired |= picture is not None
            pictures = frame.pictures if picture is None else frame.pictures | {self._role: picture}
            yield replace(frame, pictures=pictures, calibration=frame.calibration or self._calibration)
        # Only now, since an Unreadable among the frames would stand for one of them.
        yield from self._problems
        if not has_paired:
            log.warning("nothing on %s was stamped near enough to an image; see source.pair_within", self._topic)

    def _picture_for(self, frame: Capture) -> np.ndarray | None:
        assert frame.stamp is not None
        if (message := self._timeline.read_for(frame.stamp.seconds, self._upcoming)) is None:
            return None
        try:
            picture = to_picture(self._role, message)
        except InputError as error:
            self._problems.append(Unreadable(f"{self._topic}, for image {frame.seq}: {error}"))
            return None
        return picture * np.float32(self._unit) if self._unit else picture

    def _messages(self, bag: OpenBag) -> Iterator[tuple[float, Any]]:
        try:
            for received_at, unpack in bag.entries(self._topic):
                stamp = stamp_of(message := unpack())
                yield stamp.seconds if stamp else received_at / NANOSECONDS, message
        # Damage comes up as the errors of whichever storage and compression libraries the bag uses.
        except Exception as error:
            self._problems.append(Unreadable(f"{self._topic} is damaged: {describe(error)}"))


def _first(bag: OpenBag, topic: str) -> Any:
    if topic not in bag.others and topic not in bag.counts:
        return None
    return next((unpack() for _, unpack in bag.entries(topic)), None)


def _in_lower_case(info: Any) -> Any:
    """ROS 1 names a CameraInfo's matrices in capitals."""
    return info and SimpleNamespace(**{name.lower(): value for name, value in vars(info).items()})
