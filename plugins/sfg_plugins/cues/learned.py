"""The learned cue."""

import numpy as np

from sfg_plugins.network.views import ViewNetwork
from sfg_stream.messages import Samples
from sfg_stream.plugin import Reading
from sfg_stream.vision.fields import read_field

# The map gives the odds that a boundary runs through one very pixel. On a ridge, the odds of one nearby are higher.
NEARBY = 1.4
# In the dark the network is very sure that it sees no boundary. That must not outvote a step in depth.
_SUREST_OF_NONE = -4.0


class LearnedContext(ViewNetwork):
    """A small network's reading of the whole scene. It also tells occlusions from texture, shadow and paint."""

    repeatable = True

    def __call__(self, samples: Samples) -> Reading:
        maps = self.maps(samples.view, supplied=samples.contours.supplied is not None)
        boundary, toward_x, toward_y = read_field(maps, samples.positions, samples.view.size).T
        left_x, left_y = samples.normals.T
        return Reading(toward_x * left_x + toward_y * left_y, np.maximum(boundary + NEARBY, _SUREST_OF_NONE))
