"""Stage 3: where on the contours to look, and how the image moved there."""

from dataclasses import replace

from sfg_stream.config import Config, SamplerConfig
from sfg_stream.messages import Contours, Samples
from sfg_stream.messages.header import Header
from sfg_stream.vision.flow import FlowEstimator
from sfg_stream.vision.sampling import sample


def spacing_at(config: SamplerConfig, header: Header) -> float:
    return config.spacing * (1 + header.shed)


class Sampler:
    def __init__(self, config: Config) -> None:
        self._config = config.sampler
        self._flow = FlowEstimator(config.sampler.flow_pixels)

    def __call__(self, contours: Contours) -> Samples:
        view = contours.view
        if view.header.reset:
            self._flow.forget()
        flow = self._flow(view.gray)
        if flow is None and not view.header.reset:
            contours = replace(contours, view=replace(view, header=replace(view.header, reset=True)))
        spacing = spacing_at(self._config, view.header)
        return Samples(contours, *sample(contours.lines, spacing, self._config.smoothing), flow)
