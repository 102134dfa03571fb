"""The outlines of the regions of a label picture. Neighbours share each border point for point, so none overlap."""

from collections import defaultdict
from typing import NamedTuple

import cv2
import numpy as np

from sfg_stream.vision.arrays import offsets_of
from sfg_stream.vision.cracks import trace_cracks
from sfg_stream.vision.polylines import Polylines

OUTSIDE = -1
# Wide enough that smoothing and thinning the outermost line never cut into the picture's corners.
_MARGIN = 3


class Arcs(NamedTuple):
    """Each border once, from junction to junction. Those along the picture's edge run a little outside it."""

    lines: Polylines
    sides: np.ndarray
    """(n, 2): the region on the left and on the right, or OUTSIDE."""


def arcs_of(picture: np.ndarray) -> Arcs:
    padded = cv2.copyMakeBorder(picture, _MARGIN, _MARGIN, _MARGIN, _MARGIN, cv2.BORDER_REPLICATE)
    lines, sides = trace_cracks(cv2.copyMakeBorder(padded, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=OUTSIDE))
    return Arcs(Polylines(lines.points - np.float32(_MARGIN + 1), lines.offsets, lines.closed), sides)


def thinned(lines: Polylines, every: int) -> Polylines:
    """With every so many points of the longer lines, less those on a straight run. The ends stay."""
    counts = np.diff(lines.offsets)
    place = np.arange(len(lines.points)) - np.repeat(lines.offsets[:-1], counts)
    lines = _keeping(lines, (place % every == 0) | np.repeat(counts < 4 * every, counts))
    before, after = (lines.points - np.roll(lines.points, way, axis=0) for way in (1, -1))
    return _keeping(lines, abs(before[:, 0] * after[:, 1] - before[:, 1] * after[:, 0]) > 1e-3)


def _keeping(lines: Polylines, kept: np.ndarray) -> Polylines:
    kept[lines.offsets[:-1]] = kept[lines.offsets[1:] - 1] = True
    rows = np.flatnonzero(kept)
    return Polylines(lines.points.take(rows, 0), np.searchsorted(rows, lines.offsets).astype(np.int32), lines.closed)


def rings_of(arcs: Arcs, count: int) -> tuple[Polylines, np.ndarray]:
    """The rings of regions 1 to `count`, each with its region on the left, and where each region's rings start."""
    points, bounds, closed = arcs.lines.points, arcs.lines.offsets.tolist(), arcs.lines.closed.tolist()
    ends = points.view(np.int64)[:, 0]
    corners = np.column_stack((ends[arcs.lines.offsets[:-1]], ends[arcs.lines.offsets[1:] - 1])).tolist()
    # By region and corner: the pieces that leave from there, each without its last point, and where they lead.
    leaving: list[defaultdict[int, list[tuple[np.ndarray, int]]]] = [defaultdict(list) for _ in range(count)]
    rings: list[list[np.ndarray]] = [[] for _ in range(count)]
    for arc, sides in enumerate(arcs.sides.tolist()):
        for region, way in zip(sides, (1, -1), strict=True):
            if region > 0:
                piece, (start, stop) = points[bounds[arc] : bounds[arc + 1]][::way], corners[arc][::way]
                if closed[arc]:
                    rings[region - 1].append(piece)
                else:
                    leaving[region - 1][start].append((piece[:-1], stop))
    for own, ways in zip(rings, leaving, strict=True):
        for corner in list(ways):
            pieces = []
            while ways[corner]:
                piece, corner = ways[corner].pop()
                pieces.append(piece)
            if pieces:
                own.append(np.concatenate(pieces))
    return Polylines.of((ring for own in rings for ring in own), True), offsets_of(list(map(len, rings)))
