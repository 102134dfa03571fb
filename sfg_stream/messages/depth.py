"""How far away each part of a frame is."""

from dataclasses import dataclass

import numpy as np

from sfg_stream.vision.arrays import expect


@dataclass(frozen=True, eq=False)
class Depth:
    values: np.ndarray
    """(h, w) float32 of any size, covering exactly the image. 0 is no reading."""
    metric: bool
    """Whether the values are metres along the optical axis. If not, their unit only grows with distance."""
    disparity_scale: float | None = None
    """For stereo: the disparity, in pixels of `values`, is `disparity_scale / values` plus a constant."""

    def __post_init__(self) -> None:
        expect("values", self.values, np.float32, None, None)
