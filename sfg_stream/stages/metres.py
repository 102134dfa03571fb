"""Contours and regions in metres, where a frame has depth that is."""

from dataclasses import replace

import cv2
import numpy as np

from sfg_stream.messages import View
from sfg_stream.messages.contours import ContourTable
from sfg_stream.vision.arrays import left_of
from sfg_stream.vision.depth_profiles import Surface
from sfg_stream.vision.depth_sides import sides_of
from sfg_stream.vision.images import size_of
from sfg_stream.vision.normals import left_normals
from sfg_stream.vision.sampling import sample, vertex_normals

_SPACING = 4.0
# Of a region. Fewer readings than this are likely to be a neighbour's, from along their border.
_LEAST_READ = 0.2


def in_metres(table: ContourTable, view: View) -> ContourTable:
    """With `depth` and `step`, and with `xyz` if the camera's calibration is known too."""
    if not (view.nearness and view.nearness.metric):
        return table
    surface, size = Surface(view.nearness.values, view.size), view.header.size
    ways = np.where(table.p_left >= 0.5, np.float32(1), np.float32(-1))
    places = sample(table.clipped(size, 2).rescaled(size, view.size), _SPACING, 3.0)
    contour = np.arange(len(table)).repeat(np.diff(places.offsets))
    inward = left_of(places.tangents) * ways[contour, None]
    owners, behinds = sides_of(surface, places.positions, inward)
    steps = np.where(np.isnan(behinds), np.nan, surface.profiles(places.positions, inward).whole_step)
    steps = 1 / np.maximum(owners - steps.clip(0), behinds) - 1 / owners
    depth, step = (_medians(values, contour, len(table)) for values in (1 / owners, steps.clip(0)))
    table = replace(table, depth=depth, step=step)
    if view.calibration is None:
        return table
    lines = table.rescaled(size, view.size)
    # Supplied polygons may have long edges, which take more care.
    normals = vertex_normals(lines) if table.origin is None else left_normals(lines)
    inward = normals * ways.repeat(np.diff(table.offsets))[:, None]
    xyz = view.calibration.resized(*size).rays(table.points) / sides_of(surface, lines.points, inward)[0][:, None]
    return replace(table, xyz=xyz.round(4).astype(np.float32))


def distances_of(picture: np.ndarray, count: int, view: View) -> np.ndarray | None:
    """The median depth of each region of a picture that numbers them from 1."""
    if not (view.nearness and view.nearness.metric):
        return None
    stride = 1 + int((picture.size / 30_000) ** 0.5)
    regions = picture[::stride, ::stride]
    nearness = cv2.resize(view.nearness.values, size_of(picture), interpolation=cv2.INTER_NEAREST_EXACT)[
        ::stride, ::stride
    ]
    read = (nearness > 0) & (regions > 0)
    readings, areas = (np.bincount(each, minlength=count + 1)[1:] for each in (regions[read], regions.ravel()))
    medians = _medians(1 / nearness[read], regions[read] - 1, count)
    return np.where(readings >= _LEAST_READ * areas, medians, np.float32(np.nan))


def _medians(values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Always one of a group's own values, so never between two surfaces. NaN for a group that has none."""
    known = ~np.isnan(values)
    values, groups = values[known], groups[known]
    counts = np.bincount(groups, minlength=count)
    ordered = np.append(values[np.lexsort((values, groups))], np.nan)
    return ordered[np.where(counts > 0, np.cumsum(counts) - counts + (counts - 1) // 2, -1)].round(4).astype(np.float32)
