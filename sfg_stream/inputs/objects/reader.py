"""One way in for every form of supplied objects."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.inputs.annotations.pictures import Picture
from sfg_stream.inputs.annotations.reader import Reader, interpret
from sfg_stream.inputs.annotations.shapes import Shape, Shapes, Size, to_array
from sfg_stream.inputs.edges.outlines import read_lines
from sfg_stream.inputs.objects.detections import ROW_LENGTHS, from_detector, from_rows
from sfg_stream.inputs.objects.labels import labels_in, split_labels
from sfg_stream.inputs.objects.packing import pack
from sfg_stream.messages.objects import SuppliedObjects


class ObjectReader(Reader[SuppliedObjects]):
    """Reads one frame's objects: a path, a label image, masks, boxes, polygons, annotations or a detector's result."""

    noun = "objects"

    def _read(self, content: Any, size: Size, name: str, where: str) -> SuppliedObjects:
        shapes = from_detector(content, size)
        return pack(_shapes_in(to_array(content), size, name) if shapes is None else shapes, size)


def _shapes_in(content: Any, size: Size, name: str) -> list[Shape]:
    content = _stacked(content)
    is_array = isinstance(content, np.ndarray)
    if is_array and content.shape != size[::-1] and content.ndim in (1, 2) and content.shape[-1] != 2:
        if content.shape[-1] in ROW_LENGTHS:
            return from_rows(content)
        if content.size and content.shape[-1] < 16:
            raise InputError(
                f"an array of the shape {content.shape} is no image; boxes are (n, 4), and a polygon (n, 2)"
            )
    found = interpret([content] if is_array and _is_one_mask(content, size) else content, size, name)
    if isinstance(found, Picture):
        # Nobody keeps levels of gray in such wide integers.
        is_exact = is_array and content.ndim == 2 and content.dtype.kind in "iu" and content.itemsize > 2
        return split_labels(labels_in(found, is_exact))
    if isinstance(found, Shapes):
        return found
    if isinstance(found, Mapping) and not {"contours", "points"} & {*found}:
        raise InputError('expected COCO or LabelMe, or a list under "masks", "boxes" or "contours"')
    if not isinstance(found, Mapping | list | tuple | np.ndarray):
        raise InputError(f"expected masks, boxes, polygons, a detector's result or a path, not {type(found).__name__}")
    # Polygons that share an id are the parts of one object.
    return [Shape([line.points], group=None if line.id is None else ("", line.id)) for line in read_lines(found, size)]


def _stacked(content: Any) -> Any:
    """A list of numbers, of rows of numbers, or of masks written out as lists, as one array."""
    if not isinstance(content, list | tuple):
        return content
    lengths, first = [], content
    while isinstance(first, list | tuple) and first:
        lengths.append(len(first))
        first = to_array(first[0])
    shape = (*lengths, *getattr(first, "shape", ()))
    is_polygons = len(shape) > 2 and shape[-1] == 2
    if not (isinstance(first, Real) or (isinstance(first, np.ndarray) and first.ndim < 2)) or is_polygons:
        return content
    rows = [np.asarray(to_array(row)) for row in content]
    if len(shapes := {row.shape for row in rows}) > 1:
        raise InputError(f"the rows have different shapes: {' and '.join(map(str, sorted(shapes)[:2]))}")
    return np.array(rows)


def _is_one_mask(array: np.ndarray, size: Size) -> bool:
    """Whether it is probabilities, logits, or a stack of one mask of 0 and 255. None of those values is a label."""
    if array.size != size[0] * size[1]:
        return False
    if array.dtype.kind == "f":
        return bool((array != array.round()).any())
    return array.ndim > 2 and len(array) == 1 and bool(((array == 0) | (array == 255)).all())
