"""Running the network once per frame, for the detector and the cue alike."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from sfg_plugins.network import DEFAULT_PIXELS, Network
from sfg_plugins.network.model import Model, read_model, session_of
from sfg_stream.errors import InputError
from sfg_stream.messages import View
from sfg_stream.vision.arrays import expect

MAPS = "network"
_PIXELS_BY_SHED = (1.0, 0.6, 0.35)


@dataclass
class ViewNetwork:
    """`model` is as `Network` takes it. If a `fingerprint` is given, it must be the SHA-256 of the model's file."""

    pixels: Annotated[int, Meta(ge=4096, le=4_000_000)] = DEFAULT_PIXELS
    provider: Literal["cpu", "cuda"] = "cpu"
    threads: Annotated[int, Meta(ge=1, le=256)] = 2
    mirror: bool | None = None
    model: str = "default"
    fingerprint: str | None = None

    read_model = staticmethod(read_model)  # for `sfg adapt`, which knows this package only by entry point

    def __post_init__(self) -> None:
        self._model = Model.named(self.model)
        if self.fingerprint not in (None, self._model.fingerprint):
            raise InputError(
                f"the model {self.model} is not the one that `fingerprint` names; to use it, remove that key"
            )
        session_of(self._model, self.provider, self.threads)

    @staticmethod
    def as_recorded(parameters: dict[str, Any]) -> dict[str, Any]:
        return parameters | {"fingerprint": Model.named(parameters["model"]).fingerprint}

    def network(self, pixels: float) -> Network:
        return Network(round(pixels), self.provider, self.threads, self._model)

    def maps(self, view: View, supplied: bool = False) -> np.ndarray:
        """As `Network` gives them. They stay in the view, so whichever stage asks first pays."""
        if MAPS not in view.maps:
            network = self.network(self.pixels * _PIXELS_BY_SHED[view.header.shed])
            # The second look doubles the cost, and gains far more on supplied contours than on detected ones.
            mirror = supplied if self.mirror is None else self.mirror
            view.maps[MAPS] = network(view.image, mirror and not view.header.shed)
        expect("the network's maps", view.maps[MAPS], np.float32, None, None, 3)
        return view.maps[MAPS]
