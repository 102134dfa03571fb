"""LabelMe's JSON."""

import base64
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.inputs.annotations.pictures import decode
from sfg_stream.inputs.annotations.shapes import (
    Id,
    Mask,
    Shape,
    Shapes,
    Size,
    check_size,
    read_each,
    to_points,
    to_struct,
)

_IS_CLOSED = {
    **dict.fromkeys(("polygon", "oriented_rectangle", "rotation"), True),
    **dict.fromkeys(("line", "linestrip", "point"), False),
}
_CIRCLE_STEP = 2.0
_CIRCLE_VERTICES = (12, 1024)


class _Document(msgspec.Struct, rename="camel"):
    shapes: list[Any]
    image_width: int | None = None
    image_height: int | None = None


class _Entry(msgspec.Struct):
    points: Any
    shape_type: str | None = None
    mask: str | None = None
    id: Id = None
    label: Any = None
    group_id: Any = None


def is_labelme(content: Any) -> bool:
    if isinstance(content, list | tuple):
        return bool(content) and isinstance(content[0], Mapping) and "shape_type" in content[0]
    return isinstance(content, Mapping) and "contours" not in content and ("shapes" in content or is_labelme([content]))


def read_labelme(content: Any, size: Size) -> Shapes:
    """From a whole file's content, its list of shapes, or one shape."""
    if not (isinstance(content, Mapping) and "shapes" in content):
        content = {"shapes": [content] if isinstance(content, Mapping) else content}
    document = msgspec.convert(content, _Document, strict=False)
    check_size((document.image_width or size[0], document.image_height or size[1]), size)
    return Shapes(read_each("shape", lambda fields: _named_shape(fields, size), document.shapes))


def _named_shape(fields: Any, size: Size) -> Shape:
    entry = to_struct(fields, _Entry)
    group = (str(entry.label), entry.group_id) if isinstance(entry.group_id, int) else None
    return replace(_shape(entry, size), id=entry.id, group=group)


def _shape(entry: _Entry, size: Size) -> Shape:
    kind, points = entry.shape_type or "polygon", to_points(entry.points)
    if kind in _IS_CLOSED:
        return Shape([points], closed=_IS_CLOSED[kind])
    if kind not in ("rectangle", "circle", "mask"):
        raise InputError(f"a LabelMe '{kind:.40}' has no outline; export the labels as an image and supply that")
    if kind == "rectangle" and len(points) == 4:
        return Shape([points], is_box=True)
    if len(points) != 2 or not np.isfinite(points).all():
        raise InputError(f"a {kind} should have two finite points")
    (x0, y0), (x1, y1) = points
    if kind == "rectangle":
        return Shape.box(x0, y0, x1, y1)
    if kind == "mask":
        if not entry.mask:
            raise InputError('a mask should have its picture under "mask"')
        pixels = decode(base64.b64decode(entry.mask)).values > 0
        return Shape(mask=Mask.cropped(pixels, size, int(min(x0, x1)), int(min(y0, y1))))
    radius = math.hypot(x1 - x0, y1 - y0)
    count = int(np.clip(math.tau * radius / _CIRCLE_STEP, *_CIRCLE_VERTICES))
    angles = math.atan2(y1 - y0, x1 - x0) + np.linspace(0, math.tau, count, endpoint=False)
    return Shape([np.stack([x0 + radius * np.cos(angles), y0 + radius * np.sin(angles)], axis=1)])
