"""Each frame's depth picture or right view, from a file or a folder."""

import logging
import os
import re
from bisect import bisect_left
from collections import deque
from pathlib import Path, PurePath

import numpy as np

from sfg_stream.config import SourceConfig
from sfg_stream.errors import InputError, describe
from sfg_stream.inputs.annotations.names import FrameIndex
from sfg_stream.inputs.bag_files import is_bag
from sfg_stream.inputs.depth.timeline import Timeline
from sfg_stream.inputs.image_files import IMAGE_SUFFIXES, read_pages
from sfg_stream.messages.header import NANOSECONDS, Header

log = logging.getLogger(__name__)

NOUNS = {"depth": "depth", "right": "right view"}
_SUFFIXES = {*IMAGE_SUFFIXES, ".npy"}
# Seconds with a fraction, as TUM's files are named, or nanoseconds since 1970, as EuRoC's are.
_TIME = re.compile(r"(\d+\.\d{3,})|(\d{19})")
_NEIGHBOURS = 4


def is_files(name: str) -> bool:
    """Otherwise it is a video, a camera, a stream or a topic."""
    if os.path.isdir(name):  # noqa: PTH112 (Path raises on a long URL)
        return not is_bag(Path(name))
    return "://" not in name and PurePath(name).suffix.lower() in _SUFFIXES


class PictureFiles:
    """One picture for every frame, a stack of them in one file, or a folder with a file for each frame."""

    def __init__(self, role: str, source: SourceConfig) -> None:
        self._role, self._source, self._path = role, source, Path(getattr(source, role))
        self._whole = None if self._path.is_dir() else _read(self._path)
        files = [] if self._whole is not None else _files_in(self._path)
        if self._whole is None and not files:
            raise InputError(f"{self._path} holds no {NOUNS[role]}: expected images or .npy files named as the frames")
        if source.uri and self._path.resolve() == Path(source.uri).resolve():
            raise InputError(f"{self._path} is the source itself, so it can't be its {NOUNS[role]} too")
        self._index: FrameIndex[Path] = FrameIndex()
        for file in files:
            self._index.add(file, os.fsencode(file.stem).decode(errors="replace"))
        self._timed = sorted((when, file) for file in files if (when := _time_in(file.name)) is not None)
        self._has_matched = False
        self._frame_times: deque[float] = deque(maxlen=2 * _NEIGHBOURS)
        is_tum = role == "depth" and self._timed and (self._path.parent / "depth.txt").exists()
        if is_tum and source.depth_scale is None:
            log.warning("%s is read as millimetres; TUM's sets need --set source.depth_scale=5000", self._path)

    def __call__(self, header: Header) -> np.ndarray | None:
        if self._whole is not None:
            is_stack = self._whole.ndim == 4 or (self._whole.ndim == 3 and self._whole.shape[2] > 4)
            return self._whole if not is_stack else self._whole[header.seq] if header.seq < len(self._whole) else None
        number = header.seq + self._source.edges_start
        when = _time_in(header.name) if header.name else header.stamp.seconds
        file = self._file_for(header.name, number, when)
        if file is None and not (self._has_matched or self._may_match_later(header.name, when)):
            wanted = f"with the stem of {header.name}" if header.name else f"numbered {number}"
            hint = "" if header.name or number else "; if they count from 1, set source.edges_start=1"
            raise InputError(f"{self._path} has no {NOUNS[self._role]} file {wanted}{hint}")
        self._has_matched = True
        return _read(file) if file else None

    def _file_for(self, name: str, number: int, when: float | None) -> Path | None:
        # The digits after a time's point are no frame number.
        files = self._index.find(name, None if self._timed else number)
        if len(files) > 1:
            raise InputError(f"both {files[0]} and {files[1].name} match frame {name or number}; remove one of them")
        if files or when is None:
            return files[0] if files else None
        after = bisect_left(self._timed, when, key=lambda entry: entry[0])
        neighbours: Timeline[Path] = Timeline(self._role, self._source.pair_within, self._frame_times)
        return neighbours.read_for(when, iter(self._timed[max(0, after - _NEIGHBOURS) :][: _NEIGHBOURS * 2]))

    def _may_match_later(self, name: str, when: float | None) -> bool:
        """Tells a second camera that started late from a folder that belongs to other frames."""
        if self._timed and when is not None and abs(self._timed[0][0] - when) < 60:
            return True
        frames = Path(self._source.uri or "")
        others = _files_in(frames) if name and self._source.uri and frames.is_dir() else []
        return any(self._index.find(other.name) for other in others)


def _files_in(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if path.suffix.lower() in _SUFFIXES and path.name[0] != ".")
    except OSError as error:
        raise InputError(f"can't read {folder}: {error.strerror}") from None


def _time_in(name: str) -> float | None:
    found = _TIME.fullmatch(PurePath(name).stem)
    return found and (float(found[1]) if found[1] else int(found[2]) / NANOSECONDS)


def _read(path: Path) -> np.ndarray:
    if path.suffix.lower() != ".npy":
        pages = [page.image for page in read_pages(path)]
        if any(page.shape != pages[0].shape for page in pages):
            raise InputError(f"the pages of {path} differ in size")
        return pages[0] if len(pages) == 1 else np.stack(pages)
    try:
        return np.asarray(np.lib.format.open_memmap(path, "r"))
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"can't read {path}: {getattr(error, 'strerror', None) or describe(error)}") from None
