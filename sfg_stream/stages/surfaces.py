"""Closing a view's contours into surfaces."""

from typing import NamedTuple

import cv2
import numpy as np

from sfg_stream.config import RegionsConfig
from sfg_stream.messages import BOUNDARY, View
from sfg_stream.stages.region_memory import RegionMemory, overlaps
from sfg_stream.vision.basins import totals
from sfg_stream.vision.images import size_within
from sfg_stream.vision.merging import Patches, merge
from sfg_stream.vision.polylines import Polylines
from sfg_stream.vision.surfaces import mosaic, relief_of

UNJUDGED = np.float32(0.9)
"""The strength of a contour where nothing estimates whether it is an occlusion."""
SPARSE = np.s_[::2, ::2]
"""Motion and memory are coarse anyway, so they are kept for these pixels alone."""


class Boundaries(NamedTuple):
    """Lines in the view's pixels, each with the probability of an occlusion, and 1 to -1 for an owner on the left."""

    lines: Polylines
    strengths: np.ndarray
    lefts: np.ndarray


def find_surfaces(view: View, found: Boundaries, config: RegionsConfig, earlier: RegionMemory | None) -> np.ndarray:
    """An int32 picture of at most `config.pixels` that numbers the surfaces from 0."""
    size = size_within(view.size, config.pixels)
    relief = relief_of(view.image, view.maps.get(BOUNDARY), size)
    picture, count, borders = mosaic(*relief, found.lines.rescaled(view.size, size), found.strengths, found.lefts)
    sparse = np.ascontiguousarray(picture[SPARSE])
    sampled = np.bincount(sparse.ravel(), minlength=count).clip(1)[:, None]
    steps, before = np.zeros((count, 2)), np.zeros((count, 0))
    if view.flow is not None and view.camera_flow is not None:
        steps = totals(sparse, count, cv2.resize(view.flow - view.camera_flow, sparse.shape[::-1])) / sampled
    if earlier:
        before = overlaps(sparse, count, earlier.shown, earlier.count + 1) / sampled
    rims = np.bincount(np.concatenate((picture[0], picture[-1], picture[:, 0], picture[:, -1])), minlength=count)
    patches = Patches(np.bincount(picture.ravel()), rims, steps, before)
    return merge(patches, borders, config.threshold, config.most).take(picture)
