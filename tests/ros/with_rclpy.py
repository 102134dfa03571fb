"""Run by test_ros.py. By hand: tools/loopback-only .venv-ros/bin/pytest tests/ros/with_rclpy.py"""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from array import array
from contextlib import contextmanager
from functools import partial
from itertools import count
from xml.etree import ElementTree

import cv2
import numpy as np
import psutil
import pytest
import rclpy
from rcl_interfaces.srv import GetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2, RegionOfInterest
from std_msgs.msg import String
from visualization_msgs.msg import Marker, MarkerArray

import doc_examples
from depth_support import BASELINE, stereo_pair
from sfg_stream import Labeler, Stamp
from sfg_stream.ros.node import FigureGround
from sfg_stream.ros.pictures import ownership_map, strokes
from sfg_stream.stages.stage import Stage
from support import ROOT, SFG, refusal, sfg, wait_until

assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this under tools/loopback-only"

BEST_EFFORT = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
START = 1_800_000_000 * 10**9 + 123_456_789


@pytest.fixture(scope="module", autouse=True)
def ros(tmp_path_factory):
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_LOG_DIR=str(tmp_path_factory.mktemp("log")))
    # Only this process, the camera, is tuned. The node runs as users would start it.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FASTRTPS_DEFAULT_PROFILES_FILE", sfg("ros", "--path", "fastdds").stdout.strip())
        rclpy.init()
        first = rclpy.create_node("first")
    yield
    first.destroy_node()
    rclpy.shutdown()


@pytest.fixture(scope="module")
def frames(scene_set):
    return [cv2.resize(cv2.imread(str(path)), (640, 480)) for path in sorted((scene_set / "images").iterdir())]


class Tap(Stage):
    """Shows a test the frames that go through a Labeler."""

    def __init__(self, look):
        self._look = look

    def __call__(self, frame):
        self._look(frame)
        return frame


class Robot:
    """The other nodes of the system."""

    def __init__(self, log):
        self.node, self._log = rclpy.create_node("robot"), log

    @contextmanager
    def labelling(self, *arguments):
        with self._log.open("w") as log, psutil.Popen([*SFG, *map(str, arguments)], stderr=log) as process:
            try:
                yield process
                process.send_signal(signal.SIGINT)
                assert process.wait(30) == 0
            finally:
                if process.poll() is None:
                    process.kill()
                print(self.log)
        assert "Traceback" not in self.log

    @property
    def log(self):
        return self._log.read_text()

    def listen(self, kind, topic):
        heard = []
        self.node.create_subscription(kind, topic, heard.append, 100)
        return heard

    def until(self, condition):
        return wait_until(lambda: rclpy.spin_once(self.node, timeout_sec=0.02) or condition())

    def send_until(self, publisher, message, condition):
        """For while the two ends may still be finding each other."""
        due = 0

        def send():
            nonlocal due
            if time.monotonic() > due and not condition():
                publisher.publish(message)
                due = time.monotonic() + 0.3
            return condition()

        return self.until(send)

    def answer(self, publisher, message, *topics):
        """What each of these lists receives for the message."""

        def answers():
            return [[reply for reply in heard if header_of(reply) == message.header] for heard in topics]

        publisher.publish(message)
        self.until(lambda: all(answers()))
        return [replies[0] for replies in answers()]

    def reads_reliably(self, topic):
        readers = self.node.get_subscriptions_info_by_topic(topic)
        return [reader.qos_profile.reliability for reader in readers] == [ReliabilityPolicy.RELIABLE]


@pytest.fixture
def robot(tmp_path):
    robot = Robot(tmp_path / "node.log")
    yield robot
    robot.node.destroy_node()


@contextmanager
def printing(code, path):
    """A Python program in the background, and a function that gives the lines it has printed."""
    with path.open("w") as output, psutil.Popen([sys.executable, "-uc", code], stdout=output) as process:
        try:
            yield lambda: path.read_text().split("\n")[:-1]
        finally:
            process.kill()


