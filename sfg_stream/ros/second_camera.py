"""The node's depth or right view."""

import threading
from typing import Any

import numpy as np
from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from sfg_stream.errors import InputError
from sfg_stream.inputs.depth.ros_depth import to_picture
from sfg_stream.inputs.depth.ros_rig import RosCamera, Transforms, doubt_about_depth, with_second_camera
from sfg_stream.inputs.depth.timeline import Timeline
from sfg_stream.inputs.ros_images import stamp_of
from sfg_stream.messages.header import NANOSECONDS
from sfg_stream.ros.camera import Camera
from sfg_stream.vision.calibration import Calibration

_TF_QUEUE = 100


class SecondSubscription:
    """It listens through a hidden node on a thread of its own, so that no picture is lost while a frame is labelled."""

    def __init__(self, owner: Node, role: str, topic: str, within: float | None, rectified: bool | None) -> None:
        self.role, self._owner = role, owner
        self._timeline: Timeline[Any] = Timeline(role, within)
        self._transforms, self._is_linked = Transforms(), False
        remaps = {name: owner.resolve_topic_name(name) for name in ("/tf", "/tf_static")}
        remaps["image"] = owner.resolve_topic_name(topic)
        self._node = Node(
            f"_{owner.get_name()}_{role}",
            context=owner.context,
            namespace=owner.get_namespace(),
            cli_args=["--ros-args", *(word for old, new in remaps.items() for word in ("-r", f"{old}:={new}"))],
            use_global_arguments=False,
            start_parameter_services=False,
        )
        self._camera = Camera(self._node, self._keep, f"--{role} TOPIC", rectified)
        self._moving = self._listen_to_tf()
        self._executor = SingleThreadedExecutor(context=owner.context)
        self._executor.add_node(self._node)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._spin, name=role, daemon=True)
        self._thread.start()

    def for_frame(self, first: RosCamera, when: float) -> tuple[dict[str, np.ndarray], Calibration | None]:
        """The picture taken with a frame, if it is there in time and can be used, and the two cameras' calibration."""
        second, logger = self._camera.known, self._owner.get_logger()
        if (message := self._timeline.wait_for(when)) is None:
            return {}, None
        self._is_linked = self._transforms.between(first.frame, second.frame) is not None
        if self.role == "depth" and (doubt := doubt_about_depth(first, second)):
            logger.warning(doubt, skip_first=True, throttle_duration_sec=60)
        try:
            return {self.role: to_picture(self.role, message)}, with_second_camera(
                self.role, first, second, self._transforms
            )
        except InputError as error:
            logger.warning(f"can't use {second.topic}: {error}", throttle_duration_sec=10)
            return {}, None

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._node.destroy_node()

    def _keep(self, message: Any) -> None:
        stamp = stamp_of(message)
        self._timeline.add(stamp.seconds if stamp else self._owner.get_clock().now().nanoseconds / NANOSECONDS, message)

    def _listen_to_tf(self) -> Any:
        """Returns the subscription to /tf. None if this ROS has no tf, as only depth that isn't aligned needs it."""
        try:
            from tf2_msgs.msg import TFMessage
        except ImportError:
            return None
        lasting = QoSProfile(depth=_TF_QUEUE, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._node.create_subscription(TFMessage, "/tf_static", self._transforms.add_message, lasting)
        return self._node.create_subscription(TFMessage, "/tf", self._transforms.add_message, _TF_QUEUE)

    def _spin(self) -> None:
        try:
            while not self._closing.is_set() and self._node.context.ok():
                self._executor.spin_once(0.1)
                # Cameras on one rig don't move apart, and a robot's /tf is costly to follow.
                if self._is_linked and self._moving:
                    self._node.destroy_subscription(self._moving)
                    self._moving = None
        except ExternalShutdownException:
            pass
