"""Lists and stacks of masks, in any usual order of axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.inputs.annotations.pictures import Picture, from_image
from sfg_stream.inputs.annotations.shapes import Mask, Shape, Shapes, Size, check_size, read_each, to_array

_LEAST_LEVELS = 100


class Stack(Shapes):
    """Masks that have nothing but their place in the list to name them."""


def from_array(array: np.ndarray, size: Size) -> Picture | Stack | None:
    """None for an array that isn't made of pixels, such as one of points."""
    frame, given = size[::-1], array.shape
    if not array.size:
        return Stack()
    # A batch of one, or a single channel.
    while array.ndim > 3 and 1 in array.shape:
        array = array.squeeze(array.shape.index(1))
    if array.shape == frame:
        return from_image(array)
    is_first, is_last = (array.ndim == 3 and axes == frame for axes in (array.shape[1:], array.shape[:2]))
    if is_last and not (is_first and array.shape[2] > 4):
        return from_masks(np.moveaxis(array, 2, 0), size) if _channels_are_masks(array) else from_image(array)
    if is_first:
        # A batch of one may as well be an edge map or a label image.
        return from_image(array[0]) if len(array) == 1 else from_masks(array, size)
    if array.ndim < 2 or array.shape[-1] == 2:
        return None
    found = array.shape[:2] if array.shape[-1] <= 4 else array.shape[-2:]
    check_size(found[::-1], size, f"an array of the shape {given} is")
    raise InputError(f"an array of the shape {given} is neither one picture nor one stack of masks")


def is_list_of_masks(value: Any) -> bool:
    first = to_array(value[0]) if isinstance(value, list | tuple) and value else None
    return isinstance(first, np.ndarray) and first.ndim >= 2 and first.shape[-1] != 2


def from_masks(masks: Sequence[Any] | np.ndarray, size: Size) -> Stack:
    return Stack(read_each("mask", lambda mask: Shape(mask=to_mask(mask, size)), masks, start=1))


def to_mask(mask: Any, size: Size) -> Mask:
    """From one object's booleans, levels, probabilities or logits, over the whole frame."""
    values = np.asarray(to_array(mask))
    if values.ndim < 2:
        raise InputError(f"it should be a picture of the frame's size, not an array of the shape {values.shape}")
    if values.squeeze().shape != tuple(side for side in size[::-1] if side != 1):
        check_size(values.squeeze().shape[::-1], size, f"its shape is {values.shape}, or")
    # Levels run up to 255 or so, and a few small numbers are labels.
    if (
        values.dtype.kind in "iu"
        and 1 < (high := values.max()) < _LEAST_LEVELS
        and ((values > 0) & (values < high)).any()
    ):
        raise InputError("it holds several labels; give one label image for each frame, as a file in a folder")
    return Mask.cropped(covered(values.reshape(size[::-1])), size)


def covered(values: np.ndarray) -> np.ndarray:
    if values.dtype == bool:
        return values
    if values.dtype.kind not in "iuf" or np.isnan(high := values.max()):
        raise InputError("a mask should hold numbers, and no NaN")
    if values.dtype.kind != "u" and values.min() < 0:
        return values > 0
    return values > (max(high, 1) / 2 if values.dtype.kind == "f" else high // 2)


def _channels_are_masks(array: np.ndarray) -> bool:
    """Three or four channels could also be colours, with or without alpha."""
    channels = array.shape[2]
    if channels not in (3, 4) or array.dtype.kind not in "biuf":
        return channels != 1
    high = float(array.max())
    if channels == 3 and high > 1:
        return False
    on = array > high / 2
    if np.count_nonzero((array > 0.1 * high) & (array < 0.9 * high)) > np.count_nonzero(on) / 2:
        return False
    if channels == 4 and array.dtype == bool:
        return True
    # Gray pictures and white grounds have all three colours on at once, and a clear ground has one colour throughout.
    lit = on[..., :3].sum(axis=2, dtype=np.uint8)
    lit = lit[~on[..., 3]] if channels == 4 else lit
    return bool(np.count_nonzero(lit == 3) < np.count_nonzero(lit) / 2 and (channels == 3 or not lit.all()))