def header_of(message):
    return message.markers[0].header if isinstance(message, MarkerArray) else message.header


def stamped(message, index):
    message.header.frame_id = "left_optical"
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(START + index * 40_000_000, 10**9)
    return message


def image(frame, index):
    height, width = frame.shape[:2]
    data = array("B", frame[..., ::-1].tobytes())
    return stamped(Image(height=height, width=width, encoding="rgb8", step=3 * width, data=data), index)


def columns(cloud):
    """Read as any consumer would, from the message's own description."""
    kinds = {1: "i1", 2: "u1", 5: "<i4", 6: "<u4", 7: "<f4"}
    layout = {field.name: (kinds[field.datatype], field.offset) for field in cloud.fields}
    rows = np.frombuffer(cloud.data, np.uint8).reshape(cloud.width, cloud.point_step)
    return {name: rows[:, at : at + int(kind[-1])].copy().view(kind).ravel() for name, (kind, at) in layout.items()}


def test_each_output_holds_what_labeler_gives_under_the_inputs_header(robot, frames, tmp_path):
    parameters = tmp_path / "parameters.yaml"
    parameters.write_text(doc_examples.block("docs/ros.md", "yaml", swap={"classic": "paper"}))
    topics = [
        robot.listen(kind, f"/front/figure_ground/{name}")
        for name, kind in (
            ("contours", PointCloud2),
            ("ownership", Image),
            ("overlay", Image),
            ("markers", MarkerArray),
        )
    ]
    camera = robot.node.create_publisher(Image, "/camera/image_raw", 5)
    calibration = robot.node.create_publisher(CameraInfo, "/camera/camera_info", 5)
    info = CameraInfo(width=1280, height=960, k=[1000.0, 0.0, 600.5, 0.0, 800.0, 400.5, 0.0, 0.0, 1.0])
    robot.node.create_timer(0.1, lambda: calibration.publish(info))
    arguments = "-r", "image:=/camera/image_raw", "-r", "__ns:=/front", "--params-file", parameters
    with robot.labelling("ros", "--ros-args", *arguments):
        robot.until(lambda: robot.reads_reliably("/camera/image_raw"))
        robot.send_until(camera, image(np.zeros((480, 642, 3), np.uint8), -1), lambda: all(topics))
        assert topics[0][0].width == 0
        assert topics[3][0].markers[0].action == Marker.DELETE
        robot.send_until(camera, image(frames[0][:, 2:], -1), lambda: columns(topics[0][-1])["x"].max(initial=0) > 0.55)

        labeler = Labeler("paper", settings={"sampler.spacing": 6})
        for index, frame in enumerate(frames[:3]):
            cloud, ownership, overlay, markers = robot.answer(camera, image(frame, index), *topics)
            labels = labeler(frame, stamp=Stamp.from_nanoseconds(START + index * 40_000_000))

        client = robot.node.create_client(GetParameters, "/front/figure_ground/get_parameters")
        robot.until(client.service_is_ready)
        reply = client.call_async(GetParameters.Request(names=["preset"]))
        robot.until(reply.done)
        assert reply.result().values[0].string_value == "paper"

    got, expected = columns(cloud), labels.to_arrays()
    assert len(np.unique(got["id"])) == len(labels.contours) > 5
    for name in ("figure", "p_left", "p_occlusion"):
        np.testing.assert_array_equal(got[name], expected[name])
    assert (got["age"] == labels.contours.age[expected["contour"]]).all()
    assert (got["advance"] == labels.contours.advance[expected["contour"]]).all() and got["advance"].any()
    assert cloud.is_dense and np.isnan(got["depth"]).all()
    assert (got["closed"] == labels.contours.closed[expected["contour"]]).all()
    assert (np.stack((got["u"], got["v"]), 1) == expected["points"]).all()
    assert (np.stack((got["normal_u"], got["normal_v"]), 1) == expected["normals"]).all()
    projected = np.stack((got["x"], got["y"]), 1) / got["z"][:, None] * (500, 400) + (300, 200)
    np.testing.assert_allclose(projected, expected["points"], atol=1e-3)

    assert (ownership.encoding, ownership.step, overlay.encoding, overlay.step) == ("mono8", 640, "bgr8", 1920)
    assert bytes(ownership.data) == ownership_map(labels.contours, labels.size).tobytes()
    assert bytes(overlay.data) == labels.draw(frames[2]).tobytes()

    (marker,), (ends, _, colours) = markers.markers, strokes(labels.contours, labels.size)
    drawn = np.array([(point.x, point.y) for point in marker.points]) * (500, 400) + (300, 200)
    np.testing.assert_allclose(drawn, ends.reshape(-1, 2), atol=1e-3)
    np.testing.assert_allclose([(c.r, c.g, c.b, c.a) for c in marker.colors], colours.repeat(2, 0), atol=1e-6)
    assert (marker.type, marker.action, marker.text, marker.pose.orientation.w) == (Marker.LINE_LIST, Marker.ADD, "", 1)
    assert marker.lifetime.sec == 2


