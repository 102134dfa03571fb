"""A frame's contours, and which side of each is in front."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, overload

import numpy as np

from sfg_stream.messages.records import known, rows_of, short
from sfg_stream.vision.arrays import expect, rows_of_runs
from sfg_stream.vision.normals import left_normals
from sfg_stream.vision.polylines import Polylines

Figure = Literal["left", "right", "unknown"]
FIGURES: dict[int, Figure] = {1: "left", -1: "right", 0: "unknown"}
_ABSENT: Any = None
SIDES = {figure: side for side, figure in FIGURES.items()}


@dataclass(frozen=True)
class Origin:
    """The part of a supplied contour that a published one is."""

    contour: int | str
    """The supplied contour's id, or its index if it had none."""
    vertices: tuple[int, int]
    """First and last vertex, inclusive. The piece that closes a ring ends at 0."""
    left_region: int | None = None
    right_region: int | None = None


@dataclass(frozen=True, eq=False)
class Contour:
    id: int
    age: int
    points: np.ndarray
    """(n, 2) x and y in the input frame. Left is the left of someone travelling along them, as seen on screen."""
    closed: bool
    figure: Figure
    p_left: float
    p_occlusion: float | None
    cues: dict[str, float]
    """Each cue's log-odds for the left side. They add up to the log-odds of `p_left`."""
    origin: Origin | None
    advance: float = 0.0
    """In pixels a second: positive where its owner is covering what lies behind, and negative where it uncovers it."""
    velocity: tuple[float, float] = (0.0, 0.0)
    """Its owner's motion against what lies behind, in pixels a second."""
    depth: float | None = None
    """Of its owner, in metres along the optical axis."""
    step: float | None = None
    """How many metres further away the other side is."""
    xyz: np.ndarray | None = None
    """(n, 3): `points` on the owner's surface, in metres in the optical frame; NaN where depth has no reading."""

    @property
    def normals(self) -> np.ndarray:
        """(n, 2) unit vectors from `points` into the figure; zero where that is unknown."""
        return left_normals(Polylines.of([self.points], self.closed)) * np.float32(SIDES[self.figure])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Contour):
            return NotImplemented
        without_points = {"points": None, "xyz": None}
        return np.array_equal(self.points, other.points) and vars(self) | without_points == vars(other) | without_points

    def __hash__(self) -> int:
        return hash((self.id, self.age))

    def __repr__(self) -> str:
        return f"<Contour {self.id}: {len(self.points)} points, figure {self.figure}, p_left {self.p_left:.2f}>"


@dataclass(frozen=True, eq=False)
class OriginColumns:
    contour: list[int | str]
    vertices: np.ndarray
    regions: np.ndarray | None = None

    def __post_init__(self) -> None:
        expect("vertices", self.vertices, np.int32, len(self.contour), 2)
        if self.regions is not None:
            expect("regions", self.regions, np.int32, len(self.contour), 2)

    def __getitem__(self, index: int) -> Origin:
        first, last = self.vertices[index].tolist()
        regions = () if self.regions is None else self.regions[index].tolist()
        return Origin(self.contour[index], (first, last), *regions)

    def take(self, rows: np.ndarray) -> "OriginColumns":
        regions = None if self.regions is None else self.regions[rows]
        return OriginColumns(np.array(self.contour, object)[rows].tolist(), self.vertices[rows], regions)


