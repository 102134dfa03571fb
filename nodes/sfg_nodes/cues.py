"""Reads each cue at each sample."""

from sfg_stream import topics
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.node import StageNode
from sfg_stream.stages.cues import CueBank


class CuesNode(StageNode):
    inputs = (topics.SAMPLES,)
    outputs = (topics.EVIDENCE,)

    def __init__(self, context: Context, /) -> None:
        super().__init__(context, CueBank(context.config))
