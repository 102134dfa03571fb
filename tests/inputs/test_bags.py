"""ROS bags as sources, with real bags written by rosbags."""

import os
import sqlite3
import struct
import subprocess
import sys
from contextlib import closing
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
import zstandard
from mcap.writer import Writer
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from fake_camera import moving_disc
from sfg_plugins.sources.bag import Bag
from sfg_stream.config import SourceConfig
from sfg_stream.errors import InputError
from sfg_stream.messages.header import Stamp
from sfg_stream.plugin import Capture, Unreadable
from sfg_stream.runtime.sources import kind_of
from support import read_labels, refusal, sfg

FRAME = Fraction(1, 25)
RECEIVED, SENT = 1_700_000_100, 1_700_000_000
PICTURES = list(np.random.default_rng(0).integers(0, 256, (3, 24, 32, 3), np.uint8))


def raw(picture, encoding="rgb8", stamp=None):
    """The fields of an Image, with padded rows."""
    rows = np.pad(picture[..., ::-1].reshape(len(picture), -1), ((0, 0), (0, 4)))
    size = {"height": picture.shape[0], "width": picture.shape[1], "step": rows.shape[1]}
    return "Image", stamp, size | {"encoding": encoding, "is_bigendian": 0, "data": rows.ravel()}


def png(picture):
    return (
        "CompressedImage",
        None,
        {"format": "rgb8; jpeg compressed bgr8", "data": cv2.imencode(".png", picture)[1].ravel()},
    )


def write_bag(path, topics, storage="sqlite3", compression=None):
    """A ROS 1 bag if `path` ends in .bag, else a rosbag2 folder. Image i is stamped SENT + i by default."""
    ros1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
    if ros1:
        writer = rosbag1.Writer(path)
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
    if compression and ros1:
        writer.set_compression(writer.CompressionFormat[compression])
    elif compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        chatter = writer.add_connection("/chatter", "std_msgs/msg/String", typestore=store)
        writer.write(chatter, RECEIVED * 10**9, serialize(store.types[chatter.msgtype]("hello"), chatter.msgtype))
        for topic, images in topics.items():
            kind = f"sensor_msgs/msg/{images[0][0]}"
            connection = writer.add_connection(topic, kind, typestore=store)
            for index, (_, stamp, fields) in enumerate(images):
                time = store.types["builtin_interfaces/msg/Time"](*stamp or (SENT + index, 123))
                header = store.types["std_msgs/msg/Header"](*[index] * ros1, time, "optical")
                writer.write(
                    connection, (RECEIVED + index) * 10**9, serialize(store.types[kind](header, **fields), kind)
                )
    return path


def read(path, **parameters):
    assert kind_of("camera", SourceConfig(uri=str(path))) == "bag"
    with closing(Bag(str(path), **parameters)) as bag:
        return list(bag.frames())


def assert_all_read(path, **parameters):
    captures = read(path, **parameters)
    assert np.array_equal([capture.image for capture in captures], PICTURES)
    assert [(c.stamp, c.frame_id) for c in captures] == [(Stamp(SENT + i, 123), "optical") for i in range(3)]


@pytest.mark.parametrize("form", [raw, png])
@pytest.mark.parametrize(
    ("name", "storage", "compression", "member"),
    [
        ("walk.bag", None, None, ""),
        ("walk.bag", None, "LZ4", ""),
        ("walk.bag", None, "BZ2", ""),
        ("walk", "sqlite3", None, ""),
        ("walk", "sqlite3", "FILE", ""),
        ("walk", "sqlite3", "MESSAGE", ""),
        ("walk", "sqlite3", None, "walk.db3"),
        ("walk", "sqlite3", "MESSAGE", "walk.db3"),
        ("walk", "sqlite3", "FILE", "walk.db3.zstd"),
        ("walk", "mcap", "FILE", "walk.mcap.zstd"),
        ("walk", "mcap", None, ""),
        ("walk", "mcap", "STORAGE", "walk.mcap"),
    ],
)
def test_every_kind_of_bag(tmp_path, name, storage, compression, member, form):
    assert_all_read(write_bag(tmp_path / name, {"/image": list(map(form, PICTURES))}, storage, compression) / member)


def write_mcap(path, kind, messages, profile="ros2", encoding="cdr", **options):
    """As tools other than rosbag2 write one, with a topic in JSON beside the pictures."""
    with path.open("wb") as file:
        writer = Writer(file, **options)
        writer.start(profile)
        notes = writer.register_channel("/note", "json", writer.register_schema("Note", "jsonschema", b"{}"))
        writer.add_message(notes, 1, b"{}", 1)
        channel = writer.register_channel("cam", encoding, writer.register_schema(kind, "ros2msg", b""))
        for index, data in enumerate(messages):
            writer.add_message(channel, index + 1, data, index + 1)
        writer.finish()
    return path


