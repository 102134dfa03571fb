"""Edges given as points: JSON, lists of arrays, and what `cv2.findContours` returns."""

import json
from collections.abc import Mapping, Sequence
from itertools import chain
from numbers import Real
from typing import Annotated, Any

import msgspec
import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.inputs.edges.labelme import outline_of
from sfg_stream.inputs.edges.pictures import check_size
from sfg_stream.messages import SuppliedEdges
from sfg_stream.messages.contours import Contour
from sfg_stream.messages.labels import Labels
from sfg_stream.vision.arrays import offsets_of
from sfg_stream.vision.limits import MAX_CONTOURS, check_contour_size
from sfg_stream.vision.polylines import Polylines

# Past this, float32 no longer tells one pixel from the next.
_FARTHEST = 2**24

_Id = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] | str | None


class _Line(msgspec.Struct, gc=False):
    points: Any
    id: _Id = None
    closed: bool | None = None
    """Left out, a line is closed if it comes back to its first point."""


class _PlainLine(_Line, gc=False):
    points: list[tuple[float, float]]


class _Sized(msgspec.Struct, kw_only=True):
    width: int | None = None
    height: int | None = None
    imageWidth: int | None = None
    imageHeight: int | None = None

    def check(self, size: tuple[int, int]) -> None:
        check_size((self.width or self.imageWidth or size[0], self.height or self.imageHeight or size[1]), size)


class _PlainDocument(_Sized):
    contours: list[_PlainLine]


def from_json(data: bytes, size: tuple[int, int]) -> SuppliedEdges:
    # Each point takes a bracket, and so does each contour. Counting them refuses a huge file without parsing it.
    if len(data) > MAX_CONTOURS:
        contours = data.count(b'"points"')
        check_contour_size(contours, data.count(b"[") - contours - 1, 0)
    try:
        # The documented form is decoded several times faster than JSON in general.
        document = msgspec.json.decode(data, type=_PlainDocument)
    except (msgspec.MsgspecError, UnicodeError):
        return from_objects(_parse(data), size)
    document.check(size)
    counts = [len(line.points) for line in document.contours]
    numbers = chain.from_iterable(chain.from_iterable(line.points for line in document.contours))
    return _assemble(document.contours, np.fromiter(numbers, float, 2 * sum(counts)).reshape(-1, 2), counts, size)


def from_objects(edges: Any, size: tuple[int, int]) -> SuppliedEdges:
    if isinstance(edges, Labels):
        check_size(edges.size, size)
        edges = edges.contours
    if isinstance(edges, Polylines):
        ids = edges.id.tolist() if hasattr(edges, "id") else list(range(len(edges)))
        return SuppliedEdges(Polylines(edges.points.copy(), edges.offsets.copy(), edges.closed.copy()), ids)
    entries = _entries(edges, size)
    check_contour_size(len(entries), 0, 0)
    lines = []
    for index, entry in enumerate(entries):
        try:
            lines.append(_line(entry))
        except (ValueError, TypeError, msgspec.ValidationError) as error:
            raise InputError(f"contour {index}: {error}") from None
    counts = [len(line.points) for line in lines]
    check_contour_size(0, sum(counts), 0)
    return _assemble(lines, np.concatenate([np.zeros((0, 2)), *(line.points for line in lines)]), counts, size)


def _parse(data: bytes) -> Any:
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        near = error.doc[max(0, error.pos - 10) : error.pos + 10]
        raise InputError(
            f"not valid JSON at line {error.lineno}, column {error.colno}, near {near!r}: {error.msg}"
        ) from None
    except UnicodeError:
        raise InputError("not JSON in UTF-8 or UTF-16; save it so, or if it is an image, name it as one") from None


def _entries(edges: Any, size: tuple[int, int]) -> Sequence[Any] | np.ndarray:
    """One item per contour."""
    if isinstance(edges, Mapping):
        msgspec.convert(dict(edges), _Sized, strict=False).check(size)
        if "points" in edges:
            return [edges]
        entries = edges.get("contours", edges.get("shapes"))
        if not _is_list(entries):
            raise InputError('expected a list under "contours", or under "shapes" as LabelMe saves it')
        if "contours" in edges:
            return entries
        return [{"shape_type": None, **shape} if isinstance(shape, Mapping) else shape for shape in entries]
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


def _line(entry: Any) -> _Line:
    if isinstance(entry, Contour):
        return _Line(entry.points, entry.id, entry.closed)
    if isinstance(entry, Mapping):
        fields = {key: value.item() if isinstance(value, np.generic) else value for key, value in entry.items()}
        line = msgspec.convert(fields, _Line, strict=False)
    else:
        line = _Line(entry)
    points = _numbers(line.points)
    if isinstance(entry, Mapping) and "shape_type" in entry:
        line.points, line.closed = outline_of(entry["shape_type"], points)
        return line
    if _is_from_opencv(points):
        points, line.closed = points[:, 0], line.closed is not False
    if points.size and points.shape[1:] != (2,):
        raise InputError(f"points should be [x, y] pairs, not of the shape {points.shape}")
    line.points = points.reshape(-1, 2)
    return line


def _numbers(points: Any) -> np.ndarray:
    if isinstance(points, np.ndarray) and points.dtype.kind in "iuf":
        return points
    try:
        return np.asarray(points, float) if hasattr(points, "__len__") else np.zeros(1)
    except (ValueError, TypeError):
        raise InputError("points should be [x, y] pairs of numbers") from None


def _assemble(lines: Sequence[_Line], points: np.ndarray, sizes: list[int], size: tuple[int, int]) -> SuppliedEdges:
    """Leave out the lines without points, and the last point of a ring that repeats its first."""
    offsets = offsets_of(sizes)
    _check_coordinates(points, offsets, size)
    kept = np.flatnonzero(sizes)
    counts, first, last = np.diff(offsets)[kept], offsets[kept], offsets[kept + 1] - 1
    # None becomes NaN, which is neither 0 nor 1.
    told = np.array([line.closed for line in lines], float)[kept]
    repeats = (points[first] == points[last]).all(axis=1) & (counts > 3) & (told != 0)
    closed = repeats | ((told == 1) & (counts > 2))
    points = np.delete(points, last[repeats], axis=0) if repeats.any() else points
    ids = [index if line.id is None else line.id for index, line in enumerate(lines) if sizes[index]]
    return SuppliedEdges(Polylines(points.astype(np.float32), offsets_of(counts - repeats), closed), ids)


def _check_coordinates(points: np.ndarray, offsets: np.ndarray, size: tuple[int, int]) -> None:
    if not len(points):
        return
    low, high = points.min(), points.max()
    if not -_FARTHEST <= low <= high <= _FARTHEST:
        at = int(np.argmin((abs(points) <= _FARTHEST).all(axis=1)))
        line = int(np.searchsorted(offsets, at, "right")) - 1
        x, y = points[at]
        raise InputError(f"contour {line}: point {at - offsets[line]} is ({x:g}, {y:g}), which is no place in pixels")
    if low >= 0 and high <= 1 and len(points) > 2 and min(size) > 8 and (points % 0.5).any():
        raise InputError("every point lies between 0 and 1; multiply x by {} and y by {} for pixels".format(*size))
