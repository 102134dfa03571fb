"""The node's input: a subscription that follows its publishers' type and QoS, and explains any silence."""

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
from sfg_stream.inputs.depth.ros_rig import RosCamera, info_topic, is_rectified
from sfg_stream.text.wording import suggest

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

    def __init__(self, node: Node, on_image: Callable[[Any], None], option: str, rectified: bool | None) -> None:
        """`option` is how the user chooses the topic. Unless `rectified` is given, the topic's name tells."""
        self._node, self._on_image, self._option = node, on_image, option
        self.topic = node.resolve_topic_name("image")
        descriptor = ParameterDescriptor(description="Whether the images are rectified", read_only=True)
        default = is_rectified(self.topic) if rectified is None else rectified
        self.known = RosCamera(self.topic, bool(node.declare_parameter("rectified", default, descriptor).value))
        self._reliability = self._declare_reliability()
        self._heard_at, self._explained = time.monotonic(), ""
        self._subscription = self._subscribe(
            CompressedImage if self.topic.endswith(("/compressed", "/compressedDepth")) else Image,
            self._reliability or ReliabilityPolicy.BEST_EFFORT,
        )
        node.create_subscription(CameraInfo, self._info_topic(), self._keep_info, rclpy.qos.qos_profile_sensor_data)
        # A steady clock, because simulated time stands still in just the cases that need explaining.
        node.create_timer(_LOOK_SECONDS, self._look, clock=Clock(clock_type=ClockType.STEADY_TIME))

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
        return info_topic(self.topic)

    def _subscribe(self, kind: type, reliability: ReliabilityPolicy) -> Any:
        # With a depth of 1, the middleware itself drops the frames that a newer one overtakes.
        qos = QoSProfile(depth=1, reliability=reliability)
        return self._node.create_subscription(kind, "image", self._receive, qos, qos_overriding_options=_OVERRIDES)

    def _receive(self, image: Any) -> None:
        self.known.frame = image.header.frame_id
        self._on_image(image)
        self._heard_at, self._explained = time.monotonic(), ""

    def _keep_info(self, info: CameraInfo) -> None:
        try:
            self.known.info = info
            self.known.lens()
        except InputError as error:
            self.known.info = None
            self._node.get_logger().warning(f"ignoring the CameraInfo of {self.topic}: {error}", once=True)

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
            hint = f"choose with {self._option} from {', '.join(seen)}" if seen else "no image topic is in sight"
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
