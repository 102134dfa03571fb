"""The product: for each contour of a frame, which side is in front."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sfg_stream.header import Header
from sfg_stream.vision.arrays import expect
from sfg_stream.vision.polylines import Polylines

Figure = Literal["left", "right", "unknown"]
FIGURES: dict[int, Figure] = {1: "left", -1: "right", 0: "unknown"}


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


@dataclass(frozen=True, eq=False)
class ContourTable(Polylines):
    """A frame's contours. Index or iterate for one `Contour` at a time, or read a whole column as an array."""

    id: np.ndarray
    age: np.ndarray
    figure: np.ndarray
    """+1 left, -1 right, 0 unknown."""
    p_left: np.ndarray
    p_occlusion: np.ndarray | None
    cues: dict[str, np.ndarray]
    origin: OriginColumns | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        expect("id", self.id, np.uint32, len(self))
        expect("age", self.age, np.uint32, len(self))
        expect("figure", self.figure, np.int8, len(self))
        for name, column in (("p_left", self.p_left), ("p_occlusion", self.p_occlusion), *self.cues.items()):
            if column is not None:
                expect(name, column, np.float32, len(self))
        if ((self.figure > 1) | (self.figure < -1)).any():
            raise ValueError("figure should be -1, 0 or 1")
        if self.origin is not None and len(self.origin.contour) != len(self):
            raise ValueError("origin should have one row per contour")

    def __getitem__(self, index: int) -> Contour:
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
        )

    def __iter__(self) -> Iterator[Contour]:
        return (self[index] for index in range(len(self)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Labels(Header):
    contours: ContourTable
