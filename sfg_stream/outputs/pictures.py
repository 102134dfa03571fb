"""Writing a picture for each frame: into a video, an image file, or a folder. Nothing is created until the first."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image

from sfg_stream.errors import InputError
from sfg_stream.messages.header import Header
from sfg_stream.outputs.overlay_files import FOLDER_SUFFIXES, Overlay
from sfg_stream.vision.images import resize, size_of

_IMAGE_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95},
    "PNG": {"compress_level": 1},
    "TIFF": {"compression": "tiff_lzw"},
    "WEBP": {"lossless": True, "method": 0},
}
# File systems take 255 bytes, and a number and a suffix may follow.
_LONGEST_STEM_BYTES = 200
_LONGEST_VIDEO_SIDE = 16_384
_TICKS_PER_SECOND = 60_000
_USUAL_INTERVAL = 1 / 30
# Each frame goes to the file as a piece that plays by itself. An MP4 becomes an ordinary one when it is closed.
_FRAGMENTS = {"movflags": "hybrid_fragmented+frag_every_frame"}
_PIECEWISE = {".mp4": _FRAGMENTS, ".mov": _FRAGMENTS, ".mkv": {"cluster_time_limit": "0"}, ".avi": {}}


class ImageWriter:
    """A folder gets each frame's name or number. An image's path gets the first frame, then numbered siblings."""

    def __init__(self, overlay: Overlay, overwrite: bool = False) -> None:
        self._overlay, self._is_folder, self._overwrite = overlay, overlay.is_folder, overwrite
        self._first = True
        self._taken: set[str] = set()

    def write(self, picture: np.ndarray, header: Header, pixel_aspect: float = 1.0) -> None:
        path = self._overlay.path
        with self._overlay.writing():
            if self._is_folder:
                path.mkdir(exist_ok=True)
                path /= self._file_name(header)
            target = path if self._first and not self._is_folder else self._free(path, header)
            content = _encode_image(picture, target, self._overlay.mark)
            file = target.open("wb")
            try:
                with file:
                    file.write(content)
            except OSError:
                # Half a picture may lack its mark, and would then stop the next run.
                target.unlink()
                raise
        self._first = False

    def close(self) -> None:
        pass

    def _file_name(self, header: Header) -> str:
        """A name may be any text. A live run must not end over one, so it also avoids what FAT and SMB refuse."""
        name = "".join(char if char.isprintable() else "_" for char in header.name.rpartition("/")[2]).lstrip(".")
        given = Path(re.sub(r'[\\:*?"<>|]', "_", name) if self._overlay.live else name)
        stem, suffix = (given.stem, given.suffix) if given.suffix.lower() in FOLDER_SUFFIXES else (given.name, ".jpg")
        return (stem.encode()[:_LONGEST_STEM_BYTES].decode(errors="ignore") or f"{header.seq:06}") + suffix

    def _free(self, path: Path, header: Header) -> Path:
        """A name that an earlier frame took, in any case of letters, gets this frame's number too."""
        numbered = path.with_stem(f"{path.stem}-{header.seq:06}")
        if self._is_folder and self._take(path, header):
            return path
        if self._take(numbered, header):
            return numbered
        again = (numbered.with_stem(f"{numbered.stem}-{number:06}") for number in count(1))
        return next(other for other in again if self._take(other, header))

    def _take(self, path: Path, header: Header) -> bool:
        # A live run never ends, so it asks the folder instead of remembering names.
        if self._overlay.live:
            return not os.path.lexists(path) or (self._overwrite and not (header.name and self._is_folder))
        free = path.name.casefold() not in self._taken
        self._taken.add(path.name.casefold())
        return free


def _encode_image(picture: np.ndarray, target: Path, mark: str) -> bytes:
    kind, content, exif = Image.registered_extensions()[target.suffix.lower()], BytesIO(), Image.Exif()
    exif[ExifTags.Base.Software] = mark
    image = Image.frombytes("RGB", size_of(picture), picture.tobytes(), "raw", "BGR")
    try:
        image.save(content, kind, exif=exif, **_IMAGE_OPTIONS.get(kind, {}))
    except (ValueError, OSError):
        raise InputError(f"{target}: this format can't hold a {image.width}x{image.height} picture; use .png") from None
    # BMP has no metadata, but its readers ignore what follows the pixels.
    return content.getvalue() + (mark.encode() if kind == "BMP" else b"")


