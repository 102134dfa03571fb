"""Running the network once per frame, for the detector and the cue alike."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from sfg_plugins.network import DEFAULT_PIXELS, Network
from sfg_stream.messages import View
from sfg_stream.vision.arrays import expect

_MAPS = "network"
_PIXELS_BY_SHED = (1.0, 0.6, 0.35)


@dataclass
class ViewNetwork:
    pixels: Annotated[int, Meta(ge=4096, le=4_000_000)] = DEFAULT_PIXELS
    provider: Literal["cpu", "cuda"] = "cpu"
    threads: Annotated[int, Meta(ge=1, le=256)] = 2
    mirror: bool | None = None

    def maps(self, view: View, supplied: bool = False) -> np.ndarray:
        """As `Network` gives them. They stay in the view, so whichever stage asks first pays."""
        if _MAPS not in view.maps:
            pixels = round(self.pixels * _PIXELS_BY_SHED[view.header.shed])
            network = Network(pixels, self.provider, self.threads)
            # The second look doubles the cost, and gains far more on supplied contours than on detected ones.
            mirror = supplied if self.mirror is None else self.mirror
            view.maps[_MAPS] = network(view.image, mirror and not view.header.shed)
        expect("the network's maps", view.maps[_MAPS], np.float32, None, None, 3)
        return view.maps[_MAPS]
