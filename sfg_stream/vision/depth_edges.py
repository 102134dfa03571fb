"""The steps in a depth picture, as lines."""

import cv2
import numpy as np

from sfg_stream.vision.depth_evidence import unit_of
from sfg_stream.vision.depth_profiles import Surface
from sfg_stream.vision.images import size_within
from sfg_stream.vision.polylines import Polylines
from sfg_stream.vision.tracing import smooth, trace

_PIXELS = 160_000
# In units of step. Canny takes 16-bit slopes, in these fractions of one.
_LEAST_STEP, _FIXED_POINT = 12, 16
# A sensor's edge is ragged, so a step this near a line is that line's, and a short one is a rag.
_NEAR_A_LINE = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (13, 13))
_SHORTEST = 14


def depth_edges(surface: Surface, noise: float, known: Polylines) -> Polylines:
    """The steps that none of the `known` lines runs along. All are in the pixels of `surface.size`."""
    size = size_within(surface.size, _PIXELS)
    nearness = cv2.medianBlur(abs(cv2.resize(surface.nearness, size, interpolation=cv2.INTER_NEAREST_EXACT)), 5)
    unit = unit_of(noise, nearness)
    slopes = [cv2.Sobel(nearness, cv2.CV_32F, dx, 1 - dx, scale=_FIXED_POINT / 4) for dx in (1, 0)]
    # A slanted surface is as steep all around, and a step is not.
    dx, dy = (cv2.divide(slope - cv2.blur(slope, (9, 9)), unit).clip(-2e4, 2e4).astype(np.int16) for slope in slopes)
    rising, high = dx * slopes[0] + dy * slopes[1] > 0, _FIXED_POINT * _LEAST_STEP
    edges = cv2.Canny(dx * rising, dy * rising, high / 2, high, L2gradient=True)

    drawn = np.zeros_like(edges)
    x, y = known.rescaled(surface.size, size).points.round().clip(0, np.subtract(size, 1)).astype(int).T
    drawn[y, x] = 1
    taken = cv2.dilate(drawn, _NEAR_A_LINE) + cv2.dilate((nearness == 0).view(np.uint8), np.ones((5, 5), np.uint8))
    return smooth(trace(edges * (taken == 0), _SHORTEST, gap=1), 6).rescaled(size, surface.size)
