"""Depth, right views and calibrations through each way in. A run's recording shows what its frames were given."""

import json
import logging
import queue
import shutil
import threading
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import doc_examples
from depth_support import BASELINE, stereo_pair
from sfg_plugins.sources.bag import Bag
from sfg_stream import FrameSender, InputError, Labeler, subscribe
from sfg_stream.config import SourceConfig
from sfg_stream.plugin import Capture
from sfg_stream.recording.reader import RecordingReader
from sfg_stream.stages.depth import depth_of
from sfg_stream.stages.ingest import Ingest
from stream_servers import MjpegServer
from support import DATA, free_endpoint, free_port, needs_data, read_labels, refusal, running, sfg, wait_until

pytestmark = pytest.mark.usefixtures("compiled_kernels")

PAPER = "--preset", "paper"


def views():
    return [stereo_pair(1, step / 30) for step in range(3)]


def millimetres(rendering):
    return np.rint(1000 * rendering.depth).astype(np.uint16)


def write_video(path, frames):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"FFV1"), 30, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(frame)
    writer.release()


@pytest.fixture
def clip(tmp_path):
    for name in ("images", "right", "depth"):
        (tmp_path / name).mkdir()
    for step, (left, right, _) in enumerate(views()):
        for name, picture in (("images", left.image), ("right", right.image), ("depth", millimetres(left))):
            cv2.imwrite(str(tmp_path / name / f"{step}.png"), picture)
    rig = views()[0][2]
    lens = {"width": 320, "height": 240, "K": rig.matrix.tolist(), "baseline": BASELINE}
    (tmp_path / "rig.yaml").write_text(json.dumps(lens))
    return tmp_path


def frames_in(path):
    with RecordingReader(path) as recording:
        return [entry.frame() for entry in recording.entries()]


def recorded(folder, *arguments):
    sfg("run", *arguments, *PAPER, "--record", "run.mcap", "--overwrite", cwd=folder)
    return frames_in(folder / "run.mcap")


def ingest(**keys):
    return Ingest("camera", SourceConfig(**keys))


def test_a_recording_keeps_everything_without_loss_and_replays_with_the_same_options(clip):
    options = "--depth", "depth", "--right", "right", "--calibration", "rig.yaml", "--set", "source.depth_scale=2000"
    first = recorded(clip, "images", *options, "--set", "nodes.recorder.quality=50")
    for frame, (left, right, rig) in zip(first, views(), strict=True):
        assert np.array_equal(frame.pictures["depth"], millimetres(left) / np.float32(2000))
        assert np.array_equal(frame.pictures["right"], right.image)
        assert not np.array_equal(frame.image, left.image)
        assert frame.calibration == rig
    about = sfg("info", clip / "run.mcap").stdout
    assert all(words in about for words in ("320x240, in metres", "right view", "baseline 0.400 m"))
    (clip / "run.mcap").rename(clip / "first.mcap")
    shutil.rmtree(clip / "depth")
    for frame, again in zip(first, recorded(clip, "first.mcap", *options), strict=True):
        assert np.array_equal(again.pictures["depth"], frame.pictures["depth"])
        assert again.calibration == frame.calibration


@pytest.mark.parametrize(
    "arguments",
    [("left.mkv", "--right", "right.mkv"), ("images", "--right", "right.mkv"), ("both.mkv", "--side-by-side")],
)
def test_a_pair_comes_from_two_videos_or_from_one(clip, arguments):
    lefts, rights = ([pair[side].image for pair in views()] for side in (0, 1))
    for name, frames in (("left", lefts), ("right", rights), ("both", np.concatenate([lefts, rights], axis=2))):
        write_video(clip / f"{name}.mkv", frames)
    frames = recorded(clip, *arguments)
    assert np.array_equal([frame.image for frame in frames], lefts)
    assert np.array_equal([frame.pictures["right"] for frame in frames], rights)


