"""Places samples along the contours."""

from sfg_stream import topics
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.node import StageNode
from sfg_stream.stages.sampler import Sampler


class SamplerNode(StageNode):
    inputs = (topics.CONTOURS,)
    outputs = (topics.SAMPLES,)

    def __init__(self, context: Context, /) -> None:
        super().__init__(context, Sampler(context.config))
