"""Messages about a run, rather than steps of it."""

from dataclasses import dataclass, field
from typing import Any

from sfg_stream.messages.labels import Labels


@dataclass(frozen=True, eq=False)
class Preview:
    """A picture of a frame and that frame's labels, in one message so that they can't get out of step."""

    labels: Labels
    jpeg: bytes
    """Reduced if the frame is large. The labels stay in the input frame's coordinates."""
    view_size: tuple[int, int]
    """The width and height that the frame was worked on at."""
    analysis: dict[str, Any] = field(default_factory=dict)
    """The anisotropy cue's `patch_size`, `band` and `window`; empty if that cue is off."""


STOPPED_EARLY = "the run was stopped before the end of its input"
GRAPH_FAILED = "the publisher's graph failed; its own output gives the cause"


@dataclass(frozen=True)
class EndOfStream:
    failed: bool = False
    last: bool = True
    """No other source of this publisher is still running."""
    cause: str = ""
    """Between nodes: which one failed, and why."""
    incomplete: str = ""
    """Why the stream lacks frames that its source should have given, if it does."""

    def __post_init__(self) -> None:
        # A cause may name a file, whose name need not be valid UTF-8.
        for key in ("cause", "incomplete"):
            object.__setattr__(self, key, getattr(self, key).encode(errors="replace").decode())


@dataclass(frozen=True)
class Heartbeat:
    """Tells outside subscribers that the publisher is alive."""

    sources: list[str]
    paced: bool
    """Whether the publisher waits for this subscriber."""
    live: list[str] = field(default_factory=list)
    """The sources that set their own pace, as a camera does."""
    stalled: list[str] = field(default_factory=list)
    """The live sources that are giving no frames."""
    ended: dict[str, str] = field(default_factory=dict)
    """The sources that have ended, each with its end's `incomplete`."""
    stopping: bool = False
    """The publisher is about to exit, and can't wait much longer for a slow subscriber."""


@dataclass
class Diagnostics:
    """One node's state. Counts run from its start; `rate` and `latency` cover the time since its last report."""

    node: str
    frames: int = 0
    rate: float = 0.0
    latency: float = 0.0
    """Mean seconds spent on a message; for ingest, from sending a frame to seeing its labels."""
    drops: int = 0
    errors: int = 0
    shed: int = 0
    """Frames for which work was shed."""
    total: int | None = None
    """The frames that a file source expects to give."""
