"""A topic whose messages are the frames of one compressed video."""

from collections.abc import Iterator
from typing import cast

import av

from sfg_stream.inputs.ffmpeg import PictureConverter, checking_options
from sfg_stream.messages.header import Stamp
from sfg_stream.plugin import Capture, Unreadable


class TopicVideo:
    def __init__(self, codec: str, where: str) -> None:
        """`where` names the topic in errors."""
        self._decoder = cast(av.VideoCodecContext, av.CodecContext.create(codec, "r"))
        self._decoder.options, self._decoder.thread_count = checking_options(codec), 1
        self._where, self._convert = where, PictureConverter()
        self._waiting: dict[int, tuple[Stamp, str]] = {}
        self._started = False

    def add(self, number: int, data: bytes, stamp: Stamp, frame_id: str) -> Iterator[Capture | Unreadable]:
        """The frames that this message completes."""
        packet = av.Packet(data)
        packet.pts = number
        self._waiting[number] = stamp, frame_id
        try:
            yield from self._captures(self._decoder.decode(packet))
        except av.FFmpegError:
            self._waiting.pop(number, None)
            # A recording may well begin before its first key frame.
            if self._started:
                yield self._unreadable(number)

    def finish(self) -> Iterator[Capture | Unreadable]:
        try:
            yield from self._captures(self._decoder.decode(None))
        except av.FFmpegError:
            yield from map(self._unreadable, self._waiting)

    def _captures(self, pictures: list[av.VideoFrame]) -> Iterator[Capture | Unreadable]:
        for picture in pictures:
            if not (self._started and self._decoder.has_b_frames):
                self._waiting = {n: about for n, about in self._waiting.items() if n >= (picture.pts or 0)}
            if not self._waiting:
                continue
            self._started = True
            # Frames may be sent out of order. They come out in order, so each takes the earliest number and stamp.
            numbers, abouts = sorted(self._waiting), sorted(self._waiting.values())
            self._waiting = dict(zip(numbers[1:], abouts[1:], strict=True))
            if picture.is_corrupt:
                yield self._unreadable(numbers[0])
            else:
                yield Capture(self._convert(picture), abouts[0][0], frame_id=abouts[0][1], seq=numbers[0])

    def _unreadable(self, number: int) -> Unreadable:
        return Unreadable(f"{self._where}, image {number} can't be decoded")
