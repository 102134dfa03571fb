"""The losses and the training loop."""

import math
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import tqdm

from sfg_stream.training.models import laid_out
from sfg_stream.training.views import Views

_SAVE_EVERY = 50  # steps, or a quarter of a short run
_MOMENTS = ("exp_avg", "exp_avg_sq")
_BOUNDARY_WEIGHT = 5.0
_MIMICRY_WEIGHT = 1.5
_TYPICAL_BAND = 0.12  # share of the pixels; it brings the ownership loss to about one pixel's
_USUAL_WEIGHT = 0.025
_WARM_UP = 0.04  # share of the steps


def teacher_loss(maps: Tensor, targets: Tensor, known: Tensor) -> Tensor:
    near_owned = line_loss(maps[:, 3], targets[:, 1], known[:, 1])
    return map_loss(maps, targets, known) + near_owned


def student_loss(maps: Tensor, features: Tensor, views: Views) -> Tensor:
    """Target features have unit length, or none where there is nothing to mimic."""
    likeness = (F.normalize(features, dim=1) * views.features).sum(1).mean()
    return map_loss(maps, views.targets, views.known) - _MIMICRY_WEIGHT * likeness


def map_loss(maps: Tensor, targets: Tensor, known: Tensor) -> Tensor:
    band, pull = targets[:, 1], targets[:, 2:]
    normal = F.normalize(pull, dim=1)
    across = (maps[:, 1:3] * normal).sum(1)
    along = maps[:, 1] * normal[:, 1] - maps[:, 2] * normal[:, 0]
    p_figure = (1 + pull.norm(dim=1) / band.clamp(min=1e-4)).clamp(max=2) / 2
    # Keeping the vector square to the boundary lets a contour with a slightly wrong tangent read it right.
    owner = F.binary_cross_entropy_with_logits(across, p_figure, reduction="none") + 0.02 * _huber(along)
    ridge = line_loss(maps[:, 0], targets[:, 0], known[:, 0])
    return (owner * band).mean() / _TYPICAL_BAND + _BOUNDARY_WEIGHT * ridge


def stiffness(maps: Tensor) -> Tensor:
    """The second derivative of `map_loss` at each value of maps that are right."""
    ridge, figure = maps[:, :1].sigmoid(), maps[:, 1:].norm(dim=1, keepdim=True).sigmoid()
    owner = (2 * F.avg_pool2d(ridge, 5, 1, 2)).clamp(max=1) * figure * (1 - figure) / (2 * _TYPICAL_BAND)
    return torch.cat([_BOUNDARY_WEIGHT * ridge * (1 - ridge), owner, owner], 1)


def _huber(error: Tensor) -> Tensor:
    return F.smooth_l1_loss(error, torch.zeros_like(error), reduction="none")


def line_loss(logit: Tensor, line: Tensor, known: Tensor) -> Tensor:
    return (F.binary_cross_entropy_with_logits(logit, line.clamp(0, 1), reduction="none").mean((1, 2)) * known).mean()


def fit(
    model: nn.Module,
    next_loss: Callable[[], Tensor],
    steps: int,
    rate: float,
    trunk_rate: float,
    checkpoint: Path,
    folded: bool = False,
) -> None:
    """AdamW, with the learning rates rising briefly and then falling to zero in a straight line.

    `next_loss` runs the model on a new batch. Training goes on from `checkpoint` if that exists, and keeps it current.
    With batch norms `folded` in, some layers have tiny weights, which a full step would wreck, so those learn slower.
    """
    laid_out(model).train()
    learning = {name: weights for name, weights in model.named_parameters() if weights.requires_grad}
    peaks = [trunk_rate if name.startswith("trunk") else rate for name in learning]
    if folded:
        sizes = [each.square().mean().sqrt().item() if each.ndim > 1 else math.inf for each in learning.values()]
        peaks = [peak * min(size / _USUAL_WEIGHT, 1) for peak, size in zip(peaks, sizes, strict=True)]
    groups = [{"params": [weights], "weight_decay": 0.05 * (weights.ndim > 1)} for weights in learning.values()]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    done = _resume(model, optimiser, checkpoint) if checkpoint.exists() else 0
    torch.manual_seed(torch.initial_seed() + done)  # or a resumed run would see the first batches again
    recent = 0.0
    with tqdm(range(done, steps), "training", steps, initial=done, unit="step", mininterval=2) as progress:
        for step in progress:
            for group, peak in zip(optimiser.param_groups, peaks, strict=True):
                group["lr"] = peak * min((step + 1) / steps / _WARM_UP, 1 - step / steps)
            loss = next_loss()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            recent += (loss.item() - recent) / min(step - done + 1, _SAVE_EVERY)
            progress.set_postfix(loss=f"{recent:.3f}", refresh=False)
            if (step + 1) % min(_SAVE_EVERY, math.ceil(steps / 4)) == 0 or step + 1 == steps:
                _save(model, optimiser, step + 1, checkpoint)
    model.eval()


def _save(model: nn.Module, optimiser: torch.optim.Optimizer, done: int, path: Path) -> None:
    """DINOv2's weights, which are large and never change, are left out."""
    tensors = {name: value for name, value in model.state_dict().items() if not name.startswith("dino.")}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{key}": value for key, value in state.items()}
    partial = path.with_suffix(".partial")
    partial.write_bytes(save({"done": torch.tensor(done)} | {key: each.contiguous() for key, each in tensors.items()}))
    partial.replace(path)


def _resume(model: nn.Module, optimiser: torch.optim.Optimizer, path: Path) -> int:
    tensors = load_file(path)
    model.load_state_dict(tensors, strict=False)
    for index, group in enumerate(optimiser.param_groups):
        if f"{index}/step" in tensors:
            (weights,) = group["params"]
            # The fused optimiser needs its moments laid out in memory as the weights are.
            moments = {key: torch.empty_like(weights).copy_(tensors[f"{index}/{key}"]) for key in _MOMENTS}
            optimiser.state[weights] = moments | {"step": tensors[f"{index}/step"].to(weights.device, copy=True)}
    return int(tensors["done"])
