"""Reading a recording, whole or cut off, from any point and a chunk at a time."""

import heapq
import math
import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from mcap import records
from mcap.opcode import Opcode

from sfg_stream import topics, wire
from sfg_stream.config.schema import Name
from sfg_stream.errors import InputError, MessageError
from sfg_stream.inputs.mcap_files import MAGIC, profile_of
from sfg_stream.messages import Frame
from sfg_stream.messages.header import NANOSECONDS
from sfg_stream.messages.labels import Labels
from sfg_stream.recording import container, format
from sfg_stream.text.wording import suggest

_CHUNK_TIMES = struct.Struct("<QQ")
_INDEX_START = struct.Struct("<HI")
_INDEX_ENTRY_BYTES = 16

T = TypeVar("T")


@dataclass(frozen=True)
class Entry:
    """A frame and its labels. Each is decoded when asked for, which raises MessageError if it is malformed."""

    time: float
    """Seconds from the recording's first frame."""
    source: str
    _frame: bytes = field(repr=False)
    _labels: bytes = field(repr=False)

    def frame(self) -> Frame:
        return _decode(self._frame, Frame)

    def labels(self) -> Labels:
        return _decode(self._labels, Labels)


def _decode(data: bytes, kind: type[T]) -> T:
    message = wire.decode([b"", data]).message
    if not isinstance(message, kind):
        raise MessageError(f"{type(message).__name__} is stored in place of {kind.__name__}")
    return message


@dataclass(frozen=True)
class Break:
    """Labelling this source again may give other labels from this frame on."""

    source: str
    seq: int
    cause: str


@dataclass(frozen=True)
class _Chunk:
    place: container.Place
    first: int
    last: int