class VideoWriter:
    """H.264 that keeps the frames' own timing. Later frames are fitted into the first one's size and shape."""

    def __init__(self, overlay: Overlay) -> None:
        import av  # Slow to load, and few runs need it.

        self._av, self._overlay, self._path = av, overlay, overlay.path
        self._pixel_aspect = 1.0
        self._held: tuple[np.ndarray, float] | None = None
        self._stream: Any = None
        self._file: BinaryIO | None = None
        self._interval, self._clock, self._last_tick = _USUAL_INTERVAL, 0.0, -1

    def write(self, picture: np.ndarray, header: Header, pixel_aspect: float = 1.0) -> None:
        # Each picture is held until the next, which says how long it lasts.
        held, self._held = self._held, (picture, header.stamp.seconds)
        if held:
            interval = header.stamp.seconds - held[1]
            self._interval = interval if 1e-3 <= interval <= 60 else self._interval
            with self._writing():
                self._encode(held[0])
        else:
            self._pixel_aspect = pixel_aspect

    def close(self) -> None:
        if self._held:
            with self._writing():
                self._encode(self._held[0])
                self._stream.container.mux(self._stream.encode(None))
            with self._writing():
                self._stream.container.close()
        if self._file:
            self._file.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """After a failure, as on a full disk, the file ends with its last whole frame."""
        with self._overlay.writing():
            # By descriptor, because the file may be moved while it is written.
            file = self._file = self._file or self._path.open("wb")
            whole = os.fstat(file.fileno()).st_size
            try:
                yield
            except OSError:
                self._held = None
                with suppress(OSError):
                    if self._stream:
                        self._stream.container.close()
                with file, suppress(OSError):
                    file.truncate(whole)
                raise

    def _encode(self, picture: np.ndarray) -> None:
        stream = self._stream = self._stream or self._open(*size_of(picture))
        codec = stream.codec_context
        planes: Any = cv2.cvtColor(_fit(picture, codec.width, codec.height), cv2.COLOR_BGR2YUV_I420)
        frame = self._av.VideoFrame.from_numpy_buffer(planes, format="yuv420p")
        frame.pts = self._last_tick = max(self._last_tick + 1, round(self._clock / codec.time_base))
        stream.container.mux(stream.encode(frame))
        self._clock += self._interval

    def _open(self, width: int, height: int) -> Any:
        rate = Fraction(1 / self._interval).limit_denominator(1001)
        suffix = self._path.suffix.lower()
        options = _PIECEWISE[suffix] | {"flush_packets": "1"}
        container = self._av.open(str(self._path.absolute()), "w", container_options=options)
        container.metadata["comment"] = self._overlay.mark
        stream: Any = container.add_stream("h264", rate, {"preset": "ultrafast", "tune": "zerolatency", "qp": "26"})
        codec = stream.codec_context
        codec.sample_aspect_ratio = Fraction(self._pixel_aspect).limit_denominator(1000)
        scale = min(1.0, _LONGEST_VIDEO_SIDE / max(width, height))
        width, height = max(1, int(width * scale)), max(1, int(height * scale))
        codec.width, codec.height, codec.pix_fmt = width + width % 2, height + height % 2, "yuv420p"
        # AVI has no timestamps, only a rate.
        codec.time_base = 1 / max(rate, Fraction(10)) if suffix == ".avi" else Fraction(1, _TICKS_PER_SECOND)
        return stream


def _fit(picture: np.ndarray, width: int, height: int) -> np.ndarray:
    if size_of(picture) == (width, height):
        return picture
    scale = min(1.0, width / picture.shape[1], height / picture.shape[0])
    fitted = resize(picture, (max(1, int(picture.shape[1] * scale)), max(1, int(picture.shape[0] * scale))))
    return cv2.copyMakeBorder(fitted, 0, height - fitted.shape[0], 0, width - fitted.shape[1], cv2.BORDER_CONSTANT)