def label_in_step(robot, camera, frames, topics):
    """The node's answers to the third frame, and what a Labeler makes of the same three."""
    robot.until(lambda: robot.reads_reliably(camera.topic_name))
    robot.send_until(camera, image(np.zeros((480, 642, 3), np.uint8), -1), lambda: all(topics))
    labeler = Labeler("paper", regions=True)
    for index, frame in enumerate(frames[:3]):
        answers = robot.answer(camera, image(frame, index), *topics)
        labels = labeler(frame, stamp=Stamp.from_nanoseconds(START + index * 40_000_000))
    assert len(labels.regions) > 2 and len(labels.order) > 2
    return answers, labels


def test_regions_and_their_order_come_as_stock_types(robot, frames):
    kinds = {"region_ids": Image, "regions": PointCloud2, "order": PointCloud2}
    topics = [robot.listen(kind, f"/figure_ground/{name}") for name, kind in kinds.items()]
    with robot.labelling("ros", "--preset", "paper", "--regions"):
        camera = robot.node.create_publisher(Image, "/image", 5)
        (ids, regions, order), labels = label_in_step(robot, camera, frames, topics)

    assert (ids.encoding, ids.step) == ("32SC1", 4 * 640)
    got, pairs = columns(regions), columns(order)
    # The blank frames that woke the node took the first ids.
    taken = got["id"][0] - labels.regions.id[0]
    expected = labels.regions.id_map(background=-taken) + taken
    np.testing.assert_array_equal(np.frombuffer(ids.data, "<i4").reshape(480, 640), expected)
    for name in ("age", "layer", "covered", "area"):
        np.testing.assert_array_equal(got[name], getattr(labels.regions, name))
    np.testing.assert_array_equal(got["id"] - taken, labels.regions.id)
    np.testing.assert_array_equal(np.stack([got[name] for name in ("u0", "v0", "u1", "v1")], 1), labels.regions.box)
    np.testing.assert_allclose(640 * got["x"] + 320, (got["u0"] + got["u1"]) / 2, atol=1e-3)
    np.testing.assert_equal(pairs | {name: pairs[name] - taken for name in ("front", "behind")}, vars(labels.order))


