"""The losses and the training loop."""

import time
from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .models import infer
from .views import Views

Loss = Callable[[Tensor, Tensor, Views], Tensor]

_BOUNDARY_WEIGHT = 5.0
_MIMICRY_WEIGHT = 1.5
_TYPICAL_BAND = 0.12  # share of the pixels; it brings the ownership loss to about one pixel's
_WARM_UP = 0.04  # share of the steps


def teacher_loss(maps: Tensor, _: Tensor, views: Views) -> Tensor:
    near_owned = line_loss(maps[:, 3], views.targets[:, 1], views.known[:, 1])
    return _map_loss(maps, views) + near_owned


def student_loss(maps: Tensor, features: Tensor, views: Views) -> Tensor:
    """Target features have unit length, or none where there is nothing to mimic."""
    return _map_loss(maps, views) - _MIMICRY_WEIGHT * (F.normalize(features, dim=1) * views.features).sum(1).mean()


def _map_loss(maps: Tensor, views: Views) -> Tensor:
    band, pull = views.targets[:, 1], views.targets[:, 2:]
    normal = F.normalize(pull, dim=1)
    across = (maps[:, 1:3] * normal).sum(1)
    along = maps[:, 1] * normal[:, 1] - maps[:, 2] * normal[:, 0]
    p_figure = (1 + pull.norm(dim=1) / band.clamp(min=1e-4)).clamp(max=2) / 2
    # Keeping the vector square to the boundary lets a contour with a slightly wrong tangent read it right.
    owner = F.binary_cross_entropy_with_logits(across, p_figure, reduction="none") + 0.02 * _huber(along)
    ridge = line_loss(maps[:, 0], views.targets[:, 0], views.known[:, 0])
    return (owner * band).mean() / _TYPICAL_BAND + _BOUNDARY_WEIGHT * ridge


def _huber(error: Tensor) -> Tensor:
    return F.smooth_l1_loss(error, torch.zeros_like(error), reduction="none")


def line_loss(logit: Tensor, line: Tensor, known: Tensor) -> Tensor:
    return (F.binary_cross_entropy_with_logits(logit, line.clamp(0, 1), reduction="none").mean((1, 2)) * known).mean()


def fit(
    model: nn.Module,
    batches: Iterator[Views],
    loss: Loss,
    steps: int,
    rate: float,
    trunk_rate: float,
    fuse: bool = False,
) -> None:
    """AdamW, with the learning rates rising briefly and then falling to zero in a straight line.

    `fuse` spends a minute compiling the model, which pays in a long run on a GPU.
    """
    model.to(memory_format=torch.channels_last).train()
    groups = [
        {
            "params": [
                weights
                for name, weights in model.named_parameters()
                if weights.requires_grad and name.startswith("trunk") == in_trunk and (weights.ndim > 1) == decays
            ],
            "lr": trunk_rate if in_trunk else rate,
            "weight_decay": 0.05 * decays,
        }
        for in_trunk in (False, True)
        for decays in (False, True)
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda i: min((i + 1) / steps / _WARM_UP, 1 - i / steps))
    compiled = torch.compile(infer, disable=not (fuse and torch.cuda.is_available()))
    started, total, every = time.monotonic(), torch.zeros(()), max(steps // 8, 1)
    for step in range(1, steps + 1):
        views = next(batches)
        maps, features = compiled(model, views.image.contiguous())
        value = loss(maps, features, views)
        optimiser.zero_grad()
        value.backward()
        optimiser.step()
        schedule.step()
        total += value.detach()
        if step % every == 0:
            print(f"step {step}: loss {total.item() / every:.3f}, {time.monotonic() - started:.0f} s", flush=True)
            total.zero_()
    model.eval()
