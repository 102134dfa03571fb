"""Labelled sets and labels files on disk."""

import codecs
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, BinaryIO, Literal, TypedDict, TypeVar

import msgspec
from numpy.typing import NDArray

from sfg_stream.errors import InputError
from sfg_stream.inputs.image_files import images_in, read_image
from sfg_stream.scoring.matching import Contours
from sfg_stream.scoring.tally import Score, Tally
from sfg_stream.vision.images import to_gray
from sfg_stream.vision.pixels import PixelConverter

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


class _Named(msgspec.Struct):
    name: str


class _LabelsLine(msgspec.Struct):
    contours: list[_LabelledContour]


class LabelledSet:
    """A folder with `images/` and `truth/`, and perhaps `edges/`, matched by file stem.

    `images` is in the order that `sfg run` reads them, and `edges` is that folder or None.
    """

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        for needed in (self.folder, self.folder / "images", self.folder / "truth"):
            if not needed.is_dir():
                raise InputError(f"{needed}: no such folder; a labelled set has images/ and truth/")
        self.images = images_in(self.folder / "images")
        self.edges = self.folder / "edges" if (self.folder / "edges").is_dir() else None
        self._check_pairing()

    def truth(self, image: Path) -> Contours:
        """The image's true contours, each with `points` and one `owner` per point."""
        path = self._truth_path(image)
        with _open(path) as file:
            contours = _decode(file.read(), _Truth, str(path)).contours
        for index, contour in enumerate(contours):
            points, owners = contour["points"], contour["owner"]
            if len(points) != len(owners):
                raise InputError(f"{path}: contour {index} has {len(points)} points but {len(owners)} owners")
            if not set(owners) <= {-1, 0, 1}:
                raise InputError(f"{path}: contour {index} has an owner other than 1 (left), -1 (right) or 0 (unknown)")
        return contours

    def gray(self, image: Path) -> NDArray:
        """The image as `Tally.add` takes it."""
        return to_gray(PixelConverter()(read_image(image)))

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


def sets_in(folder: Path) -> list[LabelledSet]:
    """The folder itself or, if it is a folder of clips, each of them."""
    if folder.is_dir() and not _looks_like_a_set(folder):
        clips = [clip for clip in sorted(folder.iterdir()) if not clip.name.startswith(".") and _looks_like_a_set(clip)]
        if clips:
            return [LabelledSet(clip) for clip in clips]
    return [LabelledSet(folder)]


def pair_with_labels(folder: Path, labels: Path) -> list[tuple[Path, Path]]:
    """What `score_files` takes. For a folder of clips, `labels` is a folder with CLIP.jsonl for each."""
    clips = [clip.folder for clip in sets_in(folder)]
    if labels.is_dir():
        return [(clip, labels / f"{clip.absolute().name}.jsonl") for clip in clips]
    if len(clips) > 1:
        raise InputError(f"{folder} holds {len(clips)} sets, so its labels should be a folder with NAME.jsonl for each")
    return [(clips[0], labels)]


def score_files(pairs: Iterable[tuple[Path | str, Path | str]], video: bool = False) -> Score:
    """One score over all the (set folder, labels file) pairs. With `video`, each pair is a clip."""
    tally = Tally(video)
    for folder, labels in pairs:
        labelled_set = LabelledSet(folder)
        with _open(Path(labels)) as file:
            starts = _line_starts(file)
            for image in labelled_set.images:
                tally.add(labelled_set.truth(image), _contours_of(image, file, starts), labelled_set.gray(image))
        tally.cut()
    return tally.score()


def _looks_like_a_set(folder: Path) -> bool:
    return (folder / "images").is_dir() or (folder / "truth").is_dir()


def _line_starts(file: BinaryIO) -> dict[str, list[int]]:
    """By the stem of the frame's name."""
    starts: dict[str, list[int]] = {}
    for number, line in enumerate(file, start=1):
        if line.removeprefix(codecs.BOM_UTF8).strip():
            name = _decode(line, _Named, f"{file.name}, line {number}").name
            starts.setdefault(Path(name).stem, []).append(file.tell() - len(line))
    return starts


def _contours_of(image: Path, file: BinaryIO, starts: dict[str, list[int]]) -> Contours:
    found = starts.get(image.stem, [])
    if len(found) != 1:
        raise InputError(f"{file.name}: {'more than one' if found else 'no'} line is named {image.name}")
    file.seek(found[0])
    return _decode(file.readline(), _LabelsLine, f"{file.name}, the line of {image.name}").contours


def _open(path: Path) -> BinaryIO:
    if path.is_fifo():
        raise InputError(f"{path}: a pipe can't be read twice; save it to a file first")
    try:
        return path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _decode(text: bytes, schema: type[_Document], place: str) -> _Document:
    try:
        return msgspec.json.decode(text.removeprefix(codecs.BOM_UTF8), type=schema)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{place}: {error}") from error
