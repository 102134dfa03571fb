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
from sfg_stream.vision.images import size_within

SIZES = {"320x240": (320, 240), "854x480": (854, 480), "1080p": (1920, 1080), "4K": (3840, 2160)}
_DISTINCT_FRAMES = 40


def looped(source: Path, size: tuple[int, int], count: int) -> Iterator[np.ndarray]:
    """The source's busiest stretch, there and back so that it repeats without a cut."""
    with closing(registry.load("source", str(registry.source_for(str(source))))(str(source))) as reader:
        start = 0 if source.is_dir() else 60
        images = [capture.image for capture in islice(reader.frames(), start, start + _DISTINCT_FRAMES)]
    interpolation = cv2.INTER_AREA if size[0] < images[0].shape[1] else cv2.INTER_CUBIC
    images = [cv2.resize(image, size, interpolation=interpolation) for image in images]
    return islice(cycle(images + images[-2:0:-1]), count)


@dataclass(frozen=True)
class Clip:
    folder: Path
    source: Path
    size: tuple[int, int]
    count: int

    @staticmethod
    def make(scratch: Path, source: Path, size: tuple[int, int], count: int | None = None) -> "Clip":
        count = count or (48 if size[0] > 1920 else 120)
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
        """JPEGs with model-labelled edges, truth, objects, depth and right views: good for timing, and nothing else."""
        label, (width, height) = Labeler(regions=True), self.size
        for name in ("images", "edges", "truth", "objects", "depth", "right"):
            (self.folder / name).mkdir()
        x, y = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
        for seq, image in enumerate(self.frames()):
            labels = label(image)
            lines = [{"points": each.points.tolist(), "owner": [1] * len(each.points)} for each in labels.occlusions]
            for name in ("edges", "truth"):
                (self.folder / name / f"{seq:05}.json").write_bytes(orjson.dumps({"contours": lines}))
            assert labels.regions is not None
            ids = labels.regions.id_map()
            nearness = (1 + ids % 4 + y / height).astype(np.float32)
            pictures = {
                "images/{}.jpg": image,
                "objects/{}.png": (1 + ids % 250).astype(np.uint8),
                "depth/{}.png": cv2.resize(6000 / nearness, size_within(self.size, 640 * 480)).astype(np.uint16),
                "right/{}.jpg": cv2.remap(image, x + nearness * (width / 100), y, cv2.INTER_LINEAR),
            }
            for name, picture in pictures.items():
                cv2.imwrite(str(self.folder / name.format(f"{seq:05}")), picture)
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
