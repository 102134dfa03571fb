"""Scoring labels that are already made, by us or by another program."""

import codecs
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal, TypedDict

import msgspec

from sfg_stream.errors import InputError
from sfg_stream.inputs.image_files import read_image
from sfg_stream.scoring.files import (
    TRUTH_FOLDERS,
    Footage,
    LabelledSet,
    Line,
    Polyline,
    check_scorable,
    decode_json,
    open_file,
    sets_in,
)
from sfg_stream.scoring.tally import Score, Tally, Truth
from sfg_stream.vision.images import size_of, to_gray
from sfg_stream.vision.pixels import PixelConverter

_Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]


class _ContourOptions(Polyline, total=False):
    id: int | str
    figure: Literal["left", "right", "unknown"]
    p_occlusion: _Probability | None


class _Contour(_ContourOptions):
    p_left: _Probability


class _Region(TypedDict):
    id: int
    outline: list[Line]


class _Pair(TypedDict):
    front: int
    behind: int


class _LineOptions(TypedDict, total=False):
    reset: bool
    regions: list[_Region]
    order: list[_Pair]


class _LabelsLine(_LineOptions):
    contours: list[_Contour]


class _Named(msgspec.Struct):
    name: str


def pair_with_labels(folder: Path, labels: Path) -> list[tuple[Path, Path]]:
    """What `score_files` takes. For a folder of clips, `labels` is a folder with CLIP.jsonl for each."""
    clips = [clip.folder for clip in sets_in(folder)]
    if labels.is_dir():
        return [(clip, labels / f"{clip.stem if clip.is_file() else clip.absolute().name}.jsonl") for clip in clips]
    if len(clips) > 1:
        raise InputError(f"{folder} holds {len(clips)} sets, so its labels should be a folder with NAME.jsonl for each")
    return [(clips[0], labels)]


def score_files(pairs: Iterable[tuple[Path | str, Path | str]], video: bool = False, published: bool = False) -> Score:
    """One score over all the (set, labels file) pairs. With `video`, each pair is a clip."""
    tally, kinds = Tally(video), [kind for kind in TRUTH_FOLDERS if published or kind != "annotators"]
    for path, labels in pairs:
        clip = Footage(Path(path)) if Path(path).is_file() else LabelledSet(path, needs_truth=False)
        check_scorable(clip, kinds, video)
        with open_file(Path(labels)) as file:
            if isinstance(clip, Footage):
                for text, place in _lines(file):
                    tally.add_line(Truth(), decode_json(text, _LabelsLine, place))
            else:
                starts = _line_starts(file)
                for image in clip.images:
                    gray = to_gray(PixelConverter()(read_image(image)))
                    tally.add_line(clip.known(image, size_of(gray), kinds), _line_of(image, file, starts), gray)
        tally.cut()
    return tally.score()


def _lines(file: BinaryIO) -> Iterator[tuple[bytes, str]]:
    """Those that aren't blank, each with its place for an error."""
    for number, text in enumerate(file, start=1):
        if text.removeprefix(codecs.BOM_UTF8).strip():
            yield text, f"{file.name}, line {number}"


def _line_starts(file: BinaryIO) -> dict[str, list[int]]:
    """By the stem of the frame's name."""
    starts: dict[str, list[int]] = {}
    for text, place in _lines(file):
        starts.setdefault(Path(decode_json(text, _Named, place).name).stem, []).append(file.tell() - len(text))
    return starts


def _line_of(image: Path, file: BinaryIO, starts: dict[str, list[int]]) -> Mapping[str, Any]:
    found = starts.get(image.stem, [])
    if len(found) != 1:
        raise InputError(f"{file.name}: {'more than one' if found else 'no'} line is named {image.name}")
    file.seek(found[0])
    return decode_json(file.readline(), _LabelsLine, f"{file.name}, the line of {image.name}")
