"""A picture to train on."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from numpy.typing import NDArray

FIRST_SCENE = 1_000_000  # clear of the small seeds that tests and examples use


@dataclass(frozen=True)
class Picture:
    """An (H, W, 3) uint8 BGR image with its targets.

    `features` are (C, H/16, W/16), for the student to mimic. `objects` are (H, W) masks of things to cut out.
    """

    kind: str
    image: NDArray
    targets: NDArray
    held_out: bool
    ridge_known: bool = True
    band_known: bool = True
    features: NDArray | None = None
    objects: Sequence[NDArray] = ()


def split(pictures: Sequence[Picture]) -> tuple[list[Picture], list[Picture]]:
    """Those to train on, and those held out."""
    return [each for each in pictures if not each.held_out], [each for each in pictures if each.held_out]


def as_batch(planes: NDArray) -> torch.Tensor:
    """From (H, W, C) to (1, C, H, W) float32."""
    return torch.as_tensor(planes).permute(2, 0, 1)[None].float()
