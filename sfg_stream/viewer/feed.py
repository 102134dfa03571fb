"""What the server asks of a running graph or a recording."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

from sfg_stream.messages import Diagnostics, Preview

State = Literal["waiting", "running", "silent", "ended", "failed", "recording"]
SourceState = Literal["live", "running", "stalled", "ended", "incomplete"]


@dataclass(frozen=True)
class Status:
    title: str
    state: State
    sources: list[str]
    nodes: list[Diagnostics] = field(default_factory=list)
    duration: float | None = None
    problems: list[str] = field(default_factory=list)
    """Damage and gaps, for the page to list."""
    source_states: dict[str, SourceState] = field(default_factory=dict)
    run: str = ""
    """Changes whenever earlier positions lose their meaning."""


@dataclass(frozen=True)
class Shot:
    preview: Preview
    position: float
    """Rises from frame to frame: seconds into a recording, or a count of a graph's frames."""


class Feed(Protocol):
    """Called from several threads at once."""

    def status(self) -> Status: ...

    def span(self, source: str) -> tuple[float, float]:
        """The positions between which frames can be had without waiting."""

    def after(self, source: str, position: float) -> Shot | None:
        """The first frame later than `position`. May wait briefly for one."""

    def before(self, source: str, position: float) -> Shot | None:
        """The last frame earlier than `position`."""
