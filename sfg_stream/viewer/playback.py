"""Playing a file at its own speed, for someone who has come only to watch it."""

import sys
import time

from sfg_stream.messages.header import Header
from sfg_stream.runtime.graph import STAGES, Graph

# A longer gap between two frames is cut short.
_LONGEST_GAP = 2.0


def is_for_watching(graph: Graph) -> bool:
    """Whether someone at a terminal runs files with the page as the only output, so that waiting costs nothing."""
    kinds = {node.kind for node in graph.nodes.values()}
    only_viewed = kinds == {*STAGES, "gateway", "viewer"} and not graph.config.publish
    return only_viewed and not any(graph.live.values()) and sys.stderr.isatty()


class Metronome:
    def __init__(self) -> None:
        self._previous: dict[str, tuple[float, float]] = {}

    def due_at(self, header: Header) -> float:
        """When to show this frame, by `time.monotonic`. Time lost to a pause or a slow graph is not made up."""
        now, stamp = time.monotonic(), header.stamp.seconds
        previous_due, previous_stamp = self._previous.get(header.source, (now, stamp))
        due = max(now, previous_due + min(stamp - previous_stamp, _LONGEST_GAP))
        self._previous[header.source] = due, stamp
        return due
