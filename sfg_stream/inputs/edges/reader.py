"""One way in for every kind of supplied edges."""

import io
import logging
import math
from pathlib import Path
from tokenize import TokenError
from typing import Any

import msgspec
import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.inputs.edges import outlines, pictures
from sfg_stream.inputs.edges.kinds import Kind, guess_kind, trace_picture
from sfg_stream.inputs.image_files import IMAGE_SUFFIXES
from sfg_stream.messages import SuppliedEdges
from sfg_stream.vision.limits import MAX_MESSAGE_BYTES

log = logging.getLogger(__name__)

Size = tuple[int, int]


class EdgeReader:
    """Reads the edges of one source's frames.

    `kind` says what its pictures are. Without it each is judged by its looks, and if the frames are `related`, one
    that could be either is taken for what the last one was.
    """

    def __init__(self, kind: Kind | None = None, related: bool = True) -> None:
        self._kind, self._related = kind, related
        self._usual: Kind | None = None
        self._warned = False

    def __call__(self, edges: Any, size: Size) -> SuppliedEdges:
        """From a path, an encoded image, an array, JSON's content or a list of lines, for a frame of `size`."""
        where = f"the edges {edges}" if isinstance(edges, str | Path) else "the edges"
        try:
            supplied = self._read_file(Path(edges), size) if isinstance(edges, str | Path) else self._read(edges, size)
        except OSError as error:
            raise InputError(f"can't read {where}: {error.strerror}") from None
        except RecursionError:
            raise InputError(f"{where}: the lists are nested too deeply") from None
        except (ValueError, TypeError, OverflowError, TokenError, msgspec.MsgspecError) as error:
            raise InputError(f"{where}: {error}") from None
        self._warn_if_outside(supplied.lines.points, size, where)
        return supplied

    def _read_file(self, path: Path, size: Size) -> SuppliedEdges:
        if path.stat().st_size > MAX_MESSAGE_BYTES:
            raise InputError(f"the file is past the limit of {MAX_MESSAGE_BYTES // 2**20} MB")
        data = path.read_bytes()
        if not data:
            raise InputError('the file is empty; a frame without contours is {"contours": []}')
        if path.suffix.lower() == ".npy":
            return self._read(_load_array(data), size)
        return self._read(data, size) if path.suffix.lower() in IMAGE_SUFFIXES else outlines.from_json(data, size)

    def _read(self, edges: Any, size: Size) -> SuppliedEdges:
        if hasattr(edges, "__array__") or hasattr(edges, "__array_interface__"):
            edges = np.asarray(edges)
        picture = pictures.decode(edges, size) if isinstance(edges, bytes) else pictures.from_arrays(edges, size)
        if picture is None:
            return outlines.from_objects(edges, size)
        if picture.low == picture.high:
            return outlines.from_objects([], size)
        kind = picture.kind or self._kind or guess_kind(picture, self._usual)
        self._usual = kind if self._related else None
        return trace_picture(picture, kind)

    def _warn_if_outside(self, points: np.ndarray, size: Size, where: str) -> None:
        """Lines may leave the frame, but when many do they were probably drawn at another size."""
        x, y = points.T
        outside = np.count_nonzero((x < -1) | (y < -1) | (x > size[0]) | (y > size[1]))
        if outside > len(points) / 4 and not self._warned:
            self._warned = True
            share = 100 * outside / len(points)
            log.warning("%s: %.0f%% of the points lie outside the %dx%d frame; check their size", where, share, *size)


def to_edges(edges: Any, size: Size, kind: Kind | None = None) -> SuppliedEdges:
    """One frame's edges, in any form that `EdgeReader` takes. `size` is the frame's (width, height)."""
    return EdgeReader(kind)(edges, size)


def _load_array(data: bytes) -> np.ndarray:
    """As `numpy.load`, which would first allocate whatever size the header claims."""
    file = io.BytesIO(data)
    formats = np.lib.format
    read_header = formats.read_array_header_1_0 if formats.read_magic(file) == (1, 0) else formats.read_array_header_2_0
    shape, by_column, dtype = read_header(file)
    return np.frombuffer(data, dtype, math.prod(shape), file.tell()).reshape(shape, order="F" if by_column else "C")
