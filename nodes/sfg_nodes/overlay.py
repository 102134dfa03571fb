"""Draws the labels on their frames, into a video or images."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from sfg_stream import topics
from sfg_stream.config import Config
from sfg_stream.config.schema import Share
from sfg_stream.errors import InputError
from sfg_stream.messages import Frame
from sfg_stream.messages.labels import Labels
from sfg_stream.outputs.overlay_files import Overlay
from sfg_stream.outputs.pictures import ImageWriter, VideoWriter
from sfg_stream.runtime.context import Context
from sfg_stream.runtime.output_node import Output, OutputNode
from sfg_stream.runtime.outputs import STANDARD_OUTPUT
from sfg_stream.runtime.pairing import Pairing


class OverlayNode(OutputNode):
    inputs = (topics.FRAMES, topics.FIGURE_GROUND)
    per_source = read_only = True

    @classmethod
    def declare(cls, config: Config, parameters: Mapping[str, Any]) -> list[Output]:
        if config.overlay == STANDARD_OUTPUT:
            raise InputError("--overlay can't go to standard output; name a file")
        return [Overlay(Path(str(config.overlay)), option="--overlay")]

    def __init__(self, context: Context, /, min_occlusion: Share = 0.5, legend: bool = True) -> None:
        super().__init__(context)
        self._min_occlusion, self._legend = min_occlusion, legend
        self._pairing = Pairing()
        overlay = cast(Overlay, self.files[0])
        replaces = context.config.overwrite and not context.restarts
        self._pictures = VideoWriter(overlay) if overlay.is_video else ImageWriter(overlay, replaces)

    def receive(self, message: Frame | Labels) -> None:
        if pair := self._pairing.add(message):
            frame, labels = pair
            picture = labels.draw(frame.image, self._min_occlusion, self._legend)
            self._pictures.write(picture, labels, frame.pixel_aspect)

    def close(self) -> None:
        self._pictures.close()
