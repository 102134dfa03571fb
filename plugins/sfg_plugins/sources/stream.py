"""A network stream. PyAV reads it, because OpenCV's timeouts don't hold and its buffering can't be turned off."""

import errno
import itertools
import re
import ssl
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import quote

from msgspec import Meta

from sfg_stream.errors import InputError, SourceLost
from sfg_stream.inputs.opening import existing_path
from sfg_stream.messages.header import Stamp
from sfg_stream.plugin import Capture, Source, Unreadable
from sfg_stream.text.redaction import redact

if TYPE_CHECKING:
    import av

_SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "tcp", "udp")
_MAX_WAITING_PACKETS = 1000


@dataclass(frozen=True)
class _Arrival:
    packet: "av.Packet"
    number: int
    stamp: Stamp


class Stream(Source):
    """An RTSP, HTTP MJPEG or other network stream. It counts as frozen after `timeout` seconds without a frame."""

    live = True
    gives_away = True

    def __init__(
        self,
        uri: str,
        /,
        timeout: Annotated[float, Meta(ge=1e-3, le=3600)] = 3.0,
        open_timeout: Annotated[float, Meta(ge=1e-3, le=3600)] = 8.0,
        transport: Literal["tcp", "udp"] = "tcp",
        ca_file: str | None = None,
        verify_tls: bool = True,
    ) -> None:
        from sfg_stream.inputs.ffmpeg import SIZE_LIMIT, PictureConverter

        self._name, self._timeout, self._open_timeout = redact(uri), timeout, open_timeout
        self._container = self._open(uri, {"rtsp_transport": transport, **_tls_options(verify_tls, ca_file)})
        try:
            self._track = self._live_track(uri)
        except InputError:
            self._container.close()
            raise
        self._decoder, self._convert = self._track.codec_context, PictureConverter(self._track)
        # Frame threads would each hold a frame back.
        self._decoder.thread_type = "SLICE"
        self._decoder.options = dict(SIZE_LIMIT)
        self._waiting: deque[_Arrival] = deque(maxlen=_MAX_WAITING_PACKETS)
        self._changed = threading.Condition()
        self._loss: str | None = None
        self._closing = False
        threading.Thread(target=self._receive, name="receive", daemon=True).start()

    @staticmethod
    def accepts(uri: str) -> bool:
        return uri.lower().startswith(tuple(f"{scheme}://" for scheme in _SCHEMES))

    def frames(self) -> Iterator[Capture | Unreadable]:
        """Packets arrive on a thread of their own, so that slow decoding costs frames and never adds delay."""
        # The first picture may have to wait for a key frame.
        patience, since = self._open_timeout, time.monotonic()
        while arrivals := self._take_waiting(since + patience):
            for result in self._decode(arrivals):
                if isinstance(result, Capture):
                    patience, since = self._timeout, time.monotonic()
                yield result
            if time.monotonic() > since + patience:
                break
        raise SourceLost(f"{self._name} {self._loss or f'sent no picture for {patience:g} s'}")

    def close(self) -> None:
        self._closing = True

    def _open(self, uri: str, options: dict[str, str]) -> "av.container.InputContainer":
        import av

        from sfg_stream.inputs.ffmpeg import open_input

        # Probing holds frames back, and the decoder finds out the rest for itself.
        options = {"fpsprobesize": "0", "analyzeduration": "1000000", **options}
        # Our own wait for a picture ends first. This one frees the receiving thread afterwards.
        timeouts = self._open_timeout, max(self._timeout, self._open_timeout) + 1
        try:
            return open_input(_escaped(uri), container_options=options, timeout=timeouts)
        except av.ExitError:
            cause = f"no answer in {self._open_timeout:g} s"
        except av.InvalidDataError:
            cause = "it doesn't send video"
        except av.FFmpegError as error:
            cause = str(error.strerror)
            if error.errno == errno.EIO and uri.lower().startswith(("https", "rtsps")):
                cause += "; if its certificate is self-signed, name it in the source's ca_file"
        raise InputError(f"can't open {self._name}: {cause}")

    def _live_track(self, uri: str) -> "av.VideoStream":
        from sfg_stream.inputs.ffmpeg import main_track

        container = self._container
        if (track := main_track(container)) is None:
            raise InputError(f"{self._name} has no video that can be decoded")
        if uri.lower().startswith("http") and (container.duration or (container.size or 0) > 0):
            raise InputError(f"{self._name} is a file, not a live stream: download it, and give its path")
        if container.format.name in ("hls", "dash"):
            raise InputError(f"{self._name} sends seconds of video at a time: use the camera's RTSP or MJPEG address")
        return track

    def _receive(self) -> None:
        loss = "closed the connection"
        try:
            with self._container as container:
                numbers = itertools.count()
                # Every stream's packets, so that closing is noticed even while only sound comes.
                for packet in container.demux():
                    if self._closing:
                        return
                    if packet.size and packet.stream is self._track:
                        self._keep(_Arrival(packet, next(numbers), Stamp.from_nanoseconds(time.time_ns())))
        except Exception as error:
            loss = f"broke off ({getattr(error, 'strerror', type(error).__name__)})"
        with self._changed:
            self._loss = loss
            self._changed.notify()

    def _keep(self, arrival: _Arrival) -> None:
        with self._changed:
            if arrival.packet.is_keyframe:
                self._waiting.clear()
            self._waiting.append(arrival)
            self._changed.notify()

    def _take_waiting(self, deadline: float) -> list[_Arrival]:
        """Empty once `deadline` has passed or the connection is lost."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._loss, deadline - time.monotonic())
            arrivals = list(self._waiting)
            self._waiting.clear()
        return arrivals

    def _decode(self, arrivals: list[_Arrival]) -> Iterator[Capture | Unreadable]:
        import av

        newest = None
        for arrival in arrivals:
            try:
                for picture in self._decoder.decode(arrival.packet):
                    newest = picture, arrival
            except av.FFmpegError:
                yield Unreadable(f"{self._name} sent a frame that can't be decoded")
        if newest:
            picture, arrival = newest
            image = self._convert(picture)
            yield Capture(image, arrival.stamp, seq=arrival.number, pixel_aspect=self._convert.pixel_aspect)


def _tls_options(verify: bool, ca_file: str | None) -> dict[str, str]:
    # PyAV's FFmpeg was built elsewhere, and doesn't know where this system keeps its certificates.
    trusted = str(existing_path(ca_file)) if ca_file else ssl.get_default_verify_paths().cafile
    return {"tls_verify": str(int(verify))} | ({"ca_file": trusted} if trusted else {})


def _escaped(uri: str) -> str:
    """People type passwords with @, / or # as they are. FFmpeg also wants the scheme in lower case."""
    scheme, _, rest = uri.partition("://")
    if login := re.match(r"([^/:\[]*):(?!\d+(?:[/?]|$))(.*)@(.*)", rest):
        rest = f"{quote(login[1], safe='%')}:{quote(login[2], safe='%')}@{login[3]}"
    return f"{scheme.lower()}://{rest}"
