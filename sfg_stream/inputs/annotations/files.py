"""Finding each frame's annotations in a file or a folder."""

import logging
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Generic

from sfg_stream.config import SourceConfig
from sfg_stream.errors import InputError
from sfg_stream.inputs.annotations.coco import Coco
from sfg_stream.inputs.annotations.names import FrameIndex
from sfg_stream.inputs.annotations.reader import SUFFIXES, Loaded, Reader, Result
from sfg_stream.inputs.annotations.shapes import Size
from sfg_stream.inputs.image_files import IMAGE_SUFFIXES
from sfg_stream.messages.header import Header

log = logging.getLogger(__name__)

# Annotation tools save their JSON beside a picture of the same name, and text beside a picture is more likely a note.
_RANKS = {".json": 0, ".txt": 2}
_PICTURE_RANK = 1


class FrameFiles(Generic[Result]):
    """One file for every frame, a COCO file with an entry for each, or a folder with a file for each."""

    unlisted_is_empty = False
    """Whether a frame that a COCO file doesn't have among its images is empty, rather than missing."""

    def __init__(self, path: Path, source: SourceConfig, read: Reader[Result]) -> None:
        self._path, self._frames, self._read = path, Path(str(source.uri)), read
        self._if_missing = source.missing_edges
        if not path.exists():
            raise InputError(f"the {read.noun} {path} don't exist")
        self._files = self._list_folder() if path.is_dir() else []
        self._folder: FrameIndex[Path] = FrameIndex()
        for file in self._files:
            self._folder.add(file, _spelt(file.stem))
        self._start = source.edges_start or int(self._is_ultralytics_video())
        self._shared: tuple[Size, Result] | None = None
        self._seems_matched = False

    def __call__(self, header: Header) -> Result | None:
        """None leaves the frame to the detector."""
        found = self._find(header)
        if found is not None or self._if_missing == "detect":
            return found
        if self._if_missing == "empty" or self._is_empty(header):
            return self._read([], header.size)
        raise InputError(f"{self._lacks(header)}; to go on without, set source.missing_edges to empty or detect")

    def _find(self, header: Header) -> Result | None:
        """None if there is no entry for the frame."""
        number = header.seq + self._start
        if self._files:
            found: Path | Loaded | None = self._file_for(header.name, number)
        elif self._coco is None or self._is_for_any_frame(self._coco, header):
            if self._shared is None or self._shared[0] != header.size:
                self._shared = header.size, self._read(self._loaded, header.size)
            return self._shared[1]
        else:
            image = self._coco.find(header.name, number)
            found = Loaded(self._path, image) if image else None
        if found is None:
            return None
        self._seems_matched = True
        return self._read(found, header.size, header.name)

    def _is_empty(self, header: Header) -> bool:
        """Whether a frame without an entry has nothing in it, as YOLO and COCO's results leave out such frames."""
        is_yolo = sum(file.suffix.lower() == ".txt" for file in self._files) > len(self._files) / 2
        if not (is_yolo or (self._coco and (self.unlisted_is_empty or not self._coco.lists_images))):
            return False
        if self._seems_matched:
            return True
        index = self._coco.index if self._coco else self._folder
        if header.name and self._frame_names:
            self._seems_matched = any(index.find(name) for name in self._frame_names)
        elif header.name or index.is_numbered:
            # The frames to come aren't known, so a mismatch can't be told from an empty start.
            log.warning("%s; taking frames without one to have no %s", self._lacks(header), self._read.noun)
            self._seems_matched = True
        return self._seems_matched

    def _lacks(self, header: Header) -> str:
        """What is missing, for an error."""
        number = header.seq + self._start
        wanted = f"with the stem of {header.name}" if header.name else f"numbered {number}, for frame {header.seq}"
        hint = "" if header.name or number else "; if they count from 1, set source.edges_start=1"
        return f"{self._path} has no {f'{self._read.noun} file' if self._files else 'image'} {wanted}{hint}"

    @cached_property
    def _loaded(self) -> Loaded:
        return self._read.load(self._path)

    @property
    def _coco(self) -> Coco | None:
        return self._loaded.content if not self._files and isinstance(self._loaded.content, Coco) else None

    def _is_for_any_frame(self, coco: Coco, header: Header) -> bool:
        """A file about one image is like any other file, unless there are other images to tell that one from."""
        if len(coco.images) != 1:
            return False
        return coco.images[0].id is None or (self._frames.is_file() if header.name else coco.lists_images)

    @cached_property
    def _frame_names(self) -> list[str]:
        """The images that the source's frames are among, if they are files."""
        is_among_files = self._frames.suffix.lower() in IMAGE_SUFFIXES or "*" in self._frames.name
        folder = self._frames.parent if is_among_files else self._frames
        return [_spelt(path.name) for path in folder.glob("*") if path.suffix.lower() in IMAGE_SUFFIXES]

    def _file_for(self, name: str, number: int) -> Path | None:
        paths = sorted(self._folder.find(name, number), key=_rank)
        if len(paths) > 1 and _rank(paths[0]) == _rank(paths[1]):
            raise InputError(f"both {paths[0]} and {paths[1].name} match frame {name or number}; remove one of them")
        return paths[0] if paths else None

    def _list_folder(self) -> list[Path]:
        try:
            paths = sorted(self._path.iterdir())
        except OSError as error:
            raise InputError(f"can't read the {self._read.noun} {self._path}: {error.strerror}") from None
        here, frames = self._path.resolve(), self._frames.resolve()
        frame_pattern = "*" if here == frames else frames.name if here == frames.parent else None

        def is_frame(path: Path) -> bool:
            is_source = frame_pattern and (path.name == frame_pattern or path.match(frame_pattern))
            return bool(is_source) and path.suffix.lower() in IMAGE_SUFFIXES

        files = [
            path for path in paths if path.suffix.lower() in SUFFIXES and path.name[0] != "." and not is_frame(path)
        ]
        if not files:
            expected = "JSON, YOLO, image or .npy files named as the frames are"
            raise InputError(f"{self._path} holds no {self._read.noun}: expected {expected}")
        return files

    def _is_ultralytics_video(self) -> bool:
        """It saves the frames of clip.mp4 as clip_1.txt and so on, counting from 1."""
        saved = re.compile(re.escape(self._frames.stem) + r"_[1-9]\d*\.txt")
        return all(saved.fullmatch(file.name) for file in self._files) and bool(self._files)


def _rank(path: Path) -> int:
    return _RANKS.get(path.suffix.lower(), _PICTURE_RANK)


def _spelt(file_name: str) -> str:
    """As a frame's name is, if it isn't UTF-8."""
    return os.fsencode(file_name).decode(errors="replace")
