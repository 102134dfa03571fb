"""Removing the channels that a network misses least for the time that they take.

The layers that read a removed channel make up for it from the others, as in Hassibi and Stork's Optimal Brain Surgeon.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from sfg_stream.training.curvature import Curvature, as_matrix
from sfg_stream.training.models import Student

_STEP = 16  # channels; the int8 kernels work on this many at once
_AT_A_TIME = 2
_DAMPING = 1e-3


class _Channels(NamedTuple):
    """One set of channels: the convolutions whose outputs add up to it, and those that read it."""

    writers: list[str]
    readers: list[str]


def _stage(number: int, entry: str, readers: list[str]) -> _Channels:
    name = f"trunk.layer{number}"
    return _Channels([entry, f"{name}.0.conv2", f"{name}.1.conv2"], [f"{name}.1.conv1", *readers])


def _entrance(number: int) -> list[str]:
    return [f"trunk.layer{number}.0.conv1", f"trunk.layer{number}.0.downsample.0"]


_BLOCKS = [f"trunk.layer{stage}.{block}" for stage in (1, 2, 3) for block in (0, 1)] + ["refine"]
_PRUNABLE = [
    *(_Channels([f"{block}.conv1"], [f"{block}.conv2"]) for block in _BLOCKS),
    _stage(1, "trunk.conv1", ["trunk.layer1.0.conv1", *_entrance(2), "rise4.fine.0"]),
    _stage(2, _entrance(2)[1], [*_entrance(3), "rise8.fine.0"]),
    _stage(3, _entrance(3)[1], ["context.0.0", "rise16.fine.0"]),
    _Channels(["rise16.coarse.0", "rise16.fine.0"], ["rise16.merge.0"]),
    _Channels(["rise16.merge.0"], ["rise8.coarse.0"]),
]


class _Layer:
    """A convolution while it is being pruned. `inputs` and `outputs` mark the channels that are left."""

    def __init__(self, conv: nn.Conv2d, curvature: Curvature) -> None:
        self._conv, self._curvature, self._matrix = conv, curvature, as_matrix(conv)
        self.outputs, self.inputs = (torch.ones(count, dtype=torch.bool) for count in conv.weight.shape[:2])
        self._taps, sizes = conv.weight[0, 0].numel(), curvature.inputs.diag()
        self._inverse = torch.linalg.inv(
            curvature.inputs.double() + _DAMPING * (sizes + _DAMPING * sizes.mean()).diag()
        ).float()
        self.work = self._taps * curvature.cells  # for each pair of an input and an output

    def losses(self) -> Tensor:
        """What removing each input channel would cost."""
        shape = len(self.inputs), self._taps
        weights = self._matrix[:, :-1] * self.outputs[:, None]
        weighted = (self._curvature.outputs @ weights).unflatten(1, shape)
        effect = torch.einsum("oci,ocj->cij", weights.unflatten(1, shape), weighted)
        own = torch.einsum("cicj->cij", self._inverse[:-1, :-1].reshape(*shape, *shape))
        own = own + torch.eye(self._taps) * ~self.inputs[:, None, None]
        return torch.where(self.inputs, torch.einsum("cii->c", torch.linalg.solve(own, effect)), torch.inf)

    def remove_inputs(self, channels: Tensor) -> None:
        columns = (channels[:, None] * self._taps + torch.arange(self._taps)).flatten()
        remedy = torch.linalg.solve(self._inverse[columns][:, columns], self._inverse[columns])
        self._matrix -= self._matrix[:, columns] @ remedy
        self._inverse -= self._inverse[:, columns] @ remedy
        self.inputs[channels] = False

    def apply(self) -> None:
        kept = self._matrix[self.outputs]
        self._conv.weight = nn.Parameter(kept[:, :-1].unflatten(1, self._conv.weight.shape[1:])[:, self.inputs])
        self._conv.bias = nn.Parameter(kept[:, -1].clone())


@torch.no_grad()
def prune(student: Student, curvatures: dict[str, Curvature], share: float) -> None:
    """Until a `share` of its multiplications is left."""
    convs = {name: conv for name, conv in student.named_modules() if isinstance(conv, nn.Conv2d)}
    layers = {name: _Layer(convs[name], curvature) for name, curvature in curvatures.items()}

    def work() -> int:
        return sum(int(layer.inputs.sum() * layer.outputs.sum()) * layer.work for layer in layers.values())

    def losses(channels: _Channels) -> Tensor:
        return torch.stack([layers[name].losses() for name in channels.readers]).sum(0)

    def price(channels: _Channels) -> float:
        saved = sum(int(layers[name].inputs.sum()) * layers[name].work for name in channels.writers)
        saved += sum(int(layers[name].outputs.sum()) * layers[name].work for name in channels.readers)
        # One more than go, so that a set is never emptied.
        return float(losses(channels).sort().values[: _STEP + 1].sum() / saved)

    goal = share * work()
    while work() > goal:
        cheapest = min(_PRUNABLE, key=price)
        for _ in range(_STEP // _AT_A_TIME):
            removed = losses(cheapest).argsort()[:_AT_A_TIME]
            for name in cheapest.readers:
                layers[name].remove_inputs(removed)
            for name in cheapest.writers:
                layers[name].outputs[removed] = False
    for layer in layers.values():
        layer.apply()
