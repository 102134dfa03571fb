"""Everything that nodes send each other."""

from sfg_stream.messages.control import Diagnostics, EndOfStream, Heartbeat, Preview
from sfg_stream.messages.pipeline import Contours, Evidence, Frame, Samples, SuppliedEdges, View, left_of

__all__ = [
    "Contours",
    "Diagnostics",
    "EndOfStream",
    "Evidence",
    "Frame",
    "Heartbeat",
    "Preview",
    "Samples",
    "SuppliedEdges",
    "View",
    "left_of",
]
