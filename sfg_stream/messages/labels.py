"""The product: what is in front in one frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from sfg_stream.errors import InputError
from sfg_stream.messages.contours import ContourTable
from sfg_stream.messages.header import Header

FILE_VERSION = 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Labels(Header):
    contours: ContourTable

    def draw(self, frame: np.ndarray, min_occlusion: float = 0.5, legend: bool = True) -> np.ndarray:
        """A new BGR image of `frame`, with a ribbon along each contour on the side that is in front."""
        # Imported here, so that a subscriber that never draws loads no OpenCV.
        from sfg_stream.vision.drawing import draw
        from sfg_stream.vision.pixels import PixelConverter

        image = PixelConverter()(frame)
        if image.shape[1::-1] != self.size:
            raise InputError("these labels are for a {}x{} frame, not {}x{}".format(*self.size, *image.shape[1::-1]))
        table = self.contours
        if table.p_occlusion is not None:
            table = table[table.p_occlusion >= min_occlusion]
        return draw(image, table, table.figure, abs(2 * table.p_left - 1), legend)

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
        return {"version": FILE_VERSION, **vars(self), "contours": self.contours.to_records()}

    def __repr__(self) -> str:
        return f"<Labels of {self.source} frame {self.seq}, {self.width}x{self.height}: {len(self.contours)} contours>"
