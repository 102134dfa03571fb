"""The objects in a label image."""

import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.inputs.annotations.measures import FEWEST_SOFT_LEVELS, is_soft_mask
from sfg_stream.inputs.annotations.pictures import Picture
from sfg_stream.inputs.annotations.shapes import Mask, Shape
from sfg_stream.inputs.annotations.void import without_void
from sfg_stream.messages.objects import check_object_size


def labels_in(picture: Picture, is_exact: bool) -> np.ndarray:
    """`is_exact` says that the values can't be levels of gray, so that their looks don't matter."""
    if filled := without_void(picture):
        return filled.values
    if is_exact or picture.high - picture.low < FEWEST_SOFT_LEVELS or picture.is_binary or picture.is_crisp:
        return picture.values
    if is_soft_mask(picture):
        return picture.as_mask()
    raise InputError("the image looks like a photograph, or like labels blurred by JPEG; save labels as a PNG")


def split_labels(labels: np.ndarray) -> list[Shape]:
    """A shape for each value above 0. One pass finds the runs of each value, and they give the boxes."""
    width = labels.shape[1]
    is_start = np.ones(labels.shape, bool)
    np.not_equal(labels[:, 1:], labels[:, :-1], out=is_start[:, 1:])
    starts = np.flatnonzero(is_start)
    lengths, values = np.diff(starts, append=labels.size), labels.ravel()[starts]
    runs = np.flatnonzero(values > 0)
    runs = runs[np.argsort(values[runs])]
    ids, firsts = np.unique(values[runs], return_index=True)
    y, x = np.divmod(starts[runs], width)
    x0, y0 = np.minimum.reduceat(x, firsts), np.minimum.reduceat(y, firsts)
    x1, y1 = np.maximum.reduceat(x + lengths[runs], firsts), np.maximum.reduceat(y + 1, firsts)
    check_object_size(len(ids), int(((x1 - x0) * (y1 - y0)).sum()))
    return [
        Shape(mask=Mask(left, top, labels[top:bottom, left:right] == label), id=label)
        for label, left, top, right, bottom in np.column_stack([ids, x0, y0, x1, y1]).tolist()
    ]
