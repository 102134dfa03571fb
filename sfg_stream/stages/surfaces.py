"""Closing a view's contours into surfaces."""

from typing import NamedTuple

import cv2
import numpy as np

from sfg_stream.config import RegionsConfig
from sfg_stream.messages import BOUNDARY, Nearness, View
from sfg_stream.stages.region_memory import RegionMemory, overlaps
from sfg_stream.vision.arrays import left_of, pair_keys
from sfg_stream.vision.basins import Borders, totals
from sfg_stream.vision.cracks import trace_cracks
from sfg_stream.vision.depth_evidence import judge
from sfg_stream.vision.depth_profiles import Surface
from sfg_stream.vision.images import size_of, size_within
from sfg_stream.vision.merging import Patches, merge
from sfg_stream.vision.polylines import Polylines
from sfg_stream.vision.sampling import sample
from sfg_stream.vision.surfaces import mosaic, relief_of
from sfg_stream.vision.voting import probability

_DEPTH_SPACING, _MOST_FROM_DEPTH = 6.0, 4.0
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
    if view.nearness:
        borders = _with_depth(borders, picture, view.nearness, view.size)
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


def _with_depth(borders: Borders, patches: np.ndarray, nearness: Nearness, size: tuple[int, int]) -> Borders:
    """Stronger where depth has a step or a corner, and weaker where it has a plane or a ridge."""
    lines, sides = trace_cracks(patches)
    places = sample(lines.rescaled(size_of(patches), size), _DEPTH_SPACING, _DEPTH_SPACING)
    _, log_odds = judge(Surface(nearness.values, size), nearness.noise, places.positions, left_of(places.tangents))
    keys, found = (pair_keys(pairs[:, 0], pairs[:, 1]) for pairs in (borders.pairs, sides))
    by_key = np.argsort(keys)
    rows = by_key[np.searchsorted(keys, found, sorter=by_key)].repeat(np.diff(places.offsets))
    means = np.bincount(rows, log_odds, len(keys)) / np.bincount(rows, minlength=len(keys)).clip(1)
    strengths = (borders.strengths / borders.lengths).clip(1e-3, 0.99)
    strengths = probability(np.log(strengths / (1 - strengths)) + means.clip(max=_MOST_FROM_DEPTH))
    return borders._replace(strengths=(strengths * borders.lengths).astype(np.float32))