def test_files_are_paired_by_time_and_a_gap_is_told_once(tmp_path, caplog):
    times = 1305031102.175304 + np.arange(12) / 30
    for step in (0, 1, 2, 3, 9, 10, 11):
        cv2.imwrite(str(tmp_path / f"{times[step] - 0.007:.6f}.png"), np.full((6, 8), 5000 + 50 * step, np.uint16))
    read, image = ingest(depth=str(tmp_path), depth_scale=5000), np.zeros((24, 32), np.uint8)
    depths = [depth_of(read(Capture(image, name=f"{when:.6f}.png"))) for when in times]
    found = [depth and round(100 * float(depth.values[0, 0])) for depth in depths]
    assert found == [100, 101, 102, 103, *[None] * 5, 109, 110, 111]
    stopped, back = caplog.messages
    assert "no depth for frame 4" in stopped
    assert "back, from frame 9" in back


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("right", "--right", "images"), "swapped"),
        (("images", "--right", "0"), "a file or a folder"),
        (("images", "--depth", "right"), "in colour"),
        (("images", "--depth", "/camera/depth"), "a topic if the source is a bag"),
        (("images", "--depth", "depth", "--overlay", "depth", "--overwrite"), "input"),
        (("images", "--calibration", "rig.yaml", "--out", "rig.yaml", "--overwrite"), "over the input"),
        (("images", "--calibration", "rig.yaml", "--side-by-side"), "for 320x240, but the frames are 160x240"),
    ],
)
def test_mistakes_get_one_line(clip, arguments, cause):
    assert cause in refusal("run", *arguments, *PAPER, cwd=clip)


@pytest.mark.parametrize("name", ["stack.npy", "stack.tiff"])
def test_a_stack_gives_each_frame_its_own_depth_and_none_past_its_end(tmp_path, name):
    stack, path = np.arange(1, 3, dtype=np.uint16).repeat(48).reshape(2, 6, 8) * 1000, tmp_path / name
    np.save(path, stack) if name.endswith("npy") else cv2.imwritemulti(str(path), stack)
    read = ingest(depth=str(path))
    depths = [depth_of(read(Capture(np.zeros((6, 8), np.uint8)))) for _ in range(3)]
    assert [depth and depth.values.mean() for depth in depths] == [1, 2, None]


def test_a_folder_of_other_frames_is_refused(clip):
    with pytest.raises(InputError, match="no depth file with the stem of yard"):
        ingest(depth=str(clip / "depth"))(Capture(views()[0][0].image, name="yard.png"))


def test_a_labeler_takes_arrays_and_a_file_and_outlives_a_mistake(clip, caplog):
    left, right, rig = views()[0]
    labeler = Labeler("paper", calibration=clip / "rig.yaml")
    with pytest.raises(InputError, match="swapped"):
        labeler(right.image, right=left.image)
    with pytest.raises(InputError, match="depth_scale"):
        labeler(left.image, depth=1000 * left.depth)
    assert labeler(left.image, right=right.image, depth=left.depth).seq == 0
    assert (labeler.calibration, caplog.messages) == (rig, [])
    labeler(left.image[::2, ::2], depth=left.depth)
    assert labeler.calibration == rig.resized(160, 120)
    assert "for 320x240, but the frames are 160x120" in caplog.text


def test_the_calibration_in_the_docs_aligns_depth(tmp_path):
    (path := tmp_path / "rig.yaml").write_text(doc_examples.block("docs/depth.md", "yaml", "baseline"))
    depth = np.full((480, 640), 2000, np.uint16)
    depth[:, 331:] = 500
    frame = ingest(calibration=str(path))(Capture(np.zeros((480, 640), np.uint8), pictures={"depth": depth}))
    row = cv2.resize(frame.pictures["depth"], (640, 480), interpolation=cv2.INTER_NEAREST_EXACT)[240]
    assert np.argmax(row == 500) == pytest.approx(319.9 + 613.2 * (0.0143 / 0.5 - 0.9 / 390.4), abs=2)


