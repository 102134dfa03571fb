"""Boundaries from the network."""

from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta

from sfg_plugins.cues.learned import NEARBY
from sfg_plugins.detectors.steadying import begun, steadied
from sfg_plugins.network import in_a_mirror
from sfg_plugins.network.views import MAPS, ViewNetwork
from sfg_stream.messages import BOUNDARY, View
from sfg_stream.vision.edges import crests
from sfg_stream.vision.fields import read_field
from sfg_stream.vision.images import size_of
from sfg_stream.vision.linking import link
from sfg_stream.vision.polylines import Polylines
from sfg_stream.vision.tracing import refine, smooth, trace

_ZOOM = 2
# A finer look places boundaries better, and a coarser one judges their owners better.
_FINER, _COARSER, _COARSE_SHARES = 1.6, 0.72, np.array([0.15, 0.55, 0.55], np.float32)
_SHORTEST_PIECE = 3
_SMOOTHING_PASSES = 3
# Squared log-odds: an owner counts as clear from about the first, and nothing is less clear than the second.
_CLEAR, _LEAST_CLEAR = np.float32(4), np.float32(0.03)


@dataclass
class LearnedBoundaries(ViewNetwork):
    """The ridges of the network's boundary map, which include boundaries of too little contrast for Canny.

    The lengths below are in the pixels of the network's input.
    """

    # More than the cue's own, which judges supplied contours best at the size that the network learned.
    pixels: Annotated[int, Meta(ge=4096, le=4_000_000)] = 140_000
    threshold: Annotated[float, Meta(ge=-20, le=20)] = -2.5
    min_length: Annotated[int, Meta(ge=2, le=10**6)] = 6
    gap: Annotated[int, Meta(ge=0, le=10)] = 0

    _steady = None
    _lines = Polylines.of([])

    def __call__(self, view: View) -> Polylines:
        earlier, network = self._steady, self.network(self.pixels)
        if view.header.reset and self.mirror is None and not view.header.shed:
            maps = self._first_look(view)
            self._steady, self._lines = begun(view, maps, network.input_size(view.size)), self._trace(maps, view)
        else:
            self._steady = steadied(view, self.maps, self._look_at_part if network.takes_any_size else None, earlier)
            maps = self._steady.maps
            if earlier is None or maps is not earlier.maps:
                self._lines = self._trace(maps, view)
        view.maps.update({MAPS: maps, BOUNDARY: maps[..., 0] + NEARBY})
        return self._lines

    def _look_at_part(self, part: np.ndarray) -> np.ndarray:
        return self.network(part.shape[0] * part.shape[1])(part, bool(self.mirror))

    def _first_look(self, view: View) -> np.ndarray:
        """A frame with no earlier ones to vote with is seen twice: more finely, and more coarsely in a mirror."""
        fine = self.network(_FINER * self.pixels)(view.image)
        coarse = in_a_mirror(self.network(_COARSER * self.pixels), view.image)
        return fine + _COARSE_SHARES * (cv2.resize(coarse, size_of(fine), interpolation=cv2.INTER_CUBIC) - fine)

    def _trace(self, maps: np.ndarray, view: View) -> Polylines:
        log_odds, toward_x, toward_y = (
            cv2.resize(plane, None, fx=_ZOOM, fy=_ZOOM, interpolation=cv2.INTER_CUBIC) for plane in cv2.split(maps)
        )
        # The two sides of a thin thing share one ridge. Their owners cancel along its middle, which parts it again.
        strength = toward_x * toward_x + toward_y * toward_y
        heights = log_odds + np.log((strength + _LEAST_CLEAR) / (strength + _CLEAR))
        size = size_of(heights)
        lines = refine(trace(crests(heights, log_odds >= self.threshold), _SHORTEST_PIECE, self.gap), heights)
        readings = read_field(maps, lines.points, size)
        lines = link(lines, readings[:, 0].copy(), readings[:, 1:].copy(), size, self.min_length)
        return smooth(lines, _SMOOTHING_PASSES).rescaled(size, view.size)
