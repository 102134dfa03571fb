"""An endless supply of varied views."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from sfg_stream.training.camera import photograph, stain
from sfg_stream.training.collage import Collage
from sfg_stream.training.pictures import Picture
from sfg_stream.training.views import Bank, Views, log_uniform, random_angles


@dataclass(frozen=True)
class Variety:
    """`upright`, `harshness` and `stained` are shares of the views. `pasted` has a share for each round of cut-outs."""

    batch: int
    side: int
    zooms: tuple[float, float]
    upright: float
    harshness: float
    stained: float = 0.0
    pasted: tuple[float, ...] = ()


def batches(pictures: Sequence[Picture], shares: Mapping[str, float], variety: Variety) -> Iterator[Views]:
    """`shares` says how often each kind of picture is drawn."""
    bank = Bank(pictures, shares)
    collage = Collage(bank, pictures, np.random.default_rng(torch.initial_seed())) if variety.pasted else None
    # On a GPU, making views takes many small steps, whose overhead is shared this way.
    at_once = 8 if torch.get_default_device().type == "cuda" else 1
    count = variety.batch * at_once
    while True:
        angle = random_angles(count, variety.upright)
        views = bank.draw(variety.side, angle, log_uniform(*variety.zooms, count))
        if collage:
            for share in variety.pasted:
                collage.paste(views, angle, round(share * count))
        views.image = photograph(stain(views.image, variety.stained), variety.harshness)
        yield from views.deal(at_once)
