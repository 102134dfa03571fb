"""Scores on pictures that a model did not train on."""

from collections.abc import Sequence

import torch
from torch import nn

from sfg_stream.training.fitting import line_loss
from sfg_stream.training.models import infer
from sfg_stream.training.pictures import Picture
from sfg_stream.training.views import Bank, random_angles

_BATCH, _BATCHES = 16, 4
_ZOOM = 0.8


def report(model: nn.Module, pictures: Sequence[Picture]) -> None:
    """Print a line for each kind of picture."""
    for kind in sorted({picture.kind for picture in pictures}):
        bank = Bank([picture for picture in pictures if picture.kind == kind], {kind: 1})
        upright, turned = (_score(model, bank, share) for share in (1, 0))
        print(f"{kind}: upright {upright}; turned {turned}", flush=True)


@torch.no_grad()
def _score(model: nn.Module, bank: Bank, upright: float) -> str:
    """The share of owned pixels whose side is right, surer ones counting more, and the loss on the ridge."""
    torch.manual_seed(0)
    right = owned = ridge = 0.0
    for _ in range(_BATCHES):
        views = bank.draw(256, random_angles(_BATCH, upright), torch.full((_BATCH,), _ZOOM))
        maps, pull = infer(model, views.image)[0], views.targets[:, 2:]
        weight = pull.norm(dim=1) ** 3
        right += weight[(maps[:, 1:3] * pull).sum(1) > 0].sum().item()
        owned += weight.sum().item()
        ridge += line_loss(maps[:, 0], views.targets[:, 0], views.known[:, 0]).item() / _BATCHES
    return f"ridge loss {ridge:.4f}" + (f", owner {right / owned:.1%}" if owned else "")
