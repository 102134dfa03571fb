"""The learned cue."""

from sfg_plugins.network.views import ViewNetwork
from sfg_stream.messages import Samples
from sfg_stream.plugin import Reading
from sfg_stream.vision.fields import read_field


class LearnedContext(ViewNetwork):
    """A small network's reading of the whole scene. It also tells occlusions from texture, shadow and paint."""

    def __call__(self, samples: Samples) -> Reading:
        values = read_field(self.maps(samples.view), samples.positions, samples.view.size)
        left = values[:, 1] * samples.tangents[:, 1] - values[:, 2] * samples.tangents[:, 0]
        return Reading(left, values[:, 0] + 1.0)
