"""Writing a picture for each frame: into a video, an image file, or a folder. Nothing is created until the first."""

from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.messages.header import Header
from sfg_stream.vision.images import resize, size_of

_VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".avi")
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")
_LONGEST_VIDEO_SIDE = 16_384
_TICKS_PER_SECOND = 60_000
_USUAL_INTERVAL = 1 / 30


def open_pictures(path: Path) -> "VideoWriter | ImageWriter":
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in _IMAGE_SUFFIXES or not (suffix or path.exists()):
        return ImageWriter(path)
    if suffix in _VIDEO_SUFFIXES:
        return VideoWriter(path)
    raise InputError(f"{path} should be a video ({', '.join(_VIDEO_SUFFIXES)}), an image (.png, .jpg) or a folder")


class ImageWriter:
    """A folder gets each frame's name or number. An image's path gets the first frame, then numbered siblings."""

    def __init__(self, path: Path) -> None:
        self._path, self._is_folder = path, path.is_dir() or not path.suffix
        self._first = True
        self._taken: set[str] = set()

    def write(self, picture: np.ndarray, header: Header) -> None:
        if self._is_folder:
            self._path.mkdir(exist_ok=True)
            target = self._path / self._file_name(header)
        else:
            target = self._path if self._first else _numbered(self._path, header)
        encoded, content = cv2.imencode(target.suffix, picture)
        if not encoded:
            raise InputError(f"{target}: this format can't hold a {header.width}x{header.height} picture; use .png")
        target.write_bytes(content.tobytes())
        self._first = False

    def close(self) -> None:
        pass

    def _file_name(self, header: Header) -> Path:
        """A name that an earlier frame took, in any case of letters, gets this frame's number too."""
        given = Path(header.name).name
        if not given:
            return Path(f"{header.seq:06}.jpg")
        name = Path(given if Path(given).suffix.lower() in (".png", ".jpg", ".jpeg") else f"{given}.jpg")
        while name.name.casefold() in self._taken:
            name = _numbered(name, header)
        self._taken.add(name.name.casefold())
        return name


def _numbered(path: Path, header: Header) -> Path:
    return path.with_stem(f"{path.stem}-{header.seq:06}")


class VideoWriter:
    """H.264 that keeps the frames' own timing. Later frames are fitted into the first one's size."""

    def __init__(self, path: Path) -> None:
        import av  # Slow to load, and few runs need it.

        self._av, self._path = av, path
        self._held: tuple[np.ndarray, float] | None = None
        self._stream: Any = None
        self._interval, self._clock, self._last_tick = _USUAL_INTERVAL, 0.0, -1

    def write(self, picture: np.ndarray, header: Header) -> None:
        # Each picture is held until the next, which says how long it lasts.
        if self._held:
            interval = header.stamp.seconds - self._held[1]
            self._interval = interval if 1e-3 <= interval <= 60 else self._interval
            self._encode(self._held[0])
        self._held = picture, header.stamp.seconds

    def close(self) -> None:
        if self._held:
            self._encode(self._held[0])
            self._stream.container.mux(self._stream.encode(None))
            self._stream.container.close()

    def _encode(self, picture: np.ndarray) -> None:
        stream = self._stream = self._stream or self._open(*size_of(picture))
        planes: Any = cv2.cvtColor(_fit(picture, stream.width, stream.height), cv2.COLOR_BGR2YUV_I420)
        frame = self._av.VideoFrame.from_ndarray(planes, format="yuv420p")
        frame.pts = self._last_tick = max(self._last_tick + 1, round(self._clock / stream.codec_context.time_base))
        stream.container.mux(stream.encode(frame))
        self._clock += self._interval

    def _open(self, width: int, height: int) -> Any:
        rate = Fraction(1 / self._interval).limit_denominator(1001)
        container = self._av.open(str(self._path.absolute()), "w")
        stream: Any = container.add_stream("h264", rate, {"preset": "ultrafast", "crf": "22"})
        scale = min(1.0, _LONGEST_VIDEO_SIDE / max(width, height))
        width, height = max(1, int(width * scale)), max(1, int(height * scale))
        stream.width, stream.height, stream.pix_fmt = width + width % 2, height + height % 2, "yuv420p"
        # AVI has no timestamps, only a rate.
        is_avi = self._path.suffix.lower() == ".avi"
        stream.codec_context.time_base = 1 / max(rate, Fraction(10)) if is_avi else Fraction(1, _TICKS_PER_SECOND)
        return stream


def _fit(picture: np.ndarray, width: int, height: int) -> np.ndarray:
    if size_of(picture) == (width, height):
        return picture
    scale = min(1.0, width / picture.shape[1], height / picture.shape[0])
    fitted = resize(picture, (max(1, int(picture.shape[1] * scale)), max(1, int(picture.shape[0] * scale))))
    return cv2.copyMakeBorder(fitted, 0, height - fitted.shape[0], 0, width - fitted.shape[1], cv2.BORDER_CONSTANT)
