"""An image topic of a ROS bag."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sfg_stream.errors import InputError, describe
from sfg_stream.inputs.bag_files import is_bag
from sfg_stream.inputs.opening import begin_reading, existing_path
from sfg_stream.inputs.ros_images import UnknownEncoding, frame_id_of, stamp_of, to_array, video_codec_of
from sfg_stream.messages.header import Stamp
from sfg_stream.plugin import Capture, Source, Unreadable
from sfg_stream.text.wording import counted

if TYPE_CHECKING:
    from sfg_stream.inputs.bag_reading import Entry
    from sfg_stream.inputs.ros_video import TopicVideo


class Bag(Source):
    """A ROS 1 or ROS 2 bag, read without ROS."""

    priority = 2
    gives_away = True

    def __init__(
        self,
        uri: str,
        /,
        topic: str | None = None,
        depth_topic: str | None = None,
        right_topic: str | None = None,
        depth_scale: float | None = None,
        calibration: str | None = None,
        rectified: bool = False,
        pair_within: float | None = None,
    ) -> None:
        """`topic` is needed if the bag has several image topics. The others come from the source's own keys."""
        from sfg_stream.inputs.bag_reading import open_bag, topic_name

        self._path = existing_path(uri)
        self._video: TopicVideo | None = None
        with ExitStack() as opened:
            bag = open_bag(self._path, opened)
            named = {"depth": depth_topic, "right": right_topic}
            seconds = {role: topic_name(name) for role, name in named.items() if name}
            for role, name in seconds.items():
                _choose_topic(name, bag.counts, self._path, f"--{role} TOPIC")
            others = Counter({name: count for name, count in bag.counts.items() if name not in seconds.values()})
            topic = _choose_topic(topic and topic_name(topic), others or bag.counts, self._path)
            self._where, self.total = f"{self._path}, {topic}", bag.counts[topic]
            nothing = f"{self._where} has no key frame, so none of its video can be decoded"
            self._frames = begin_reading(self._read(bag.entries(topic), bag.counts[topic]), nothing)
            for role, name in seconds.items():
                from sfg_stream.inputs.depth.bags import SecondTopic

                second = SecondTopic(open_bag(self._path, opened), role, name, pair_within)
                second.calibrate(topic, rectified or None, has_file=bool(calibration), has_scale=bool(depth_scale))
                self._frames = second.paired(self._frames)
            self._opened = opened.pop_all()

    @staticmethod
    def accepts(uri: str) -> bool:
        return "://" not in uri and is_bag(Path(uri))

    def frames(self) -> Iterator[Capture | Unreadable]:
        return self._frames

    def close(self) -> None:
        self._opened.close()

    def _read(self, entries: Iterator["Entry"], expected: int) -> Iterator[Capture | Unreadable]:
        count, cause = 0, "the rest are missing"
        try:
            for received_at, unpack in entries:
                try:
                    yield from self._captures(unpack(), received_at, count)
                except Exception as error:
                    if isinstance(error, UnknownEncoding) and not count:
                        raise InputError(f"{self._where}: {describe(error)}") from None
                    yield Unreadable(f"{self._where}, image {count}: {describe(error)}")
                count += 1
        except InputError:
            raise
        except Exception as error:
            # Damage comes up as the errors of whichever storage and compression libraries the bag uses.
            cause = describe(error)
        if self._video:
            yield from self._video.finish()
        if count < expected:
            yield Unreadable(f"{self._path} is damaged after {count:,} of its {expected:,} images: {cause}")

    def _captures(self, message: Any, received_at: int, number: int) -> Iterator[Capture | Unreadable]:
        stamp, frame_id = stamp_of(message) or Stamp.from_nanoseconds(received_at), frame_id_of(message)
        if not (codec := video_codec_of(message)):
            yield Capture(to_array(message), stamp, frame_id=frame_id, seq=number)
        # An empty packet would tell the decoder that the video has ended.
        elif len(message.data):
            from sfg_stream.inputs.ros_video import TopicVideo

            self._video = self._video or TopicVideo(codec, self._where)
            yield from self._video.add(number, bytes(message.data), stamp, frame_id)


def _choose_topic(topic: str | None, counts: Counter[str], path: Path, option: str = "--set source.topic=TOPIC") -> str:
    if not counts:
        raise InputError(f"{path} holds no Image, CompressedImage or CompressedVideo messages in ROS's encodings")
    if topic is None and len(counts) == 1:
        (topic,) = counts
    if topic and topic in counts:
        return topic
    listing = ", ".join(f"{name} ({counted(counts[name], 'image')})" for name in sorted(counts))
    trouble = "several image topics" if topic is None else f"no images on {topic}"
    raise InputError(f"{path} has {trouble}; choose with {option} from {listing}")
