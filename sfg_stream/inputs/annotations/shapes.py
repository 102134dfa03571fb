"""What the annotation formats have in common: a list of shapes, each an outline, a box or a mask."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, TypeVar

import cv2
import msgspec
import numpy as np

from sfg_stream.errors import InputError

Size = tuple[int, int]
"""Width and height."""

Id = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] | str | None

# Past this, float32 no longer tells one pixel from the next.
_FARTHEST = 2**24

_Result = TypeVar("_Result")


class Mask(NamedTuple):
    """A boolean crop, with the place of its top left pixel in the frame."""

    x: int
    y: int
    pixels: np.ndarray

    @staticmethod
    def cropped(pixels: np.ndarray, size: Size, x: int = 0, y: int = 0) -> "Mask":
        """The smallest crop that holds all that these pixels, placed at (x, y), cover of the frame."""
        inside = np.ascontiguousarray(pixels[max(-y, 0) : max(size[1] - y, 0), max(-x, 0) : max(size[0] - x, 0)])
        left, top, width, height = cv2.boundingRect(inside.view(np.uint8)) if inside.size else (0, 0, 0, 0)
        return Mask(max(x, 0) + left, max(y, 0) + top, inside[top : top + height, left : left + width].copy())

    @property
    def window(self) -> tuple[slice, slice]:
        """Its rows and columns in the frame."""
        height, width = self.pixels.shape
        return np.s_[self.y : self.y + height, self.x : self.x + width]


@dataclass(frozen=True, eq=False)
class Shape:
    outlines: Sequence[np.ndarray] = ()
    """Each is (n, 2) x and y in pixels."""
    mask: Mask | None = None
    closed: bool = True
    is_box: bool = False
    id: Id = None
    """Its tracker's or its annotation's id."""
    group: tuple[str, int | str] | None = None
    """The label and the number that the parts of one object share."""

    @staticmethod
    def box(x0: float, y0: float, x1: float, y1: float, id: Id = None) -> "Shape":
        return Shape([np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], float)], is_box=True, id=id)


class Shapes(list[Shape]):
    """A type of its own, to be told from a list that the user gave."""


def read_each(noun: str, read: Callable[[Any], _Result], entries: Iterable[Any], start: int = 0) -> list[_Result]:
    """An error says which entry is at fault."""
    results = []
    for index, entry in enumerate(entries, start):
        try:
            results.append(read(entry))
        except (ValueError, TypeError, msgspec.ValidationError) as error:
            raise InputError(f"{noun} {index}: {error}") from None
    return results


def check_size(found: tuple[int, ...], size: Size, subject: str = "they are") -> None:
    if found != size:
        fix = "turn them as the upright frame is" if found[::-1] == size else "make them at the frame's size"
        raise InputError(f"{subject} {'x'.join(map(str, found))}, but the frame is {size[0]}x{size[1]}; {fix}")


def check_coordinates(points: np.ndarray, offsets: np.ndarray, size: Size) -> None:
    if not len(points):
        return
    low, high = points.min(), points.max()
    if not -_FARTHEST <= low <= high <= _FARTHEST:
        at = int(np.argmin((abs(points) <= _FARTHEST).all(axis=1)))
        line = int(np.searchsorted(offsets, at, "right")) - 1
        x, y = points[at]
        raise InputError(f"contour {line}: point {at - offsets[line]} is ({x:g}, {y:g}), which is no place in pixels")
    if low >= 0 and high <= 1 and len(points) > 2 and min(size) > 8 and (points % 0.5).any():
        raise InputError("every point lies between 0 and 1; multiply x by {} and y by {} for pixels".format(*size))


def to_array(value: Any) -> Any:
    """An array for a tensor on any device, a Pillow image and the like. Anything else is returned as it is."""
    if hasattr(value, "detach"):
        value = value.detach()
    if hasattr(value, "cpu"):
        value = value.cpu()
    return np.asarray(value) if hasattr(value, "__array__") or hasattr(value, "__array_interface__") else value


def to_numbers(points: Any) -> np.ndarray:
    if isinstance(points, np.ndarray) and points.dtype.kind in "iuf":
        return points
    try:
        return np.asarray(points, float) if hasattr(points, "__len__") else np.zeros(1)
    except (ValueError, TypeError):
        raise InputError("points should be [x, y] pairs of numbers") from None


def to_points(points: Any) -> np.ndarray:
    """(n, 2) numbers."""
    numbers = to_numbers(points)
    if numbers.size and numbers.shape[1:] != (2,):
        raise InputError(f"points should be [x, y] pairs, not of the shape {numbers.shape}")
    return numbers.reshape(-1, 2)


def to_struct(fields: Any, struct: type[_Result]) -> _Result:
    """The fields may hold NumPy's scalars, and text that isn't valid."""
    if isinstance(fields, Mapping):
        fields = {key: value.item() if isinstance(value, np.generic) else value for key, value in fields.items()}
        fields = {key: valid_text(value) if isinstance(value, str) else value for key, value in fields.items()}
    return msgspec.convert(fields, struct, strict=False)


def valid_text(text: str) -> str:
    """With U+FFFD for each lone surrogate. JSON and Python allow those, but UTF-8 can't hold them."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
