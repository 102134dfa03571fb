"""The student that ships, and the teachers that label photos for it.

They take (B, 3, H, W) BGR from 0 to 255, with sides that are multiples of 32. Their maps are half that size, and
start with the boundary logit and the ownership vector (x, y).
"""

from itertools import pairwise

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_eval

RESNET = "timm/resnet18.a1_in1k"
STRIDE = 32
FEATURES = 96
FEATURE_STRIDE = 16
MID_GRAY = 114
PIXEL_SPREAD = 57.6  # ImageNet's standard deviation
_DINO_LAYERS = (6, 12, 16, 20)
_SMALL_DINO_LAYERS = (6, 9, 12)
_DINO_PATCH = 14
_DINO_STRIDE = 32 / 3  # image pixels per token


def _unit(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


class _Block(nn.Module):
    """ResNet's basic block, with the attribute names that published weights use."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.conv1, self.bn1, _ = _unit(inputs, outputs, 3, stride)
        self.conv2, self.bn2, _ = _unit(outputs, outputs)
        self.downsample = nn.Identity() if stride == 1 else _unit(inputs, outputs, 1, stride)[:2]
        nn.init.zeros_(self.bn2.get_parameter("weight"))

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.downsample(x) + self.bn2(self.conv2(F.relu(self.bn1(self.conv1(x))))))


class Trunk(nn.Module):
    """ResNet-18's first three stages, giving features at strides 4, 8 and 16."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1, _ = _unit(3, 64, 7, 2)
        self.layer1 = nn.Sequential(_Block(64, 64), _Block(64, 64))
        self.layer2 = nn.Sequential(_Block(64, 128), _Block(128, 128))
        self.layer3 = nn.Sequential(_Block(128, 256), _Block(256, 256))

    def load_imagenet(self) -> None:
        """The first filter is reversed, from RGB to BGR."""
        from huggingface_hub import hf_hub_download

        published = load_file(hf_hub_download(RESNET, "model.safetensors"))
        weights = {name: published[name] for name in self.state_dict()}
        self.load_state_dict(weights | {"conv1.weight": weights["conv1.weight"].float().flip(1)})

    def freeze_early(self) -> None:
        """The first two stages take half of the time of training, and gain least from a short one."""
        fold_norms(self, skip="layer3")
        self.requires_grad_(False).layer3.requires_grad_(True)

    def early(self, image: Tensor) -> tuple[Tensor, Tensor]:
        stem = F.relu(self.bn1(self.conv1((image - MID_GRAY) / PIXEL_SPREAD)))
        fine = self.layer1(F.max_pool2d(stem, 3, 2, 1))
        return fine, self.layer2(fine)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine, middle = self.early(image)
        return fine, middle, self.layer3(middle)


class _Rise(nn.Module):
    """Coarse features doubled in size and merged with finer ones."""

    def __init__(self, coarse: int, fine: int, outputs: int) -> None:
        super().__init__()
        self.coarse, self.fine = _unit(coarse, outputs, 1)[:2], _unit(fine, outputs, 1)[:2]
        self.merge = _unit(outputs, outputs)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.merge(F.relu(F.interpolate(self.coarse(coarse), scale_factor=2.0) + self.fine(fine)))


def _head(inputs: int, maps: int) -> nn.Sequential:
    last = nn.Conv2d(inputs, 4 * maps, 3, padding=1)
    last.get_parameter("bias").data[:4] = -3  # boundaries are rare
    return nn.Sequential(last, nn.PixelShuffle(2))


class Student(nn.Module):
    """Returns its maps, and its guess at a teacher's features if it `mimics` one."""

    def __init__(self, dropout: float = 0.0, mimics: bool = True) -> None:
        super().__init__()
        self.trunk = Trunk()
        self.context = nn.Sequential(_unit(256, 176, stride=2), _Block(176, 176), _Block(176, 176))
        self.rise16, self.rise8, self.rise4 = _Rise(176, 256, 128), _Rise(128, 128, 64), _Rise(64, 64, 32)
        self.refine = _Block(64, 64)
        self.head = _head(32, 3)
        self.dropout = nn.Dropout2d(dropout)
        self.mimic = nn.Sequential(_unit(128 + 256, 256, 1), nn.Conv2d(256, FEATURES, 1)) if mimics else None

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        fine, middle, coarse = self.trunk(image)
        coarse = self.dropout(coarse)
        wide = self.rise16(self.dropout(self.context(coarse)), coarse)
        maps = self.head(self.rise4(self.refine(self.rise8(wide, middle)), fine))
        return maps, self.mimic(torch.cat([wide, coarse], 1)) if self.mimic else torch.empty(0)


class Teacher(nn.Module):
    """A frozen DINOv2 says what things are, and a ResNet says exactly where their edges lie.

    Returns its maps, whose fourth is the logit that an owned boundary is near, and DINOv2's last features.
    """

    def __init__(self, dinov2: str) -> None:
        from transformers import Dinov2Model

        super().__init__()
        self.dino = Dinov2Model.from_pretrained(dinov2, num_hidden_layers=_DINO_LAYERS[-1])
        self.dino.requires_grad_(False)
        self.trunk = Trunk()
        tokens = len(_DINO_LAYERS) * self.dino.config.hidden_size
        self.read = nn.Sequential(nn.BatchNorm2d(tokens), nn.Dropout2d(0.15), _unit(tokens, 256, 1), _Block(256, 256))
        self.merge = nn.Sequential(_unit(256 + 128, 192), _Block(192, 192))
        self.rise4 = nn.Sequential(_unit(192 + 64, 96), _Block(96, 96))
        self.head = _head(96, 4)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        layers = _tokens(self.dino, image, _DINO_STRIDE, _DINO_LAYERS)
        fine, middle = self.trunk.early(image)
        merged = self.merge(_beside(self.read(torch.cat(layers, 1)), middle))
        return self.head(self.rise4(_beside(merged, fine))), layers[-1]


class LightTeacher(nn.Module):
    """A teacher that a CPU can train: it reads stored features, which `small_tokens` and a frozen trunk give.

    Its last layers are the student's, which can therefore start from them. Its maps are as `Teacher`'s.
    """

    def __init__(self) -> None:
        super().__init__()
        tokens = 384 * len(_SMALL_DINO_LAYERS)
        self.read = nn.Sequential(nn.Dropout2d(0.15), _unit(tokens, 128, 1), _Block(128, 128), _Block(128, 128))
        self.rise8, self.refine, self.rise4 = _Rise(128, 128, 64), _Block(64, 64), _Rise(64, 64, 32)
        self.head = _head(32, 4)

    def forward(self, tokens: Tensor, fine: Tensor, middle: Tensor) -> Tensor:
        return self.head(self.rise4(self.refine(self.rise8(self.read(tokens), middle)), fine))

    def hand_down(self, student: Student) -> None:
        own = {name: value for name, value in self.state_dict().items() if not name.startswith("read")}
        student.load_state_dict(own | {name: own[name][:12] for name in own if name.startswith("head")}, strict=False)


def small_tokens(dino: nn.Module, image: Tensor) -> Tensor:
    """Three layers of DINOv2-small, one after another, at a sixteenth of the image's size."""
    return torch.cat(_tokens(dino, image, FEATURE_STRIDE, _SMALL_DINO_LAYERS), 1)


@torch.no_grad()
def _tokens(dino: nn.Module, image: Tensor, stride: float, layers: tuple[int, ...]) -> list[Tensor]:
    grid = [round(length / stride) for length in image.shape[2:]]
    rgb = F.interpolate(image.flip(1), [_DINO_PATCH * cells for cells in grid], mode="bilinear")
    states = dino((rgb - MID_GRAY) / PIXEL_SPREAD, output_hidden_states=True).hidden_states
    patches = [F.layer_norm(states[layer][:, 1:], states[layer].shape[2:]) for layer in layers]
    return [tokens.unflatten(1, grid).permute(0, 3, 1, 2) for tokens in patches]


def fold_norms(model: nn.Module, skip: str | None = None) -> None:
    """Merge each batch norm into the convolution before it, as a model file has them, except in the child `skip`."""
    children = [(name, child) for name, child in model.named_children() if name != skip]
    for (conv_name, conv), (norm_name, norm) in pairwise(children):
        if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
            model.add_module(conv_name, fuse_conv_bn_eval(conv.eval(), norm.eval()))
            model.add_module(norm_name, nn.Identity())
    for _, child in children:
        fold_norms(child)


def _beside(coarse: Tensor, fine: Tensor) -> Tensor:
    return torch.cat([F.interpolate(coarse, fine.shape[2:], mode="bilinear"), fine], 1)


def laid_out(model: nn.Module, layout: torch.memory_format = torch.channels_last) -> nn.Module:
    return model.to(memory_format=layout)  # type: ignore[call-overload, unused-ignore]


def infer(model: nn.Module, image: Tensor) -> tuple[Tensor, Tensor]:
    """Run `Student` or `Teacher`, on a GPU in half precision, and return float32."""
    with torch.autocast(image.device.type, torch.bfloat16, enabled=image.is_cuda):
        maps, features = model(image.contiguous(memory_format=torch.channels_last))
    return maps.float(), features.float()