@pytest.mark.parametrize("topic", ["/lens/image_raw", "/lens/image_rect_color"])
def test_rays_follow_the_lens_the_region_of_interest_and_binning(robot, frames, topic):
    """A raw image has K and distortion, and a rectified one has P alone."""
    k, p = (
        np.array([[1500, 0, 990], [0, 1400, 720], [0, 0, 1.0]]),
        np.array([[1200, 0, 940], [0, 1100, 760], [0, 0, 1.0]]),
    )
    d = [-0.3, 0.1, 0.002, -0.001, 0.0]
    info = CameraInfo(width=1920, height=1440, binning_x=2, binning_y=2, distortion_model="plumb_bob", d=d)
    info.k, info.p = k.ravel(), np.c_[p, np.zeros(3)].ravel()
    info.roi = RegionOfInterest(x_offset=500, y_offset=100, width=1280, height=960)
    robot.node.create_timer(0.1, partial(robot.node.create_publisher(CameraInfo, "/lens/camera_info", 5).publish, info))
    clouds, camera = robot.listen(PointCloud2, "/figure_ground/contours"), robot.node.create_publisher(Image, topic, 5)
    with robot.labelling("ros", "--preset", "paper", "--ros-args", "-r", f"image:={topic}"):

        def is_calibrated():
            return clouds and not np.allclose(640 * (got := columns(clouds[-1]))["x"] + 319.5, got["u"], atol=0.1)

        robot.send_until(camera, image(frames[0], 0), is_calibrated)

    got = columns(clouds[-1])
    rays, still = np.stack([got[name] for name in "xyz"], 1).astype(float), np.zeros(3)
    on_sensor = cv2.projectPoints(rays, still, still, *((k, np.array(d)) if "raw" in topic else (p, None)))[0][:, 0]
    np.testing.assert_allclose((on_sensor - (500, 100) + 0.5) / 2 - 0.5, np.stack((got["u"], got["v"]), 1), atol=0.01)


def test_with_depth_positions_are_metres_or_nan_and_never_rays(robot, frames):
    camera, depth = (robot.node.create_publisher(Image, f"/{name}/image", 5) for name in ("colour", "depth"))
    info = CameraInfo(width=640, height=480, k=[600.0, 0.0, 320.0, 0.0, 600.0, 240.0, 0.0, 0.0, 1.0])
    robot.node.create_timer(
        0.1, partial(robot.node.create_publisher(CameraInfo, "/colour/camera_info", 5).publish, info)
    )
    wall, numbers = np.full((480, 640), 2500, np.uint16), count()
    wall[:, 400:] = 0
    kinds = {"contours": PointCloud2, "regions": PointCloud2, "markers": MarkerArray}
    topics = [robot.listen(kind, f"/figure_ground/{name}") for name, kind in kinds.items()]

    def answers_with_positions():
        index, data = next(numbers), array("B", wall.tobytes())
        depth.publish(stamped(Image(height=480, width=640, encoding="16UC1", step=1280, data=data), index))
        answers = robot.answer(camera, image(frames[0], index), *topics)
        return np.isfinite(columns(answers[0])["z"]).any() and answers

    arguments = "-r", "image:=/colour/image", "-p", "depth:=/depth/image", "-p", "regions:=true"
    with robot.labelling("ros", "--preset", "paper", "--ros-args", *arguments):
        robot.until(lambda: robot.reads_reliably("/colour/image") and robot.reads_reliably("/depth/image"))
        robot.send_until(camera, image(frames[0], -1), lambda: all(topics))
        cloud, regions, markers = wait_until(answers_with_positions)
        without_depth, _, no_markers = robot.answer(camera, image(frames[0], next(numbers)), *topics)

    got = columns(cloud)
    known = np.isfinite(got["z"])
    assert not cloud.is_dense and known[got["u"] < 300].any() and not known[got["u"] > 500].any()
    np.testing.assert_allclose(got["z"][known], 2.5, rtol=0.01)
    # Positions are rounded to a tenth of a millimetre.
    np.testing.assert_allclose(got["x"][known], ((got["u"] - 320) / 600 * got["z"])[known], atol=1e-4)
    assert np.nanmedian(got["depth"]) == pytest.approx(2.5, rel=0.01)
    np.testing.assert_array_equal(columns(regions)["z"], columns(regions)["distance"])
    assert np.nanmedian(columns(regions)["z"]) == pytest.approx(2.5, rel=0.01)
    np.testing.assert_allclose([point.z for point in markers.markers[0].points], 2.5, rtol=0.01)
    assert markers.markers[0].points
    assert without_depth.width and np.isnan(columns(without_depth)["z"]).all()
    assert no_markers.markers[0].action == Marker.DELETE


