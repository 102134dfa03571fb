from typing import Annotated

from msgspec import Meta

from sfg_stream import Labels, topics
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.node import Node


class Tally(Node):
    """Prints how many occlusions of each frame have a clear owner."""

    inputs = (topics.FIGURE_GROUND,)

    def __init__(self, context: Context, /, confidence: Annotated[float, Meta(ge=0.5, le=1)] = 0.8) -> None:
        super().__init__(context)
        self._margin = confidence - 0.5

    def receive(self, labels: Labels) -> None:
        clear = abs(labels.occlusions.p_left - 0.5) >= self._margin
        print(f"frame {labels.seq}: {clear.sum()} of {len(clear)} contours are clear", flush=True)
