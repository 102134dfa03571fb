"""What the aggregator keeps from one frame to the next."""

import math
from dataclasses import dataclass

import numpy as np

from sfg_stream.config import AggregatorConfig
from sfg_stream.header import Stamp
from sfg_stream.messages import Samples
from sfg_stream.vision import tracking


@dataclass(frozen=True, eq=False)
class Memory:
    """Evidence is held by sample rather than by contour, so that it survives splits and merges."""

    stamp: Stamp
    size: tuple[int, int]
    marks: tracking.Marks
    evidence: np.ndarray
    """(channels, samples) running means. A mean, unlike a sum, doesn't grow while a scene stands still."""
    weights: np.ndarray
    """How many frames each mean is worth."""
    pieces: np.ndarray
    """The published contour of each sample, as an index into the fields below."""
    ids: np.ndarray
    ages: np.ndarray
    sides: np.ndarray
    """Each contour's published side: +1 left, -1 right."""


@dataclass(frozen=True, eq=False)
class Recollection:
    """Earlier evidence, in this frame's samples and directions. `pieces` is -1 for a sample that is new."""

    evidence: np.ndarray
    weights: np.ndarray
    pieces: np.ndarray
    sides: np.ndarray
    """The side last published, from +1 for left to -1 for right, fading to 0 with the evidence."""


def recall(
    memory: Memory, samples: Samples, marks: tracking.Marks, sided: int, spacing: float, config: AggregatorConfig
) -> Recollection:
    """The first `sided` channels change sign where a contour is now traced the other way."""
    assert samples.flow is not None
    predecessors, directions, costs = tracking.match(
        marks, memory.marks, samples.flow, samples.view.size, spacing, config.drift
    )
    elapsed = (samples.view.header.stamp.nanoseconds - memory.stamp.nanoseconds) / 1e9
    fading = math.exp(-elapsed / config.memory) if config.memory else 0.0
    found = predecessors >= 0
    evidence = memory.evidence.take(predecessors, axis=1)
    evidence[:sided] *= directions
    weights = memory.weights[predecessors] * found * np.float32(fading) * np.exp(-np.float32(config.caution) * costs**2)
    pieces = memory.pieces[predecessors]
    sides = memory.sides[pieces] * directions * np.minimum(weights, 1)
    return Recollection(evidence, weights, np.where(found, pieces, -1), sides)
