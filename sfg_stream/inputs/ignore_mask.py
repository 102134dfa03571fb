"""Leaving a fixed part of the frame, such as the robot's own body, out of the detected contours."""

from pathlib import Path

import cv2
import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.inputs.image_files import read_image
from sfg_stream.messages import View
from sfg_stream.vision.images import resize, size_of, to_gray
from sfg_stream.vision.polylines import Polylines

# The body's own outline lies on the mask's border, and has to go as well.
_MARGIN = np.ones((7, 7), np.uint8)


class IgnoreMask:
    def __init__(self, mask: np.ndarray | str) -> None:
        """An image of the frame's size, or its path, that is bright where contours are to be ignored."""
        image = to_gray(read_image(Path(mask))) if isinstance(mask, str) else mask
        if image.ndim != 2 or not image.size:
            raise InputError(f"the ignore mask should have one channel, not the shape {image.shape}")
        self._mask = (image > image.max() / 2).astype(np.uint8) * 255
        self._in_view = np.zeros((0, 0), bool)

    def apply(self, lines: Polylines, view: View) -> Polylines:
        if size_of(self._mask) != view.header.size:
            raise InputError(
                "the ignore mask is {}x{}, but the frame is {}x{}".format(*size_of(self._mask), *view.header.size)
            )
        if size_of(self._in_view) != view.size:
            self._in_view = cv2.dilate(resize(self._mask, view.size), _MARGIN) > 0
        x, y = np.clip(lines.points.round(), 0, np.subtract(view.size, 1)).astype(int).T
        return lines.without(self._in_view[y, x])
