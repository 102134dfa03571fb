"""The picture topics of a bag, and their messages, whichever way it is stored."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import zstandard
from mcap.reader import make_reader

from sfg_stream.errors import InputError
from sfg_stream.inputs.bag_files import PACKED_ENDINGS, is_ros1_bag
from sfg_stream.inputs.mcap_files import profile_of

_FOXGLOVE_FIELDS = "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format"
_OTHER_TYPES = {
    "foxglove_msgs/msg/CompressedImage": _FOXGLOVE_FIELDS,
    "foxglove_msgs/msg/CompressedVideo": _FOXGLOVE_FIELDS,
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": "std_msgs/Header header\nint32 width\nint32 height\n"
    "string format\nuint64 pts\nuint8 flags\nbool is_bigendian\nuint8[] data",
}
_PICTURE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage", *_OTHER_TYPES)
# What is read besides pictures, to calibrate them.
_TF = "tf2_msgs/msg/TFMessage"
_RIG_TYPES = ("sensor_msgs/msg/CameraInfo", _TF, "geometry_msgs/msg/Transform", "std_msgs/msg/Float32")
_FORMER_NAMES = {"tf/msg/tfMessage": _TF}
_READ_TYPES = (*_PICTURE_TYPES, *_RIG_TYPES, *_FORMER_NAMES)
_ZSTD_START = b"\x28\xb5\x2f\xfd"

Entry = tuple[int, Callable[[], Any]]
"""When the bag recorded a message, in nanoseconds, and the function that unpacks it."""


class OpenBag(NamedTuple):
    counts: Counter[str]
    """How many messages each picture topic has."""
    entries: Callable[[str], Iterator[Entry]]
    others: set[str]
    """The topics that may tell how the cameras are calibrated."""


def topic_name(name: str) -> str:
    return f"/{name.lstrip('/')}"


def open_bag(path: Path, opened: ExitStack) -> OpenBag:
    try:
        import rosbags  # noqa: F401
    except ImportError:
        raise InputError("reading ROS bags needs rosbags: pip install 'sfg-stream[bags]'") from None
    try:
        plain = _plain_path(path, opened)
        return _open_mcap(plain, opened) if profile_of(plain) is not None else _open_with_rosbags(plain, opened)
    except Exception as error:
        is_mcap = ".mcap" in path.suffixes
        repair = "rosbag reindex" if is_ros1_bag(path) else "mcap recover" if is_mcap else "ros2 bag reindex"
        cause = " ".join(str(error).split()).rstrip(".") or "it ends too early"
        raise InputError(f"can't open the bag {path}: {cause}; if it was cut off, `{repair}` may mend it") from None


def _open_with_rosbags(path: Path, opened: ExitStack) -> OpenBag:
    from rosbags import rosbag1, rosbag2

    is_ros1 = is_ros1_bag(path)
    reader: Any = opened.enter_context(rosbag1.Reader(path) if is_ros1 else rosbag2.Reader(path))
    connections = [connection for connection in reader.connections if connection.msgtype in _READ_TYPES]

    def entries(topic: str) -> Iterator[Entry]:
        for connection, time, data in reader.messages([c for c in connections if topic_name(c.topic) == topic]):
            yield time, partial(_unpack, data, connection.msgtype, is_ros1)

    return _sorted_by_kind([(c.topic, c.msgtype, c.msgcount) for c in connections], entries)


def _open_mcap(path: Path, opened: ExitStack) -> OpenBag:
    """rosbags would refuse the whole file for one topic that isn't in ROS 2's encoding."""
    reader = make_reader(opened.enter_context(path.open("rb")))
    summary = reader.get_summary()
    if summary and summary.statistics and summary.channels:
        tallies = summary.statistics.channel_message_counts
        found = [(summary.schemas.get(c.schema_id), c, tallies.get(c.id, 0)) for c in summary.channels.values()]
    else:
        found = [(schema, channel, 1) for schema, channel, _ in reader.iter_messages(log_time_order=False)]
    topics: list[tuple[str, str, int]] = []
    kinds: dict[int, str] = {}
    for schema, channel, count in found:
        # ROS 1 has no "msg" in its types' names.
        kind = schema.name.replace("/msg/", "/").replace("/", "/msg/") if schema else ""
        if kind in _READ_TYPES and channel.message_encoding in ("cdr", "ros1") and count:
            topics.append((channel.topic, kind, count))
            kinds[channel.id] = kind

    def entries(topic: str) -> Iterator[Entry]:
        # Without an index, sorting would hold the whole topic in memory.
        in_order = bool(summary and summary.chunk_indexes)
        for _, channel, message in reader.iter_messages([topic, topic[1:]], log_time_order=in_order):
            if channel.id in kinds:
                is_ros1 = channel.message_encoding == "ros1"
                yield message.log_time, partial(_unpack, message.data, kinds[channel.id], is_ros1)

    return _sorted_by_kind(topics, entries)


def _sorted_by_kind(topics: list[tuple[str, str, int]], entries: Callable[[str], Iterator[Entry]]) -> OpenBag:
    """Each of `topics` is a name, a type and a count of messages."""
    pictures = (Counter({topic_name(name): count}) for name, kind, count in topics if kind in _PICTURE_TYPES)
    others = {topic_name(name) for name, kind, _ in topics if kind not in _PICTURE_TYPES}
    return OpenBag(sum(pictures, Counter()), entries, others)


def _unpack(data: bytes, kind: str, is_ros1: bool) -> Any:
    kind = _FORMER_NAMES.get(kind, kind)
    if is_ros1:
        return _types(is_ros1).deserialize_ros1(data, kind)
    # Only a folder's metadata says that its messages are compressed, and this file may have been given alone.
    data = zstandard.decompress(data) if data[:4] == _ZSTD_START else data
    return _types(is_ros1).deserialize_cdr(data, kind)


@cache
def _types(is_ros1: bool) -> Any:
    """These types have never changed, so the bag's own definitions, which may be absent, aren't needed."""
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    types = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    for name, fields in (_OTHER_TYPES | {_TF: "geometry_msgs/TransformStamped[] transforms"}).items():
        types.register(get_types_from_msg(fields, name))
    return types


def _plain_path(path: Path, opened: ExitStack) -> Path:
    """The bag, unpacked, under a name that rosbags reads right: it matches suffixes exactly, and escapes no URI."""
    is_packed = path.is_file() and path.name.lower().endswith(PACKED_ENDINGS)
    if not is_packed and path.suffix == path.suffix.lower() and not set("?#%") & set(str(path)):
        return path
    plain = Path(opened.enter_context(tempfile.TemporaryDirectory(prefix="sfg-")), "bag")
    plain = plain if path.is_dir() else plain.with_suffix(Path(path.stem if is_packed else path).suffix.lower())
    if is_packed:
        with zstandard.open(path, "rb") as packed, plain.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
    else:
        plain.symlink_to(path.absolute())
    return plain
