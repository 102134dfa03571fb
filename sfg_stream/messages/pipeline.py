"""What passes between stages. Each message holds all that later stages need, so a stage has a single input.

Messages are shared between threads without copies: never write into their arrays.
"""

from dataclasses import dataclass, field

import numpy as np

from sfg_stream.messages.extras import Extras
from sfg_stream.messages.header import Header
from sfg_stream.messages.labels import Labels
from sfg_stream.messages.objects import SuppliedObjects
from sfg_stream.vision.arrays import expect, expect_offsets, left_of
from sfg_stream.vision.limits import check_contour_size, check_frame_size
from sfg_stream.vision.polylines import Polylines

BOUNDARY = "boundary"
"""The map in which a detector may leave the (h, w) float32 log-odds of a boundary, to close gaps between contours."""


@dataclass(frozen=True, eq=False)
class SuppliedEdges:
    """Contours that the user vouches for, in the input frame's coordinates."""

    lines: Polylines
    ids: list[int | str]
    regions: np.ndarray | None = None
    """(n, 2) int32: for contours taken from a mask, the region on the left and on the right."""
    traced: bool = False
    """They come from a picture, so their direction is not the user's choice."""

    def __post_init__(self) -> None:
        check_contour_size(len(self.lines), len(self.lines.points), self.lines.total_length())
        if len(self.ids) != len(self.lines):
            raise ValueError("ids should have one entry per line")
        if self.regions is not None:
            expect("regions", self.regions, np.int32, len(self.lines), 2)


@dataclass(frozen=True, eq=False)
class Frame(Extras):
    header: Header
    image: np.ndarray
    """uint8, upright: (height, width, 3) BGR or (height, width) gray."""
    edges: SuppliedEdges | None = None
    objects: SuppliedObjects | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_frame_size(*self.header.size)
        channels = (3,) if self.image.ndim == 3 else ()
        expect("image", self.image, np.uint8, self.header.height, self.header.width, *channels)
        if self.objects is not None and (self.objects.boxes[:, 2:] > self.header.size).any():
            raise ValueError("the objects should lie in the frame")

    @property
    def supplied(self) -> bool:
        """Whether its contours come from the user."""
        return self.edges is not None or self.objects is not None


@dataclass(frozen=True, eq=False)
class Nearness:
    """A frame's depth, as the cues read it."""

    values: np.ndarray
    """float32 of any size: one over depth. 0 is no reading, and a hole that has been filled is negative."""
    noise: float
    """The usual size of a step in `values` where there is none."""
    metric: bool
    """Whether depth is in metres."""

    def __post_init__(self) -> None:
        expect("values", self.values, np.float32, None, None)


@dataclass(frozen=True, eq=False)
class View(Extras):
    """The frame at the size that it is worked on. Everything up to the aggregator is in these coordinates."""

    header: Header
    image: np.ndarray
    gray: np.ndarray
    maps: dict[str, np.ndarray] = field(default_factory=dict)
    """Dense results that a detector leaves for the cues."""
    flow: np.ndarray | None = None
    """(h, w, 2), coarser than the view: the step in view pixels back to the previous frame. None after a reset."""
    camera_flow: np.ndarray | None = None
    """The part of `flow` that the camera's own motion explains."""
    previous: np.ndarray | None = None
    """The `gray` of the frame that `flow` leads back to."""
    nearness: Nearness | None = None
    repeats: int | None = None
    """The `seq` of an earlier view, if nothing has changed since. What a stage made of that one still holds."""

    def __post_init__(self) -> None:
        super().__post_init__()
        expect("gray", self.gray, np.uint8, None, None)
        if self.flow is not None:
            if self.camera_flow is None or self.previous is None:
                raise ValueError("flow comes with camera_flow and previous")
            expect("flow", self.flow, np.float32, None, None, 2)
            expect("camera_flow", self.camera_flow, np.float32, *self.flow.shape)
            expect("previous", self.previous, np.uint8, *self.gray.shape)
        check_frame_size(*self.size)

    @property
    def size(self) -> tuple[int, int]:
        return self.gray.shape[1], self.gray.shape[0]

    @property
    def first_shown(self) -> int:
        """The `seq` of the first frame that was like this one."""
        return self.header.seq if self.repeats is None else self.repeats


@dataclass(frozen=True, eq=False)
class Placed:
    """The user's objects in a view."""

    ids: np.ndarray
    picture: np.ndarray
    """int32: 0 for no object, and else its place in `ids`, counted from 1."""
    bridges: np.ndarray
    """The pixels that were given to an object only to make it touch its neighbour."""

    def __post_init__(self) -> None:
        expect("ids", self.ids, np.int64, None)
        expect("picture", self.picture, np.int32, None, None)
        expect("bridges", self.bridges, bool, *self.picture.shape)


@dataclass(frozen=True, eq=False)
class Contours:
    view: View
    lines: Polylines
    supplied: SuppliedEdges | None = None
    objects: Placed | None = None


@dataclass(frozen=True, eq=False)
class Samples:
    """Evenly spaced places on the contours. Those of line i are rows `offsets[i]:offsets[i + 1]`."""

    contours: Contours
    offsets: np.ndarray
    positions: np.ndarray
    tangents: np.ndarray
    """Unit vectors in the direction of travel; zero on a contour without length."""
    lengths: np.ndarray
    """The length of contour that each sample stands for."""
    cuts: np.ndarray
    """The vertex at which the line can be cut just before each sample, or -1 if there is none."""

    def __post_init__(self) -> None:
        count = len(self.positions)
        expect("offsets", self.offsets, np.int32, len(self.contours.lines) + 1)
        expect_offsets("offsets", self.offsets, count)
        expect("positions", self.positions, np.float32, count, 2)
        expect("tangents", self.tangents, np.float32, count, 2)
        expect("lengths", self.lengths, np.float32, count)
        expect("cuts", self.cuts, np.int32, count)

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def view(self) -> View:
        return self.contours.view

    @property
    def flow(self) -> np.ndarray | None:
        return self.view.flow

    @property
    def normals(self) -> np.ndarray:
        """Unit vectors toward the left side."""
        return left_of(self.tangents)


@dataclass(frozen=True, eq=False)
class Evidence:
    samples: Samples
    cues: dict[str, np.ndarray]
    """Per cue and sample, weighted log-odds that the left side is the figure."""
    occlusion: np.ndarray | None = None
    """Per sample, log-odds that the contour is an occlusion there."""

    def __post_init__(self) -> None:
        for name, column in (("occlusion", self.occlusion), *self.cues.items()):
            if column is not None:
                expect(name, column, np.float32, len(self.samples))


@dataclass(frozen=True, eq=False)
class Labelled:
    """What the aggregator gives, and each stage after it takes and gives. The last one's `labels` are published."""

    view: View
    labels: Labels
    objects: Placed | None = None
