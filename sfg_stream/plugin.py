"""What a source, detector or cue has to provide.

A plugin is a class. The annotated keyword arguments of its constructor are its parameters, and are validated before
it is built. One that remembers anything between frames forgets it when `header.reset` is set.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from sfg_stream.messages import Frame, Samples, View
from sfg_stream.messages.extras import Extras
from sfg_stream.messages.header import Stamp
from sfg_stream.vision.calibration import Calibration
from sfg_stream.vision.polylines import Polylines

__all__ = [
    "Calibration",
    "Capture",
    "Cue",
    "Detector",
    "Polylines",
    "Reading",
    "Samples",
    "Source",
    "Unreadable",
    "View",
]


@dataclass(frozen=True, eq=False)
class Capture(Extras):
    """An image, with whatever its source knows about it."""

    image: np.ndarray
    stamp: Stamp | None = None
    name: str = ""
    frame_id: str = ""
    edges: Any = None
    """Contours that take the detector's place, in any form that `Labeler` accepts."""
    seq: int | None = None
    """Left out, frames are numbered as they come."""
    reset: bool = False
    shed: int = 0
    objects: Any = None
    """The user's own objects, in any form that `Labeler` accepts."""

    @staticmethod
    def of(frame: Frame) -> "Capture":
        """The capture from which ingest makes that same frame again."""
        header = {name: value for name, value in vars(frame.header).items() if name in Capture.__dataclass_fields__}
        return Capture(frame.image, edges=frame.edges, objects=frame.objects, **header, **frame.extras)


@dataclass(frozen=True)
class Unreadable:
    """Stands for a frame that could not be read. The run goes on, and a file's ends as incomplete."""

    cause: str


class Source:
    live: ClassVar[bool] = False
    """A live source sets its own pace, and its frames are dropped if the graph falls behind."""
    priority: ClassVar[int] = 0
    """Of the sources that accept a URI, the highest priority gets it."""
    gives_away: ClassVar[bool] = False
    """A promise never to reuse an array that it has yielded, which saves a copy of each frame."""
    total: int | None = None
    """How many frames to expect."""

    def __init__(self, uri: str, /) -> None:
        """Open the source, or raise InputError."""

    @staticmethod
    def accepts(uri: str) -> bool:
        return False

    def frames(self) -> Iterator[Capture | Unreadable | None]:
        """Returning ends the stream.

        A live source may yield None while it waits, so that it can be closed, and raise SourceLost to be reopened.
        """
        raise NotImplementedError

    def close(self) -> None:
        """Called after `frames` has been left, on the same thread."""


class Detector(Protocol):
    def __call__(self, view: View) -> Polylines:
        """The view's contours. Dense results for the cues may be left in `view.maps`, in new arrays for each frame."""


@dataclass(frozen=True, eq=False)
class Reading:
    """Per sample, the log-odds that the left side is the figure, and that the contour is an occlusion at all."""

    left: np.ndarray
    occlusion: np.ndarray | None = None


class Cue(Protocol):
    """One whose answer depends on the frames alone may set `repeatable = True`. It is then spared unchanged ones."""

    def __call__(self, samples: Samples) -> np.ndarray | Reading | None:
        """Per sample, the log-odds for a figure on the left; 0 for no evidence. None leaves the cue out."""
