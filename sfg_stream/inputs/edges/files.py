"""Finding each frame's edges file."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from sfg_stream.config import SourceConfig
from sfg_stream.errors import InputError
from sfg_stream.inputs.edges.reader import EdgeReader
from sfg_stream.inputs.image_files import IMAGE_SUFFIXES
from sfg_stream.messages import SuppliedEdges
from sfg_stream.messages.header import Header

_SUFFIXES = IMAGE_SUFFIXES | {".json", ".npy"}


class EdgeFiles:
    """A source's `edges`: one file for every frame, or a folder matched to the frames by stem or by number."""

    def __init__(self, source: SourceConfig) -> None:
        self._source, self._path = source, Path(str(source.edges))
        self._read = EdgeReader(source.edges_kind, related=not source.stills)
        self._shared: tuple[tuple[int, int], SuppliedEdges] | None = None
        if not self._path.exists():
            raise InputError(f"the edges {self._path} don't exist")
        self._index = self._list_folder() if self._path.is_dir() else None

    def __call__(self, header: Header) -> SuppliedEdges | None:
        """None leaves the frame to the detector."""
        if self._index is None:
            if self._shared is None or self._shared[0] != header.size:
                self._shared = header.size, self._read(self._path, header.size)
            return self._shared[1]
        name, number = _normal(header.name), header.seq + self._source.edges_start
        paths = (self._index.get(Path(name).stem) or self._index.get(name)) if name else self._index.get(number)
        if not paths:
            return self._missing(header, number)
        # Annotation tools save their JSON beside a picture of the same name.
        path, *others = [path for path in paths if path.suffix.lower() == ".json"] or paths
        if others:
            raise InputError(f"both {path} and {others[0].name} match frame {name or header.seq}; remove one of them")
        return self._read(path, header.size)

    def _list_folder(self) -> dict[str | int, list[Path]]:
        """The files by stem, and by the last number in the stem."""
        frames = Path(str(self._source.uri))
        beside_frames = frames.exists() and self._path.samefile(frames)
        index: dict[str | int, list[Path]] = defaultdict(list)
        try:
            paths = sorted(self._path.iterdir())
        except OSError as error:
            raise InputError(f"can't read the edges {self._path}: {error.strerror}") from None
        for path in paths:
            is_frame = path.suffix.lower() in IMAGE_SUFFIXES and (beside_frames or _same_file(path, frames))
            if path.suffix.lower() in _SUFFIXES and not (path.name.startswith(".") or is_frame):
                index[_normal(path.stem)].append(path)
                for digits in re.findall(r"\d+", path.stem)[-1:]:
                    index[int(digits)].append(path)
        if not index:
            raise InputError(f"{self._path} holds no edges: expected JSON, image or .npy files named as the frames are")
        return index

    def _missing(self, header: Header, number: int) -> SuppliedEdges | None:
        if self._source.missing_edges != "stop":
            return self._read([], header.size) if self._source.missing_edges == "empty" else None
        wanted = f"with the stem of {header.name}" if header.name else f"numbered {number}, for frame {header.seq}"
        counted = "" if header.name or header.seq else "if they count from 1, set source.edges_start=1; "
        raise InputError(
            f"{self._path} has no edges file {wanted}; {counted}to go on without, set source.missing_edges"
            " to empty or detect"
        )


def _normal(name: str) -> str:
    """macOS and Linux spell the same accents differently."""
    return unicodedata.normalize("NFC", name)


def _same_file(path: Path, other: Path) -> bool:
    return path.name == other.name and path.resolve() == other.resolve()
