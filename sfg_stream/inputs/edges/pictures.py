"""Tracing the contours in a picture, or around masks."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from sfg_stream.inputs.annotations.measures import share
from sfg_stream.inputs.annotations.pictures import Picture
from sfg_stream.inputs.annotations.shapes import Mask, Size
from sfg_stream.messages import SuppliedEdges
from sfg_stream.vision.cracks import count_cracks, trace_cracks
from sfg_stream.vision.limits import check_contour_size
from sfg_stream.vision.thinning import ridge_bands, thin
from sfg_stream.vision.tracing import trace

Kind = Literal["edge-map", "mask", "labels"]


def trace_picture(picture: Picture, kind: Kind) -> SuppliedEdges:
    if kind != "edge-map":
        return trace_regions(picture.values if kind == "labels" else picture.as_mask())
    ink = ink_of(picture)
    check_contour_size(0, int(np.count_nonzero(ink)), 0)
    lines = trace(thin(ink), min_points=1, gap=0)
    return SuppliedEdges(lines, list(range(len(lines))), traced=True)


def trace_regions(regions: np.ndarray) -> SuppliedEdges:
    check_contour_size(0, count_cracks(regions), 0)
    lines, sides = trace_cracks(regions)
    check_contour_size(len(lines), 0, 0)
    return SuppliedEdges(lines, list(range(len(lines))), sides, traced=True)


def ink_of(picture: Picture) -> np.ndarray:
    """The pixels that would be lines, if the picture were an edge map."""
    if not picture.is_binary:
        return ridge_bands(picture.strength)
    # Lines cover less than their ground does, whichever is the darker.
    bright = picture.values == picture.high
    return ~bright if share(bright) > 0.5 else bright


def to_label_image(masks: Sequence[Mask | None], size: Size) -> np.ndarray:
    """Mask i becomes region i + 1. An overlap goes to the smaller mask, so that one inside another isn't lost."""

    def precedence(region: tuple[int, Mask]) -> tuple[object, ...]:
        """Ties are broken by what the masks are, and never by their place in the list."""
        x, y, pixels = region[1]
        return -np.count_nonzero(pixels), y, x, pixels.shape, pixels.tobytes()

    regions = np.zeros(size[::-1], np.int32)
    for region, mask in sorted(((number, mask) for number, mask in enumerate(masks, 1) if mask), key=precedence):
        regions[mask.window][mask.pixels] = region
    return regions
