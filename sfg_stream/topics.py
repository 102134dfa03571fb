"""Topics, and the type of message that each one carries."""

import inspect
from collections.abc import Iterable

from sfg_stream.messages import (
    Contours,
    Diagnostics,
    EndOfStream,
    Evidence,
    Frame,
    Heartbeat,
    Labelled,
    Preview,
    Samples,
)
from sfg_stream.messages.labels import Labels

_ENVELOPE_KEYS = {"version", "type", "run", "counter"}

TYPES: dict[str, type] = {}
"""Every declared type of message, by the name of its topic and by its name on the wire."""
WIRE_NAMES: dict[type, str] = {}


def declare(name: str, carries: type, wire_name: str | None = None) -> str:
    """Say that the topic `/SOURCE/name` carries this dataclass. Returns `name`, for a node's `inputs` and `outputs`.

    Its fields may be numbers, text, bytes, NumPy arrays, other dataclasses, and lists and dicts of those.
    """
    if not name or "/" in name:
        raise ValueError(f"a topic's name should be one word, not '{name}'")
    if reserved := _ENVELOPE_KEYS.intersection(inspect.signature(carries).parameters):
        raise ValueError(f"{carries.__name__} can't have a field named '{min(reserved)}': every message has its own")
    for key in (name, wire_name or name):
        if TYPES.setdefault(key, carries) is not carries:
            raise ValueError(f"the topic '{key}' already carries {TYPES[key].__name__}")
    WIRE_NAMES.setdefault(carries, wire_name or name)
    return name


FRAMES = declare("frames", Frame, wire_name="frame")
CONTOURS = declare("contours", Contours)
SAMPLES = declare("samples", Samples)
EVIDENCE = declare("evidence", Evidence)
LABELLED = declare("labelled", Labelled)
FIGURE_GROUND = declare("figure_ground", Labels, wire_name="labels")
PREVIEWS_END = declare("previews_end", EndOfStream, wire_name="end")
"""Tells the viewer when to stop. The pictures go by another socket, where no reader can hold the graph up."""

# These have no leading slash, so a subscription to "/" brings labels alone.
PREVIEW = declare("preview", Preview)
DIAGNOSTICS = declare("diagnostics", Diagnostics)
HEARTBEAT = declare("heartbeat", Heartbeat)
# Subscribing to this, before the labels, asks never to be waited for. It sorts first, so ZeroMQ sends it first.
UNPACED = "!unpaced"


def topic(source: str, stream: str) -> str:
    return f"/{source}/{stream}"


def preview(source: str) -> str:
    return f"{PREVIEW}/{source}"


def public(sources: Iterable[str]) -> dict[str, str]:
    """The topics that a graph offers outside subscribers, each with the type of its messages."""
    labels = {topic(source, FIGURE_GROUND): WIRE_NAMES[Labels] for source in sources}
    previews = {preview(source_of(name)): PREVIEW for name in labels}
    return labels | previews | {DIAGNOSTICS: DIAGNOSTICS, HEARTBEAT: HEARTBEAT}


def stream_of(name: str) -> str:
    return name.rpartition("/")[2]


def source_of(name: str) -> str:
    return name.split("/")[1]