def test_pushed_depth_arrives_and_a_mistake_costs_one_frame(tmp_path):
    port, outlet, heard = free_port(), free_endpoint(), queue.Queue()
    left, right, _ = views()[0]
    options = *PAPER, "--record", tmp_path / "run.mcap", "--publish", outlet, "--wait-for=1"
    with running("run", f"push://{port}", *options) as graph, FrameSender(f"push://127.0.0.1:{port}") as sender:
        threading.Thread(target=lambda: [heard.put(one) for one in subscribe(outlet)], daemon=True).start()
        with pytest.raises(InputError, match="units"):
            sender.send(left.image, depth=1000 * left.depth)
        sender.send(left.image, depth=cv2.imencode(".png", millimetres(left))[1].tobytes(), right=right.image)
        heard.get(timeout=60)
        sender.end()
        assert graph.wait(60) == 0
    (frame,) = frames_in(tmp_path / "run.mcap")
    assert np.array_equal(frame.pictures["depth"], millimetres(left))
    assert np.array_equal(frame.pictures["right"], right.image)


def test_a_live_right_view_that_stops_holds_nothing_up(tmp_path):
    left, right, _ = views()[0]
    out, log = tmp_path / "labels.jsonl", []

    def lines():
        return out.read_bytes().count(b"\n") if out.exists() else 0

    def go_on():
        enough = lines() + 5
        wait_until(lambda: lines() > enough)

    with MjpegServer([left.image], fps=10) as first, MjpegServer([right.image], fps=10) as second:
        options = "--right", second.url, *PAPER, "--out", out, "--record", tmp_path / "run.mcap"
        with running("run", first.url, *options) as graph:
            threading.Thread(target=lambda: [log.append(line) for line in graph.stderr], daemon=True).start()
            go_on()
            log.clear()
            second.freeze()
            wait_until(lambda: "no right view" in "".join(log))
            go_on()
            second.resume()
            wait_until(lambda: "right view is back" in "".join(log))
            go_on()
            graph.terminate()
            graph.wait(60)
    has_right = "".join("+" if frame.pictures else "-" for frame in frames_in(tmp_path / "run.mcap"))
    assert "+-----" in has_right
    assert "-----+" in has_right


def test_each_input_of_a_batch_finds_its_own_depth_and_follows_its_changes(clip):
    for name in ("a", "b"):
        shutil.copytree(clip / "images", clip / name / "rgb")
        shutil.copytree(clip / "depth", clip / name / "depth")
    command = "batch", "a/rgb", "b/rgb", "--depth", "{dir}/depth", "--out-dir", "labels", "--jobs=1", *PAPER
    assert "2 labelled" in sfg(*command, cwd=clip).stderr
    sfg("run", "a/rgb", "--depth", "a/depth", "--out", "a.jsonl", *PAPER, cwd=clip)
    assert read_labels(clip / "labels" / "a-rgb.jsonl") == read_labels(clip / "a.jsonl")
    shutil.copy(clip / "right" / "0.png", clip / "b" / "depth")
    report = sfg(*command, cwd=clip, status=1).stderr
    assert "1 failed, 1 up to date" in report
    assert "in colour" in report


