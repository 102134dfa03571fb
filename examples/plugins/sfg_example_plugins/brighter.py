from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from sfg_stream.plugin import Samples
from sfg_stream.vision.fields import read_field


@dataclass
class Brighter:
    """Under a lamp beside the camera, the brighter side is the nearer."""

    reach: Annotated[float, Meta(gt=0, le=50, description="pixels to each side")] = 4.0

    def __call__(self, samples: Samples) -> np.ndarray:
        gray, size, step = samples.view.gray[..., None], samples.view.size, self.reach * samples.normals
        left, right = (read_field(gray, samples.positions + side * step, size)[:, 0] for side in (1, -1))
        return (left - right) / 50
