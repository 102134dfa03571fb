"""A video file's frames, decoded by PyAV, which tells of damage and exact times where OpenCV doesn't."""

from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from fractions import Fraction
from heapq import heappop, heappush
from math import inf
from pathlib import Path

import av

from sfg_stream.errors import InputError
from sfg_stream.inputs.containers import Fault, structural_fault
from sfg_stream.inputs.ffmpeg import SIZE_LIMIT, PictureConverter, checking_options, main_track, open_input, pixels_of
from sfg_stream.inputs.joined_video import Joins
from sfg_stream.messages.header import NANOSECONDS, Stamp
from sfg_stream.plugin import Capture, Unreadable

_THREADED_PIXELS = 500_000
_HOLE = bytes(32)
_RAW_WITH_A_RATE = ("mpegvideo", "m4v")


class VideoFile:
    def __init__(self, path: Path, strict: bool = True) -> None:
        self._path, self._strict = path, strict
        self._container = self._open()
        try:
            self._stream = self._choose_stream()
        except InputError:
            self.close()
            raise
        self._joins = Joins(self._stream)
        self._unreported_error = False
        # The times of the last packets given to the decoder, and of those known to be damaged.
        self._sent: deque[int | None] = deque(maxlen=64)
        self._spoilt: set[int | None] = set()

    @property
    def expected_frames(self) -> int | None:
        """An estimate, good for a progress bar only."""
        seconds = (self._container.duration or 0) / av.time_base
        return self._stream.frames or round(seconds * float(self._stream.average_rate or 0)) or None

    def frames(self) -> Iterator[Capture | Unreadable]:
        """Upright and numbered. Each run of unreadable frames is reported once, and leaves a gap in `seq`."""
        good_until = count = 0
        clock, convert = _Clock(self._stream, self._container.format), PictureConverter(self._stream)
        for count, picture in enumerate(self._pictures(), 1):
            if picture is None:
                self._unreported_error = False
                continue
            if good_until < count - 1:
                yield self._unreadable(good_until, count - 1)
            good_until = count
            image, reset = convert(picture), picture.pts in self._joins.starts
            yield Capture(image, clock(picture), seq=count - 1, reset=reset, pixel_aspect=convert.pixel_aspect)
        if not good_until:
            if not (self._strict and self._stream.codec_context.name == "hevc" and self._path.is_file()):
                raise self._refusal()
            # Some cameras put a malformed note in every key frame, which the checks take for damage.
            with closing(VideoFile(self._path, strict=False)) as lenient:
                yield from lenient.frames()
        elif fault := self._fault():
            yield Unreadable(f"{self._path} {fault}; the last frame read is frame {good_until - 1}")
        elif good_until < count:
            yield self._unreadable(good_until, count)
        elif self._unreported_error:
            yield Unreadable(f"{self._path} has data that can't be decoded")

    def close(self) -> None:
        self._container.close()

    def _open(self) -> "av.container.InputContainer":
        # Absolute, or a colon in the name would be taken for a protocol's.
        name = str(self._path.absolute())
        try:
            return open_input(name, options=SIZE_LIMIT)
        except PermissionError as error:
            raise InputError(f"can't read {self._path}: {error.strerror}") from None
        except av.FFmpegError:
            # Half a fragment's index makes FFmpeg give up on all the fragments before it.
            if (fault := self._fault()) and fault.position:
                with suppress(av.FFmpegError):
                    return open_input(f"subfile,,start,0,end,{fault.position},,:{name}", options=SIZE_LIMIT)
        raise self._refusal()

    def _choose_stream(self) -> "av.VideoStream":
        if (track := main_track(self._container)) is None:
            raise self._refusal()
        decoder = track.codec_context
        decoder.options = checking_options(decoder.name) if self._strict else dict(SIZE_LIMIT)
        # Slice threads would turn off H.264's damage checks.
        decoder.thread_type = "FRAME"
        decoder.thread_count = 0 if pixels_of(track) > _THREADED_PIXELS else 1
        return track

    def _pictures(self) -> Iterator[av.VideoFrame | None]:
        """In the order shown. None stands for a frame that is lost or damaged.

        A sound file may have packets that give no picture, so those count as lost only from an error to a key frame.
        """
        started, troubled_until, last_shown = False, -inf, -inf
        awaited: list[int] = []
        for packet in self._packets():
            # A recording may well begin before its first key frame.
            started = started or packet is None or packet.is_keyframe or packet.is_corrupt
            time = None if packet is None or packet.is_discard or self._container.format.name == "avi" else packet.pts
            if started and time is not None:
                heappush(awaited, time)
            pictures, is_sound = self._decode(packet, time) if packet is not None else ([], False)
            if started and not is_sound:
                self._unreported_error, troubled_until = True, max(awaited, default=troubled_until)
                if time is None and not awaited:
                    yield None
            for picture in pictures:
                shown_at = inf if picture.pts is None else picture.pts
                if troubled_until > -inf and shown_at < last_shown < inf:
                    continue  # It was taken for lost.
                while awaited and awaited[0] <= shown_at:
                    if heappop(awaited) < shown_at and troubled_until > -inf:
                        last_shown = shown_at
                        yield None
                if picture.key_frame and shown_at > troubled_until:
                    troubled_until = last_shown = -inf
                yield None if picture.is_corrupt or shown_at in self._spoilt else picture
        yield from (None for _ in awaited if troubled_until > -inf)

    def _decode(self, packet: av.Packet, time: int | None) -> tuple[list[av.VideoFrame], bool]:
        """The pictures that are now ready, and whether all went well."""
        decoder = self._stream.codec_context
        is_sound = not (packet.is_corrupt or _has_hole(bytes(packet), decoder.name))
        if not is_sound:
            if time is None:
                return [], False
            # Decoded all the same, since later frames build on what is left of it.
            self._spoilt.add(time)
        self._sent.append(time)
        try:
            return self._stream.decode(packet if packet.size else None), is_sound
        except av.FFmpegError:
            # HEVC still gives the frame, unflagged. Each further thread delays the error by a packet.
            if decoder.name == "hevc":
                self._spoilt.add(self._sent[-min(decoder.thread_count, len(self._sent))])
            return [], False

    def _packets(self) -> Iterator[av.Packet | None]:
        """Ends with an empty packet, which drains the decoder. None stands for data that can't be read."""
        try:
            yield from self._joins.mend(packet for packet in self._container.demux(self._stream) if packet.size)
        except av.FFmpegError:
            yield None
        yield av.Packet()

    def _fault(self) -> Fault | None:
        if not self._path.is_file():
            return None
        with self._path.open("rb") as file:
            return structural_fault(file)

    def _refusal(self) -> InputError:
        if fault := self._fault():
            return InputError(f"{self._path} {fault}, and no frame of it can be decoded")
        return InputError(f"{self._path} is not a video that can be decoded")

    def _unreadable(self, start: int, stop: int) -> Unreadable:
        which = f"frame {start}" if stop == start + 1 else f"frames {start} to {stop - 1}"
        return Unreadable(f"{self._path}: {which} can't be decoded")


