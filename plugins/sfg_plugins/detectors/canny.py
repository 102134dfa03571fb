"""Edges in brightness and colour."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from sfg_stream.messages import View
from sfg_stream.vision.edges import adaptive_canny
from sfg_stream.vision.images import resize, size_within
from sfg_stream.vision.polylines import Polylines
from sfg_stream.vision.tracing import refine, trace


@dataclass
class Canny:
    """Canny edges, with thresholds that follow the scene's contrast.

    They are found on a copy of at most `pixels`, so a scene gives the same contours at any resolution. The lengths
    below are in that copy's pixels.
    """

    pixels: Annotated[int, Meta(ge=1024, le=10**18)] = 110_000
    blur: Annotated[float, Meta(ge=0.5, le=20)] = 2.25
    threshold: Annotated[float, Meta(ge=1e-6, le=100)] = 0.65
    min_length: Annotated[int, Meta(ge=2, le=10**6)] = 22
    gap: Annotated[int, Meta(ge=0, le=10)] = 1

    def __call__(self, view: View) -> Polylines:
        size = size_within(view.size, self.pixels / 2**view.header.shed)
        edges, steps = adaptive_canny(resize(view.image, size), self.blur, self.threshold)
        return refine(trace(edges, self.min_length, self.gap), steps).rescaled(size, view.size)
