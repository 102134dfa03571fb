"""What cameras do to a picture: colour, light, blur, noise and compression. Images are (B, 3, S, S) BGR, 0 to 255."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from sfg_stream.training.views import chance, log_uniform, uniform

_BLUR_RADIUS = 4
_JPEG_BLOCK = 8


def photograph(image: Tensor, harshness: float) -> Tensor:
    """Recolour every image, and apply each defect to about a share `harshness` of them."""
    image = recolour(image)
    for defect in (_shade, _blur, _noise, _compress):
        chosen = torch.randperm(len(image))[: math.ceil(harshness * len(image))]
        if len(chosen):
            image[chosen] = defect(image[chosen])
    return torch.where(chance(harshness / 2, len(image), 1, 1, 1), _luma(image), image).clamp(0, 255)


def recolour(image: Tensor) -> Tensor:
    each = (len(image), 1, 1, 1)
    image = torch.where(chance(0.15, *each), image.roll(1, 1), torch.where(chance(0.15, *each), image.flip(1), image))
    image = torch.lerp(_luma(image), image, log_uniform(0.5, 1.7, *each))
    image = 255 * (image.clamp(0, 255) / 255) ** log_uniform(0.65, 1.5, *each)
    gain = uniform(0.55, 1.25, *each) * log_uniform(0.88, 1.14, len(image), 3, 1, 1)
    return (image * gain + (1 - gain) * uniform(0, 150, *each)).clamp(0, 255)


def stain(image: Tensor, share: float) -> Tensor:
    """Print another image's fine detail on some of the images: markings that are no boundaries."""
    each = (len(image), 1, 1, 1)
    other = _luma(image).roll(len(image) // 2, 0).transpose(2, 3)
    detail = other - F.interpolate(F.avg_pool2d(other, 8), scale_factor=8, mode="bilinear")
    return image * (1 + detail / 128 * uniform(0.1, 0.6, *each) * chance(share, *each))


def filter_each(image: Tensor, kernels: Tensor) -> Tensor:
    """Convolve image i with the odd, square kernel i, scaled to sum to one."""
    kernels = (kernels / kernels.sum((1, 2), keepdim=True)).repeat_interleave(image.shape[1], 0)
    padded = F.pad(image, (kernels.shape[-1] // 2,) * 4, mode="replicate")
    return F.conv2d(padded.flatten(0, 1)[None], kernels[:, None], groups=len(kernels)).view(image.shape)


def _luma(image: Tensor) -> Tensor:
    return 0.114 * image[:, :1] + 0.587 * image[:, 1:2] + 0.299 * image[:, 2:]


def _shade(image: Tensor) -> Tensor:
    """Blotches of shadow, with hard or soft edges."""
    each = (len(image), 1, 1, 1)
    field = F.interpolate(torch.randn(len(image), 1, 5, 5), image.shape[2:], mode="bicubic")
    return image * (1 - uniform(0, 0.5, *each) * torch.sigmoid((field - 0.4) * log_uniform(2, 40, *each)))


def _blur(image: Tensor) -> Tensor:
    """From round, as by defocus, to streaked, as by motion."""
    each = (len(image), 1, 1)
    x = torch.arange(-_BLUR_RADIUS, _BLUR_RADIUS + 1)
    y, angle = x[:, None], uniform(0, math.pi, *each)
    along = (x * angle.cos() + y * angle.sin()) / uniform(0.4, 2.2, *each)
    across = (y * angle.cos() - x * angle.sin()) / log_uniform(0.4, 1.6, *each)
    return filter_each(image, torch.exp(-(along**2 + across**2) / 2))


def _noise(image: Tensor) -> Tensor:
    each = (len(image), 1, 1, 1)
    noise = torch.randn_like(image)
    return image + log_uniform(1.5, 18, *each) * torch.where(chance(0.4, *each), noise[:, :1], noise)


def _compress(image: Tensor) -> Tensor:
    """Round the cosine coefficients of each block, as JPEG does: more coarsely for colour and for fine detail."""
    count, _, side, _ = image.shape
    k = torch.arange(_JPEG_BLOCK)
    basis = F.normalize(torch.cos((k + 0.5) * k[:, None] * math.pi / _JPEG_BLOCK), dim=1)
    step = log_uniform(3, 30, count, 1, 1, 1, 1, 1) * (1 + 0.5 * (k[:, None, None] + k))

    def rounded(planes: Tensor, step: Tensor) -> Tensor:
        blocks = planes.reshape(count, -1, side // _JPEG_BLOCK, _JPEG_BLOCK, side // _JPEG_BLOCK, _JPEG_BLOCK)
        spectrum = torch.einsum("uy,bciyjx,vx->bciujv", basis, blocks, basis)
        return torch.einsum("uy,bciujv,vx->bciyjx", basis, (spectrum / step).round() * step, basis).reshape(
            planes.shape
        )

    luma = _luma(image)
    return rounded(luma, step) + rounded(image - luma, 2 * step)