STATIC_TRANSFORM = f"""
import rclpy
from geometry_msgs.msg import TransformStamped
from rclpy.qos import DurabilityPolicy, QoSProfile
from tf2_msgs.msg import TFMessage

rclpy.init()
node, link = rclpy.create_node("rig"), TransformStamped(child_frame_id="other_optical")
link.header.frame_id, link.transform.translation.x = "left_optical", {BASELINE}
lasting = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
publisher = node.create_publisher(TFMessage, "/tf_static", lasting)
publisher.publish(TFMessage(transforms=[link]))
rclpy.spin(node)
"""


@pytest.mark.timeout(400)
@pytest.mark.parametrize("role", ["depth", "right"])
def test_a_second_camera_is_placed_by_tf_and_gives_metres(robot, role, sourced_workspace, tmp_path):
    left, right, rig = stereo_pair(1, 0.0, (320, 240))
    (fx, fy), (cx, cy) = rig.focal, rig.centre
    cameras = [robot.node.create_publisher(Image, f"/{name}/image", 5) for name in ("left", "other")]
    for name in ("left", "other"):
        info = CameraInfo(width=320, height=240, k=[fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0])
        info.header.frame_id = f"{name}_optical"
        publisher = robot.node.create_publisher(CameraInfo, f"/{name}/camera_info", 5)
        robot.node.create_timer(0.1, partial(publisher.publish, info))
    clouds, numbers = robot.listen(PointCloud2, "/figure_ground/contours"), count()
    metres = array("B", right.depth.astype("<f4").tobytes())

    def cloud_with_positions():
        index, depth = next(numbers), Image(height=240, width=320, encoding="32FC1", step=1280, data=metres)
        second = stamped(depth, index) if role == "depth" else image(right.image, index)
        second.header.frame_id = "other_optical"
        cameras[1].publish(second)
        (cloud,) = robot.answer(cameras[0], image(left.image, index), clouds)
        return index > 10 and not cloud.is_dense and np.isfinite(columns(cloud)["z"]).any() and cloud

    arguments = "ros", "--preset", "paper", f"--{role}", "/other/image", "--ros-args", "-r", "image:=/left/image"
    with printing(STATIC_TRANSFORM, tmp_path / "rig.log"), robot.labelling(*arguments):
        robot.until(lambda: robot.reads_reliably("/left/image") and robot.reads_reliably("/other/image"))
        robot.send_until(cameras[0], image(left.image, -1), lambda: clouds)
        got = columns(wait_until(cloud_with_positions))

    known = np.isfinite(got["z"]) & (got["p_occlusion"] > 0.5)
    owners = cv2.erode(left.depth, np.ones((5, 5)))[got["v"][known].astype(int), got["u"][known].astype(int)]
    assert known.sum() > 200 and np.mean(abs(got["z"][known] / owners - 1) < 0.08) > 0.8


def test_the_launch_files_node_takes_compressed_images_and_skips_bad_ones(robot, frames):
    """Without ros2 launch at hand, this starts the command that the file describes."""
    launch = ElementTree.parse(sfg("ros", "--path", "launch").stdout.strip())
    values = {arg.get("name"): arg.get("default") for arg in launch.iter("arg")} | {"image": "/jpeg", "preset": "paper"}
    node = launch.find("node")
    words = [node.get("args"), "--ros-args", "-r", f"__node:={node.get('name')}"]
    words += [word for each in node.iter("param") for word in ("-p", "{name}:={value}".format(**each.attrib))]
    words += [word for each in node.iter("remap") for word in ("-r", "{from}:={to}".format(**each.attrib))]
    assert node.get("exec") == "sfg"

    def jpeg(data, index):
        return stamped(CompressedImage(format="jpeg", data=array("B", data)), index)

    clouds, camera = (
        robot.listen(PointCloud2, "/figure_ground/contours"),
        robot.node.create_publisher(CompressedImage, "/jpeg", 5),
    )
    good = cv2.imencode(".jpg", frames[0])[1].tobytes()
    with robot.labelling(*(re.sub(r"\$\(var (\w+)\)", lambda name: values[name[1]], word) for word in words)):
        robot.send_until(camera, jpeg(good[:100], 0), lambda: "skipped an image" in robot.log)
        (cloud,) = robot.answer(camera, jpeg(good, 1), clouds)
    assert cloud.width > 0
    assert clouds == [cloud]


