"""The ROS node's frame rate, and one hop of a VGA frame between processes by rclpy and by our bus. Prints JSON.

    .ci/ros-env
    python tools/benchmark.py ros VIDEO_OR_FOLDER --preset default

It moves itself into the ROS environment and a private network. Fast DDS uses the profile of `sfg ros --path fastdds`.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from array import array
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from sfg_stream.bus.links import Publisher, Subscription
from sfg_stream.bus.transport import Transport
from sfg_stream.config import registry
from sfg_stream.messages import Frame
from sfg_stream.messages.header import Header, Stamp
from sfg_stream.plugin import Capture
from sfg_stream.ros import FILES
from sfg_stream.runtime.process_setup import configure_libraries
from sfg_stream.vision.images import to_bgr
from sfg_stream.vision.pixels import PixelConverter

_TOOLS = Path(__file__).absolute().parents[1]
_ENVIRONMENT = Path(os.environ.get("SFG_ROS_ENV", _TOOLS.parent / ".venv-ros")).absolute()
_WARM_UP = 10
_HOP_INTERVAL = 0.01
# A single pixel shows what is left when there is nothing to copy, as with shared memory.
_HOPS = {"rclpy": ("rclpy", (640, 480)), "bus": ("bus", (640, 480)), "bus, one pixel": ("bus", (1, 1))}
_PATIENCE = 120
_TOPIC = "/camera/frames"


def node_rate(source: str, preset: str, count: int, typed: bool) -> dict[str, Any]:
    """Raw images in and contours out, with one frame always waiting so that the node never idles."""
    import rclpy
    from sensor_msgs.msg import Image, PointCloud2

    with closing(registry.load("source", str(registry.source_for(source)))(source)) as reader:
        captures = [capture for capture in islice(reader.frames(), count) if isinstance(capture, Capture)]
    images = [_ros_image(to_bgr(PixelConverter()(capture.image))) for capture in captures]
    # There and back, so that a short clip repeats without a cut.
    images += images[-2:0:-1]
    node, answered = rclpy.create_node("benchmark"), []
    camera = node.create_publisher(Image, "image", 2)
    kind, topic = (import_module("sfg_stream_ros.msg").Labels, "labels") if typed else (PointCloud2, "contours")
    node.create_subscription(kind, f"figure_ground/{topic}", lambda _: answered.append(time.perf_counter()), 10)
    command = ["ros", "--preset", preset, "--ros-args", "--log-level", "error"]
    command += ["-p", "qos_overrides./image.subscription.depth:=2"]
    command += ["-p", "qos_overrides./image.subscription.reliability:=reliable"]
    with _child("-m", "sfg_stream", *command):
        _spin_until(node, lambda: camera.get_subscription_count() and node.count_publishers("figure_ground/contours"))
        time.sleep(1)
        for index in range(_WARM_UP + count):
            image = images[index % len(images)]
            image.header.stamp.sec, image.header.stamp.nanosec = divmod((index + 1) * 10**9 // 30, 10**9)
            camera.publish(image)
            _spin_until(node, lambda: len(answered) >= index)  # noqa: B023 (called at once)
        _spin_until(node, lambda: len(answered) == _WARM_UP + count)
    node.destroy_node()
    rate = count / (answered[-1] - answered[_WARM_UP - 1])
    size = [images[0].width, images[0].height]
    return {"preset": preset, "size": size, "frames": len(answered) - _WARM_UP, "fps": round(rate, 1)}


def hop(way: str, size: tuple[int, int], endpoint: str, count: int) -> dict[str, float]:
    """From just before a ready-made message is published until the other process holds it decoded."""
    pixels = np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8)
    sender = _ros_sender(pixels) if way == "rclpy" else _bus_sender(endpoint, pixels)
    with (
        _child(str(_TOOLS / "benchmark.py"), "ros", "--receive", way, "--hops", str(count), endpoint) as receiver,
        sender as send,
    ):
        sent = []
        for _ in range(_WARM_UP + count):
            time.sleep(_HOP_INTERVAL)
            sent.append(time.monotonic())
            send()
        received = json.loads(receiver.communicate(timeout=_PATIENCE)[0])
    median, slow = np.percentile(1000 * np.subtract(received, sent)[_WARM_UP:], (50, 95)).round(3)
    return {"frames": len(received) - _WARM_UP, "median_ms": median, "p95_ms": slow}


@contextmanager
def _ros_sender(pixels: np.ndarray) -> Iterator[Callable[[], None]]:
    import rclpy
    from sensor_msgs.msg import Image

    node, message = rclpy.create_node("sender"), _ros_image(pixels)
    publisher = node.create_publisher(Image, _TOPIC, 100)
    _spin_until(node, publisher.get_subscription_count)
    yield lambda: publisher.publish(message)
    node.destroy_node()


@contextmanager
def _bus_sender(endpoint: str, pixels: np.ndarray) -> Iterator[Callable[[], None]]:
    frame = Frame(Header(source="camera", seq=0, stamp=Stamp(0, 0), width=pixels.shape[1], height=len(pixels)), pixels)
    with closing(Transport()) as transport:
        publisher = Publisher(transport, endpoint, {_TOPIC: ["receiver"]}, True, lambda _: None)
        publisher.wait_for_subscribers()
        yield lambda: publisher.publish(_TOPIC, frame)


def receive(way: str, endpoint: str, count: int) -> list[float]:
    """When each frame arrived, on the clock that the machine's processes share."""
    times: list[float] = []
    if way == "rclpy":
        import rclpy
        from sensor_msgs.msg import Image

        node = rclpy.create_node("receiver")
        node.create_subscription(Image, _TOPIC, lambda _: times.append(time.monotonic()), 100)
        _spin_until(node, lambda: len(times) == count)
        return times
    # As in a node's own process.
    configure_libraries()
    with closing(Transport()) as transport:
        subscription = Subscription(transport, [endpoint], "receiver", 4)
        subscription.join(_TOPIC)
        while len(times) < count and subscription.receive(1000 * _PATIENCE):
            times.append(time.monotonic())
    return times


