"""Cut-outs pasted over views. Each owns its whole outline, which makes endless scenes from few photos."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from sfg_stream.training.camera import filter_each, recolour
from sfg_stream.training.cutouts import random_shape
from sfg_stream.training.models import FEATURE_STRIDE
from sfg_stream.training.pictures import Picture
from sfg_stream.training.targets import BAND_SIGMA, RIDGE_SIGMA
from sfg_stream.training.views import Bank, Views, chance, log_uniform, places, random_axes, read_canvas, uniform

_OBJECT_SHARE = 0.6  # the other cut-outs are made-up shapes


class Collage:
    """`pictures` are those that `bank` was made from, in the same order."""

    def __init__(self, bank: Bank, pictures: Sequence[Picture], rng: np.random.Generator) -> None:
        photos = [index for index, picture in enumerate(pictures) if picture.kind != "rendered"]
        objects = [(index, mask) for index in photos for mask in pictures[index].objects]
        shapes = [(index, random_shape(rng, pictures[index].image.shape)) for index in photos * 3]
        cutouts = objects + [(index, mask) for index, mask in shapes if mask.any()]
        self._bank = bank
        self._sources = torch.tensor([index for index, _ in cutouts])
        self._is_object = torch.arange(len(cutouts)) < len(objects)
        self._odds = torch.where(
            self._is_object, _OBJECT_SHARE / max(len(objects), 1), (1 - _OBJECT_SHARE) / len(shapes)
        )
        self._masks = torch.zeros(len(cutouts), 1, bank.side, bank.side, dtype=torch.bool)
        self._centres, self._widths = torch.zeros(len(cutouts), 2), torch.zeros(len(cutouts))
        for row, (_, mask) in enumerate(cutouts):
            self._masks[row, 0, : mask.shape[0], : mask.shape[1]] = torch.as_tensor(mask)
            inside = self._masks[row, 0].nonzero().flip(1).float()
            self._centres[row], self._widths[row] = inside.mean(0), math.sqrt(len(inside))

    def paste(self, views: Views, angle: Tensor, count: int) -> None:
        """Put one cut-out on each of the first `count` views, the same way up as its `angle`."""
        side, each = views.image.shape[-1], (count, 1, 1, 1)
        chosen = torch.multinomial(self._odds, count, replacement=True)
        zoom = (log_uniform(0.14, 0.5, count) * side / self._widths[chosen]).clamp(0.45, 1.7)
        axes = random_axes(angle[:count] + 0.25 * torch.randn(count), zoom)
        centre = self._centres[chosen] + (axes * uniform(-0.45, 0.45, count, 1, 2) * side).sum(2)
        mask = read_canvas(self._masks[chosen], places(centre, axes, side, 1))
        front = self._bank.view(self._sources[chosen], centre, axes, side)

        image = torch.where(chance(0.5, *each), recolour(front.image), front.image)
        views.image[:count] = _blend(views.image[:count], _camouflage(image, views.image[:count], mask), mask)
        views.targets[:count] = _cover(views.targets[:count], front.targets, F.avg_pool2d(mask, 2))
        # A scrap of photo no longer shows what its features describe.
        features = front.features * self._is_object[chosen].view(each)
        views.features[:count] = torch.lerp(views.features[:count], features, F.avg_pool2d(mask, FEATURE_STRIDE))


def _camouflage(front: Tensor, back: Tensor, mask: Tensor) -> Tensor:
    """Move some cut-outs toward the colour of what they hide, for boundaries of low contrast."""
    each = (len(front), 1, 1, 1)
    gap = ((back - front) * mask).sum((2, 3), keepdim=True) / (mask.sum((2, 3), keepdim=True) + 1)
    return front + gap * uniform(0.3, 0.9, *each) * chance(0.3, *each)


def _blend(back: Tensor, front: Tensor, mask: Tensor) -> Tensor:
    """Edges vary in softness, and some backgrounds are out of focus or darkened beside the cut-out."""
    count, each = len(mask), (len(mask), 1, 1, 1)
    back = _gaussian(back, torch.where(chance(0.15, count), uniform(0.6, 1.5, count), 0.1), 3)
    shadow = F.interpolate(F.avg_pool2d(F.avg_pool2d(mask, 4), 5, 1, 2), scale_factor=4, mode="bilinear")
    back = back * (1 - shadow * uniform(0, 0.7, *each) * chance(0.3, *each))
    return torch.lerp(back, front, _gaussian(mask, uniform(0.4, 1.2, count), 2))


def _cover(back: Tensor, front: Tensor, mask: Tensor) -> Tensor:
    """Targets after pasting: the mask's own outline, with the front's inside it and the back's outside."""
    ridge = _outline(mask, RIDGE_SIGMA / 2).norm(dim=1, keepdim=True).clamp(max=1)
    pull = _outline(mask, BAND_SIGMA / 2)
    pull = pull / pull.norm(dim=1, keepdim=True).clamp(min=1)
    band = pull.norm(dim=1, keepdim=True)
    return torch.cat([ridge, band, pull], 1) + torch.lerp(back, front, mask) * (1 - band) ** 2


def _outline(mask: Tensor, sigma: float) -> Tensor:
    """(B, 2, S, S) vectors into the mask, of length one on its edge and fading over about `sigma` cells."""
    # Central differences widen the edge by themselves, by a variance of a third.
    smooth = _gaussian(mask, torch.full((len(mask),), math.sqrt(sigma**2 - 1 / 3)), 4)
    return torch.cat(torch.gradient(smooth, dim=(3, 2)), 1) * (sigma * math.sqrt(2 * math.pi))


def _gaussian(image: Tensor, sigma: Tensor, radius: int) -> Tensor:
    squares = torch.arange(-radius, radius + 1) ** 2
    return filter_each(image, torch.exp(-(squares + squares[:, None]) / (2 * sigma[:, None, None] ** 2)))
