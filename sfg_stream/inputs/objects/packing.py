"""Shapes as the columns of `SuppliedObjects`."""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import count

import cv2
import numpy as np

from sfg_stream.inputs.annotations.shapes import Id, Mask, Shape, Size, check_coordinates
from sfg_stream.messages.objects import SuppliedObjects, check_object_size
from sfg_stream.vision.arrays import offsets_of

_FRACTION_BITS = 4


def pack(shapes: Sequence[Shape], size: Size) -> SuppliedObjects:
    objects: dict[Hashable, list[Shape]] = {}
    places = []
    for place, shape in enumerate(shapes, 1):
        parts = objects.setdefault(shape.group or place, [])
        places += [] if parts else [place]
        parts.append(shape)
    check_object_size(len(objects))
    outlines = [points for shape in shapes for points in shape.outlines]
    check_coordinates(np.concatenate([np.zeros((0, 2)), *outlines]), offsets_of([len(one) for one in outlines]), size)
    own_ids = [first.group[1] if first.group else first.id for first, *_ in objects.values()]

    rows, bits, mask_pixels = [], [np.zeros(0, np.uint8)], 0
    for id, parts in zip(_distinct_ids(own_ids, places), objects.values(), strict=True):
        if len(parts) == 1 and parts[0].is_box:
            corners = np.clip(np.floor(parts[0].outlines[0] + 0.5), 0, size).astype(int)
            rows.append([id, *corners.min(axis=0), *corners.max(axis=0), True])
            continue
        x, y, pixels = _union(parts, size)
        check_object_size(0, mask_pixels := mask_pixels + pixels.size)
        rows.append([id, x, y, x + pixels.shape[1], y + pixels.shape[0], False])
        bits.append(np.packbits(pixels))
    table = np.array(rows, np.int64).reshape(-1, 6)
    table = table[(table[:, 3:5] > table[:, 1:3]).all(axis=1)]
    return SuppliedObjects(table[:, 0].copy(), table[:, 1:5].astype(np.int32), table[:, 5] > 0, np.concatenate(bits))


def _distinct_ids(own_ids: list[Id], places: list[int]) -> list[int]:
    """An object's own id if it is usable, or else its place, or if that is another's id, the next number that is free.

    Trackers give -1 to what they aren't following yet.
    """
    uses = Counter(own_ids)
    usable = [one if isinstance(one, int) and one >= 0 and uses[one] == 1 else None for one in own_ids]
    taken = set(usable)
    free = (number for number in count(max(places, default=0) + 1) if number not in taken)
    return [
        one if one is not None else next(free) if place in taken else place
        for one, place in zip(usable, places, strict=True)
    ]


def _union(parts: list[Shape], size: Size) -> Mask:
    """Open lines and points enclose nothing."""
    masks = [part.mask for part in parts if part.mask and part.mask.pixels.size]
    rings = [points for part in parts if part.closed for points in part.outlines if len(points) > 2]
    if len(masks) == 1 and not rings:
        return masks[0]
    spans = [np.add([(0, 0), mask.pixels.shape[::-1]], (mask.x, mask.y)) for mask in masks]
    corners = np.concatenate([*rings, *spans]) if rings or spans else np.zeros((1, 2))
    low, high = np.clip([np.floor(corners.min(axis=0)), corners.max(axis=0) + 2], 0, size).astype(int)
    canvas = np.zeros((high - low)[::-1], np.uint8)
    for x, y, pixels in masks:
        canvas[Mask(x - low[0], y - low[1], pixels).window] |= pixels
    # One at a time, because OpenCV leaves a hole where two overlap.
    for ring in rings if canvas.size else []:
        cv2.fillPoly(canvas, [np.round((ring - low) * 2**_FRACTION_BITS).astype(np.int32)], [1], shift=_FRACTION_BITS)
    return Mask.cropped(canvas.view(bool), size, *low.tolist())