def _ros_image(pixels: np.ndarray) -> Any:
    from sensor_msgs.msg import Image

    height, width, _ = pixels.shape
    return Image(height=height, width=width, encoding="bgr8", step=3 * width, data=array("B", pixels.tobytes()))


def _spin_until(node: Any, condition: Callable[[], object]) -> None:
    import rclpy

    # The node stays in its executor: rclpy.spin_once would add and remove it every time.
    executor, deadline = rclpy.get_global_executor(), time.monotonic() + _PATIENCE
    executor.add_node(node)
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("the other process stopped answering")
        executor.spin_once(0.1)


@contextmanager
def _child(*arguments: str) -> Iterator[subprocess.Popen]:
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.terminate()


def _enter_ros() -> None:
    if not _ENVIRONMENT.is_dir():
        sys.exit("there is no ROS environment: build it with .ci/ros-env")
    if Path(sys.prefix).resolve() != _ENVIRONMENT.resolve() or len(socket.if_nameindex()) > 1:
        os.execv(_TOOLS / "loopback-only", ["loopback-only", f"{_ENVIRONMENT}/bin/python", *sys.argv])
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", FASTDDS_DEFAULT_PROFILES_FILE=str(FILES["fastdds"]))


def _enter_workspace() -> None:
    """Go on with the typed messages, which are built beside the ROS environment."""
    if find_spec("sfg_stream_ros") is None:
        script = '(cd "$0" && colcon build --base-paths "$1" >&2) && source "$0/install/setup.bash" && exec "${@:2}"'
        os.environ.update(AMENT_PREFIX_PATH=sys.prefix, CMAKE_PREFIX_PATH=sys.prefix, VIRTUAL_ENV=sys.prefix)
        os.environ["PATH"] = f"{sys.prefix}/bin:{os.environ['PATH']}"
        (workspace := _ENVIRONMENT / "workspace").mkdir(exist_ok=True)
        os.execvp("bash", ["bash", "-c", script, str(workspace), str(_TOOLS.parent / "ros"), sys.executable, *sys.argv])


def main(words: tuple[str, ...]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", help="a video, or a folder of images")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--frames", type=int, default=300, help="frames to time the node on")
    parser.add_argument("--hops", type=int, default=500, help="frames to time each hop on")
    parser.add_argument("--typed", action="store_true", help="subscribe to ~/labels, and not to the cloud")
    parser.add_argument("--receive", choices=("rclpy", "bus"), help=argparse.SUPPRESS)
    arguments = parser.parse_args(words)
    _enter_ros()
    if arguments.typed:
        _enter_workspace()
    import rclpy

    if arguments.receive != "bus":
        rclpy.init(args=[])
    if arguments.receive:
        print(json.dumps(receive(arguments.receive, arguments.source, _WARM_UP + arguments.hops)))
        return
    with tempfile.TemporaryDirectory() as folder:
        hops = {
            name: hop(*kind, f"ipc://{folder}/hop", arguments.hops) for name, kind in _HOPS.items() if arguments.hops
        }
    print(
        json.dumps(
            {"node": node_rate(arguments.source, arguments.preset, arguments.frames, arguments.typed), "hop": hops}
        )
    )
