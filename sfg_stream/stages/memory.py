"""What the aggregator keeps from one frame to the next."""

import math
from dataclasses import dataclass

import numpy as np

from sfg_stream.header import Stamp
from sfg_stream.messages import Samples
from sfg_stream.vision import tracking


@dataclass(frozen=True, eq=False)
class Memory:
    """Evidence is held by sample rather than by contour, so that it survives splits and merges."""

    stamp: Stamp
    marks: tracking.Marks
    evidence: np.ndarray
    """(channels, samples) running means. A mean, unlike a sum, doesn't grow while a scene stands still."""
    weights: np.ndarray
    """How many frames each mean is worth."""
    pieces: np.ndarray
    """The published contour of each sample, as an index into `ids` and `ages`."""
    ids: np.ndarray
    ages: np.ndarray


@dataclass(frozen=True, eq=False)
class Recollection:
    """Earlier evidence, in this frame's samples and directions. `pieces` is -1 for a sample that is new."""

    evidence: np.ndarray
    weights: np.ndarray
    pieces: np.ndarray


def recall(
    memory: Memory, samples: Samples, marks: tracking.Marks, sided: int, spacing: float, time_constant: float
) -> Recollection:
    """The first `sided` channels change sign where a contour is now traced the other way."""
    assert samples.flow is not None
    predecessors, directions = tracking.match(marks, memory.marks, samples.flow, samples.view.size, spacing)
    elapsed = (samples.view.header.stamp.nanoseconds - memory.stamp.nanoseconds) / 1e9
    fading = math.exp(-elapsed / time_constant) if time_constant else 0.0
    found = predecessors >= 0
    evidence = memory.evidence.take(predecessors, axis=1)
    evidence[:sided] *= directions
    weights = memory.weights[predecessors] * found * np.float32(fading)
    return Recollection(evidence, weights, np.where(found, memory.pieces[predecessors], -1))
