"""The teacher's labels for whole photos."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit
from torch import Tensor
from torch.nn import functional as F

from .models import FEATURE_STRIDE, FEATURES, Teacher, infer
from .pictures import Picture
from .targets import from_lines, slope

_ZOOMS = (1.05, 1.45)
_FAINTEST = 0.015
_HUMAN_SHARE = 0.35  # of the boundary map, where people drew one


@torch.no_grad()
def label(teacher: Teacher, photos: Sequence[Picture]) -> list[Picture]:
    """The same photos with complete, model-labelled targets, and DINOv2's features cut to their main components."""
    jobs, features = [], []
    with ThreadPoolExecutor() as pool:
        for photo in photos:
            maps, tokens = _look(teacher, torch.as_tensor(photo.image).permute(2, 0, 1).float())
            jobs.append(pool.submit(_targets, photo, maps.permute(1, 2, 0).contiguous().cpu().numpy()))
            features.append(tokens)
    return [
        replace(
            photo,
            kind=f"{photo.kind} by teacher",
            targets=job.result(),
            ridge_known=True,
            band_known=True,
            features=main,
        )
        for photo, job, main in zip(photos, jobs, _main_components(features), strict=True)
    ]


def _look(teacher: Teacher, image: Tensor) -> tuple[Tensor, Tensor]:
    """Maps at the image's size and features at a sixteenth of it, averaged over zooms and mirroring."""
    size = image.shape[1:]
    cells = [round(length / FEATURE_STRIDE) for length in size]
    maps: list[Tensor] = []
    features: list[Tensor] = []
    for zoom in _ZOOMS:
        pair = torch.stack([image, image.flip(2)])
        both, tokens = infer(teacher, F.interpolate(pair, [32 * round(zoom * n / 32) for n in size], mode="bicubic"))
        both[1, 1] *= -1
        for results, (plain, mirrored), wanted in ((maps, both, size), (features, tokens, cells)):
            results.append(F.interpolate((plain + mirrored.flip(2))[None] / 2, wanted, mode="bicubic", antialias=True))
    return torch.cat(maps).mean(0), torch.cat(features).mean(0)


def _targets(photo: Picture, maps: NDArray) -> NDArray:
    """Thin the teacher's (H, W, 4) maps to their crests, and widen those as true contours are."""
    drawn, near_owned = expit(maps[..., 0]), expit(maps[..., 3])
    if photo.ridge_known:
        drawn += _HUMAN_SHARE * (photo.targets[..., 0] - drawn)
    normal, on_crest = _crests(cv2.GaussianBlur(drawn, (0, 0), 0.8))
    on_crest &= drawn > _FAINTEST
    # People also draw round markings and skip some steps in depth, so an owner nearby counts for much.
    strength = (1.35 * drawn * (0.6 + 1.1 * near_owned)).clip(max=1)
    # Faint boundaries keep much of their weight, since supplied contours ask for an owner there too.
    weight = strength**0.35 * (0.55 + 0.45 * near_owned)
    lean = np.tanh((maps[..., 1:3] * normal).sum(axis=2) / 2)
    length = 1 / abs(normal).max(axis=2)  # of a line's way through one pixel
    return from_lines(
        np.dstack([strength, weight, normal * (weight * lean)[..., None]]) * (on_crest * length)[..., None]
    )


def _crests(ridge: NDArray) -> tuple[NDArray, NDArray]:
    """Unit normals across the ridges, (H, W, 2), and the one pixel per row or column that lies on top of each."""
    dx, dy = slope(ridge, 1.0).transpose(2, 0, 1)
    (dxx, dxy), (_, dyy) = slope(dx, 1.0).transpose(2, 0, 1), slope(dy, 1.0).transpose(2, 0, 1)
    angle = np.arctan2(-2 * dxy, dyy - dxx) / 2
    normal = np.dstack([np.cos(angle), np.sin(angle)])
    around = np.pad(ridge, 1, constant_values=1)
    in_row = (ridge > around[1:-1, :-2]) & (ridge >= around[1:-1, 2:])
    in_column = (ridge > around[:-2, 1:-1]) & (ridge >= around[2:, 1:-1])
    return normal, np.where(abs(angle) < np.pi / 4, in_row, in_column) & (dxx + dyy < 0)


def _main_components(features: list[Tensor]) -> list[NDArray]:
    samples = torch.cat([each.flatten(1)[:, ::5] for each in features], 1)
    mean = samples.mean(1)[:, None, None]
    variances, axes = torch.linalg.eigh(torch.cov(samples))
    # Half-way whitening, so that the few strongest components don't drown the others.
    projection = axes[:, -FEATURES:] / variances[-FEATURES:] ** 0.25
    projected = (torch.einsum("chw,cf->fhw", each - mean, projection) for each in features)
    return [F.normalize(each, dim=0).half().cpu().numpy() for each in projected]
