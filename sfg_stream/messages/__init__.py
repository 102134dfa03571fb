"""Everything that nodes send each other."""

from sfg_stream.messages.control import Diagnostics, EndOfStream, Heartbeat, Preview
from sfg_stream.messages.pipeline import (
    BOUNDARY,
    Contours,
    Evidence,
    Frame,
    Labelled,
    Nearness,
    Placed,
    Samples,
    SuppliedEdges,
    View,
)

__all__ = [
    "BOUNDARY",
    "Contours",
    "Diagnostics",
    "EndOfStream",
    "Evidence",
    "Frame",
    "Heartbeat",
    "Labelled",
    "Nearness",
    "Placed",
    "Preview",
    "Samples",
    "SuppliedEdges",
    "View",
]
