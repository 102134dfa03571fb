"""The names of topics."""

from collections.abc import Iterable

from sfg_stream.messages import Contours, Evidence, Frame, Samples
from sfg_stream.messages.labels import Labels

FRAMES = "frames"
CONTOURS = "contours"
SAMPLES = "samples"
EVIDENCE = "evidence"
FIGURE_GROUND = "figure_ground"
# Carries nothing but its end, which ties the viewer's life to the gateway's.
LIFELINE = "lifeline"

CARRIES: dict[str, type] = {
    FRAMES: Frame,
    CONTOURS: Contours,
    SAMPLES: Samples,
    EVIDENCE: Evidence,
    FIGURE_GROUND: Labels,
}

# These have no leading slash, so a subscription to "/" brings labels alone.
DIAGNOSTICS = "diagnostics"
HEARTBEAT = "heartbeat"
# Subscribing to this, before the labels, asks never to be waited for. It sorts first, so ZeroMQ sends it first.
UNPACED = "!unpaced"


def topic(source: str, stream: str) -> str:
    return f"/{source}/{stream}"


def preview(source: str) -> str:
    return f"preview/{source}"


def public(sources: Iterable[str]) -> dict[str, str]:
    """The topics that a graph offers outside subscribers, each with the type of its messages."""
    labels = {topic(source, FIGURE_GROUND): "labels" for source in sources}
    previews = {preview(source_of(name)): "preview" for name in labels}
    return labels | previews | {DIAGNOSTICS: "diagnostics", HEARTBEAT: "heartbeat"}


def stream_of(name: str) -> str:
    return name.rpartition("/")[2]


def source_of(name: str) -> str:
    return name.split("/")[1]
