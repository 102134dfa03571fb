"""How much a network's maps would suffer from a change to each convolution's weights.

A change D to a layer, with a row for each output and the bias as its last column, costs about
trace(outputs @ D @ inputs @ D.T) / 2 of the loss. This is Martens and Grosse's Kronecker-factored approximation.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import tqdm

from sfg_stream.training.fitting import stiffness
from sfg_stream.training.models import Student

_PATCHES_A_BATCH = 2000
_BLOCK, _LASTING = 16, 0.5


@dataclass
class Curvature:
    inputs: Tensor
    """Second moments of the patches that the layer reads, each with a 1 appended for the bias."""
    outputs: Tensor
    """Second moments of the loss's slope at the layer's outputs."""


def as_matrix(conv: nn.Conv2d) -> Tensor:
    assert conv.bias is not None
    return torch.column_stack([conv.weight.flatten(1), conv.bias]).detach()


def measure(student: Student, images: Sequence[Tensor]) -> dict[str, Curvature]:
    """For each convolution that learns, by name, on batches of views. The batch norms must be folded in."""
    found, hooks = {}, []
    for name, conv in student.named_modules():
        if isinstance(conv, nn.Conv2d) and conv.weight.requires_grad:
            outputs, inputs = as_matrix(conv).shape
            found[name] = Curvature(torch.zeros(inputs, inputs), torch.zeros(outputs, outputs))
            hooks.append(conv.register_forward_hook(partial(_watch, found[name], 1 / len(images))))
    for image in tqdm(images, "measuring", leave=False, disable=None):
        maps = student(image)[0]
        # An error that lasts along a contour is not voted away, so some of the nudge is the same over whole blocks.
        blocks = F.interpolate(torch.randn_like(maps[..., ::_BLOCK, ::_BLOCK]), maps.shape[2:])
        nudge = torch.randn_like(maps) + _LASTING * blocks
        maps.backward(nudge * (stiffness(maps.detach()) / maps[:, 0].numel()).sqrt())
    for hook in hooks:
        hook.remove()
    student.zero_grad()
    return found


def _watch(curvature: Curvature, share: float, conv: nn.Conv2d, inputs: tuple[Tensor], output: Tensor) -> None:
    size, step = conv.kernel_size[0], conv.stride[0]
    windows = F.pad(inputs[0].detach(), (size // 2,) * 4).unfold(2, size, step).unfold(3, size, step)
    places = output[:, 0].shape
    view, row, column = torch.unravel_index(torch.randperm(places.numel())[:_PATCHES_A_BATCH], places)
    patches = F.pad(windows[view, :, row, column].flatten(1), (0, 1), value=1)
    curvature.inputs.addmm_(patches.T, patches, alpha=share / len(patches))

    def take_slopes(slopes: Tensor) -> None:
        slopes = slopes.transpose(0, 1).flatten(1)
        curvature.outputs.addmm_(slopes, slopes.T, alpha=share)

    output.register_hook(take_slopes)
