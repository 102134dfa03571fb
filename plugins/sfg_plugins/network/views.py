"""Running the network once per frame, for the detector and the cue alike."""

import ctypes
import os
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from sfg_plugins.network import DEFAULT_PIXELS, Network
from sfg_stream.messages import View
from sfg_stream.vision.arrays import expect

_MAPS = "network"
_PIXELS_BY_SHED = (1.0, 0.6, 0.35)


@cache
def _shared(pixels: int, provider: Literal["cpu", "cuda"], threads: int, pid: int) -> Network:
    """One for each process, because a forked one has none of its parent's threads."""
    network = Network(pixels, provider, threads)
    # Never freed: at its exit, a forked process would wait for those threads for ever.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(network))
    return network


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
            network = _shared(pixels, self.provider, self.threads, os.getpid())
            # The second look doubles the cost, and gains far more on supplied contours than on detected ones.
            mirror = supplied if self.mirror is None else self.mirror
            view.maps[_MAPS] = network(view.image, mirror and not view.header.shed)
        expect("the network's maps", view.maps[_MAPS], np.float32, None, None, 3)
        return view.maps[_MAPS]
