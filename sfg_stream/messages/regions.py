"""A frame's regions, and which is in front of which."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, overload

import numpy as np

from sfg_stream.messages.records import known, rows_of, short
from sfg_stream.vision.arrays import expect, offsets_of, rows_of_runs
from sfg_stream.vision.filling import inside
from sfg_stream.vision.limits import check_frame_size
from sfg_stream.vision.polylines import Polylines

Rows = slice | np.ndarray | list[int]
_COLUMNS = ("id", "age", "layer", "covered", "area", "box")


@dataclass(frozen=True, eq=False)
class Region:
    id: int
    age: int
    layer: int
    """0 if nothing covers it, and growing backwards."""
    covered: float
    """The probability that another region hides part of it."""
    area: int
    box: tuple[int, int, int, int]
    """x0, y0, x1, y1, so that `frame[y0:y1, x0:x1]` holds it."""
    outline: list[np.ndarray] = field(repr=False)
    """Closed rings of (n, 2) points, filled by the even-odd rule."""
    frame_size: tuple[int, int] = field(repr=False)
    distance: float | None = None
    """Its median depth, in metres."""

    def mask(self) -> np.ndarray:
        """A boolean picture of the frame's size."""
        mask, (x0, y0, x1, y1) = np.zeros(self.frame_size[::-1], bool), self.box
        mask[y0:y1, x0:x1] = self.crop()
        return mask

    def crop(self) -> np.ndarray:
        """The part of `mask` that lies in `box`."""
        return inside(Polylines.of(self.outline, True), self.box)


@dataclass(frozen=True, eq=False)
class RegionTable(Sequence[Region]):
    """Index or iterate for one `Region` at a time, or read a whole column. A slice, mask or list gives a new table."""

    size: tuple[int, int]
    id: np.ndarray
    age: np.ndarray
    layer: np.ndarray
    covered: np.ndarray
    area: np.ndarray
    box: np.ndarray
    rings: Polylines
    ring_offsets: np.ndarray
    """Region i has the rings `ring_offsets[i]:ring_offsets[i + 1]`."""
    distance: np.ndarray | None = None
    """None without depth in metres, and NaN for a region that has no reading."""

    def __post_init__(self) -> None:
        check_frame_size(*self.size)
        expect("id", self.id, np.int64, None)
        for name, dtype in (("age", np.uint32), ("layer", np.int32), ("covered", np.float32), ("area", np.int32)):
            expect(name, getattr(self, name), dtype, len(self))
        if self.distance is not None:
            expect("distance", self.distance, np.float32, len(self))
        expect("box", self.box, np.int32, len(self), 4)
        expect("ring_offsets", self.ring_offsets, np.int32, len(self) + 1)
        if self.ring_offsets[0] or self.ring_offsets[-1] != len(self.rings) or (np.diff(self.ring_offsets) < 0).any():
            raise ValueError("ring_offsets should rise from 0 to the number of rings")
        if ((self.box[:, :2] < 0) | (self.box[:, :2] > self.box[:, 2:]) | (self.box[:, 2:] > self.size)).any():
            raise ValueError("a region's box should lie in the frame")

    def __len__(self) -> int:
        return len(self.id)

    @overload
    def __getitem__(self, index: int) -> Region: ...
    @overload
    def __getitem__(self, index: Rows) -> "RegionTable": ...
    def __getitem__(self, index: int | Rows) -> "Region | RegionTable":
        if isinstance(index, slice | np.ndarray | list):
            return self._take(np.arange(len(self))[index])
        index = range(len(self))[index]
        rings = range(self.ring_offsets[index], self.ring_offsets[index + 1])
        values = {name: getattr(self, name)[index].tolist() for name in _COLUMNS}
        values["box"] = tuple(values["box"])
        values["distance"] = known(self.distance, index)
        return Region(**values, outline=list(map(self.rings.line, rings)), frame_size=self.size)

    def __iter__(self) -> Iterator[Region]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"<RegionTable: {len(self)} regions>"

    def with_id(self, id: int) -> Region:
        """Raises KeyError if this frame has none."""
        for index in np.flatnonzero(self.id == id).tolist():
            return self[index]
        raise KeyError(f"there is no region {id} in this frame")

    def at(self, x: float, y: float) -> Region | None:
        """The region that holds this pixel, if any."""
        column, row = round(x), round(y)
        x0, y0, x1, y1 = self.box.T
        candidates = self[(x0 <= column) & (column < x1) & (y0 <= row) & (row < y1)]
        pixel = column, row, column + 1, row + 1
        return next((one for one in candidates if inside(Polylines.of(one.outline, True), pixel).any()), None)

    def id_map(self, background: int = 0) -> np.ndarray:
        """(height, width) int64: the id of the region at each pixel."""
        picture = np.full(self.size[::-1], background, np.int64)
        for region in self:
            x0, y0, x1, y1 = region.box
            np.copyto(picture[y0:y1, x0:x1], region.id, where=region.crop())
        return picture

    def mask(self) -> np.ndarray:
        """A boolean picture of where any of these regions is."""
        return inside(self.rings, (0, 0, *self.size))

    def to_records(self) -> list[dict[str, Any]]:
        """A dict per region, as in the labels file but with the rings left as arrays."""
        rings = [self.rings.points[start:end] for start, end in pairwise(self.rings.offsets.tolist())]
        columns = {
            "id": self.id.tolist(),
            "age": self.age.tolist(),
            "layer": self.layer.tolist(),
            "covered": short(self.covered),
            "area": self.area.tolist(),
            "box": self.box.tolist(),
            "outline": [rings[start:end] for start, end in pairwise(self.ring_offsets.tolist())],
        }
        return rows_of(columns if self.distance is None else columns | {"distance": short(self.distance, 4)})

    def _take(self, rows: np.ndarray) -> "RegionTable":
        columns = {name: getattr(self, name)[rows] for name in _COLUMNS}
        columns["distance"] = None if self.distance is None else self.distance[rows]
        rings, counts = self.rings.take(rows_of_runs(self.ring_offsets, rows)), np.diff(self.ring_offsets)[rows]
        return RegionTable(self.size, **columns, rings=rings, ring_offsets=offsets_of(counts))


