"""Stage 2: how the frame moved, and its contours, detected or supplied."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sfg_stream.config import Config, ContoursConfig
from sfg_stream.config.plugins import prepare_detector
from sfg_stream.inputs.ignore_mask import IgnoreMask
from sfg_stream.messages import Contours, Frame, View
from sfg_stream.plugin import Detector
from sfg_stream.stages.stage import Stage
from sfg_stream.vision.flow import flow_between, for_flow
from sfg_stream.vision.images import resize, size_within, to_gray
from sfg_stream.vision.polylines import Polylines
from sfg_stream.vision.snapping import snap
from sfg_stream.vision.surround import in_surround


def working_size(size: tuple[int, int], supplied: bool, config: ContoursConfig) -> tuple[int, int]:
    """Supplied contours are placed more exactly than detected ones, so finer detail beside them is of use."""
    return size_within(size, config.max_pixels_supplied if supplied else config.max_pixels)


class _LastFrame(NamedTuple):
    gray: np.ndarray
    reduced: np.ndarray


class ContourFinder(Stage):
    state: _LastFrame | None

    def __init__(self, config: Config, ignore_mask: np.ndarray | str | None = None) -> None:
        self._config, self._flow_pixels = config.contours, config.sampler.flow_pixels
        self._detect: Detector = prepare_detector(config)()
        self._ignore = None if ignore_mask is None else IgnoreMask(ignore_mask)
        self.plugins = [self._detect]

    def __call__(self, frame: Frame) -> Contours:
        view = self._view(frame)
        if frame.edges is not None:
            return Contours(view, frame.edges.lines.rescaled(frame.header.size, view.size), frame.edges)
        found = self._detect(view)
        # The detector may fill the same arrays again while later stages still read these.
        lines = Polylines(found.points.copy(), found.offsets.copy(), found.closed.copy())
        if self._config.snap and len(lines):
            size = frame.header.size
            lines = snap(lines.rescaled(view.size, size), frame.image, self._config.snap * math.hypot(*size))
            lines = lines.rescaled(size, view.size)
        lines = lines.without(in_surround(view.gray, lines.points))
        return Contours(view, self._ignore.apply(lines, view) if self._ignore else lines)

    def _view(self, frame: Frame) -> View:
        """A frame that flow can't tie to the one before is marked as a reset."""
        size = working_size(frame.header.size, frame.edges is not None, self._config)
        image = resize(frame.image, size)
        gray = to_gray(image)
        last, self.state = self.state, _LastFrame(gray, for_flow(gray, self._flow_pixels))
        if last and not frame.header.reset and last.gray.shape == gray.shape:
            flow = flow_between(self.state.reduced, last.reduced, size)
            if flow is not None:
                return View(frame.header, image, gray, {}, *flow, last.gray, **frame.extras)
        return View(replace(frame.header, reset=True), image, gray, **frame.extras)
