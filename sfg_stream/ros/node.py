"""`Labeler` between ROS topics."""

from collections.abc import Callable, Mapping, Sequence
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

from sfg_stream.config import load_config, parse_setting
from sfg_stream.errors import InputError
from sfg_stream.inputs.ros_images import to_capture
from sfg_stream.labeler import Labeler
from sfg_stream.messages.header import Stamp
from sfg_stream.ros import outputs
from sfg_stream.ros.camera import Camera
from sfg_stream.ros.second_camera import SecondSubscription
from sfg_stream.runtime.process_setup import on_stop_signal
from sfg_stream.vision.images import size_of

_OUTPUTS = (
    ("~/contours", PointCloud2, outputs.contours, 10),
    ("~/ownership", Image, outputs.ownership, 1),
    ("~/overlay", Image, outputs.overlay, 1),
    ("~/markers", MarkerArray, outputs.markers, 1),
)
_REGION_OUTPUTS = (
    ("~/region_ids", Image, outputs.region_ids, 1),
    ("~/regions", PointCloud2, outputs.regions, 10),
    ("~/order", PointCloud2, outputs.order, 10),
)
_DEPTH_PARAMETERS = {
    "depth": "The topic of the depth images",
    "right": "The topic of a stereo pair's right view",
    "calibration": "A calibration file, in place of CameraInfo",
}
_COMPLAINT_SECONDS = 5


class FigureGround(Node):
    """The arguments are `Labeler`'s. ROS parameters are laid over them."""

    _second: SecondSubscription | None = None

    def __init__(
        self, preset: str = "", config: str = "", settings: Mapping[str, Any] | None = None, **node_options: Any
    ) -> None:
        super().__init__("figure_ground", **node_options)
        preset = self._declare("preset", preset, "paper, classic, default or accurate")
        config = self._declare("config", config, "A YAML file of settings")
        keys = self._declare("set", [""], "Single keys of the config, each as KEY=VALUE")
        settings = {**(settings or {}), **dict(map(parse_setting, filter(None, keys)))}
        for key, description in _DEPTH_PARAMETERS.items():
            if value := self._declare(key, "", description):
                settings[f"source.{key}"] = value
        loaded = load_config(config or None, settings)
        source = next(iter(loaded.sources.values()))
        regions = self._declare(
            "regions", loaded.regions.enabled, "Also close the contours into regions, and order them"
        )
        settings |= {"source.depth": None, "source.right": None}
        self._labeler = Labeler(preset or None, config=config or None, settings=settings, regions=regions)
        overrides = QoSOverridingOptions.with_default_policies()
        self._outputs = [
            (self.create_publisher(kind, topic, depth, qos_overriding_options=overrides), build)
            for topic, kind, build, depth in (*_OUTPUTS, *(_REGION_OUTPUTS if regions else ()), *_typed_outputs())
        ]
        self._camera = Camera(self, self._label, "-r image:=TOPIC", source.rectified or None)
        self._is_side_by_side = source.side_by_side
        if topic := source.depth or source.right:
            role = "depth" if source.depth else "right"
            self._second = SecondSubscription(self, role, topic, source.pair_within, source.rectified or None)
        self.get_logger().info(f"labelling {self._camera.topic} with the preset {self._labeler.config.preset}")

    def destroy_node(self) -> None:
        if self._second:
            self._second.close()
        super().destroy_node()

    def _declare(self, name: str, default: Any, description: str) -> Any:
        return self.declare_parameter(name, default, ParameterDescriptor(description=description, read_only=True)).value

    def _label(self, image: Any) -> None:
        wanted = [(publisher, build) for publisher, build in self._outputs if publisher.get_subscription_count()]
        if not wanted:
            return
        try:
            capture = to_capture(image)
            stamp = capture.stamp or Stamp.from_nanoseconds(self.get_clock().now().nanoseconds)
            pictures, calibration = (
                self._second.for_frame(self._camera.known, stamp.seconds) if self._second else ({}, None)
            )
            if calibration is None and (lens := self._camera.known.lens()) and not self._is_side_by_side:
                calibration = lens.resized(*size_of(capture.image))
            labels = self._labeler(
                capture.image, stamp=stamp, frame_id=capture.frame_id, pictures=pictures, calibration=calibration
            )
        except InputError as error:
            self.get_logger().error(f"skipped an image: {error}", throttle_duration_sec=_COMPLAINT_SECONDS)
            return
        metric = self._second is not None or self._is_side_by_side
        picture = capture.image[:, : labels.width]
        result = outputs.Result(image.header, picture, labels, self._labeler.calibration, metric)
        for publisher, build in wanted:
            publisher.publish(build(result))


def _typed_outputs() -> list[tuple[str, type, Callable[[outputs.Result], Any], int]]:
    try:
        from sfg_stream.ros import typed
    except ModuleNotFoundError:
        return []
    return [("~/labels", typed.Labels, typed.labels, 10)]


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
