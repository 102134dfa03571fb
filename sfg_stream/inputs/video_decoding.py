"""A video file's frames, decoded by PyAV, which tells of damage and exact times where OpenCV doesn't."""

from collections.abc import Iterator
from contextlib import closing, suppress
from fractions import Fraction
from heapq import heappop, heappush
from math import inf
from pathlib import Path

import av
import cv2

from sfg_stream.errors import InputError
from sfg_stream.inputs.containers import Fault, structural_fault
from sfg_stream.inputs.ffmpeg import open_input
from sfg_stream.inputs.video_colours import OpenCvColours
from sfg_stream.messages.header import NANOSECONDS, Stamp
from sfg_stream.plugin import Capture, Unreadable
from sfg_stream.vision.limits import MAX_FRAME_PIXELS, check_frame_size

# FFmpeg plays text files as pictures of a terminal.
_TEXT_CODECS = ("ansi", "bintext", "idf", "xbin")
_ATTACHED_PICTURE = 0x400
_THREADED_PIXELS = 500_000
_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
_HOLE = bytes(32)


class VideoFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._container = self._open()
        try:
            self._stream = self._choose_stream()
        except InputError:
            self.close()
            raise

    @property
    def expected_frames(self) -> int | None:
        """An estimate, good for a progress bar only."""
        seconds = (self._container.duration or 0) / av.time_base
        return self._stream.frames or round(seconds * float(self._stream.average_rate or 0)) or None

    def frames(self) -> Iterator[Capture | Unreadable]:
        """Upright and numbered. Each run of unreadable frames is reported once, and leaves a gap in `seq`."""
        good_until = count = 0
        clock = _Clock(self._stream, self._container.format.name)
        with closing(OpenCvColours(self._path)) as colours:
            for count, picture in enumerate(self._pictures(), 1):
                if picture is None:
                    colours.close()
                    continue
                if good_until < count - 1:
                    yield self._unreadable(good_until, count - 1)
                good_until = count
                image, turns = colours.of(picture), round(picture.rotation / 90) % 4
                yield Capture(cv2.rotate(image, _TURNS[turns]) if turns else image, clock(picture), seq=count - 1)
        if not good_until:
            raise self._refusal()
        if fault := self._fault():
            yield Unreadable(f"{self._path} {fault}; the last frame read is frame {good_until - 1}")
        elif good_until < count:
            yield self._unreadable(good_until, count)

    def close(self) -> None:
        self._container.close()

    def _open(self) -> "av.container.InputContainer":
        # Absolute, or a colon in the name would be taken for a protocol's.
        name = str(self._path.absolute())
        try:
            return open_input(name, options=_decoder_options())
        except PermissionError as error:
            raise InputError(f"can't read {self._path}: {error.strerror}") from None
        except av.FFmpegError:
            # Half a fragment's index makes FFmpeg give up on all the fragments before it.
            if (fault := self._fault()) and fault.position:
                with suppress(av.FFmpegError):
                    return open_input(f"subfile,,start,0,end,{fault.position},,:{name}", options=_decoder_options())
        raise self._refusal()

    def _choose_stream(self) -> "av.VideoStream":
        streams = [stream for stream in self._container.streams.video if not stream.disposition & _ATTACHED_PICTURE]
        if not streams or streams[0].codec_context is None or streams[0].codec_context.name in _TEXT_CODECS:
            raise self._refusal()
        decoder = streams[0].codec_context
        if decoder.width and decoder.height:
            check_frame_size(decoder.width, decoder.height)
        decoder.options = _decoder_options(decoder.name)
        # Slice threads would turn off H.264's damage checks.
        decoder.thread_type = "FRAME"
        decoder.thread_count = 0 if decoder.width * decoder.height > _THREADED_PIXELS else 1
        return streams[0]

    def _pictures(self) -> Iterator[av.VideoFrame | None]:
        """In the order shown. None stands for a frame that is lost or damaged."""
        started = False
        lost_times: list[float] = []
        for packet in self._packets():
            # A recording may well begin before its first key frame.
            started = started or packet is None or packet.is_keyframe or packet.is_corrupt
            pictures = self._decode(packet)
            if pictures is None and started:
                heappush(lost_times, -inf if packet is None or packet.pts is None else packet.pts)
            for picture in pictures or ():
                while lost_times and (picture.pts is None or lost_times[0] < picture.pts):
                    heappop(lost_times)
                    yield None
                yield None if picture.is_corrupt else picture
        yield from (None for _ in lost_times)

    def _decode(self, packet: av.Packet | None) -> list[av.VideoFrame] | None:
        if packet is not None and not (packet.is_corrupt or _has_hole(bytes(packet), self._stream.codec_context.name)):
            with suppress(av.FFmpegError):
                return self._stream.decode(packet if packet.size else None)
        return None

    def _packets(self) -> Iterator[av.Packet | None]:
        """Ends with an empty packet, which drains the decoder. None stands for data that can't be read."""
        try:
            yield from (packet for packet in self._container.demux(self._stream) if packet.size)
        except av.FFmpegError:
            yield None
        yield av.Packet()

    def _fault(self) -> Fault | None:
        return structural_fault(self._path) if self._path.is_file() else None

    def _refusal(self) -> InputError:
        if fault := self._fault():
            return InputError(f"{self._path} {fault}, and no frame of it can be decoded")
        return InputError(f"{self._path} is not a video that can be decoded")

    def _unreadable(self, start: int, stop: int) -> Unreadable:
        which = f"frame {start}" if stop == start + 1 else f"frames {start} to {stop - 1}"
        return Unreadable(f"{self._path}: {which} can't be decoded")


def _decoder_options(codec: str = "") -> dict[str, str]:
    # The JPEG decoder hides damage unless asked. Others flag it, and would stop at harmless oddities if asked.
    return {"max_pixels": str(MAX_FRAME_PIXELS)} | ({"err_detect": "explode"} if codec == "mjpeg" else {})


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

    def __init__(self, stream: "av.VideoStream", container_format: str) -> None:
        # AVI holds only the times for decoding. Frames leave the decoder in order, a fixed lag after those.
        self._by_decoding = container_format == "avi"
        self._origin = None if self._by_decoding else stream.start_time
        self._tick = stream.time_base or Fraction()
        self._period = 1 / stream.guessed_rate if stream.guessed_rate else Fraction()
        self._seconds: Fraction | None = None

    def __call__(self, picture: av.VideoFrame) -> Stamp | None:
        ticks = picture.dts if self._by_decoding else picture.pts
        if ticks is not None:
            self._origin = ticks if self._origin is None else self._origin
            self._seconds = (ticks - self._origin) * self._tick
        elif self._seconds is not None:
            self._seconds += self._period
        return None if self._seconds is None else Stamp.from_nanoseconds(round(self._seconds * NANOSECONDS))
