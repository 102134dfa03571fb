"""What the aggregator keeps from one frame to the next."""

import math
from dataclasses import dataclass

import numpy as np

from sfg_stream.config import AggregatorConfig
from sfg_stream.messages import Samples
from sfg_stream.messages.header import Stamp
from sfg_stream.vision import tracking


@dataclass(frozen=True, eq=False)
class Votes:
    """Log-odds, with a column for each sample or contour."""

    cues: np.ndarray
    """A row for each cue, positive for the left side."""
    occlusion: np.ndarray
    """That it is an occlusion at all; 0 where nothing estimates that."""

    @property
    def left(self) -> np.ndarray:
        return self.cues.sum(axis=0)

    def toward(self, other: "Votes", share: np.ndarray | np.float32) -> "Votes":
        return Votes(
            self.cues + share * (other.cues - self.cues), self.occlusion + share * (other.occlusion - self.occlusion)
        )

    def take(self, columns: np.ndarray) -> "Votes":
        return Votes(self.cues.take(columns, axis=1), self.occlusion.take(columns))

    def turned(self, directions: np.ndarray) -> "Votes":
        """For travel the other way, wherever `directions` is -1."""
        return Votes(self.cues * directions, self.occlusion)


@dataclass(frozen=True, eq=False)
class Memory:
    """Evidence is held by sample rather than by contour, so that it survives splits and merges."""

    stamp: Stamp
    size: tuple[int, int]
    marks: tracking.Marks
    votes: Votes
    """Running means. A mean, unlike a sum, doesn't grow while a scene stands still."""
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

    votes: Votes
    weights: np.ndarray
    pieces: np.ndarray
    sides: np.ndarray
    """The side last published, from +1 for left to -1 for right, fading to 0 with the evidence."""


def recall(
    memory: Memory, samples: Samples, marks: tracking.Marks, spacing: float, config: AggregatorConfig
) -> Recollection:
    assert samples.flow is not None
    old, directions, costs = tracking.match(marks, memory.marks, samples.flow, samples.view.size, spacing, config.drift)
    elapsed = (samples.view.header.stamp.nanoseconds - memory.stamp.nanoseconds) / 1e9
    fading = math.exp(-elapsed / config.memory) if config.memory else 0.0
    weights = (old >= 0) * memory.weights[old] * np.float32(fading) * np.exp(np.float32(-config.caution) * costs**2)
    pieces = memory.pieces[old]
    sides = memory.sides[pieces] * directions * np.minimum(weights, 1)
    return Recollection(memory.votes.take(old).turned(directions), weights, np.where(old >= 0, pieces, old), sides)
