"""The pictures in an image file.

Pillow reads the headers, and most pixels. It holds colour in 8 bits only, so OpenCV decodes deeper colour. Both fill
in the damaged part of a JPEG without an error, so simplejpeg decodes those.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import IO, Any, NamedTuple

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, UnidentifiedImageError

from sfg_stream.errors import InputError
from sfg_stream.inputs.containers import structural_fault
from sfg_stream.inputs.orientation import Orientation
from sfg_stream.vision.limits import FRAME_LIMIT, check_frame_size

# Not all that Pillow knows: some of the others run outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_KIND_OF_PAGE, _PREVIEW = ExifTags.Base.NewSubfileType, 1
# The decoder's other complaints, such as stray bytes between segments, are harmless and common with webcams.
_JPEG_DAMAGE = re.compile(r"Corrupt JPEG data: (?!\d+ extraneous|bad ICC)|Premature end")


class Page(NamedTuple):
    image: np.ndarray
    """Gray or BGR, at the file's depth."""
    total: int = 1
    """How many pages the file has."""
    milliseconds: float = 0
    """How long an animation shows it."""


def decode_pages(file: IO[bytes], name: str, upright: bool = True) -> Iterator[Page]:
    """At least one page, unless it raises InputError. `name` is for errors."""
    try:
        yield from _pages(file, upright)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    # Each format's decoder has errors of its own.
    except Exception as error:
        if isinstance(error, Image.DecompressionBombError) or "CV_IO_MAX_IMAGE" in str(error):
            cause = f"past the limit of {FRAME_LIMIT}"
        elif re.search("(?i)truncated|premature end of (JPEG|input) file", str(error)):
            cause = "cut off"
        else:
            cause = "not an image that can be decoded" if isinstance(error, UnidentifiedImageError) else "damaged"
        raise InputError(f"{name} is {cause}") from None


def _pages(file: IO[bytes], upright: bool) -> Iterator[Page]:
    picture = _open(file)
    is_for_opencv = picture is None or _is_too_deep(picture)
    numbers, fault = _page_numbers(picture) if picture else ([], None)
    if is_for_opencv:
        pages = _opencv_pages(file, upright)
        yield from pages
        fault = fault or (EOFError() if len(pages) < len(numbers) else None)
    else:
        for number in numbers:
            picture.seek(number)
            check_frame_size(*picture.size)
            image = _jpeg_pixels(picture, file) if picture.format in ("JPEG", "MPO") else _pixels(picture)
            image = _orientation(picture).apply(image) if upright else image
            yield Page(image, len(numbers), picture.info.get("duration") or 0)
    if fault:
        raise fault


def _open(file: IO[bytes]) -> Any:
    """With no pixel decoded yet. None for a TIFF of a kind that Pillow doesn't know, such as floats in colour."""
    try:
        picture: Image.Image = Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        start = _from_start(file, 12)
        if start.startswith(_TIFF_STARTS):
            return None
        if start[4:8] != b"ftyp":
            raise
        # The decoder would leave the missing tiles blank.
        if structural_fault(file):
            raise EOFError("truncated") from None
        # Used directly, since registering it would change Pillow for the whole program.
        from pillow_heif import HeifImageFile

        file.seek(0)
        picture = HeifImageFile(file)
    check_frame_size(*picture.size)
    if picture.format != "PNG":
        return picture
    # Only this looks at the checksums, and it uses the picture up.
    picture.verify()
    return Image.open(file, formats=["PNG"])


def _is_too_deep(picture: Any) -> bool:
    """Whether Pillow may lose some of its bits, or rescale them."""
    if picture.format == "TIFF":
        return picture.mode.startswith("RGB") and max(picture.tag_v2[ExifTags.Base.BitsPerSample]) > 8
    if picture.format == "PNG":
        return picture.mode.startswith("RGB") and ";16" in picture.tile[0].args
    return picture.format in ("PPM", "JPEG2000")


def _page_numbers(picture: Any) -> tuple[list[int], Exception | None]:
    """Without previews, tiles and gain maps; and the error, if the list of pages breaks off."""
    first, size = picture.tell(), picture.size
    if picture.format not in ("TIFF", "HEIF"):
        total = 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1)
        # An animated PNG may begin with a picture for viewers that can't play it.
        return list(range(bool(picture.info.get("default_image")), total)) or [first], None
    numbers = []
    for number in count():
        try:
            picture.seek(number)
        except Exception as error:
            fault = None if isinstance(error, EOFError) else error
            break
        if picture.size == size if picture.format == "HEIF" else not picture.tag_v2.get(_KIND_OF_PAGE, 0) & _PREVIEW:
            numbers.append(number)
    return numbers or [first], fault


def _pixels(picture: Image.Image) -> np.ndarray:
    picture.load()
    if picture.mode == "L" or picture.mode.startswith(("I", "F")):
        image = np.asarray(picture)
        return image.astype(image.dtype.newbyteorder("="))
    mode = "L" if picture.mode == "1" else "RGBA" if picture.has_transparency_data else "RGB"
    image = np.asarray(picture if picture.mode == mode else picture.convert(mode))
    return image if mode == "L" else cv2.cvtColor(image, cv2.COLOR_RGB2BGR if mode == "RGB" else cv2.COLOR_RGBA2BGR)


def _jpeg_pixels(picture: Image.Image, file: IO[bytes]) -> np.ndarray:
    if picture.mode != "CMYK":
        try:
            image = simplejpeg.decode_jpeg(_from_start(file), "GRAY" if picture.mode == "L" else "BGR")
            return image[..., 0] if picture.mode == "L" else image
        except ValueError as error:
            if _JPEG_DAMAGE.search(str(error)):
                raise
    return _pixels(picture)


def _opencv_pages(file: IO[bytes], upright: bool) -> list[Page]:
    flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH | (0 if upright else cv2.IMREAD_IGNORE_ORIENTATION)
    _, images = cv2.imdecodemulti(np.frombuffer(_from_start(file), np.uint8), flags)
    if not images:
        raise UnidentifiedImageError
    for image in images:
        check_frame_size(image.shape[1], image.shape[0])
    return [Page(image, len(images)) for image in images]


def _orientation(picture: Image.Image) -> Orientation:
    """What is left to do once the pixels are loaded: the TIFF and HEIF readers turn theirs."""
    # Garbled notes are no reason to lose a picture.
    with suppress(Exception):
        return Orientation.from_exif(picture.getexif().get(ExifTags.Base.Orientation))
    return Orientation()


def _from_start(file: IO[bytes], size: int = -1) -> bytes:
    file.seek(0)
    return file.read(size)