def _has_hole(data: bytes, codec: str) -> bool:
    """A failed copy leaves zeros, which decoders often take for picture. H.264 and HEVC never put a run in a slice."""
    if codec not in ("h264", "hevc") or _HOLE not in data or data.startswith((b"\0\0\1", b"\0\0\0\1")):
        return False
    position = 0
    while position + 4 < len(data):
        end = position + 4 + int.from_bytes(data[position : position + 4], "big")
        kind = data[position + 4]
        is_slice = 1 <= kind & 31 <= 5 if codec == "h264" else kind < 64
        if is_slice and end <= len(data) and _HOLE in data[position + 4 : end].rstrip(b"\0"):
            return True
        position = end
    return False


class _Clock:
    """Gives each frame in turn its time from the start of the video, or None in a raw stream, which has no times."""

    def __init__(self, stream: "av.VideoStream", container: av.ContainerFormat) -> None:
        # FFmpeg makes up 25 frames a second for these.
        is_raw = av.format.Flags.no_timestamps in av.format.Flags(container.flags) or container.name.endswith("_pipe")
        self._timeless = is_raw and container.name not in _RAW_WITH_A_RATE
        # AVI holds only the times for decoding. Frames leave the decoder in order, a fixed lag after those.
        self._by_decoding = container.name == "avi"
        self._origin = None if self._by_decoding else stream.start_time
        self._tick = stream.time_base or Fraction()
        self._period = 1 / stream.guessed_rate if stream.guessed_rate else Fraction()
        self._seconds: Fraction | None = None

    def __call__(self, picture: av.VideoFrame) -> Stamp | None:
        ticks = picture.dts if self._by_decoding else picture.pts
        if ticks is not None and not self._timeless:
            self._origin = ticks if self._origin is None else self._origin
            self._seconds = (ticks - self._origin) * self._tick
        elif self._seconds is not None:
            self._seconds += self._period
        return None if self._seconds is None else Stamp.from_nanoseconds(round(self._seconds * NANOSECONDS))
