"""Boundaries from the network."""

from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta

from sfg_plugins.cues.learned import NEARBY
from sfg_plugins.detectors.key_frames import KeyFrame
from sfg_plugins.detectors.steadying import begun, steadied
from sfg_plugins.network.views import MAPS, ViewNetwork
from sfg_stream.messages import BOUNDARY, View
from sfg_stream.vision.edges import crests
from sfg_stream.vision.fields import read_field
from sfg_stream.vision.images import size_of
from sfg_stream.vision.linking import link
from sfg_stream.vision.polylines import Polylines
from sfg_stream.vision.tracing import refine, smooth, trace

_ZOOM = 2
_FIRST_LOOKS = (1.6, 0.72)  # at a frame that has no earlier ones to vote with
_SHORTEST_PIECE = 3
_SMOOTHING_PASSES = 3
# Squared log-odds: an owner counts as clear from about the first, and nothing is less clear than the second.
_CLEAR, _LEAST_CLEAR = np.float32(4), np.float32(0.03)


@dataclass
class LearnedBoundaries(ViewNetwork):
    """The ridges of the network's boundary map, which include boundaries of too little contrast for Canny.

    The lengths below are in the pixels of the network's input. While the camera moves, the network sees at least one
    frame in `every`, and with several `looks` all of them.
    """

    # More than the cue's own, which judges supplied contours best at the size that the network learned.
    pixels: Annotated[int, Meta(ge=4096, le=4_000_000)] = 140_000
    threshold: Annotated[float, Meta(ge=-20, le=20)] = -2.5
    min_length: Annotated[int, Meta(ge=2, le=10**6)] = 6
    gap: Annotated[int, Meta(ge=0, le=10)] = 0
    every: Annotated[int, Meta(ge=1, le=30)] = 4

    _steady = _key = None

    def __call__(self, view: View) -> Polylines:
        self._key = key = self._carried(view) or self._look(view)
        view.maps.update({MAPS: key.maps, BOUNDARY: key.maps[..., 0] + NEARBY})
        return key.lines_within(view.size)

    def _carried(self, view: View) -> KeyFrame | None:
        """Not before a fixed camera. There a look takes in only what has changed, and keeps the ids better."""
        is_moving = view.camera_flow is not None and view.camera_flow.any()
        if is_moving and self._key and self._key.age + 1 < self.every and len(self.looks) == 1:
            return self._key.carried_into(view)
        return None

    def _look(self, view: View) -> KeyFrame:
        earlier, network, is_single = self._steady, self.network(self.pixels * min(self.looks)), len(self.looks) == 1
        if view.header.reset and is_single and self.mirror is None and not view.header.shed:
            maps = self.pooled(view.image, _FIRST_LOOKS)
            self._steady = begun(view, maps, network.input_size(view.size))
        else:
            look_at_part = self._look_at_part if is_single and network.takes_any_size else None
            self._steady = steadied(view, self.maps, look_at_part, earlier)
            maps = self._steady.maps
            if self._key and earlier and maps is earlier.maps:
                return KeyFrame.of(view, maps, self._key.found)
        return KeyFrame.of(view, maps, self._trace(maps, view))

    def _look_at_part(self, part: np.ndarray) -> np.ndarray:
        return self.network(part.shape[0] * part.shape[1])(part, bool(self.mirror))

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