class Rig:
    """Writes a bag. Each camera's frame has its topic's name."""

    def __init__(self, path):
        self._ros1 = path.suffix == ".bag"
        self._store = get_typestore(Stores.ROS1_NOETIC if self._ros1 else Stores.ROS2_HUMBLE)
        self._store.register(
            get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
        )
        mcap = {"version": 8, "storage_plugin": rosbag2.StoragePlugin.MCAP}
        self.writer = rosbag1.Writer(path) if self._ros1 else rosbag2.Writer(path, **mcap)
        self._connections = {}

    def make(self, kind, *fields):
        return self._store.types[kind.replace("/", "/msg/")](*fields)

    def header(self, frame, when=0.0):
        return self.make(
            "std_msgs/Header", *[0] * self._ros1, self.make("builtin_interfaces/Time", 9, int(when * 1e9)), frame
        )

    def write(self, topic, message, when=0.0):
        kind = message.__msgtype__
        if topic not in self._connections:
            self._connections[topic] = self.writer.add_connection(topic, kind, typestore=self._store)
        serialize = self._store.serialize_ros1 if self._ros1 else self._store.serialize_cdr
        self.writer.write(self._connections[topic], int(1 + when * 1e9), serialize(message, kind))

    def camera(self, name, lens, pictures, encoding, shift=0.0):
        projection = np.c_[lens.matrix, [shift * lens.focal[0], 0, 0]].ravel()
        roi = self.make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        fields = lens.height, lens.width, "plumb_bob", np.zeros(5), lens.matrix.ravel(), np.eye(3).ravel(), projection
        self.write(f"/{name}/camera_info", self.make("sensor_msgs/CameraInfo", self.header(name), *fields, 0, 0, roi))
        for when, picture in pictures.items():
            fields = *picture.shape[:2], encoding, 0, picture[0].nbytes, np.frombuffer(picture.tobytes(), np.uint8)
            self.write(f"/{name}/image", self.make("sensor_msgs/Image", self.header(name, when), *fields), when)

    def link(self, child, x):
        """Turned by 90 degrees about z, so that the child's x is the base's y."""
        turn = self.make("geometry_msgs/Quaternion", 0.0, 0.0, 0.5**0.5, 0.5**0.5)
        transform = self.make("geometry_msgs/Transform", self.make("geometry_msgs/Vector3", 1.0, x, 0.0), turn)
        stamped = self.make("geometry_msgs/TransformStamped", self.header("base"), child, transform)
        self.write("/tf_static", self.make("tf2_msgs/TFMessage", [stamped]))


def write_rig(path, with_tf=True):
    left, right, rig = views()[0]
    bag = Rig(path)
    with bag.writer:
        bag.camera("left", rig, {step / 30: left.image for step in range(9)}, "bgr8")
        bag.camera("right", rig, {step / 30: right.image for step in range(9)}, "bgr8", -BASELINE)
        cropped = replace(rig, width=300, centre=(rig.centre[0] - 20, rig.centre[1]))
        bag.camera("depth", cropped, {0.001: right.depth[:, 20:], 0.068: right.depth[:, 20:]}, "32FC1")
        for child, x in (("left", 0.5), ("depth", 0.5 + BASELINE)) if with_tf else ():
            bag.link(child, x)
    return path


@pytest.mark.parametrize("name", ["rig.bag", "rig"])
@pytest.mark.parametrize(("role", "count"), [("depth", 4), ("right", 9)])
def test_a_bag_gives_metres_in_the_images_view(tmp_path, name, role, count):
    options = "--set", "source.topic=/left/image", f"--{role}", f"/{role}/image"
    frames = recorded(tmp_path, write_rig(tmp_path / name), *options)
    assert [bool(frame.pictures) for frame in frames] == [True] * count + [False] * (9 - count)
    depth, truth = depth_of(frames[0]), views()[0][0].depth
    assert depth.metric
    assert np.mean(abs(depth.values / truth - 1) < (0.01 if role == "depth" else 0.1)) > 0.7


def test_what_a_bag_lacks_is_named(tmp_path):
    path = str(write_rig(tmp_path / "rig.bag", with_tf=False))
    with pytest.raises(InputError, match="transform from left to depth"):
        Bag(path, "/left/image", depth_topic="/depth/image")
    with pytest.raises(InputError, match="--depth TOPIC from /depth/image"):
        Bag(path, "/left/image", depth_topic="/dept")


@needs_data
def test_a_realsense_recording_is_aligned(caplog):
    caplog.set_level(logging.WARNING)
    path, topic = DATA / "videos" / "realsense.bag", "/device_0/sensor_0/Depth_0/image/data"
    with closing(Bag(str(path), depth_topic=topic)) as bag:
        (capture,) = bag.frames()
    assert capture.calibration.depth.position == pytest.approx((0.0143, 0.0006, 0.0006), abs=1e-4)
    metres = cv2.resize(depth_of(ingest()(capture)).values, (640, 480), interpolation=cv2.INTER_NEAREST_EXACT)
    # In the colour image, a sheet on the pinboard hides the far wall from x = 287 on, along this row.
    row = metres[235, 250:]
    assert 250 + np.argmax((row > 0) & (row < row[0] - 0.1)) == pytest.approx(287, abs=8)
    assert not caplog.messages
