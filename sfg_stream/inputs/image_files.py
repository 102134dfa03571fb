"""Listing image files, and reading one whole or saying why not."""

import re
from collections.abc import Iterator
from decimal import Decimal
from io import BytesIO
from pathlib import Path

import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.inputs.image_decoding import Page, decode_pages

IMAGE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".heic", ".heif", ".hif", ".jfif", ".jp2", ".jpeg", ".jpg"}
    | {".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
)

# One point only, so not a date such as 2024.1.15.
_DECIMAL = r"(?<!\d)(?<!\d\.)\d+\.\d+(?!\.?\d)"


def images_in(folder: Path) -> list[Path]:
    """In natural order, and without hidden files such as the ._x.jpg that macOS leaves."""
    try:
        paths = [path for path in folder.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES]
    except OSError as error:
        raise InputError(f"can't read {folder}: {error.strerror}") from None
    return in_natural_order([path for path in paths if not (path.name.startswith(".") or path.is_dir())])


def in_natural_order(paths: list[Path]) -> list[Path]:
    """Whatever the case, 2 comes before 10, and the time 7.15 before 7.2."""
    fractions = [number.partition(".")[2] for path in paths for number in re.findall(_DECIMAL, path.stem)]
    # A counter reaches 7.10. Times are written so only if all have two places, and then either order is right.
    counts = any(re.fullmatch(r"\d+0", f) for f in fractions) and not any(re.match(r"0\d", f) for f in fractions)
    number = re.compile(r"(\d+)" if counts else rf"({_DECIMAL}|\d+)")

    def key(path: Path) -> tuple[list[Decimal | str], str]:
        parts = number.split(path.stem.casefold())
        return [Decimal(part) if index % 2 else part for index, part in enumerate(parts)], path.name

    return sorted(paths, key=key)


def read_pages(path: Path) -> Iterator[Page]:
    """Upright, and decoded one at a time."""
    try:
        with path.open("rb") as file:
            yield from decode_pages(file if file.seekable() else BytesIO(file.read()), str(path))
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from None


def read_image(path: Path) -> np.ndarray:
    """The first page: gray or BGR, at the file's depth and turned as its EXIF says."""
    return next(read_pages(path)).image


def decode_image(data: bytes, name: str, upright: bool = True) -> np.ndarray:
    """As `read_image`; `name` is for errors."""
    return next(decode_pages(BytesIO(data), name, upright)).image
