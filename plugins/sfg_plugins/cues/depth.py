"""The depth cue."""

from dataclasses import dataclass

from sfg_stream.config.schema import Weight
from sfg_stream.messages import Samples
from sfg_stream.plugin import Reading
from sfg_stream.vision.depth_evidence import judge
from sfg_stream.vision.depth_profiles import Surface


@dataclass(frozen=True)
class DepthStep:
    """Where a depth or stereo camera sees a step, the nearer side is in front. Where it sees a plane, nothing is.

    `prior` is the log-odds of an occlusion before depth is asked, for a preset in which no other cue gives any.
    """

    prior: Weight = 0.0

    repeatable = True

    def __call__(self, samples: Samples) -> Reading | None:
        if (nearness := samples.view.nearness) is None:
            return None
        surface = Surface(nearness.values, samples.view.size)
        left, occlusion = judge(surface, nearness.noise, samples.positions, samples.normals)
        return Reading(left, occlusion + self.prior)
