"""Labelled sets and labels files on disk."""

import codecs
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict, TypeVar

import cv2
import msgspec
from numpy.typing import NDArray

from sfg_stream.errors import InputError
from sfg_stream.scoring.matching import Contours
from sfg_stream.scoring.tally import Score, Tally

_IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}

# Scoring takes a point per pixel of length, so a wild coordinate would exhaust memory.
_Coordinate = Annotated[float, msgspec.Meta(ge=-1e5, le=1e5)]
_Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]
_Document = TypeVar("_Document")


class _Optional(TypedDict, total=False):
    closed: bool
    figure: Literal["left", "right", "unknown"]
    p_occlusion: _Probability | None


class _Polyline(_Optional):
    points: list[tuple[_Coordinate, _Coordinate]]


class _TrueContour(_Polyline):
    owner: list[float]


class _LabelledContour(_Polyline):
    p_left: _Probability


class _Truth(msgspec.Struct):
    contours: list[_TrueContour]


class _LabelsLine(msgspec.Struct):
    name: str
    contours: msgspec.Raw  # decoded when its frame's turn comes


class LabelledSet:
    """A folder with `images/` and `truth/`, and perhaps `edges/`, matched by file stem.

    `images` is sorted by name, and `edges` is that folder or None.
    """

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        for needed in (self.folder, self.folder / "images", self.folder / "truth"):
            if not needed.is_dir():
                raise InputError(f"{needed}: no such folder; a labelled set has images/ and truth/")
        self.images = sorted(
            path
            for path in (self.folder / "images").iterdir()
            if path.suffix.lower() in _IMAGE_SUFFIXES and not path.name.startswith(".")
        )
        self.edges = self.folder / "edges" if (self.folder / "edges").is_dir() else None
        self._check_pairing()

    def truth(self, image: Path) -> Contours:
        """The image's true contours, each with `points` and one `owner` per point."""
        path = self._truth_path(image)
        contours = _decode(_read(path), _Truth, str(path)).contours
        for index, contour in enumerate(contours):
            points, owners = contour["points"], contour["owner"]
            if len(points) != len(owners):
                raise InputError(f"{path}: contour {index} has {len(points)} points but {len(owners)} owners")
            if not set(owners) <= {-1, 0, 1}:
                raise InputError(f"{path}: contour {index} has an owner other than 1 (left), -1 (right) or 0 (unknown)")
        return contours

    def gray(self, image: Path) -> NDArray:
        """The image as `Tally.add` takes it."""
        pixels = cv2.imread(str(image), cv2.IMREAD_GRAYSCALE)
        if pixels is None:
            raise InputError(f"{image}: not a readable image")
        return pixels

    def _truth_path(self, image: Path) -> Path:
        return self.folder / "truth" / f"{image.stem}.json"

    def _check_pairing(self) -> None:
        if not self.images:
            raise InputError(f"{self.folder / 'images'}: no images")
        stems = Counter(image.stem for image in self.images)
        for image in self.images:
            if stems[image.stem] > 1:
                raise InputError(f"{image}: another image has the same stem, so they would share one truth file")
            if not self._truth_path(image).is_file():
                raise InputError(f"{self._truth_path(image)}: no such file; every image needs its truth")


def score_files(pairs: Iterable[tuple[Path | str, Path | str]], video: bool = False) -> Score:
    """One score over all the (set folder, labels file) pairs. With `video`, each pair is a clip."""
    tally = Tally(video)
    for folder, labels in pairs:
        labelled_set, frames = LabelledSet(folder), _frames_by_stem(Path(labels))
        for image in labelled_set.images:
            if image.stem not in frames:
                raise InputError(f"{labels}: no line is named {image.name}")
            contours = _decode(frames[image.stem], list[_LabelledContour], f"{labels}, contours of {image.name}")
            tally.add(labelled_set.truth(image), contours, labelled_set.gray(image))
        tally.cut()
    return tally.score()


def _frames_by_stem(path: Path) -> dict[str, msgspec.Raw]:
    lines = enumerate(_read(path).splitlines(), start=1)
    frames = (_decode(line, _LabelsLine, f"{path}, line {number}") for number, line in lines if line.strip())
    return {Path(frame.name).stem: frame.contours for frame in frames}


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _decode(text: Any, schema: type[_Document], place: str) -> _Document:
    try:
        return msgspec.json.decode(text, type=schema)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{place}: {error}") from error