def test_a_busy_node_skips_to_the_newest_frame(robot, frames):
    clouds, camera = (
        robot.listen(PointCloud2, "/figure_ground/contours"),
        robot.node.create_publisher(Image, "image", 10),
    )
    with robot.labelling("ros", "--preset", "paper") as process:
        robot.until(lambda: robot.reads_reliably("/image"))
        robot.send_until(camera, image(frames[0], 0), lambda: clouds)
        large = cv2.resize(frames[0], (1280, 720))
        burst = [image(large, index) for index in range(1, 41)]
        for message in burst[:-1]:
            camera.publish(message)
        robot.answer(camera, burst[-1], clouds)
        process.terminate()
    stamps = [cloud.header.stamp.sec * 10**9 + cloud.header.stamp.nanosec for cloud in clouds]
    assert stamps == sorted(stamps)
    assert len(set(stamps)) < len(burst)


def test_the_documented_example_hears_a_best_effort_camera(robot, frames, tmp_path):
    camera = robot.node.create_publisher(Image, "/camera/image_raw", BEST_EFFORT)
    command = doc_examples.block("docs/ros.md", "sh", "sfg ros --ros-args -r", {"sfg ros": "ros --preset paper"})
    example = doc_examples.block("docs/ros.md", "python", "PointCloud2")
    with robot.labelling(*command.split()), printing(example, tmp_path / "heard") as heard:
        robot.send_until(camera, image(frames[0], 0), heard)
        assert not robot.node.get_publishers_info_by_topic("/figure_ground/labels")
    assert re.match(r"left_optical [1-9]\d* contours, [1-9]\d* sure", heard()[0])


