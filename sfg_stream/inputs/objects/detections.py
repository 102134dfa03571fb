"""What detectors return: rows of boxes, and the results of supervision, Ultralytics and torchvision.

Those libraries aren't imported. Their results are known by their attributes.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.inputs.annotations.shapes import Mask, Shape, Size, check_size, to_array, to_points
from sfg_stream.inputs.annotations.stacks import covered, from_masks
from sfg_stream.messages.objects import check_object_size

ROW_LENGTHS = (4, 5, 6, 7)
"""A box, then perhaps a score and a class. A tracker of Ultralytics puts its id before those two."""


def from_detector(result: Any, size: Size) -> list[Shape] | None:
    """None for anything that isn't such a result."""
    if isinstance(result, list | tuple) and result and _is_result(result[0]):
        if len(result) > 1:
            raise InputError(f"these are the results of {len(result)} frames; give one frame's")
        result = result[0]
    if not _is_result(result):
        return None
    if isinstance(result, Mapping):
        return _masks_or_boxes(result.get("masks"), result.get("boxes", []), size)
    if hasattr(result, "orig_shape") or hasattr(result, "boxes"):
        return _from_ultralytics(result, size)
    shapes = _masks_or_boxes(getattr(result, "mask", None), result.xyxy, size)
    return _with_ids(shapes, getattr(result, "tracker_id", None))


def from_rows(rows: Any) -> list[Shape]:
    table = np.asarray(to_array(rows), float)
    if not table.size:
        return []
    if table.ndim > 2 or table.shape[-1] not in ROW_LENGTHS:
        raise InputError(f"boxes should have the shape (n, 4), not {table.shape}")
    table = np.atleast_2d(table)
    check_object_size(len(table))
    if (unknown := np.flatnonzero(~np.isfinite(table[:, :4]).all(axis=1))).size:
        raise InputError(f"box {unknown[0] + 1} has a corner that is not a finite number")
    if (backwards := np.flatnonzero((table[:, 2:4] < table[:, :2]).any(axis=1))).size:
        raise InputError(f"box {backwards[0] + 1} ends before it starts; give x0, y0, x1, y1, not a width and height")
    shapes = [Shape.box(*corners) for corners in table[:, :4].tolist()]
    return _with_ids(shapes, table[:, 4] if table.shape[1] == 7 else None)


def _is_result(value: Any) -> bool:
    if isinstance(value, Mapping):
        return "masks" in value or "boxes" in value
    return any(hasattr(value, name) for name in ("xyxy", "orig_shape", "boxes"))


def _masks_or_boxes(masks: Any, boxes: Any, size: Size) -> list[Shape]:
    return from_rows(boxes) if masks is None else from_masks(to_array(masks), size)


def _with_ids(shapes: list[Shape], ids: Any) -> list[Shape]:
    if ids is None:
        return shapes
    numbers = np.ravel(to_array(ids)).tolist()
    if len(numbers) != len(shapes):
        raise InputError(f"there are {len(numbers)} ids for {len(shapes)} objects")
    return [replace(shape, id=_whole(one)) for shape, one in zip(shapes, numbers, strict=True)]


def _whole(value: Any) -> int | None:
    return int(value) if isinstance(value, int | float) and float(value).is_integer() else None


def _from_ultralytics(result: Any, size: Size) -> list[Shape]:
    """From `Results`, or from just its `boxes`, `masks` or `obb`."""
    check_size(tuple(getattr(result, "orig_shape", size[::-1]))[1::-1], size, "they were found in an image of")
    parts: list[Any] = [getattr(result, name, None) for name in ("masks", "obb", "boxes")]
    parts = [part for part in parts if part is not None] if hasattr(result, "boxes") else [result]
    if not parts:
        return []
    best = parts[0]
    if hasattr(best, "xyxyxyxy"):
        shapes = [Shape([to_points(corners)]) for corners in to_array(best.xyxyxyxy)]
    elif hasattr(best, "xyxy"):
        shapes = from_rows(best.xyxy)
    else:
        # Unlike the outlines in `xy`, these keep an object's holes and its separate parts.
        shapes = [Shape(mask=_from_letterbox(covered(mask), size)) for mask in to_array(best.data)]
    return _with_ids(shapes, getattr(parts[-1], "id", None))


def _from_letterbox(mask: np.ndarray, size: Size) -> Mask:
    """The network saw the frame scaled to fit, in the middle of a padded picture of this mask's size."""
    padded = np.array(mask.shape[::-1])
    if (padded == size).all():
        return Mask.cropped(mask, size)
    width, height = inner = np.maximum(np.round(np.multiply(size, (padded / size).min())), 1).astype(int)
    left, top = (padded - inner) // 2
    seen = np.ascontiguousarray(mask[top : top + height, left : left + width]).view(np.uint8)
    # Only the part of the frame around the object is resampled.
    rectangle, step = np.array(cv2.boundingRect(seen)), inner / size
    low = np.floor((rectangle[:2] - 1) / step).astype(int)
    extent = np.ceil((rectangle[2:] + 3) / step).astype(int)
    to_seen = np.column_stack([np.diag(step), (low + 0.5) * step - 0.5])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    levels = cv2.warpAffine(
        seen * np.uint8(255), to_seen, extent.tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    return Mask.cropped(levels > 127, size, *low.tolist())
