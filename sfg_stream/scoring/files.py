"""Labelled sets on disk, and footage that has no truth."""

import codecs
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Annotated, BinaryIO, TypedDict, TypeVar

import msgspec
from numpy.typing import NDArray

from sfg_stream.errors import InputError
from sfg_stream.inputs.annotations.pictures import decode
from sfg_stream.inputs.image_files import images_in, read_image
from sfg_stream.inputs.video_decoding import VideoFile
from sfg_stream.plugin import Capture, Unreadable
from sfg_stream.scoring.matching import Contours
from sfg_stream.scoring.published import read_drawings
from sfg_stream.scoring.tally import Truth

# Scoring takes a point per pixel of length, so a wild coordinate would exhaust memory.
_Coordinate = Annotated[float, msgspec.Meta(ge=-1e5, le=1e5)]
Line = list[tuple[_Coordinate, _Coordinate]]
_Document = TypeVar("_Document")

TRUTH_FOLDERS = {"truth": ".json", "disparity": ".png", "objects": ".png", "order": ".json", "annotators": ".npz"}
"""The folders that can hold a set's truth, each with the suffix of its files."""
_DISPARITY_UNITS = 64  # in a pixel


class _MayBeClosed(TypedDict, total=False):
    closed: bool


class Polyline(_MayBeClosed):
    points: Line


class _TrueContour(Polyline):
    owner: list[float]


class _TruthFile(msgspec.Struct):
    contours: list[_TrueContour]


class LabelledSet:
    """A folder with `images/`, and further folders whose files are matched to the images by stem.

    `images` is in the order that `sfg run` reads them, and `edges` is that folder or None.
    """

    def __init__(self, folder: Path | str, needs_truth: bool = True) -> None:
        self.folder = Path(folder)
        for needed in (self.folder, self.folder / "images", *([self.folder / "truth"] if needs_truth else [])):
            if not needed.is_dir():
                raise InputError(f"{needed}: no such folder; a labelled set has images/ and truth/")
        self.images = images_in(self.folder / "images")
        self.edges = self.folder / "edges" if (self.folder / "edges").is_dir() else None
        self.kinds = {kind for kind in TRUTH_FOLDERS if any(self._path(kind, image).is_file() for image in self.images)}
        """The folders that have truth for at least one image."""
        self._check_pairing()

    def __len__(self) -> int:
        return len(self.images)

    def captures(self, first: int = 0, step: int = 1) -> Iterator[Capture]:
        for index in range(first, len(self), step):
            yield Capture(read_image(self.images[index]), name=self.images[index].name, seq=index)

    def known(self, image: Path, size: tuple[int, int], kinds: Collection[str]) -> Truth:
        """All that the folders in `kinds` say of an image of this size."""
        paths = {kind: path for kind in kinds if (path := self._path(kind, image)).is_file()}
        return Truth(
            contours=self.truth(image) if "truth" in paths else None,
            disparity=_numbers(paths["disparity"], size) / _DISPARITY_UNITS if "disparity" in paths else None,
            objects=_numbers(paths["objects"], size) if "objects" in paths else None,
            order=_read_json(paths["order"], list[tuple[int, int]]) if "order" in paths else None,
            drawings=read_drawings(self.folder, image) if "annotators" in kinds else None,
        )

    def truth(self, image: Path) -> Contours:
        """The image's true contours, each with `points` and one `owner` per point."""
        path = self._path("truth", image)
        contours = _read_json(path, _TruthFile).contours
        for index, contour in enumerate(contours):
            points, owners = contour["points"], contour["owner"]
            if len(points) != len(owners):
                raise InputError(f"{path}: contour {index} has {len(points)} points but {len(owners)} owners")
            if not set(owners) <= {-1, 0, 1}:
                raise InputError(f"{path}: contour {index} has an owner other than 1 (left), -1 (right) or 0 (unknown)")
        return contours

    def _path(self, kind: str, image: Path) -> Path:
        return self.folder / kind / f"{image.stem}{TRUTH_FOLDERS[kind]}"

    def _check_pairing(self) -> None:
        if not self.images:
            raise InputError(f"{self.folder / 'images'}: no images")
        stems = Counter(image.stem for image in self.images)
        for image in self.images:
            if stems[image.stem] > 1:
                raise InputError(f"{image}: another image has the same stem, so they would share one truth file")
            if (path := self._path("truth", image)).parent.is_dir() and not path.is_file():
                raise InputError(f"{path}: no such file; every image needs its truth")


class Footage:
    """A video file in the place of a set. It has no truth, so only the steadiness of its labels can be scored."""

    kinds: frozenset[str] = frozenset()

    def __init__(self, path: Path) -> None:
        self.folder = path
        """The file itself, under the name by which a set is known."""
        with closing(VideoFile(path)) as video:
            self._length = video.expected_frames or 0

    def __len__(self) -> int:
        """An estimate."""
        return self._length

    def captures(self, first: int = 0, step: int = 1) -> Iterator[Capture]:
        with closing(VideoFile(self.folder)) as video:
            for capture in islice(video.frames(), first, None, step):
                if isinstance(capture, Unreadable):
                    raise InputError(capture.cause)
                yield capture

    def known(self, image: Path, size: tuple[int, int], kinds: Collection[str]) -> Truth:
        return Truth()


Clip = LabelledSet | Footage


def sets_in(path: Path) -> list[Clip]:
    """The video file, the folder itself or, if it is a folder of clips, each of them."""
    if path.is_file():
        return [Footage(path)]
    is_many = path.is_dir() and not _looks_like_a_set(path)
    clips = (
        [clip for clip in sorted(path.iterdir()) if clip.name[0] != "." and _looks_like_a_set(clip)] if is_many else []
    )
    return [LabelledSet(folder, needs_truth=False) for folder in clips or [path]]


def check_scorable(clip: Clip, kinds: Collection[str], video: bool) -> None:
    """Raise InputError unless there is truth of one of these kinds, or a frame before to compare with."""
    if "annotators" in kinds and "annotators" not in clip.kinds:
        raise InputError(f"{clip.folder} has no annotators/ folder with a file for each image, which --published needs")
    if video or not clip.kinds.isdisjoint(kinds):
        return
    if isinstance(clip, Footage):
        raise InputError(f"{clip.folder} is not a folder; to score a video file, add --video")
    raise InputError(
        f"{clip.folder / 'truth'}: no such folder; without it, a set is scored only by disparity/, by objects/ with"
        " --regions, by order/ with --objects, or with --video"
    )


def _looks_like_a_set(folder: Path) -> bool:
    return (folder / "images").is_dir() or (folder / "truth").is_dir()


def _numbers(path: Path, size: tuple[int, int]) -> NDArray:
    """A picture's levels, palette indices or colours."""
    with open_file(path) as file:
        try:
            return decode(file.read(), size).values
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


def _read_json(path: Path, schema: type[_Document]) -> _Document:
    with open_file(path) as file:
        return decode_json(file.read(), schema, str(path))


def open_file(path: Path) -> BinaryIO:
    if path.is_fifo():
        raise InputError(f"{path}: a pipe can't be read twice; save it to a file first")
    try:
        return path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def decode_json(text: bytes, schema: type[_Document], place: str) -> _Document:
    try:
        return msgspec.json.decode(text.removeprefix(codecs.BOM_UTF8), type=schema)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{place}: {error}") from error