@dataclass(frozen=True, eq=False)
class ContourTable(Polylines, Sequence[Contour]):
    """A frame's contours. Index or iterate for one `Contour` at a time, or read a whole column as an array.

    A slice, a boolean mask or an array of indices gives a new table that shares no memory with this one.
    """

    id: np.ndarray
    age: np.ndarray
    figure: np.ndarray
    """+1 left, -1 right, 0 unknown."""
    p_left: np.ndarray
    p_occlusion: np.ndarray | None
    cues: dict[str, np.ndarray]
    origin: OriginColumns | None = None
    advance: np.ndarray = _ABSENT
    velocity: np.ndarray = _ABSENT
    """(n, 2)."""
    depth: np.ndarray | None = None
    step: np.ndarray | None = None
    """Both None without depth in metres, and NaN for a contour that has no reading."""
    xyz: np.ndarray | None = None
    """A row for each row of `points`. None without depth in metres and a calibration."""

    def __post_init__(self) -> None:
        super().__post_init__()
        # Labels that were stored before these were measured don't have them.
        for name, shape in (("advance", (len(self),)), ("velocity", (len(self), 2))):
            if getattr(self, name) is None:
                object.__setattr__(self, name, np.zeros(shape, np.float32))
            expect(name, getattr(self, name), np.float32, *shape)
        expect("id", self.id, np.uint32, len(self))
        expect("age", self.age, np.uint32, len(self))
        expect("figure", self.figure, np.int8, len(self))
        if self.xyz is not None:
            expect("xyz", self.xyz, np.float32, len(self.points), 3)
        numbers = {"p_left": self.p_left, "p_occlusion": self.p_occlusion, "depth": self.depth, "step": self.step}
        for name, column in (*numbers.items(), *self.cues.items()):
            if column is not None:
                expect(name, column, np.float32, len(self))
        if ((self.figure > 1) | (self.figure < -1)).any():
            raise ValueError("figure should be -1, 0 or 1")
        if self.origin is not None and len(self.origin.contour) != len(self):
            raise ValueError("origin should have one row per contour")

    @property
    def normals(self) -> np.ndarray:
        """Unit vectors into the figure, one for each row of `points`; zero where that is unknown."""
        return left_normals(self) * np.repeat(self.figure, np.diff(self.offsets))[:, None]

    @overload
    def __getitem__(self, index: int) -> Contour: ...
    @overload
    def __getitem__(self, index: slice | np.ndarray | list[int]) -> "ContourTable": ...
    def __getitem__(self, index: int | slice | np.ndarray | list[int]) -> "Contour | ContourTable":
        if isinstance(index, slice | np.ndarray | list):
            return self._take(np.arange(len(self))[index])
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no contour {index} among {len(self)}")
        index = range(len(self))[index]
        return Contour(
            id=int(self.id[index]),
            age=int(self.age[index]),
            points=self.line(index),
            closed=bool(self.closed[index]),
            figure=FIGURES[int(self.figure[index])],
            p_left=float(self.p_left[index]),
            p_occlusion=None if self.p_occlusion is None else float(self.p_occlusion[index]),
            cues={name: float(column[index]) for name, column in self.cues.items()},
            origin=None if self.origin is None else self.origin[index],
            advance=float(self.advance[index]),
            velocity=tuple(self.velocity[index].tolist()),
            depth=known(self.depth, index),
            step=known(self.step, index),
            xyz=None if self.xyz is None else self.xyz[self.offsets[index] : self.offsets[index + 1]],
        )

    def __iter__(self) -> Iterator[Contour]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"<ContourTable: {len(self)} contours, {len(self.points)} points>"

    def to_records(self) -> list[dict[str, Any]]:
        """A dict per contour, as in the labels file but with `points` left as an array."""
        cues = {name: short(column) for name, column in self.cues.items()}
        columns = {
            "id": self.id.tolist(),
            "age": self.age.tolist(),
            "points": [self.points[start:end] for start, end in pairwise(self.offsets.tolist())],
            "closed": self.closed.tolist(),
            "figure": map(FIGURES.get, self.figure.tolist()),
            "p_left": short(self.p_left),
            "p_occlusion": [None] * len(self) if self.p_occlusion is None else short(self.p_occlusion),
            "advance": short(self.advance, 1),
            "velocity": short(self.velocity, 1),
            "cues": rows_of(cues) if cues else [{} for _ in range(len(self))],
        }
        if self.depth is not None and self.step is not None:
            columns |= {"depth": short(self.depth, 4), "step": short(self.step, 4)}
        if self.xyz is not None:
            columns["xyz"] = [self.xyz[start:end] for start, end in pairwise(self.offsets.tolist())]
        if self.origin is not None:
            columns["origin"] = [vars(self.origin[index]) for index in range(len(self))]
        return rows_of(columns)

    def _take(self, rows: np.ndarray) -> "ContourTable":
        return ContourTable(
            **vars(self.take(rows)),
            id=self.id[rows],
            age=self.age[rows],
            figure=self.figure[rows],
            p_left=self.p_left[rows],
            p_occlusion=None if self.p_occlusion is None else self.p_occlusion[rows],
            cues={name: column[rows] for name, column in self.cues.items()},
            origin=None if self.origin is None else self.origin.take(rows),
            advance=self.advance[rows],
            velocity=self.velocity[rows],
            depth=None if self.depth is None else self.depth[rows],
            step=None if self.step is None else self.step[rows],
            xyz=None if self.xyz is None else self.xyz[rows_of_runs(self.offsets, rows)],
        )
