"""Fine-tuning in coordinates where every direction matters about as much, which takes far fewer steps."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sfg_stream.training.curvature import Curvature, as_matrix
from sfg_stream.training.models import Student

_DAMPING = 0.3  # of the mean curvature


class _Whitened(nn.Module):
    """A convolution that learns only a change to its weights."""

    def __init__(self, conv: nn.Conv2d, curvature: Curvature) -> None:
        super().__init__()
        self._shape, self._stride = conv.weight.shape, conv.stride
        # Buffers, so that a checkpoint holds all that gives `change` its meaning.
        self.start = nn.Buffer(as_matrix(conv))
        self.left, self.right = (nn.Buffer(_inverse_root(each)) for each in (curvature.outputs, curvature.inputs))
        self.change = nn.Parameter(torch.zeros_like(self.start))

    def weight_and_bias(self) -> tuple[Tensor, Tensor]:
        matrix = self.start + self.left @ self.change @ self.right
        return matrix[:, :-1].reshape(self._shape), matrix[:, -1]

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(x, *self.weight_and_bias(), self._stride, self._shape[-1] // 2)


@contextmanager
def whitened(student: Student, curvatures: dict[str, Curvature], kept: float = 1.0) -> Iterator[None]:
    """Meanwhile the layers that `curvatures` names are replaced. Afterwards they get a share of what was learned."""
    convs = {name: conv for name, conv in student.named_modules() if name in curvatures}
    stand_ins = {name: _Whitened(conv, curvatures[name]) for name, conv in convs.items()}
    for name, stand_in in stand_ins.items():
        student.set_submodule(name, stand_in)
    yield
    for name, conv in convs.items():
        stand_ins[name].change.data *= kept
        conv.weight, conv.bias = (nn.Parameter(each.detach().clone()) for each in stand_ins[name].weight_and_bias())
        student.set_submodule(name, conv)


def _inverse_root(moments: Tensor) -> Tensor:
    sizes, axes = torch.linalg.eigh(moments)
    return axes * (sizes.clamp(min=0) + _DAMPING * sizes.mean()).rsqrt() @ axes.T
