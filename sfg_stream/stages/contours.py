"""Stage 2: a frame's contours, detected or supplied."""

import numpy as np

from sfg_stream.config import Config
from sfg_stream.config.plugins import prepare_detector
from sfg_stream.inputs.ignore_mask import IgnoreMask
from sfg_stream.messages import Contours, Frame, View
from sfg_stream.plugin import Detector
from sfg_stream.vision.images import shrink, to_gray
from sfg_stream.vision.polylines import Polylines


class ContourFinder:
    def __init__(self, config: Config, ignore_mask: np.ndarray | str | None = None) -> None:
        self._config = config.contours
        self._detect: Detector = prepare_detector(config)()
        self._ignore = None if ignore_mask is None else IgnoreMask(ignore_mask)

    def __call__(self, frame: Frame) -> Contours:
        # Supplied contours are placed more exactly than detected ones, so finer detail beside them is of use.
        pixels = self._config.max_pixels if frame.edges is None else self._config.max_pixels_supplied
        image = shrink(frame.image, pixels)
        view = View(frame.header, image, to_gray(image))
        if frame.edges is not None:
            return Contours(view, frame.edges.lines.rescaled(frame.header.size, view.size), frame.edges)
        found = self._detect(view)
        # The detector may fill the same arrays again while later stages still read these.
        lines = Polylines(found.points.copy(), found.offsets.copy(), found.closed.copy())
        return Contours(view, self._ignore.apply(lines, view) if self._ignore else lines)
