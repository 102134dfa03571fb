"""Pictures held on the training device, and randomly placed square views of them."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from sfg_stream.training.models import FEATURE_STRIDE, FEATURES
from sfg_stream.training.pictures import Picture


@dataclass
class Views:
    """`image` is (B, 3, S, S) BGR from 0 to 255, `targets` (B, 4, S/2, S/2) and `features` (B, C, S/16, S/16).

    `known` is (B, 2): whether the ridge and the band are complete, so that zero in them means "none here".
    """

    image: Tensor
    targets: Tensor
    features: Tensor
    known: Tensor

    def deal(self, hands: int) -> list["Views"]:
        """Split the batch as cards are dealt, so that every hand is a like mix."""
        return [Views(*(part[hand::hands] for part in vars(self).values())) for hand in range(hands)]


def uniform(low: float, high: float, *shape: int) -> Tensor:
    return torch.empty(shape).uniform_(low, high)


def log_uniform(low: float, high: float, *shape: int) -> Tensor:
    return uniform(math.log(low), math.log(high), *shape).exp()


def chance(probability: float, *shape: int) -> Tensor:
    return torch.rand(shape) < probability


def random_angles(count: int, upright: float) -> Tensor:
    """A share `upright` is nearly level. The others are mostly near a quarter turn, and some anywhere."""
    turned = torch.where(chance(0.8, count), torch.randint(1, 4, (count,)), uniform(0, 4, count)) * math.pi / 2
    return turned * ~chance(upright, count) + 0.15 * torch.randn(count) * chance(0.6, count)


def random_axes(angle: Tensor, zoom: Tensor) -> Tensor:
    """(B, 2, 2) maps from a step in the view to one in the picture, stretched a little and mirrored half the time."""
    count = len(angle)
    turn = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(count, 2, 2)
    stretch = log_uniform(0.87, 1.15, count)
    scale = torch.stack([stretch * (1 - 2 * chance(0.5, count)), 1 / stretch], 1) / zoom[:, None]
    return turn * scale[:, None]


def places(centre: Tensor, axes: Tensor, side: int, stride: int) -> Tensor:
    """(B, side/stride, side/stride, 2): where each cell of a view lies, in pixels from the picture's corner."""
    steps = torch.arange(stride / 2, side, stride) - side / 2
    across, down = axes[:, None, None, :, 0], axes[:, None, None, :, 1]
    return centre[:, None, None] + steps[:, None] * across + steps[:, None, None] * down


def read_canvas(canvas: Tensor, at: Tensor) -> Tensor:
    return F.grid_sample(canvas.float(), at * (2 / canvas.shape[-1]) - 1, align_corners=False)


class Bank:
    """Every picture in the top left corner of a square canvas. `shares` says how often each kind is drawn."""

    def __init__(self, pictures: Sequence[Picture], shares: Mapping[str, float]) -> None:
        count, cells = len(pictures), math.ceil(max(max(each.image.shape) for each in pictures) / FEATURE_STRIDE)
        self.side = cells * FEATURE_STRIDE
        self._images = torch.zeros(count, 3, self.side, self.side, dtype=torch.uint8)
        self._targets = torch.zeros(count, 4, self.side, self.side, dtype=torch.float16)
        self._features = torch.zeros(count, FEATURES, cells, cells, dtype=torch.float16)
        for index, picture in enumerate(pictures):
            height, width = picture.image.shape[:2]
            self._images[index, :, :height, :width] = torch.as_tensor(picture.image).permute(2, 0, 1)
            self._targets[index, :, :height, :width] = torch.as_tensor(picture.targets).permute(2, 0, 1)
            if picture.features is not None:
                _, rows, columns = picture.features.shape
                self._features[index, :, :rows, :columns] = torch.as_tensor(picture.features)
        self._sizes = torch.tensor([picture.image.shape[1::-1] for picture in pictures]).float()
        self._known = torch.tensor([(picture.ridge_known, picture.band_known) for picture in pictures]).float()
        kinds = Counter(picture.kind for picture in pictures)
        self._odds = torch.tensor([shares.get(picture.kind, 0) / kinds[picture.kind] for picture in pictures])

    def draw(self, side: int, angle: Tensor, zoom: Tensor) -> Views:
        """One view for each angle and zoom, inside its picture where it fits."""
        index = torch.multinomial(self._odds, len(angle), replacement=True)
        size = self._sizes[index]
        slack = (size - 0.9 * side / zoom[:, None]).clamp(min=0)
        return self.view(index, size / 2 + slack * uniform(-0.5, 0.5, len(angle), 2), random_axes(angle, zoom), side)

    def view(self, index: Tensor, centre: Tensor, axes: Tensor, side: int) -> Views:
        """Beyond its border a picture continues as its mirror image."""
        size = self._sizes[index][:, None, None]
        at_pixels, at_targets, at_features = (places(centre, axes, side, stride) for stride in (1, 2, FEATURE_STRIDE))
        targets = read_canvas(self._targets[index], _fold(at_targets, size))
        pull = targets[:, 2:].permute(0, 2, 3, 1) * (1 - 2 * (torch.floor(at_targets / size) % 2))
        # Normals transform by the transpose of the map from view to picture.
        turned = pull[..., :1] * axes[:, None, None, 0] + pull[..., 1:] * axes[:, None, None, 1]
        targets[:, 2:] = (F.normalize(turned, dim=3) * pull.norm(dim=3, keepdim=True)).permute(0, 3, 1, 2)
        return Views(
            image=read_canvas(self._images[index], _fold(at_pixels, size)),
            targets=targets,
            features=read_canvas(self._features[index], _fold(at_features, size)),
            known=self._known[index],
        )


def _fold(at: Tensor, size: Tensor) -> Tensor:
    return torch.minimum(size - (at % (2 * size) - size).abs(), size - 0.5).clamp(min=0.5)
