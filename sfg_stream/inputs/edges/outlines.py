"""Edges given as points: JSON, lists of arrays, and what `cv2.findContours` returns."""

from collections.abc import Mapping, Sequence
from itertools import chain
from numbers import Real
from typing import Any

import msgspec
import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.inputs.annotations.shapes import (
    Id,
    Size,
    check_coordinates,
    check_size,
    read_each,
    to_numbers,
    to_points,
    to_struct,
)
from sfg_stream.messages import SuppliedEdges
from sfg_stream.messages.contours import Contour
from sfg_stream.messages.labels import Labels
from sfg_stream.vision.arrays import offsets_of
from sfg_stream.vision.limits import check_contour_size
from sfg_stream.vision.polylines import Polylines


class Line(msgspec.Struct, gc=False):
    points: Any
    id: Id = None
    closed: bool | None = None
    """Left out, a line is closed if it comes back to its first point."""


class _PlainLine(Line, gc=False):
    points: list[tuple[float, float]]


class _Sized(msgspec.Struct, kw_only=True):
    width: int | None = None
    height: int | None = None

    def check(self, size: Size) -> None:
        check_size((self.width or size[0], self.height or size[1]), size)


class _PlainDocument(_Sized):
    contours: list[_PlainLine]


def parse_plain_json(data: bytes) -> _PlainDocument | None:
    """The documented form is decoded several times faster than JSON in general."""
    try:
        return msgspec.json.decode(data, type=_PlainDocument)
    except (msgspec.MsgspecError, UnicodeError):
        return None


def from_objects(edges: Any, size: Size) -> SuppliedEdges:
    if isinstance(edges, _PlainDocument):
        edges.check(size)
        counts = [len(line.points) for line in edges.contours]
        numbers = chain.from_iterable(chain.from_iterable(line.points for line in edges.contours))
        return _assemble(edges.contours, np.fromiter(numbers, float, 2 * sum(counts)).reshape(-1, 2), counts, size)
    if isinstance(edges, Labels):
        check_size(edges.size, size)
        edges = edges.contours
    if isinstance(edges, Polylines):
        ids = edges.id.tolist() if hasattr(edges, "id") else list(range(len(edges)))
        return SuppliedEdges(Polylines(edges.points.copy(), edges.offsets.copy(), edges.closed.copy()), ids)
    return from_lines(read_lines(edges, size), size)


def read_lines(edges: Any, size: Size) -> list[Line]:
    entries = _entries(edges, size)
    check_contour_size(len(entries), 0, 0)
    return read_each("contour", _line, entries)


def from_lines(lines: list[Line], size: Size) -> SuppliedEdges:
    counts = [len(line.points) for line in lines]
    check_contour_size(0, sum(counts), 0)
    return _assemble(lines, np.concatenate([np.zeros((0, 2)), *(line.points for line in lines)]), counts, size)


def _entries(edges: Any, size: Size) -> Sequence[Any] | np.ndarray:
    """One item per contour."""
    if isinstance(edges, Mapping):
        msgspec.convert(dict(edges), _Sized, strict=False).check(size)
        if "points" in edges:
            return [edges]
        if not _is_list(edges.get("contours")):
            raise InputError('expected a list under "contours", or a file of LabelMe or COCO')
        return edges["contours"]
    if isinstance(edges, Contour):
        return [edges]
    if not _is_list(edges):
        raise InputError(f"expected an image, a list of contours or a path, not {type(edges).__name__}")
    if _has_hierarchy(edges):
        return edges[0]
    is_one_line = len(edges) and (_is_point(edges[0]) or _is_from_opencv(edges))
    return [edges] if is_one_line else edges


def _is_list(value: Any) -> bool:
    return value.ndim > 0 if isinstance(value, np.ndarray) else isinstance(value, list | tuple)


def _is_point(value: Any) -> bool:
    return _is_list(value) and len(value) == 2 and isinstance(value[0], Real)


def _is_from_opencv(points: Any) -> bool:
    return isinstance(points, np.ndarray) and points.shape[1:] == (1, 2)


def _has_hierarchy(edges: Any) -> bool:
    if not (isinstance(edges, list | tuple) and len(edges) == 2 and isinstance(edges[0], list | tuple)):
        return False
    return edges[1] is None or getattr(edges[1], "shape", None) == (1, len(edges[0]), 4)


def _line(entry: Any) -> Line:
    if isinstance(entry, Contour):
        return Line(entry.points, entry.id, entry.closed)
    line = to_struct(entry, Line) if isinstance(entry, Mapping) else Line(entry)
    points = to_numbers(line.points)
    if _is_from_opencv(points):
        points, line.closed = points[:, 0], line.closed is not False
    line.points = to_points(points)
    return line


def _assemble(lines: Sequence[Line], points: np.ndarray, sizes: list[int], size: Size) -> SuppliedEdges:
    """Leave out the lines without points, and the last point of a ring that repeats its first."""
    offsets = offsets_of(sizes)
    check_coordinates(points, offsets, size)
    kept = np.flatnonzero(sizes)
    counts, first, last = np.diff(offsets)[kept], offsets[kept], offsets[kept + 1] - 1
    # None becomes NaN, which is neither 0 nor 1.
    told = np.array([line.closed for line in lines], float)[kept]
    repeats = (points[first] == points[last]).all(axis=1) & (counts > 3) & (told != 0)
    closed = repeats | ((told == 1) & (counts > 2))
    points = np.delete(points, last[repeats], axis=0) if repeats.any() else points
    ids = [index if line.id is None else line.id for index, line in enumerate(lines) if sizes[index]]
    return SuppliedEdges(Polylines(points.astype(np.float32), offsets_of(counts - repeats), closed), ids)
