"""An image topic of a ROS bag."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from sfg_stream.errors import InputError, describe
from sfg_stream.inputs.bag_files import is_bag, is_ros1_bag
from sfg_stream.inputs.opening import begin_reading, existing_path
from sfg_stream.inputs.ros_images import UnknownEncoding, to_capture
from sfg_stream.messages.header import Stamp
from sfg_stream.plugin import Capture, Source, Unreadable
from sfg_stream.text.wording import counted

_IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")


class Bag(Source):
    """A ROS 1 or ROS 2 bag, read without ROS."""

    priority = 2
    gives_away = True

    def __init__(self, uri: str, /, topic: str | None = None) -> None:
        """`topic` is needed if the bag has several image topics."""
        self._path = existing_path(uri)
        with ExitStack() as opened:
            self._reader, self._deserialize = _open(self._path, opened)
            self._connections = _connections_of(topic, self._reader.connections, self._path)
            self.total = self._expected = sum(connection.msgcount for connection in self._connections)
            self._frames = begin_reading(self._read())
            self._opened = opened.pop_all()

    @staticmethod
    def accepts(uri: str) -> bool:
        return "://" not in uri and is_bag(Path(uri))

    def frames(self) -> Iterator[Capture | Unreadable]:
        return self._frames

    def close(self) -> None:
        self._opened.close()

    def _read(self) -> Iterator[Capture | Unreadable]:
        count, cause = 0, "the rest are missing"
        try:
            for connection, received_at, data in self._reader.messages(self._connections):
                yield self._capture(connection, received_at, data, count)
                count += 1
        except InputError:
            raise
        except Exception as error:
            # Damage comes up as the errors of whichever storage and compression libraries the bag uses.
            cause = describe(error)
        if count < self._expected:
            yield Unreadable(f"{self._path} is damaged after {count:,} of its {self._expected:,} images: {cause}")

    def _capture(self, connection: Any, received_at: int, data: bytes, number: int) -> Capture | Unreadable:
        try:
            capture = to_capture(self._deserialize(data, connection.msgtype))
        except Exception as error:
            if isinstance(error, UnknownEncoding) and not number:
                raise InputError(f"{self._path}, {connection.topic}: {describe(error)}") from None
            return Unreadable(f"{self._path}, {connection.topic}, image {number}: {describe(error)}")
        return capture if capture.stamp else replace(capture, stamp=Stamp.from_nanoseconds(received_at))


def _open(path: Path, opened: ExitStack) -> tuple[Any, Any]:
    """The bag's reader, and the function that makes messages of its bytes."""
    try:
        from rosbags import rosbag1, rosbag2
        from rosbags.typesys import Stores, get_typestore
    except ImportError:
        raise InputError("reading ROS bags needs rosbags: pip install 'sfg-stream[bags]'") from None
    is_ros1 = is_ros1_bag(path)
    try:
        reader = opened.enter_context(rosbag1.Reader(path) if is_ros1 else rosbag2.Reader(_plain_path(path, opened)))
    except Exception as error:
        repair = "rosbag reindex" if is_ros1 else "mcap recover" if path.suffix == ".mcap" else "ros2 bag reindex"
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"can't open the bag {path}: {cause}; if it was cut off, `{repair}` may mend it") from None
    # The image types have never changed, so the bag's own definitions, which may be absent, aren't needed.
    types = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    return reader, types.deserialize_ros1 if is_ros1 else types.deserialize_cdr


def _plain_path(path: Path, opened: ExitStack) -> Path:
    """A link to the bag, if rosbags would misread its name: it matches suffixes exactly, and builds a URI unescaped."""
    if path.suffix == path.suffix.lower() and not set("?#%") & set(str(path)):
        return path
    link = Path(opened.enter_context(tempfile.TemporaryDirectory(prefix="sfg-")), "bag")
    link = link if path.is_dir() else link.with_suffix(path.suffix.lower())
    link.symlink_to(path.absolute())
    return link


def _connections_of(topic: str | None, connections: list[Any], path: Path) -> list[Any]:
    images: dict[str, list[Any]] = {}
    for connection in connections:
        if connection.msgtype in _IMAGE_TYPES and connection.msgcount:
            images.setdefault(f"/{connection.topic.lstrip('/')}", []).append(connection)
    if not images:
        raise InputError(f"{path} holds no Image or CompressedImage messages")
    if topic is None and len(images) == 1:
        (topic,) = images
    if topic is not None and (chosen := images.get(f"/{topic.lstrip('/')}")):
        return chosen
    listing = ", ".join(
        f"{name} ({counted(sum(c.msgcount for c in images[name]), 'image')})" for name in sorted(images)
    )
    trouble = "several image topics" if topic is None else f"no images on {topic}"
    raise InputError(f"{path} has {trouble}; choose with --set source.topic=TOPIC from {listing}")
