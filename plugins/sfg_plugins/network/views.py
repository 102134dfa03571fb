"""Running the network once per frame, for the detector and the cue alike."""

from dataclasses import dataclass
from functools import reduce
from typing import Annotated, Any, Literal

import cv2
import numpy as np
from msgspec import Meta

from sfg_plugins.network import DEFAULT_PIXELS, Network, sharpened
from sfg_plugins.network.model import Model, read_model, session_of
from sfg_stream.messages import View
from sfg_stream.vision.arrays import expect
from sfg_stream.vision.images import size_of

MAPS = "network"
_POOLED_SECONDS = 0.15
_PIXELS_BY_SHED = (1.0, 0.6, 0.35)
# A finer look places boundaries better, and a coarser one judges their owners better: powers of its size, by channel.
_SAY = np.array([2.0, -0.25, -0.25])

Looks = Annotated[tuple[Annotated[float, Meta(ge=0.1, le=8)], ...], Meta(min_length=1, max_length=16)]
"""The size of each look at a frame, as a multiple of `pixels`. Every second look is in a mirror."""


@dataclass
class ViewNetwork:
    """`model` is as `Network` takes it. If a `fingerprint` is given, it must be the SHA-256 of the model's file."""

    pixels: Annotated[int, Meta(ge=4096, le=4_000_000)] = DEFAULT_PIXELS
    provider: Literal["cpu", "cuda"] = "cpu"
    threads: Annotated[int, Meta(ge=1, le=256)] = 2
    mirror: bool | None = None
    looks: Looks = (1.0,)
    model: str = "default"
    fingerprint: str | None = None

    read_model = staticmethod(read_model)  # for `sfg adapt`, which knows this package only by entry point

    _last_seconds, _in_mirror = 0.0, False

    def __post_init__(self) -> None:
        self._model = Model.named(self.model, self.fingerprint)
        session_of(self._model, self.provider, self.threads)

    @staticmethod
    def as_recorded(parameters: dict[str, Any]) -> dict[str, Any]:
        return parameters | {"fingerprint": Model.named(parameters["model"], parameters["fingerprint"]).fingerprint}

    def network(self, pixels: float) -> Network:
        return Network(round(pixels), self.provider, self.threads, self._model)

    def maps(self, view: View, supplied: bool = False) -> np.ndarray:
        """As `Network` gives them. They stay in the view, so whichever stage asks first pays."""
        if MAPS not in view.maps:
            view.maps[MAPS] = self._looked_at(view, supplied)
        expect("the network's maps", view.maps[MAPS], np.float32, None, None, 3)
        return view.maps[MAPS]

    def pooled(self, image: np.ndarray, looks: Looks) -> np.ndarray:
        """The maps of several looks, at the size of the finest."""
        maps = [self.network(scale * self.pixels).unsharpened(image, turn % 2 == 1) for turn, scale in enumerate(looks)]
        size, shares = size_of(max(maps, key=np.size)), np.array(looks)[:, None] ** _SAY
        parts = (
            cv2.transform(cv2.resize(sharpened(each), size, interpolation=cv2.INTER_CUBIC), np.diag(share))
            for each, share in zip(maps, shares / shares.sum(axis=0), strict=True)
        )
        return reduce(cv2.add, parts)

    def _looked_at(self, view: View, supplied: bool) -> np.ndarray:
        """A look in the mirror gains far more on supplied contours than on detected ones.

        A photo gets both looks. Frames in quick succession take turns, since their votes are pooled anyway.
        """
        header = view.header
        if len(self.looks) > 1 and not header.shed:
            return self.pooled(view.image, self.looks)
        network = self.network(self.pixels * min(self.looks) * _PIXELS_BY_SHED[header.shed])
        since, self._last_seconds = header.stamp.seconds - self._last_seconds, header.stamp.seconds
        if supplied and self.mirror is None and not header.reset and since < _POOLED_SECONDS:
            self._in_mirror = not self._in_mirror
            return sharpened(network.unsharpened(view.image, self._in_mirror))
        return network(view.image, (supplied if self.mirror is None else self.mirror) and not header.shed)
