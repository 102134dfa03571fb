"""One way in for every kind of supplied edges."""

import logging
from typing import Any

import numpy as np

from sfg_stream.inputs.annotations.pictures import Picture
from sfg_stream.inputs.annotations.reader import Reader, interpret
from sfg_stream.inputs.annotations.shapes import Shapes, Size
from sfg_stream.inputs.annotations.stacks import Stack
from sfg_stream.inputs.annotations.void import without_void
from sfg_stream.inputs.edges import outlines
from sfg_stream.inputs.edges.kinds import guess_kind
from sfg_stream.inputs.edges.pictures import Kind, to_label_image, trace_picture, trace_regions
from sfg_stream.messages import SuppliedEdges

log = logging.getLogger(__name__)


class EdgeReader(Reader[SuppliedEdges]):
    """Reads the edges of one source's frames: a path, an encoded image, an array, JSON's content or a list of lines.

    `kind` says what its pictures are. Without it each is judged by its looks, and if the frames are `related`, one
    that could be either is taken for what the last one was.
    """

    noun = "edges"

    def __init__(self, kind: Kind | None = None, related: bool = True) -> None:
        self._kind, self._related = kind, related
        self._usual: Kind | None = None
        self._warned = False

    def _parse_json(self, data: bytes) -> Any:
        return outlines.parse_plain_json(data) or super()._parse_json(data)

    def _read(self, content: Any, size: Size, name: str, where: str) -> SuppliedEdges:
        content = interpret(content, size, name)
        if isinstance(content, Picture):
            return self._trace(content) if content.low < content.high else outlines.from_lines([], size)
        if isinstance(content, Stack):
            self._usual = "labels" if self._related else None
            return trace_regions(to_label_image([shape.mask for shape in content], size))
        edges = _from_shapes(content, size) if isinstance(content, Shapes) else outlines.from_objects(content, size)
        self._warn_if_outside(edges.lines.points, size, where)
        return edges

    def _trace(self, picture: Picture) -> SuppliedEdges:
        filled = without_void(picture) if self._kind != "edge-map" else None
        kind = self._kind or ("labels" if filled else guess_kind(picture, self._usual))
        self._usual = kind if self._related else None
        return trace_picture(filled or picture, kind)

    def _warn_if_outside(self, points: np.ndarray, size: Size, where: str) -> None:
        """Lines may leave the frame, but when many do they were probably drawn at another size."""
        x, y = points.T
        outside = np.count_nonzero((x < -1) | (y < -1) | (x > size[0]) | (y > size[1]))
        if outside > len(points) / 4 and not self._warned:
            self._warned = True
            share = 100 * outside / len(points)
            log.warning("%s: %.0f%% of the points lie outside the %dx%d frame; check their size", where, share, *size)


def to_edges(edges: Any, size: Size, kind: Kind | None = None) -> SuppliedEdges:
    """One frame's edges, in any form that `EdgeReader` takes. `size` is the frame's (width, height)."""
    return EdgeReader(kind)(edges, size)


def _from_shapes(shapes: Shapes, size: Size) -> SuppliedEdges:
    """Outlines keep their vertices, and masks are traced. Each line is named after its shape."""
    names = [index if shape.id is None else shape.id for index, shape in enumerate(shapes)]
    lines = [
        outlines.Line(points, name, shape.closed)
        for shape, name in zip(shapes, names, strict=True)
        for points in shape.outlines
    ]
    drawn = outlines.from_lines(lines, size)
    if not any(shape.mask for shape in shapes):
        return drawn
    traced = trace_regions(to_label_image([shape.mask for shape in shapes], size))
    assert traced.regions is not None
    ids = [names[(left or right) - 1] for left, right in traced.regions.tolist()]
    # A drawn line has no regions, and the column is for all lines or none.
    return SuppliedEdges(
        drawn.lines.followed_by(traced.lines),
        drawn.ids + ids,
        None if drawn.ids else traced.regions,
        traced=not drawn.ids,
    )
