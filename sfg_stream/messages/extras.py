"""What may come with an image. A field added here travels from source to cue, and through recordings."""

from dataclasses import dataclass, field, fields
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from sfg_stream.errors import InputError
from sfg_stream.vision.calibration import Calibration
from sfg_stream.vision.limits import check_frame_size


@dataclass(frozen=True, eq=False, kw_only=True)
class Extras:
    pictures: dict[str, np.ndarray] = field(default_factory=dict)
    """By name, further pictures of any size that cover exactly what the image does."""
    calibration: Calibration | None = None
    pixel_aspect: Annotated[float, Meta(ge=0.01, le=100)] = 1.0
    """A pixel's width over its height, as a player would show it."""

    def __post_init__(self) -> None:
        for name, picture in self.pictures.items():
            if not (isinstance(picture, np.ndarray) and picture.ndim in (2, 3) and picture.dtype.kind in "buif"):
                raise InputError(f"the picture {name!r:.40} should be an array of numbers with two or three axes")
            check_frame_size(picture.shape[1], picture.shape[0])

    @property
    def extras(self) -> dict[str, Any]:
        """These fields alone, to hand on as keyword arguments."""
        return {name: getattr(self, name) for name in _NAMES}


_NAMES = [extra.name for extra in fields(Extras)]