class RecordingReader:
    """Opening raises InputError if nothing can be read. Past that, what is unreadable is noted in `problems`."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.problems: list[str] = []
        """One line for each part that has been found missing or damaged. Only `verify` looks everywhere."""
        self.breaks: list[Break] = []
        self.ignore_masks: dict[str, bytes] = {}
        """By source, the content of the image file."""
        self.about: dict[str, str] = {}
        self._chunks: list[_Chunk] = []
        self._topics: dict[int, str] = {}
        self._message_counts: Counter[int] = Counter()
        self._counts_before_last_chunk: Counter[int] = Counter()
        # Stepping through frames, or through several sources at once, asks for the same chunk again and again.
        self._messages = lru_cache(maxsize=1)(self._read_messages)
        try:
            self._file = self.path.open("rb")
        except OSError as error:
            raise InputError(f"can't read {self.path}: {error.strerror}") from None
        try:
            self._check_kind()
            self._survey()
            self.config = self._read_config()
            self.frame_counts = self._count_frames()
        except BaseException:
            self.close()
            raise
        self.sources = list(self.frame_counts)
        self._origin = min(chunk.first for chunk in self._chunks)
        self.duration = (max(chunk.last for chunk in self._chunks) - self._origin) / NANOSECONDS

    def __len__(self) -> int:
        return sum(self.frame_counts.values())

    @property
    def inexactness(self) -> list[str]:
        """One line for each reason why labelling this again may not give the recorded labels."""
        lossy = (
            [] if self.about.get("frames") == format.LOSSLESS else ["the frames are lossy, so new labels will differ"]
        )
        return lossy + [f"new labels may differ from frame {b.seq} of {b.source} on: {b.cause}" for b in self.breaks]

    def entries(self, start: float = 0.0, end: float = math.inf, source: str | None = None) -> Iterator[Entry]:
        """Those whose time is from `start` to `end` inclusive, in order."""
        if source is not None and source not in self.sources:
            raise InputError(f"{self.path} has no source '{source}'; {suggest(source, self.sources)}")
        if start > end:
            raise InputError(f"the start ({start:g} s) is after the end ({end:g} s)")
        if start > self.duration:
            raise InputError(f"the start ({start:g} s) is past the end of {self.path} ({self.duration:g} s)")
        # Sources are each in order, but one may have run far ahead of another.
        each = [self._entries_of(name, start, end) for name in self.sources if source in (None, name)]
        return heapq.merge(*each, key=lambda entry: entry.time)

    def verify(self) -> None:
        """Read the whole file, so that `problems` lists damage anywhere in it."""
        size, known = self.path.stat().st_size, len(self.problems)
        data, index = (None, None) if self.cut_off else container.checksums_match(self._file, size)
        # Each chunk has a checksum too, which says where the damage is. Older recordings have only those.
        for chunk in () if data else self._chunks:
            self._messages(chunk)
        if False in (data, index) and len(self.problems) == known:
            self.problems.append(f"{self.path} is damaged: the checksum of its {'index' if data else 'data'} is wrong")

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> "RecordingReader":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_kind(self) -> None:
        profile = profile_of(self.path)
        if profile is None:
            raise InputError(f"{self.path} is not a recording: it doesn't start as an MCAP file does")
        if profile in ("ros1", "ros2"):
            raise InputError(f"{self.path} is a ROS bag, not a recording; label it with `sfg run`")
        if profile != format.PROFILE:
            raise InputError(f"{self.path} is an MCAP file, but neither a recording nor a ROS 2 bag")

    def _survey(self) -> None:
        """Find the chunks, and read the small records between them."""
        size = self.path.stat().st_size
        self.cut_off = not container.is_finished(self._file, size)
        if self.cut_off:
            self.problems.append(f"{self.path} is cut off: the run that wrote it didn't finish, or is still going")
        try:
            for place in container.places(self._file, len(MAGIC), size - len(MAGIC) * (not self.cut_off)):
                self._note(place)
        except MessageError as error:
            if not self.cut_off:
                self.problems.append(f"{self.path} is damaged, and can't be read beyond that: {error}")

    def _note(self, place: container.Place) -> None:
        def read(kind: Any) -> Any:
            return container.parse(kind, container.content(self._file, place))

        def peek(layout: struct.Struct) -> tuple[int, ...]:
            return layout.unpack(container.content(self._file, place, layout.size).ljust(layout.size, b"\0"))

        if place.opcode == Opcode.CHUNK:
            self._chunks.append(_Chunk(place, *peek(_CHUNK_TIMES)))
            self._counts_before_last_chunk = self._message_counts.copy()
        elif place.opcode == Opcode.MESSAGE_INDEX:
            channel, length = peek(_INDEX_START)
            self._message_counts[channel] += length // _INDEX_ENTRY_BYTES
        elif place.opcode == Opcode.CHANNEL:
            self._note_channel(read(records.Channel))
        elif place.opcode == Opcode.METADATA:
            self._note_metadata(read(records.Metadata))
        elif place.opcode == Opcode.ATTACHMENT:
            attachment = read(records.Attachment)
            if attachment.name.startswith(format.IGNORE_MASK):
                self.ignore_masks[attachment.name.removeprefix(format.IGNORE_MASK)] = attachment.data

    def _note_channel(self, channel: records.Channel) -> None:
        self._topics[channel.id] = channel.topic

    def _note_metadata(self, record: records.Metadata) -> None:
        if record.name == format.ABOUT:
            self.about = record.metadata
        elif record.name == format.INCOMPLETE:
            source, cause = record.metadata.get("source"), record.metadata.get("cause")
            self.problems.append(f"{self.path} was made by a run that lost frames of {source}: {cause}")
        elif record.name == format.BREAK:
            try:
                self.breaks.append(msgspec.convert(record.metadata, Break, strict=False))
            except msgspec.ValidationError:
                raise MessageError("a note of a break is malformed") from None

    def _read_config(self) -> dict[str, Any]:
        if not self.about:
            raise self._nothing_to_read()
        if (version := self.about.get("version")) != str(format.VERSION):
            raise InputError(
                f"{self.path} has format version {version!r:.20}, and this release reads {format.VERSION}: upgrade it"
            )
        try:
            config = msgspec.json.decode(self.about.get("config", ""), type=dict[str, Any])
            msgspec.convert(config.get("sources"), dict[Name, dict[str, Any]])
        except msgspec.DecodeError as error:
            raise InputError(f"{self.path} is damaged: its config can't be read: {error}") from None
        return config

    def _count_frames(self) -> dict[str, int]:
        if self._chunks and self.problems:
            # The first chunk declares the channels too, and the last may have lost the index that follows it.
            self._messages(self._chunks[0])
            last = Counter(message.channel_id for message in self._messages(self._chunks[-1]))
            self._message_counts = self._counts_before_last_chunk + last
        by_topic = {topic: self._message_counts[channel] for channel, topic in self._topics.items()}
        counts = {name: by_topic.get(topics.topic(name, topics.FIGURE_GROUND), 0) for name in self.config["sources"]}
        if not any(counts.values()) or not self._chunks:
            raise self._nothing_to_read()
        return {name: count for name, count in counts.items() if count}

    def _nothing_to_read(self) -> InputError:
        return InputError(
            f"no frame can be read; {self.problems[-1]}" if self.problems else f"{self.path} holds no frames"
        )

    def _entries_of(self, source: str, start: float, end: float) -> Iterator[Entry]:
        frames_topic, labels_topic = topics.topic(source, topics.FRAMES), topics.topic(source, topics.FIGURE_GROUND)
        frame = None
        for chunk in self._chunks:
            if self._seconds(chunk.last) < start or self._seconds(chunk.first) > end:
                continue
            for message in self._messages(chunk):
                topic, time = self._topics.get(message.channel_id), self._seconds(message.log_time)
                if topic == frames_topic:
                    frame = message
                elif topic == labels_topic and frame and frame.sequence == message.sequence and start <= time <= end:
                    yield Entry(time, source, frame.data, message.data)

    def _read_messages(self, chunk: _Chunk) -> list[records.Message]:
        try:
            found = list(container.unchunk(container.content(self._file, chunk.place)))
        except MessageError as error:
            problem = f"{self.path} is damaged, and the frames from byte {chunk.place.offset:,} are left out: {error}"
            if problem not in self.problems:
                self.problems.append(problem)
            return []
        for record in found:
            if isinstance(record, records.Channel):
                self._note_channel(record)
        return [record for record in found if isinstance(record, records.Message)]

    def _seconds(self, log_time: int) -> float:
        return (log_time - self._origin) / NANOSECONDS
