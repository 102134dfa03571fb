"""The paper's cue."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sfg_stream.messages import Samples
from sfg_stream.vision import anisotropy, anisotropy_kernel

# Log ratios are heavy-tailed: a stray edge in one patch would otherwise outvote the rest of its contour.
_STRONGEST_VOTE = 3.0


@dataclass(frozen=True)
class Anisotropy(anisotropy.Analysis):
    """Spectral anisotropy: a surface that curves away at its outline squeezes its texture across that outline."""

    backend: Literal["numba", "opencv"] = "numba"

    repeatable = True

    def __call__(self, samples: Samples) -> np.ndarray:
        band_powers = anisotropy_kernel.band_powers if self.backend == "numba" else anisotropy.band_powers
        powers = band_powers(samples.view.gray, samples.positions, samples.tangents, self)
        return np.clip(anisotropy.log_ratio(powers), -_STRONGEST_VOTE, _STRONGEST_VOTE)
