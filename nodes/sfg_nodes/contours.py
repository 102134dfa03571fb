"""Finds each frame's contours, or takes the supplied ones."""

from sfg_stream import topics
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.node import StageNode
from sfg_stream.stages.contours import ContourFinder


class ContoursNode(StageNode):
    inputs = (topics.FRAMES,)
    outputs = (topics.CONTOURS,)

    def __init__(self, context: Context, /) -> None:
        super().__init__(
            context, ContourFinder(context.config, context.config.sources[context.spec.sources[0]].ignore_mask)
        )
