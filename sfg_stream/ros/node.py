"""`Labeler` between ROS topics."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.exceptions import ParameterException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image, PointCloud2
from visualization_msgs.msg import MarkerArray

from sfg_stream.config import parse_setting
from sfg_stream.errors import InputError
from sfg_stream.inputs.ros_images import to_capture
from sfg_stream.labeler import Labeler
from sfg_stream.messages.header import Stamp
from sfg_stream.ros import outputs
from sfg_stream.ros.camera import Camera
from sfg_stream.runtime.process_setup import on_stop_signal

_OUTPUTS = (
    ("~/contours", PointCloud2, outputs.contours, 10),
    ("~/ownership", Image, outputs.ownership, 1),
    ("~/overlay", Image, outputs.overlay, 1),
    ("~/markers", MarkerArray, outputs.markers, 1),
)
_COMPLAINT_SECONDS = 5


class FigureGround(Node):
    """The arguments are `Labeler`'s. ROS parameters are laid over them."""

    def __init__(
        self, preset: str = "", config: str = "", settings: Mapping[str, Any] | None = None, **node_options: Any
    ) -> None:
        super().__init__("figure_ground", **node_options)
        preset = self._declare("preset", preset, "paper, classic or default")
        config = self._declare("config", config, "A YAML file of settings")
        keys = self._declare("set", [""], "Single keys of the config, each as KEY=VALUE")
        settings = {**(settings or {}), **dict(map(parse_setting, filter(None, keys)))}
        self._labeler = Labeler(preset or None, config=config or None, settings=settings)
        overrides = QoSOverridingOptions.with_default_policies()
        self._outputs = [
            (self.create_publisher(kind, topic, depth, qos_overriding_options=overrides), build)
            for topic, kind, build, depth in _OUTPUTS
        ]
        self._camera = Camera(self, self._label)
        self.get_logger().info(f"labelling {self._camera.topic} with the preset {self._labeler.config.preset}")

    def _declare(self, name: str, default: Any, description: str) -> Any:
        return self.declare_parameter(name, default, ParameterDescriptor(description=description, read_only=True)).value

    def _label(self, image: Any) -> None:
        wanted = [(publisher, build) for publisher, build in self._outputs if publisher.get_subscription_count()]
        if not wanted:
            return
        try:
            capture = to_capture(image)
            stamp = capture.stamp or Stamp.from_nanoseconds(self.get_clock().now().nanoseconds)
            labels = self._labeler(capture.image, stamp=stamp, frame_id=capture.frame_id)
        except InputError as error:
            self.get_logger().error(f"skipped an image: {error}", throttle_duration_sec=_COMPLAINT_SECONDS)
            return
        result = outputs.Result(image.header, capture.image, labels, self._camera.calibration)
        for publisher, build in wanted:
            publisher.publish(build(result))


def run(ros_arguments: Sequence[str], preset: str, config: str, settings: Mapping[str, Any]) -> None:
    """Spin the node until Ctrl-C or SIGTERM."""
    stops: list[int] = []
    with on_stop_signal(stops.append), ExitStack() as stack:
        try:
            # rclpy's own handlers would pull the context from under a frame that is being published.
            rclpy.init(args=["sfg", *ros_arguments], signal_handler_options=SignalHandlerOptions.NO)
            stack.callback(rclpy.shutdown)
            node = FigureGround(preset, config, settings)
        except (RuntimeError, ParameterException) as error:
            raise InputError(f"ROS refused its arguments: {error}") from None
        stack.callback(node.destroy_node)
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while not stops:
            executor.spin_once(0.1)
