"""Listing image files, and reading one whole or saying why not."""

import os
import re
import tempfile
import threading
from functools import cache
from pathlib import Path
from typing import IO

import cv2
import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.vision.limits import FRAME_LIMIT, check_frame_size

IMAGE_SUFFIXES = frozenset(
    {
        ".avif",
        ".bmp",
        ".jfif",
        ".jp2",
        ".jpeg",
        ".jpg",
        ".pbm",
        ".pgm",
        ".png",
        ".pnm",
        ".ppm",
        ".tif",
        ".tiff",
        ".webp",
    }
)

_COMPLAINT = re.compile(
    rb"^(?:Corrupt JPEG|Premature end|Invalid SOS|Warning: unknown JFIF|Unknown Adobe|libpng).*\n?", re.M
)
# Stray bytes between a JPEG's segments, its only other complaint, are harmless and common with webcams.
_DAMAGE = re.compile(rb"Corrupt JPEG data: (?!\d+ extraneous|bad ICC)|Premature end")
_START_OF_SCAN, _END_OF_IMAGE = b"\xff\xda", b"\xff\xd9"
_stderr_lock = threading.Lock()


def images_in(folder: Path) -> list[Path]:
    """In natural order, and without hidden files such as the ._x.jpg that macOS leaves."""
    try:
        paths = [path for path in folder.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES]
    except OSError as error:
        raise InputError(f"can't read {folder}: {error.strerror}") from None
    return sorted((path for path in paths if not (path.name.startswith(".") or path.is_dir())), key=natural_order)


def natural_order(path: Path) -> tuple[list[int | str], str]:
    """A sort key that puts 2 before 10, whatever the case."""
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def read_image(path: Path, flags: int = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH) -> np.ndarray:
    """By default gray or BGR, at the file's depth and turned as its EXIF says."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from None
    return decode_image(data, str(path), flags)


def decode_image(data: bytes, name: str, flags: int = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH) -> np.ndarray:
    """`name` is for errors."""
    if data.startswith(b"\xff\xd8") and not _jpeg_is_whole(data):
        raise InputError(f"{name} is cut off")
    try:
        image, complaints = _decode_quietly(data, flags)
    except cv2.error as error:
        # OpenCV checks the header against OPENCV_IO_MAX_IMAGE_*, which `sfg` sets to our limits.
        if "CV_IO_MAX_IMAGE" in str(error):
            raise InputError(f"{name} is past the limit of {FRAME_LIMIT}") from None
        image, complaints = None, b""
    if image is None:
        raise InputError(f"{name} is not an image that can be decoded")
    if _DAMAGE.search(complaints):
        raise InputError(f"{name} is damaged")
    check_frame_size(image.shape[1], image.shape[0])
    return image


def _jpeg_is_whole(data: bytes) -> bool:
    """OpenCV 4 fills in the missing part without a word. A thumbnail has an end marker too, so skip the headers."""
    position = 2
    while not data.endswith(_END_OF_IMAGE) and data[position : position + 1] == b"\xff":
        if data[position : position + 2] in (_START_OF_SCAN, b"\xff\xff"):
            break
        position += 2 + int.from_bytes(data[position + 2 : position + 4], "big")
    return data.rfind(_END_OF_IMAGE, position) >= 0


def _decode_quietly(data: bytes, flags: int) -> tuple[np.ndarray | None, bytes]:
    """The image, and what libjpeg and libpng said of it. They can only speak to standard error."""
    with _stderr_lock:
        said, stderr = _scratch_file(os.getpid()), os.dup(2)
        os.dup2(said.fileno(), 2)
        try:
            image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
            text = _take_text(said)
    return image, text


def _take_text(said: IO[bytes]) -> bytes:
    """Empty the file, passing on whatever other threads wrote meanwhile."""
    if not said.tell():
        return b""
    said.seek(0)
    text = said.read()
    said.seek(0)
    said.truncate()
    os.write(2, _COMPLAINT.sub(b"", text))
    return text


@cache
def _scratch_file(pid: int) -> IO[bytes]:
    """By process, so that a forked one doesn't share its parent's."""
    return tempfile.TemporaryFile(buffering=0)
