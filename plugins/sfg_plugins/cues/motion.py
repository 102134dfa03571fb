"""The motion cue."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from sfg_stream.messages import Samples
from sfg_stream.plugin import Reading
from sfg_stream.vision.fields import read_field
from sfg_stream.vision.motion import motion_votes, own_motion

# In pixels a frame: a difference in speed much below this is the flow's own error.
_SLOW = 0.5


@dataclass
class Motion:
    """The boundary moves with its owner. It says nothing in a still image, or where both sides move alike.

    `carries` is the log-odds for the side whose motion carries the boundary, and `stands_out` for the side that moves
    against the rest of the frame. `occlusion` is the log-odds that a difference in speed adds to another cue's
    estimate of an occlusion. The flow is read `reach` pixels from the contour.
    """

    carries: float = 1.72
    stands_out: float = 1.36
    occlusion: float = 0.0
    reach: Annotated[float, Meta(gt=0, le=200)] = 9.0

    def __post_init__(self) -> None:
        self._previous = np.zeros((0, 0), np.uint8)

    def __call__(self, samples: Samples) -> Reading:
        view, previous = samples.view, self._previous
        self._previous = view.gray
        if samples.flow is None or previous.shape != view.gray.shape:
            return self._reading(*np.zeros((2, len(samples)), np.float32))
        sides = [samples.positions + np.float32(side * self.reach) * samples.normals for side in (1, -1)]
        guesses = np.stack([read_field(samples.flow, side, view.size) for side in sides])
        carries, resting = motion_votes(view.gray, previous, samples.positions, samples.tangents, guesses)
        speeds = own_motion(samples.flow)
        left, right = (read_field(speeds, side, view.size)[:, 0] for side in sides)
        return self._reading(carries * ~resting, (left - right) / (left + right + _SLOW) * ~resting)

    def _reading(self, carries: np.ndarray, stands_out: np.ndarray) -> Reading:
        left = self.carries * carries + self.stands_out * stands_out
        return Reading(left, self.occlusion * abs(stands_out) if self.occlusion else None)
