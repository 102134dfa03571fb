"""The product: what is in front in one frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from sfg_stream.errors import InputError
from sfg_stream.messages.contours import ContourTable
from sfg_stream.messages.header import Header
from sfg_stream.messages.regions import OrderTable, RegionTable
from sfg_stream.vision.filling import around, band

FILE_VERSION = 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Labels(Header):
    contours: ContourTable
    regions: RegionTable | None = None
    """None, like `order`, unless regions were asked for."""
    order: OrderTable | None = None
    depth_missing: bool = False
    """The source has had depth, but had none for this frame, so these labels come from the image alone."""

    @property
    def occlusions(self) -> ContourTable:
        """The contours that are more likely an occlusion than texture, paint or shadow, as the overlay shows them."""
        return self._at_least(0.5)

    def boundary_mask(self, radius: float = 3) -> np.ndarray:
        """A boolean picture of the pixels within `radius` of an occlusion."""
        return around(self.occlusions, radius, self.size)

    def owner_mask(self, width: float = 3) -> np.ndarray:
        """A boolean picture of a band along each occlusion, on the side that is in front."""
        table = self.occlusions
        table = table[table.figure != 0]
        return band(table, 0.5 * table.figure, float(width) * table.figure, self.size)

    def nearness(self) -> np.ndarray:
        """A float32 picture from 0 to 1 that steps up across each occlusion toward its owner. It has no unit."""
        from sfg_stream.vision.nearness import nearness  # SciPy is slow to load.

        table = self.occlusions
        return nearness(table, 2 * table.p_left - 1, self.size)

    def sharpen(self, depth: np.ndarray) -> np.ndarray:
        """A copy of an aligned depth picture, with its edges moved onto the contours and no flying pixels.

        It keeps its size, type and unit. 0 and NaN are no reading.
        """
        from sfg_stream.vision.depth_sides import sharpened

        if not (isinstance(depth, np.ndarray) and depth.ndim == 2 and depth.size and depth.dtype.kind in "uif"):
            raise InputError(f"depth should be a (height, width) array of numbers, not of the shape {np.shape(depth)}")
        table = self.occlusions
        table = table[table.figure != 0]
        given = np.where(np.isfinite(depth) & (depth > 0), depth, 0).astype(np.float32)
        result = sharpened(given, table, table.figure, self.size)
        return np.where(result == given, depth, result if depth.dtype.kind == "f" else result.round()).astype(
            depth.dtype
        )

    def draw(self, frame: np.ndarray, min_occlusion: float = 0.5, legend: bool = True) -> np.ndarray:
        """A new BGR image of `frame`, with a ribbon along each contour on the side that is in front.

        Regions are tinted by their layer.
        """
        # Imported here, so that a subscriber that never draws loads no OpenCV.
        from sfg_stream.vision.drawing import draw
        from sfg_stream.vision.pixels import PixelConverter

        image = PixelConverter()(frame)
        if image.shape[1::-1] != self.size:
            raise InputError("these labels are for a {}x{} frame, not {}x{}".format(*self.size, *image.shape[1::-1]))
        table = self._at_least(min_occlusion)
        tints = [] if self.regions is None else [(region.outline, region.layer) for region in self.regions]
        return draw(image, table, table.figure, abs(2 * table.p_left - 1), legend, tints)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """New arrays with one row per point. `contour` indexes `contours`, and an unknown `p_occlusion` is NaN."""
        table = self.contours
        contour = np.repeat(np.arange(len(table)), np.diff(table.offsets))
        p_occlusion = np.full(len(table), np.nan, np.float32) if table.p_occlusion is None else table.p_occlusion
        return {
            "points": table.points.copy(),
            "normals": table.normals,
            "contour": contour,
            "id": table.id[contour],
            "figure": table.figure[contour],
            "p_left": table.p_left[contour],
            "p_occlusion": p_occlusion[contour],
        }

    def to_dict(self) -> dict[str, Any]:
        """This frame's line of the labels file, as plain dicts and lists."""
        return orjson.loads(self.to_line())

    def to_line(self) -> bytes:
        """This frame's line of the labels file."""
        return orjson.dumps(self.to_record(), option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)

    def to_record(self) -> dict[str, Any]:
        """As `to_dict`, but with points left as arrays."""
        fields = {name: value for name, value in vars(self).items() if value is not None}
        if not self.depth_missing:
            del fields["depth_missing"]
        tables: dict[str, Any] = {
            name: fields[name].to_records() for name in ("contours", "regions", "order") if name in fields
        }
        return {"version": FILE_VERSION, **fields, **tables}

    def _at_least(self, p_occlusion: float) -> ContourTable:
        table = self.contours
        return table[:] if table.p_occlusion is None else table[table.p_occlusion >= p_occlusion]

    def __repr__(self) -> str:
        return f"<Labels of {self.source} frame {self.seq}, {self.width}x{self.height}: {len(self.contours)} contours>"