def test_depth_is_paired_and_aligned_and_its_silence_holds_nothing_up(robot, frames):
    camera, depth = (robot.node.create_publisher(Image, f"/{name}/image", 5) for name in ("colour", "depth"))
    infos = [robot.node.create_publisher(CameraInfo, f"/{name}/camera_info", 5) for name in ("colour", "depth")]
    sizes = {600.0: (640, 480), 200.0: (320, 200)}
    for publisher, (focal, (width, height)) in zip(infos, sizes.items(), strict=True):
        info = CameraInfo(width=width, height=height, k=[focal, 0.0, width / 2, 0.0, focal, height / 2, 0.0, 0.0, 1.0])
        robot.node.create_timer(0.1, partial(publisher.publish, info))
    wall = array("B", np.full((200, 320), 2, np.float32).tobytes())
    clouds, given, numbers = robot.listen(PointCloud2, "/figure_ground/contours"), [], count()

    def frame_gets(wanted, with_depth):
        index = next(numbers)
        if with_depth:
            message = stamped(Image(height=200, width=320, encoding="32FC1", step=1280, data=wall), index)
            depth.publish(message)
        robot.answer(camera, image(frames[0], index), clouds)
        return given[-1] == wanted

    node = FigureGround(
        "paper", settings={"source.depth": "/depth/image"}, cli_args=["--ros-args", "-r", "image:=/colour/image"]
    )
    node._labeler._stages.insert(0, Tap(lambda frame: given.append(np.shape(frame.pictures.get("depth")))))
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    (thread := threading.Thread(target=executor.spin, daemon=True)).start()
    try:
        robot.until(lambda: robot.reads_reliably("/colour/image") and robot.reads_reliably("/depth/image"))
        robot.send_until(camera, image(frames[0], -1), lambda: clouds)
        wait_until(lambda: frame_gets((160, 213), with_depth=True))
        assert all(frame_gets((), with_depth=False) for _ in range(3))
        wait_until(lambda: frame_gets((160, 213), with_depth=True))
    finally:
        executor.shutdown()
        thread.join()
        node.destroy_node()


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """A shell's variables once the package is built as the docs say, along with tf's message, which has no wheel."""
    folder = tmp_path_factory.mktemp("workspace")
    shutil.copytree(ROOT / "ros", folder / "ros")
    ours, tf = folder / "ros" / "sfg_stream_ros", folder / "ros" / "tf2_msgs"
    for name in ("msg", "launch"):
        (tf / name).mkdir(parents=True)
    (tf / "msg" / "TFMessage.msg").write_text("geometry_msgs/TransformStamped[] transforms\n")
    for name in ("CMakeLists.txt", "package.xml"):
        text = (ours / name).read_text().replace("sfg_stream_ros", "tf2_msgs").replace("std_msgs", "geometry_msgs")
        (tf / name).write_text(re.sub(r"(  msg/\w+\.msg\n)+", "  msg/TFMessage.msg\n", text))
    build = doc_examples.block("docs/ros.md", "sh", "colcon build", {"~/sfg-stream": folder})
    underlay = {"AMENT_PREFIX_PATH": sys.prefix, "CMAKE_PREFIX_PATH": sys.prefix, "VIRTUAL_ENV": sys.prefix}
    # ROS's setup files read variables that are unset.
    printed = doc_examples.run(f"set +u\n{{ {build} }} >&2\nenv -0", "sh", folder, underlay)
    return [variable.split("=", 1) for variable in filter(None, printed.split("\0"))]


@pytest.fixture
def sourced_workspace(workspace, monkeypatch):
    """The processes started afterwards find the packages."""
    for name, value in workspace:
        monkeypatch.setenv(name, value)


