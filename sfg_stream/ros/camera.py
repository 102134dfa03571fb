"""The node's input: a subscription that follows its publishers' type and QoS, and explains any silence."""

import re
import time
from collections.abc import Callable
from typing import Any

import rclpy.qos
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import QoSCompatibility, QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from sfg_stream.errors import InputError
from sfg_stream.text.wording import suggest
from sfg_stream.vision.calibration import Calibration

_TYPES = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}
_RELIABILITIES = {
    "best_available": None,
    "reliable": ReliabilityPolicy.RELIABLE,
    "best_effort": ReliabilityPolicy.BEST_EFFORT,
}
_OVERRIDES = QoSOverridingOptions((QoSPolicyKind.HISTORY, QoSPolicyKind.DEPTH, QoSPolicyKind.DURABILITY))
_LOOK_SECONDS = 0.25
_SILENCE_SECONDS = 3


class Camera:
    """Calls `on_image` with the newest image each time that the node is free."""

    def __init__(self, node: Node, on_image: Callable[[Any], None]) -> None:
        self._node, self._on_image = node, on_image
        self.topic = node.resolve_topic_name("image")
        self.calibration: Calibration | None = None
        """From the latest CameraInfo."""
        self._rectified = self._declare_rectified()
        self._reliability = self._declare_reliability()
        self._heard_at, self._explained = time.monotonic(), ""
        self._subscription = self._subscribe(
            CompressedImage if self.topic.endswith("/compressed") else Image,
            self._reliability or ReliabilityPolicy.BEST_EFFORT,
        )
        node.create_subscription(CameraInfo, self._info_topic(), self._keep_info, rclpy.qos.qos_profile_sensor_data)
        # A steady clock, because simulated time stands still in just the cases that need explaining.
        node.create_timer(_LOOK_SECONDS, self._look, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _declare_rectified(self) -> bool:
        """Nothing in the messages says so, but image_proc and camera drivers name such topics image_rect."""
        descriptor = ParameterDescriptor(description="Whether the images are rectified", read_only=True)
        by_name = re.search(r"(?<![a-z])rect(ified)?(?![a-z])", self.topic) is not None
        return bool(self._node.declare_parameter("rectified", by_name, descriptor).value)

    def _declare_reliability(self) -> ReliabilityPolicy | None:
        """Declared here because ROS's own best_available is missing from Humble, and never looks a second time."""
        name = f"qos_overrides.{self.topic}.subscription.reliability"
        descriptor = ParameterDescriptor(description=", ".join(_RELIABILITIES), read_only=True)
        value = self._node.declare_parameter(name, "best_available", descriptor).value
        if value not in _RELIABILITIES:
            raise InputError(f"bad value '{value}' for {name}; {suggest(value, _RELIABILITIES)}")
        return _RELIABILITIES[value]

    def _info_topic(self) -> str:
        """Beside the image, as in image_transport, unless it is remapped."""
        if self._node.resolve_topic_name("camera_info") != self._node.resolve_topic_name(
            "camera_info", only_expand=True
        ):
            return "camera_info"
        return f"{self.topic.removesuffix('/compressed').rpartition('/')[0]}/camera_info"

    def _subscribe(self, kind: type, reliability: ReliabilityPolicy) -> Any:
        # With a depth of 1, the middleware itself drops the frames that a newer one overtakes.
        qos = QoSProfile(depth=1, reliability=reliability)
        return self._node.create_subscription(kind, "image", self._receive, qos, qos_overriding_options=_OVERRIDES)

    def _receive(self, image: Any) -> None:
        self._on_image(image)
        self._heard_at, self._explained = time.monotonic(), ""

    def _keep_info(self, info: CameraInfo) -> None:
        # Without distortion, P serves for a raw image too, unless its name says that it is one.
        rectified = self._rectified or not (any(info.d) or "raw" in self.topic)
        try:
            self.calibration = Calibration.from_camera_info(info, rectified)
        except InputError as error:
            self.calibration = None
            self._node.get_logger().warning(f"the rays are a guess: {error}", once=True)

    def _look(self) -> None:
        # By its unresolved name, since this call applies remapping too.
        publishers = self._node.get_publishers_info_by_topic("image")
        if cameras := [publisher for publisher in publishers if publisher.topic_type in _TYPES]:
            self._follow(cameras)
        if time.monotonic() - self._heard_at > _SILENCE_SECONDS:
            cause = self._cause_of_silence(publishers)
            if cause != self._explained:
                self._node.get_logger().warning(f"no images on {self.topic}: {cause}")
                self._explained = cause

    def _follow(self, cameras: list[Any]) -> None:
        """Reliable where all cameras offer it: with Fast DDS's defaults, best effort loses many large frames."""
        current = self._subscription.msg_type, self._subscription.qos_profile.reliability
        kinds = [_TYPES[camera.topic_type] for camera in cameras]
        reliable = all(camera.qos_profile.reliability == ReliabilityPolicy.RELIABLE for camera in cameras)
        wanted = (
            current[0] if current[0] in kinds else kinds[0],
            self._reliability or (ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT),
        )
        if wanted != current:
            self._node.destroy_subscription(self._subscription)
            self._subscription = self._subscribe(*wanted)
            self._heard_at = time.monotonic()

    def _cause_of_silence(self, publishers: list[Any]) -> str:
        if not publishers:
            seen = sorted(
                name
                for name, types in self._node.get_topic_names_and_types()
                if _TYPES.keys() & set(types)
                and name != self.topic
                and not name.startswith(f"{self._node.get_fully_qualified_name()}/")
            )
            hint = f"choose with -r image:=TOPIC from {', '.join(seen)}" if seen else "no image topic is in sight"
            return f"nothing publishes there; {hint}"
        ours = self._subscription.qos_profile
        for publisher in publishers:
            if publisher.topic_type not in _TYPES:
                return f"it carries {publisher.topic_type}, not Image or CompressedImage"
            verdict, reason = rclpy.qos.qos_check_compatible(publisher.qos_profile, ours)
            if verdict == QoSCompatibility.ERROR:
                return (
                    f"QoS mismatch with the node {publisher.node_name} ({reason.removeprefix('ERROR: ').rstrip(';')});"
                    f" change or remove qos_overrides.{self.topic}.subscription"
                )
        if ours.reliability == ReliabilityPolicy.RELIABLE:
            return "its publisher is connected, but sends nothing"
        return (
            "its publisher is idle, or its frames are too large for best-effort delivery; make it reliable, or with"
            ' Fast DDS start it with FASTRTPS_DEFAULT_PROFILES_FILE="$(sfg ros --path fastdds)"'
        )