def serialized(index, *fields, ros1=False):
    """A message that begins as a header does, stamped SENT + index. Its fields are strings, byte arrays and uint32s."""
    data = struct.pack("<I", index) * ros1 + struct.pack("<II", SENT + index, 123)
    for field in ("optical", *fields):
        field = field.encode() + b"\0" * (not ros1) if isinstance(field, str) else field
        data += bytes(0 if ros1 else -len(data) % 4)
        data += struct.pack("<I", field) if isinstance(field, int) else struct.pack("<I", len(field)) + field
    return data if ros1 else b"\0\1\0\0" + data


@pytest.mark.parametrize("options", [{}, {"use_chunking": False}, {"use_statistics": False}])
@pytest.mark.parametrize(("profile", "encoding"), [("ros2", "cdr"), ("ros1", "ros1"), ("", "cdr")])
def test_mcap_files_from_other_tools(tmp_path, profile, encoding, options):
    ros1 = encoding == "ros1"
    messages = [
        serialized(i, "png", png(picture)[2]["data"].tobytes(), ros1=ros1) for i, picture in enumerate(PICTURES)
    ]
    kind = "sensor_msgs/CompressedImage" if ros1 else "sensor_msgs/msg/CompressedImage"
    assert_all_read(path := write_mcap(tmp_path / "a.mcap", kind, messages, profile, encoding, **options))
    (packed := tmp_path / "a_0.mcap.zstd").write_bytes(zstandard.compress(path.read_bytes()))
    assert_all_read(packed)


CLIP = moving_disc(12, 96, 64)
VIDEO_FIELDS = {
    "sensor_msgs/msg/CompressedImage": lambda name, data: (name, data),
    "foxglove_msgs/msg/CompressedVideo": lambda name, data: (data, name),
    # The padded name aligns the 64-bit time that follows it, before two flags.
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": lambda name, data: (96, 64, name.ljust(7), 0, 0, 0, data),
}


