"""Boundaries from the network."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from sfg_plugins.network.views import ViewNetwork
from sfg_stream.messages import View
from sfg_stream.vision.edges import crests
from sfg_stream.vision.images import size_of
from sfg_stream.vision.polylines import Polylines
from sfg_stream.vision.tracing import refine, trace


@dataclass
class LearnedBoundaries(ViewNetwork):
    """The ridges of the network's boundary map, which include boundaries of too little contrast for Canny."""

    threshold: Annotated[float, Meta(ge=-20, le=20)] = -3.0
    min_length: Annotated[int, Meta(ge=2)] = 6
    gap: Annotated[int, Meta(ge=0, le=10)] = 1

    def __call__(self, view: View) -> Polylines:
        log_odds = np.ascontiguousarray(self.maps(view)[..., 0])
        lines = trace(crests(log_odds, self.threshold), self.min_length, self.gap)
        return refine(lines, log_odds).rescaled(size_of(log_odds), view.size)
