"""Stage 3: where on the contours to look."""

from sfg_stream.config import Config, SamplerConfig
from sfg_stream.messages import Contours, Samples
from sfg_stream.messages.header import Header
from sfg_stream.stages.stage import Stage
from sfg_stream.vision.sampling import sample


def spacing_at(config: SamplerConfig, header: Header) -> float:
    return config.spacing * (1 + header.shed)


class Sampler(Stage):
    def __init__(self, config: Config) -> None:
        self._config = config.sampler

    def __call__(self, contours: Contours) -> Samples:
        spacing = spacing_at(self._config, contours.view.header)
        return Samples(contours, *sample(contours.lines, spacing, self._config.smoothing))
