"""An array as a map of `dtype`, `shape` and `data`: little-endian, row by row."""

import math
from typing import Annotated, Any

import msgspec
import numpy as np

_DTYPES = {np.dtype(code).name: np.dtype(f"<{code}") for code in "?bBhHiIqQefd"}
# NumPy works a dtype's name out anew each time, which is slow.
_NAMES = {dtype: name for name, little in _DTYPES.items() for dtype in (little, little.newbyteorder(">"))}


class _Layout(msgspec.Struct):
    dtype: str
    shape: Annotated[list[Annotated[int, msgspec.Meta(ge=0)]], msgspec.Meta(max_length=8)]


def describe_array(value: Any) -> tuple[dict[str, Any], np.ndarray]:
    """The map without its data, and the values as they go into it."""
    array = np.asarray(value)
    if (name := _NAMES.get(array.dtype)) is None:
        raise TypeError(f"a {type(value).__name__} is not an array of numbers")
    return {"dtype": name, "shape": array.shape}, np.asarray(array, _DTYPES[name])


def pack_array(value: Any) -> Any:
    """The whole map, or a plain number for one of NumPy's."""
    if isinstance(value, np.generic):
        return value.item()
    layout, array = describe_array(value)
    return layout | {"data": array.tobytes()}


def layout_of(packed: dict[str, Any]) -> tuple[list[int], np.dtype]:
    layout = msgspec.convert(packed, _Layout)
    if layout.dtype not in _DTYPES:
        raise ValueError(f"an array's dtype should be one of {', '.join(_DTYPES)}, not {layout.dtype!r:.20}")
    return layout.shape, _DTYPES[layout.dtype]


def unpack_array(data: Any, shape: list[int], dtype: np.dtype) -> np.ndarray:
    array = np.frombuffer(data, dtype)
    if math.prod(shape) != array.size:
        raise ValueError(f"{array.size} values don't fill the shape {shape}")
    if dtype == np.bool_ and array.view(np.uint8).max(initial=0) > 1:
        raise ValueError("a bool should be 0 or 1")
    # Kernels and users expect arrays that are aligned and writable. Only those that aren't get copied.
    return (array if array.flags.behaved else array.copy()).reshape(shape)
