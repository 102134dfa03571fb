"""The user's own objects in one frame."""

from dataclasses import dataclass

import numpy as np

from sfg_stream.errors import InputError
from sfg_stream.vision.arrays import expect
from sfg_stream.vision.limits import MAX_FRAME_SIDE

MAX_OBJECTS = 10_000
MAX_MASK_PIXELS = 1_000_000_000


def check_object_size(objects: int, mask_pixels: int = 0) -> None:
    """Totals over one frame. Each mask counts with the area of its box."""
    for amount, limit, unit in ((objects, MAX_OBJECTS, "objects"), (mask_pixels, MAX_MASK_PIXELS, "pixels of masks")):
        if amount > limit:
            raise InputError(f"{amount:,} {unit} in one frame is past the limit of {limit:,}")


@dataclass(frozen=True, eq=False)
class SuppliedObjects:
    """One row per object, in the input frame's pixels. Objects may overlap, and none is empty."""

    ids: np.ndarray
    """(n,) int64, all different."""
    boxes: np.ndarray
    """(n, 4) int32: x0, y0, x1, y1, inside the frame. x1 and y1 are exclusive."""
    is_box: np.ndarray
    """(n,) bool: true where only the box is known."""
    bits: np.ndarray
    """uint8: for each of the others in turn, `np.packbits` of its mask cropped to its box."""

    def __post_init__(self) -> None:
        expect("ids", self.ids, np.int64, None)
        expect("boxes", self.boxes, np.int32, len(self), 4)
        expect("is_box", self.is_box, np.bool_, len(self))
        low, high = self.boxes[:, :2], self.boxes[:, 2:]
        if ((low < 0) | (high <= low) | (high > MAX_FRAME_SIDE)).any():
            raise ValueError("boxes should lie in the frame, and not be empty")
        areas = self._mask_areas()
        check_object_size(len(self), int(areas.sum()))
        expect("bits", self.bits, np.uint8, int(((areas + 7) // 8).sum()))
        if len(np.unique(self.ids)) != len(self):
            raise ValueError("ids should all be different")

    def __len__(self) -> int:
        return len(self.ids)

    def masks(self) -> list[np.ndarray | None]:
        """Each object's boolean mask, cropped to its box. None where only the box is known."""
        areas = self._mask_areas()
        packed = np.split(self.bits, np.cumsum((areas + 7) // 8))
        return [
            np.unpackbits(bits, count=area).view(bool).reshape(y1 - y0, x1 - x0) if area else None
            for bits, area, (x0, y0, x1, y1) in zip(packed, areas.tolist(), self.boxes.tolist(), strict=False)
        ]

    def _mask_areas(self) -> np.ndarray:
        return (self.boxes[:, 2:] - self.boxes[:, :2]).prod(axis=1, dtype=np.int64) * ~self.is_box
