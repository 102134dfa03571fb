"""The paper's trained classifier."""

from pathlib import Path

import numpy as np

from sfg_stream.messages import Samples
from sfg_stream.study.svm_weights import SvmWeights, features
from sfg_stream.vision.anisotropy import Analysis
from sfg_stream.vision.anisotropy_kernel import band_powers

SHIPPED = Path(__file__).with_suffix(".json")


class Svm:
    """An RBF support vector machine on the four powers whose ratios spectral anisotropy compares."""

    def __init__(self, model: str | None = None) -> None:
        """`model` is an svm.json that `sfg study` wrote. Ours was trained on Berkeley photos: see docs/study.md."""
        self._weights = SvmWeights.load(Path(model) if model else SHIPPED)

    repeatable = True

    def __call__(self, samples: Samples) -> np.ndarray:
        powers = band_powers(samples.view.gray, samples.positions, samples.tangents, Analysis())
        return self._weights.log_odds(features(powers))