@pytest.mark.timeout(400)
def test_the_built_package_gets_typed_labels_that_agree_with_the_stock_topics(
    robot, frames, sourced_workspace, tmp_path
):
    example = doc_examples.block("docs/ros.md", "python", "sfg_stream_ros")
    as_json = "lambda m: print(json.dumps(m, default=lambda v: v.tolist() if hasattr(v, 'tolist') else fields(v)))"
    dump = "import json\nfields = lambda m: {k: getattr(m, k) for k in m.get_fields_and_field_types()}\n"
    dump += example.replace("on_labels, 10", f"{as_json}, 10")
    camera, depth = (robot.node.create_publisher(Image, f"/{name}/image", 5) for name in ("colour", "depth"))
    info = CameraInfo(width=640, height=480, k=[600.0, 0.0, 320.0, 0.0, 600.0, 240.0, 0.0, 0.0, 1.0])
    robot.node.create_timer(
        0.1, partial(robot.node.create_publisher(CameraInfo, "/colour/camera_info", 5).publish, info)
    )
    topics = [robot.listen(PointCloud2, f"/figure_ground/{name}") for name in ("contours", "regions", "order")]
    card, millimetres, pictures = np.s_[150:330, 200:440], np.full((480, 640), 2500, np.uint16), np.array(frames[:2])
    millimetres[card], pictures[0][card], pictures[1][card] = 1000, 255, 255
    readings, numbers, answers = array("B", millimetres.tobytes()), count(), {}

    def typed_answer():
        """One with depth and motion, whose stock answers are known too."""
        index = next(numbers)
        depth.publish(stamped(Image(height=480, width=640, encoding="16UC1", step=1280, data=readings), index))
        clouds = robot.answer(camera, image(pictures[index % 2], index), *topics)
        answers[clouds[0].header.stamp.sec, clouds[0].header.stamp.nanosec] = list(map(columns, clouds))
        for message in map(json.loads, dumped()[-1:]):
            stock = answers.get(tuple(message["header"]["stamp"].values()))
            if stock and said() and np.isfinite(stock[0]["z"]).any() and stock[0]["advance"].any():
                return message, *stock
        return None

    arguments = "--regions", "--depth", "/depth/image", "--ros-args", "-r", "image:=/colour/image"
    with (
        robot.labelling("ros", "--preset", "paper", *arguments),
        printing(example, tmp_path / "said") as said,
        printing(dump, tmp_path / "dumped") as dumped,
    ):
        robot.until(lambda: robot.reads_reliably("/colour/image") and robot.reads_reliably("/depth/image"))
        robot.send_until(camera, image(frames[0], -1), lambda: all(topics))
        message, points, regions, order = wait_until(typed_answer)

    assert re.fullmatch(r"\d+ contours; uncovered regions: \[[\d, ]+\]", said()[0])
    assert (message["header"]["frame_id"], message["width"], message["height"]) == ("left_optical", 640, 480)

    def column(table, name):
        return [row[name] for row in message[table]]

    lengths = [len(line) // 2 for line in column("contours", "points")]
    for name in ("id", "age", "figure", "closed", "p_left", "p_occlusion", "advance", "depth", "step"):
        np.testing.assert_array_equal(np.repeat(column("contours", name), lengths), points[name])
    for name, parts in (("points", "uv"), ("xyz", "xyz")):
        np.testing.assert_array_equal(
            np.concatenate(column("contours", name)), np.ravel([points[p] for p in parts], "F")
        )
    assert np.any(column("contours", "velocity"))
    for name in ("id", "age", "layer", "covered", "area", "distance"):
        np.testing.assert_array_equal(column("regions", name), regions[name])
    for region in message["regions"]:
        corners = np.concatenate([ring["points"] for ring in region["outline"]]).reshape(-1, 2)
        np.testing.assert_allclose([*corners.min(0), *corners.max(0)], region["box"], atol=2)
    distances = dict(zip(regions["id"], regions["distance"].round(1), strict=True))
    assert (1.0, 2.5) in [(distances[pair["front"]], distances[pair["behind"]]) for pair in message["order"]]
    np.testing.assert_equal({name: np.array(column("order", name)) for name in order}, order)


def test_each_kind_of_silence_is_explained(robot):
    robot.node.create_publisher(Image, "/elsewhere", 1)
    override = "qos_overrides./cam.subscription.reliability:=reliable"
    with robot.labelling("ros", "--preset", "paper", "--ros-args", "-r", "image:=/cam", "-p", override):
        robot.until(lambda: "no images on /cam: nothing publishes there; choose with -r image:=TOPIC" in robot.log)
        assert "from /elsewhere\n" in robot.log
        camera = robot.node.create_publisher(Image, "/cam", BEST_EFFORT)
        robot.until(lambda: "QoS mismatch with the node robot (Best effort publisher and reliable sub" in robot.log)
        robot.node.destroy_publisher(camera)
        robot.node.create_publisher(String, "/cam", 1)
        robot.until(lambda: "it carries std_msgs/msg/String" in robot.log)


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("preset:=papr", "did you mean 'paper'"),
        ("preset:=3", "preset"),
        ("regions:=some", "regions"),
        ("qos_overrides./image.subscription.reliability:=sure", "bad value 'sure'"),
    ],
)
def test_a_bad_parameter_is_refused_in_one_line(argument, cause):
    assert cause in refusal("ros", "--preset", "paper", "--ros-args", "-p", argument)


def test_the_benchmark_measures_the_node_and_both_hops(scene_set):
    command = [sys.executable, ROOT / "tools" / "benchmark.py", "ros", scene_set / "images", "--preset", "paper"]
    figures = json.loads(subprocess.check_output([*command, "--frames", "10", "--hops", "10"]))
    assert figures["node"]["frames"] == 10
    assert figures["hop"]["rclpy"]["frames"] == figures["hop"]["bus"]["frames"] == 10
