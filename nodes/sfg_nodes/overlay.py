"""Draws the labels on their frames, into a video or images."""

from sfg_stream import topics
from sfg_stream.config.schema import Share
from sfg_stream.messages import Frame
from sfg_stream.messages.labels import Labels
from sfg_stream.outputs.pictures import open_pictures
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.node import Node
from sfg_stream.runtime.pairing import Pairing


class OverlayNode(Node):
    inputs = (topics.FRAMES, topics.FIGURE_GROUND)
    per_source = read_only = True

    def __init__(self, context: Context, /, min_occlusion: Share = 0.5, legend: bool = True) -> None:
        super().__init__(context)
        self._min_occlusion, self._legend = min_occlusion, legend
        self._pairing = Pairing()
        self._pictures = open_pictures(context.output_path(str(context.config.overlay)))

    def receive(self, message: Frame | Labels) -> None:
        if pair := self._pairing.add(message):
            frame, labels = pair
            self._pictures.write(labels.draw(frame.image, self._min_occlusion, self._legend), labels)

    def close(self) -> None:
        self._pictures.close()
