"""The benchmark's inputs: real footage brought to a size, in each form that an interface takes."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import orjson

from sfg_stream import Labeler
from sfg_stream.config import registry
from sfg_stream.messages.header import Header, Stamp
from sfg_stream.outputs.overlay_files import Overlay
from sfg_stream.outputs.pictures import VideoWriter

SIZES = {"320x240": (320, 240), "854x480": (854, 480), "1080p": (1920, 1080), "4K": (3840, 2160)}
_DISTINCT_FRAMES = 40


def looped(source: Path, size: tuple[int, int], count: int) -> Iterator[np.ndarray]:
    """The source's busiest stretch, there and back so that it repeats without a cut."""
    with closing(registry.load("source", str(registry.source_for(str(source))))(str(source))) as reader:
        start = 0 if source.is_dir() else 60
        images = [capture.image for capture in islice(reader.frames(), start, start + _DISTINCT_FRAMES)]
    images = [cv2.resize(image, size, interpolation=cv2.INTER_CUBIC) for image in images]
    return islice(cycle(images + images[-2:0:-1]), count)


@dataclass(frozen=True)
class Clip:
    folder: Path
    source: Path
    size: tuple[int, int]
    count: int

    @staticmethod
    def make(scratch: Path, source: Path, size: tuple[int, int], count: int | None = None) -> "Clip":
        count = count or (60 if size[0] > 1920 else 120 if size[0] > 854 else 240)
        return Clip(Path(tempfile.mkdtemp(dir=scratch)), source, size, count)

    def frames(self) -> Iterator[np.ndarray]:
        return looped(self.source, self.size, self.count)

    @cached_property
    def video(self) -> Path:
        """H.264."""
        with closing(VideoWriter(Overlay(self.folder / "clip.mp4"))) as writer:
            for seq, image in enumerate(self.frames()):
                stamp = Stamp.from_seconds(seq / 30)
                writer.write(image, Header(source="", seq=seq, stamp=stamp, width=self.size[0], height=self.size[1]))
        return self.folder / "clip.mp4"

    @cached_property
    def labelled_set(self) -> Path:
        """JPEGs with model-labelled contours as their edges and truth: good for timing, and for nothing else."""
        label = Labeler()
        for name in ("images", "edges", "truth"):
            (self.folder / name).mkdir()
        for seq, image in enumerate(self.frames()):
            contours = label(image).to_dict()["contours"]
            lines = [{"points": each["points"], "owner": [1] * len(each["points"])} for each in contours]
            cv2.imwrite(str(self.folder / "images" / f"{seq:05}.jpg"), image)
            for name in ("edges", "truth"):
                (self.folder / name / f"{seq:05}.json").write_bytes(orjson.dumps({"contours": lines}))
        return self.folder

    @cached_property
    def bag(self) -> Path:
        """ROS 2, with raw bgr8 images."""
        from rosbags.rosbag2 import StoragePlugin, Writer
        from rosbags.typesys import Stores, get_typestore

        store, kind, (width, height) = get_typestore(Stores.ROS2_HUMBLE), "sensor_msgs/msg/Image", self.size
        with Writer(self.folder / "bag", version=8, storage_plugin=StoragePlugin.MCAP) as writer:
            topic = writer.add_connection("/image", kind, typestore=store)
            for seq, image in enumerate(self.frames()):
                stamp = Stamp.from_seconds(1 + seq / 30)
                header = store.types["std_msgs/msg/Header"](
                    store.types["builtin_interfaces/msg/Time"](**vars(stamp)), ""
                )
                message = store.types[kind](header, height, width, "bgr8", 0, 3 * width, image.ravel())
                writer.write(topic, stamp.nanoseconds, store.serialize_cdr(message, kind))
        return self.folder / "bag"
