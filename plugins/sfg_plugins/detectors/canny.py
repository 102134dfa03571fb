"""Intensity edges."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from sfg_stream.messages import View
from sfg_stream.vision.edges import adaptive_canny
from sfg_stream.vision.polylines import Polylines
from sfg_stream.vision.tracing import trace


@dataclass
class Canny:
    """Canny edges, with thresholds that follow the scene's contrast."""

    blur: Annotated[float, Meta(ge=0.3, le=20)] = 1.4
    threshold: Annotated[float, Meta(gt=0, le=100)] = 1.5
    min_length: Annotated[int, Meta(ge=2)] = 16
    gap: Annotated[int, Meta(ge=0, le=10)] = 2

    def __call__(self, view: View) -> Polylines:
        edges = adaptive_canny(view.gray, self.blur, self.threshold)
        return trace(edges, self.min_length * (1 + view.header.shed), self.gap)
