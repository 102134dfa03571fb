"""Pools the evidence into labels."""

from sfg_stream import topics
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.node import StageNode
from sfg_stream.stages.aggregator import Aggregator


class AggregatorNode(StageNode):
    inputs = (topics.EVIDENCE,)
    outputs = (topics.LABELLED,)

    def __init__(self, context: Context, /) -> None:
        super().__init__(context, Aggregator(context.config))
