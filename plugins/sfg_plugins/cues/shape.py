"""The shape cue."""

from dataclasses import dataclass

import numpy as np

from sfg_stream.config.schema import Weight
from sfg_stream.messages import Samples
from sfg_stream.vision.shape import FEATURES, shape_features


@dataclass(frozen=True)
class Shape:
    """Figures tend to be convex, small, enclosed and lower, and to cut off the contours behind them.

    Each parameter is the log-odds per unit of that feature. The defaults were fitted on rendered scenes.
    """

    convex_near: Weight = 0.33
    convex_far: Weight = 0.23
    smaller: Weight = 0.10
    enclosed: Weight = 0.16
    lower: Weight = 0.19
    junctions: Weight = 0.30

    repeatable = True

    def __call__(self, samples: Samples) -> np.ndarray:
        return features_of(samples) @ np.array([getattr(self, name) for name in FEATURES], np.float32)


def features_of(samples: Samples) -> np.ndarray:
    places = samples.offsets, samples.positions, samples.tangents, samples.lengths
    return shape_features(samples.view.size, samples.contours.lines.closed, *places)
