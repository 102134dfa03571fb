"""Stage 4: each cue's evidence at each sample."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sfg_stream.config import Config
from sfg_stream.config.plugins import prepare_cues
from sfg_stream.errors import SfgError
from sfg_stream.messages import Evidence, Samples
from sfg_stream.plugin import Cue, Reading
from sfg_stream.stages.stage import Stage

# Outlines that follow the frame's border are often drawn a pixel or so beyond it.
_MARGIN = 2.0


class _Heard(NamedTuple):
    first_shown: int
    left: dict[str, np.ndarray]
    occlusion: np.ndarray | None


class CueBank(Stage):
    state: _Heard | None

    def __init__(self, config: Config) -> None:
        self._cues: dict[str, Cue] = {name: build() for name, build in prepare_cues(config).items()}
        self._weights = {name: np.float32(cue.weight) for name, cue in config.cues.items()}
        self.plugins = list(self._cues.values())
        self._repeatable = all(getattr(cue, "repeatable", False) for cue in self.plugins)

    def __call__(self, samples: Samples) -> Evidence:
        repeats = samples.view.repeats if self._repeatable else None
        if self.state and repeats == self.state.first_shown:
            return Evidence(samples, self.state.left, self.state.occlusion)
        # Cues may add maps to the view, and other threads are reading the one that came.
        view = replace(samples.view, maps=dict(samples.view.maps), repeats=repeats)
        samples = replace(samples, contours=replace(samples.contours, view=view))
        left: dict[str, np.ndarray] = {}
        occlusion, visible = None, _visible(samples)
        for name, cue in self._cues.items():
            if (result := cue(samples)) is None:
                continue
            reading = result if isinstance(result, Reading) else Reading(result)
            left[name] = _checked(name, reading.left, samples) * self._weights[name] * visible
            # Supplied edges are taken to be occlusions. The border between two objects need not be one.
            if reading.occlusion is not None and (samples.contours.supplied is None or samples.contours.objects):
                occlusion = _checked(name, reading.occlusion, samples) + (0 if occlusion is None else occlusion)
        self.state = _Heard(view.first_shown, left, occlusion)
        return Evidence(samples, left, occlusion)


def _visible(samples: Samples) -> np.ndarray:
    """Supplied contours may leave the frame, and nothing can be known of them there."""
    (x, y), (width, height) = samples.positions.T, samples.view.size
    return (np.minimum(x, y) >= -_MARGIN) & (x <= width - 1 + _MARGIN) & (y <= height - 1 + _MARGIN)


def _checked(name: str, values: np.ndarray, samples: Samples) -> np.ndarray:
    column = np.asarray(values, np.float32)
    if column.shape != (len(samples),) or not np.isfinite(column).all():
        raise SfgError(f"the cue '{name}' should return one finite number for each of {len(samples)} samples")
    return column
