"""The teacher's labels for whole photos."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm

from sfg_stream.training.models import FEATURES
from sfg_stream.training.pictures import Picture
from sfg_stream.training.targets import from_lines, slope

_FAINTEST = 0.015
_GIVEN_SHARE = 0.35  # of the boundary map, where people or SAM drew one


@torch.no_grad()
def label(look: Callable[[Picture], tuple[Tensor, Tensor]], photos: Sequence[Picture]) -> list[Picture]:
    """The same photos with complete, model-labelled targets, and DINOv2's features cut to their main components.

    `look` gives a teacher's maps at the photo's size, and the features at a sixteenth of it.
    """
    jobs, features = [], []
    with ThreadPoolExecutor() as pool:
        for photo in tqdm(photos, "labelling", mininterval=2):
            maps, tokens = look(photo)
            jobs.append(pool.submit(thinned, photo, maps.permute(1, 2, 0).contiguous().cpu().numpy()))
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


def thinned(photo: Picture, maps: NDArray) -> NDArray:
    """Thin the teacher's (H, W, 4) maps to their crests, and widen those as true contours are."""
    drawn, near_owned = expit(maps[..., 0]), expit(maps[..., 3])
    if photo.ridge_known:
        drawn += _GIVEN_SHARE * (photo.targets[..., 0] - drawn)
    normal, on_crest = crests(cv2.GaussianBlur(drawn, (0, 0), 0.8))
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


def crests(ridge: NDArray) -> tuple[NDArray, NDArray]:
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