@dataclass(frozen=True)
class Pair:
    front: int
    behind: int
    p: float
    """The probability that it is this way round: at least 0.5."""
    p_occlusion: float
    """The probability that the two aren't level."""
    length: float
    """Of their border, in pixels."""


@dataclass(frozen=True, eq=False)
class OrderTable(Sequence[Pair]):
    """Each pair of neighbouring regions once, by their ids. It is read as a `RegionTable` is."""

    front: np.ndarray
    behind: np.ndarray
    p: np.ndarray
    p_occlusion: np.ndarray
    length: np.ndarray

    def __post_init__(self) -> None:
        for name, column in vars(self).items():
            expect(name, column, np.int64 if name in ("front", "behind") else np.float32, len(self))

    def __len__(self) -> int:
        return len(self.front)

    @overload
    def __getitem__(self, index: int) -> Pair: ...
    @overload
    def __getitem__(self, index: Rows) -> "OrderTable": ...
    def __getitem__(self, index: int | Rows) -> "Pair | OrderTable":
        if isinstance(index, slice | np.ndarray | list):
            return OrderTable(*(column[index].copy() for column in vars(self).values()))
        return Pair(*(column[index].item() for column in vars(self).values()))

    def __repr__(self) -> str:
        return f"<OrderTable: {len(self)} pairs>"

    def to_records(self) -> list[dict[str, Any]]:
        columns = {"front": self.front.tolist(), "behind": self.behind.tolist(), "p": short(self.p)}
        return rows_of(columns | {"p_occlusion": short(self.p_occlusion), "length": short(self.length, 1)})