def video_packets(codec="libx264", b_frames=0):
    encoder = av.CodecContext.create(codec, "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.framerate, encoder.time_base = 96, 64, "yuv420p", 25, FRAME
    encoder.gop_size, encoder.max_b_frames = 6, b_frames
    pictures = [av.VideoFrame.from_ndarray(image, "bgr24") for image in CLIP]
    for index, picture in enumerate(pictures):
        picture.pts = index
    return [bytes(packet) for picture in (*pictures, None) for packet in encoder.encode(picture)]


def video_bag(folder, packets, name="h264", kind="foxglove_msgs/msg/CompressedVideo"):
    messages = [serialized(index, *VIDEO_FIELDS[kind](name, data)) for index, data in enumerate(packets)]
    return write_mcap(folder / "a.mcap", kind, messages)


@pytest.mark.parametrize("kind", VIDEO_FIELDS)
@pytest.mark.parametrize(
    ("codec", "name", "b_frames"),
    [
        ("libx264", "h264", 0),
        ("libx264", "H.264", 3),
        ("libx265", "h265", 2),
        ("libvpx-vp9", "vp9", 0),
        ("libsvtav1", "av1", 0),
    ],
)
def test_video_in_a_bag(tmp_path, kind, codec, name, b_frames):
    captures = read(video_bag(tmp_path, video_packets(codec, b_frames), name, kind))
    assert [(c.seq, c.stamp, c.frame_id) for c in captures] == [(i, Stamp(SENT + i, 123), "optical") for i in range(12)]
    nearest = [np.argmin([cv2.absdiff(capture.image, image).mean() for image in CLIP]) for capture in captures]
    assert nearest == list(range(12))


def test_video_is_read_from_its_first_key_frame(tmp_path):
    packets = video_packets()
    captures = read(video_bag(tmp_path, packets[2:]))
    assert [(capture.seq, capture.stamp.sec) for capture in captures] == [(i, SENT + i) for i in range(4, 10)]
    with pytest.raises(InputError, match="no key frame"):
        read(video_bag(tmp_path, packets[2:5]))


def test_a_damaged_video_message_is_reported(tmp_path):
    packets = video_packets()
    packets[6] = packets[6][: len(packets[6]) // 2]
    frames = read(video_bag(tmp_path, packets))
    assert "image 6 can't be decoded" in frames[6].cause
    assert [frame.seq for frame in frames[:6]] == list(range(6))


@pytest.fixture
def folder(tmp_path):
    return write_bag(tmp_path / "walk", {"/image": list(map(raw, PICTURES))})


@pytest.mark.parametrize("member", ["", "walk.db3"])
def test_a_bag_without_message_definitions_as_humble_writes_it(folder, member):
    with closing(sqlite3.connect(folder / "walk.db3")) as database:
        database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version = 3")
    assert_all_read(folder / member)


@pytest.mark.parametrize(("name", "member"), [("prise #2? 100%41 é", ""), ("take #2", "walk.db3"), ("old.bag", "")])
def test_awkward_folder_names(folder, name, member):
    assert_all_read(folder.rename(folder.with_name(name)) / member)


def test_a_zero_stamp_is_replaced_by_the_time_of_recording(tmp_path):
    path = write_bag(tmp_path / "walk", {"/image": [raw(picture, stamp=(0, 0)) for picture in PICTURES]})
    assert [capture.stamp for capture in read(path)] == [Stamp(RECEIVED + index, 0) for index in range(3)]


def test_a_bag_gives_the_labels_that_its_pictures_do(tmp_path, scene_set):
    pictures = [cv2.imread(str(path)) for path in sorted((scene_set / "images").iterdir())]
    stamps = [Stamp.from_seconds(index / 30) for index in range(len(pictures))]
    images = [raw(picture, stamp=(SENT + s.sec, s.nanosec)) for picture, s in zip(pictures, stamps, strict=True)]
    path = write_bag(tmp_path / "walk", {"/left": images, "/right": [png(PICTURES[0])]}, "mcap") / "walk.mcap"

    line = refusal("run", path, "--preset", "paper")
    assert "--set source.topic=TOPIC from /left (12 images), /right (1 image)" in line

    options = "--preset", "paper", "--set", "source.topic=left"
    sfg("run", path, *options, "--out", tmp_path / "bag.jsonl", "--record", tmp_path / "rec.mcap")
    sfg("run", scene_set / "images", "--preset", "paper", "--out", tmp_path / "images.jsonl")
    from_bag, from_images = read_labels(tmp_path / "bag.jsonl"), read_labels(tmp_path / "images.jsonl")
    assert [labels["contours"] for labels in from_bag] == [labels["contours"] for labels in from_images]
    assert from_bag[1]["contours"]
    assert (from_bag[1]["stamp"], from_bag[1]["frame_id"]) == ({"sec": SENT, "nanosec": 33_333_333}, "optical")

    # The same options still do, though `topic` means nothing to a recording.
    sfg("run", tmp_path / "rec.mcap", *options, "--out", tmp_path / "again.jsonl")
    assert (tmp_path / "again.jsonl").read_bytes() == (tmp_path / "bag.jsonl").read_bytes()


def test_a_wrong_topic_lists_the_right_ones(folder):
    with pytest.raises(InputError, match=r"no images on /chatter; .* /image \(3 images\)"):
        read(folder, topic="/chatter")


def test_a_bag_without_images(tmp_path):
    with pytest.raises(InputError, match="holds no Image, CompressedImage"):
        read(write_bag(tmp_path / "walk.bag", {}))


def test_an_unknown_encoding_is_refused_at_once(tmp_path):
    with pytest.raises(InputError, match=r"/depth: the image encoding '32FC1' is not supported"):
        read(write_bag(tmp_path / "walk", {"/depth": [raw(picture, "32FC1") for picture in PICTURES]}))


@pytest.mark.parametrize("bad", [0, 1])
def test_a_bad_message_is_reported_and_the_rest_are_kept(folder, bad):
    with closing(sqlite3.connect(folder / "walk.db3")) as database, database:
        database.execute("UPDATE messages SET data = substr(data, 1, 60) WHERE id = ?", (2 + bad,))
    frames = read(folder)
    assert [type(frame) for frame in frames] == [Unreadable if index == bad else Capture for index in range(3)]
    assert f"/image, image {bad}" in frames[bad].cause


def test_messages_that_the_metadata_promises_are_missed(folder):
    with closing(sqlite3.connect(folder / "walk.db3")) as database, database:
        database.execute("DELETE FROM messages WHERE id = 4")
    assert "damaged after 2 of its 3 images" in read(folder)[-1].cause


@pytest.mark.parametrize(
    ("name", "storage", "member", "repair"),
    [("walk.bag", None, "", "rosbag reindex"), ("walk", "mcap", "walk.mcap", "mcap recover")],
)
def test_a_cut_off_bag_says_how_to_mend_it(tmp_path, name, storage, member, repair):
    path = write_bag(tmp_path / name, {"/image": list(map(raw, PICTURES))}, storage) / member
    os.truncate(path, path.stat().st_size * 3 // 4)
    with pytest.raises(InputError, match=repair):
        read(path)


def test_a_folder_whose_recorder_was_killed_says_how_to_mend_it(folder):
    (folder / "metadata.yaml").unlink()
    (folder / "walk.db3").rename(folder / "walk_0.db3")
    with pytest.raises(InputError, match="ros2 bag reindex"):
        read(folder)


def test_images_beside_a_recording_and_a_metadata_file_are_still_images(tmp_path):
    cv2.imwrite(str(tmp_path / "0.png"), PICTURES[0])
    (tmp_path / "metadata.yaml").write_text("camera: left")
    (tmp_path / "rec.mcap").write_bytes(b"")
    assert kind_of("camera", SourceConfig(uri=str(tmp_path))) == "images"


def test_without_rosbags_one_line_says_what_to_install(folder):
    script = "import sys; sys.modules['rosbags'] = None; from sfg_stream.cli import main; main()"
    command = [sys.executable, "-c", script, "run", str(folder), "--preset", "paper"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert "pip install 'sfg-stream[bags]'" in line


def test_choosing_a_source_loads_neither_rosbags_nor_mcap():
    script = (
        "import sys; from sfg_plugins.sources import bag, recording;"
        "bag.Bag.accepts('.'); recording.Recording.accepts('.');"
        "assert not {'rosbags', 'mcap'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
