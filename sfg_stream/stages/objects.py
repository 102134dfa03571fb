"""The user's objects as one picture, in which neighbours touch and none overlap."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from sfg_stream.messages import Contours, Placed, SuppliedEdges, View
from sfg_stream.messages.objects import SuppliedObjects
from sfg_stream.vision.cracks import trace_cracks
from sfg_stream.vision.flooding import flood
from sfg_stream.vision.images import resize, size_of

# As a share of the view's diagonal.
_WIDEST_GAP = 0.018
# A mask that lies this much within larger ones is a thing in front of them, and not an error of theirs.
_NESTED = 0.7
# A surface belongs to a box that holds this much of it.
_WITHIN_BOX, _LEAST_OF_BOX = 0.93, 0.1

Window = tuple[slice, slice]


def place(objects: SuppliedObjects, view: View, surfaces: Callable[[], np.ndarray]) -> Placed:
    """`surfaces` gives a picture of the view's surfaces, numbered from 0, which shape the objects that are boxes."""
    windows, masks = _windows(objects.boxes, view), objects.masks()
    # Sorted by what they are, largest first, so that the order of the user's list can't matter.
    order = sorted(range(len(objects)), key=lambda row: (_precedence(objects.boxes[row], masks[row]), objects.ids[row]))
    windows, masks = [windows[row] for row in order], [masks[row] for row in order]
    boxes = [window for window, mask in zip(windows, masks, strict=True) if mask is None]
    shapes = iter(_shapes_of(boxes, surfaces()) if boxes else [])
    pieces = [
        (window, next(shapes) if mask is None else _fitted(mask, window))
        for window, mask in zip(windows, masks, strict=True)
    ]
    picture, overlaps = _painted(pieces, view.gray.shape)
    gaps = _gaps(picture)
    flood(picture, overlaps | gaps, np.atleast_3d(view.image))
    return Placed(objects.ids[order], picture, gaps)


def outlines_of(objects: Placed, view: View) -> Contours:
    lines, sides = trace_cracks(objects.picture)
    names = np.concatenate(([0], objects.ids))
    # An origin has room for 32 bits of an id.
    regions = names[sides].astype(np.int32) if abs(names).max() < 2**31 else None
    supplied = SuppliedEdges(lines.rescaled(view.size, view.header.size), list(range(len(lines))), regions, traced=True)
    return Contours(view, lines, supplied, objects)


def _precedence(box: np.ndarray, mask: np.ndarray | None) -> tuple[int, list[int], bytes]:
    if mask is None:
        return -math.prod((box[2:] - box[:2]).tolist()), box.tolist(), b""
    return -int(np.count_nonzero(mask)), box.tolist(), mask.tobytes()


def _windows(boxes: np.ndarray, view: View) -> list[Window]:
    size = np.array(view.size)
    low = (boxes[:, :2] * size / view.header.size).round().astype(int).clip(0, size - 1)
    high = (boxes[:, 2:] * size / view.header.size).round().astype(int).clip(low + 1, size)
    return [np.s_[y0:y1, x0:x1] for x0, y0, x1, y1 in np.hstack((low, high)).tolist()]


def _fitted(mask: np.ndarray, window: Window) -> np.ndarray:
    size = window[1].stop - window[1].start, window[0].stop - window[0].start
    if size == size_of(mask):
        return mask
    shares = resize(mask.view(np.uint8) * np.uint8(255), size)
    # A very thin object keeps a few pixels.
    return shares >= max(min(128, shares.max()), 1)


def _shapes_of(boxes: list[Window], surfaces: np.ndarray) -> list[np.ndarray]:
    """Each surface goes to the smallest box that holds it. A box that gets next to nothing is taken for an ellipse."""
    areas = np.bincount(surfaces.ravel())
    owners = np.full(len(areas), -1)
    for number, window in enumerate(boxes):
        owners[np.bincount(surfaces[window].ravel(), minlength=len(areas)) >= _WITHIN_BOX * areas] = number
    shapes = [owners[surfaces[window]] == number for number, window in enumerate(boxes)]
    return [shape if shape.mean() >= _LEAST_OF_BOX else _ellipse(*shape.shape) for shape in shapes]


def _ellipse(height: int, width: int) -> np.ndarray:
    y, x = ((np.arange(length) + 0.5) / length - 0.5 for length in (height, width))
    return np.hypot(y[:, None], x) <= 0.5


def _painted(pieces: list[tuple[Window, np.ndarray]], shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The masks, numbered from 1, each over those before it; and the overlaps that the image is to decide."""
    picture, overlaps = np.zeros(shape, np.int32), np.zeros(shape, bool)
    for number, (window, mask) in enumerate(pieces, start=1):
        shared = mask & (picture[window] > 0)
        is_nested = np.count_nonzero(shared) > _NESTED * np.count_nonzero(mask)
        np.copyto(overlaps[window], False if is_nested else shared, where=mask)
        np.copyto(picture[window], number, where=mask)
    return picture, overlaps


def _gaps(picture: np.ndarray) -> np.ndarray:
    """The pixels of no object in a narrow strip between two."""
    reach = max(2, round(_WIDEST_GAP * math.hypot(*picture.shape)))
    around, across = (np.ones((side, side), np.uint8) for side in (2 * reach - 1, reach | 1))
    numbers = picture.astype(np.uint16)
    # Less one, no object is the highest number of all.
    between = cv2.dilate(numbers, around) > cv2.erode(numbers - np.uint16(1), around) + np.uint16(1)
    covered = (picture > 0).view(np.uint8)
    return between & (cv2.morphologyEx(covered, cv2.MORPH_CLOSE, across) > covered)
