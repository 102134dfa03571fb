"""What the aggregator keeps from one frame to the next."""

import math
from dataclasses import dataclass

import numpy as np

from sfg_stream.config import AggregatorConfig
from sfg_stream.messages import Samples
from sfg_stream.messages.header import Stamp
from sfg_stream.vision import tracking
from sfg_stream.vision.compiled import brief_kernel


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
    matches = tracking.match(marks, memory.marks, samples.flow, samples.view.size, spacing, config.drift)
    elapsed = (samples.view.header.stamp.nanoseconds - memory.stamp.nanoseconds) / 1e9
    fading = math.exp(-elapsed / config.memory) if config.memory else 0.0
    kept = memory.evidence, memory.weights, memory.pieces, memory.sides
    return Recollection(*_carry(*kept, *matches, sided, fading, float(config.caution)))


@brief_kernel
def _carry(
    old_evidence: np.ndarray,
    old_weights: np.ndarray,
    old_pieces: np.ndarray,
    old_sides: np.ndarray,
    predecessors: np.ndarray,
    directions: np.ndarray,
    costs: np.ndarray,
    sided: int,
    fading: float,
    caution: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    evidence, pieces = np.zeros((len(old_evidence), len(costs)), np.float32), np.full(len(costs), -1, np.int32)
    weights, sides = np.zeros(len(costs), np.float32), np.zeros(len(costs), np.float32)
    for i, old in enumerate(predecessors):
        if old >= 0:
            for channel in range(len(evidence)):
                evidence[channel, i] = old_evidence[channel, old] * (directions[i] if channel < sided else 1)
            weights[i], pieces[i] = old_weights[old] * fading * math.exp(-caution * costs[i] ** 2), old_pieces[old]
            sides[i] = old_sides[pieces[i]] * directions[i] * min(weights[i], 1)
    return evidence, weights, pieces, sides
