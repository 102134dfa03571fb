"""The motion cue."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from sfg_stream.config.schema import Weight
from sfg_stream.messages import Samples
from sfg_stream.plugin import Reading
from sfg_stream.vision.fields import beside, read_field
from sfg_stream.vision.motion import motion_votes

# In pixels a frame: a difference in speed much below this is the flow's own error.
_SLOW = 0.5


@dataclass(frozen=True)
class Motion:
    """The boundary moves with its owner. It says nothing in a still image, or where both sides move alike.

    `carries` is the log-odds for the side whose motion carries the boundary, and `stands_out` for the side that moves
    against the rest of the frame. `occlusion` is the log-odds that a difference in speed adds to another cue's
    estimate of an occlusion. The flow is read `reach` pixels from the contour.
    """

    carries: Weight = 1.72
    stands_out: Weight = 1.36
    occlusion: Weight = 0.0
    reach: Annotated[float, Meta(ge=1e-6, le=200)] = 9.0

    repeatable = True

    def __call__(self, samples: Samples) -> Reading:
        view, count = samples.view, len(samples)
        if view.flow is None or view.camera_flow is None or view.previous is None or not view.flow.any():
            return self._reading(*np.zeros((2, count), np.float32))
        sides = beside(samples.positions, samples.normals, np.array([self.reach, -self.reach], np.float32))
        guesses = read_field(view.flow, sides, view.size).reshape(2, count, 2)
        carries, resting = motion_votes(view.gray, view.previous, samples.positions, samples.tangents, guesses)
        left, right = np.hypot(*(guesses - read_field(view.camera_flow, sides, view.size).reshape(2, count, 2)).T).T
        return self._reading(carries * ~resting, (left - right) / (left + right + _SLOW) * ~resting)

    def _reading(self, carries: np.ndarray, stands_out: np.ndarray) -> Reading:
        left = self.carries * carries + self.stands_out * stands_out
        return Reading(left, self.occlusion * abs(stands_out) if self.occlusion else None)
