"""Closes the contours into regions, or takes the supplied objects, and puts them in order."""

from sfg_stream import topics
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.node import StageNode
from sfg_stream.stages.regions import RegionFinder


class RegionsNode(StageNode):
    inputs = (topics.LABELLED,)
    outputs = (topics.LABELLED,)

    def __init__(self, context: Context, /) -> None:
        super().__init__(context, RegionFinder(context.config))
