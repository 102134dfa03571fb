"""SAM 2's masks for a photo."""

from functools import cache

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from sfg_stream.scenes.truth import true_contours
from sfg_stream.scoring.matching import along
from sfg_stream.training import targets
from sfg_stream.training.models import MID_GRAY, PIXEL_SPREAD
from sfg_stream.vision.fields import read_field

SAM = "facebook/sam2.1-hiera-tiny"
_SIDE = 512  # half of what it was trained at, for a quarter of the time
_PROMPTS = [(x / 6, y / 6) for x in range(1, 6) for y in range(1, 6) if (x + y) % 2 == 0]
_LEAST_QUALITY = 0.6
_STRETCH = 30  # pixels of outline that vote together
_LEAST_AREA = 500  # pixels
_WIDEST_DOUBT = 4.5  # pixels across an outline in which SAM is unsure, on average


@torch.no_grad()
def segment(image: NDArray) -> NDArray:
    """The logits, (N, 128, 128), of masks that span the whole image and may overlap."""
    rgb = torch.as_tensor(cv2.resize(image, (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC)).flip(2).permute(2, 0, 1)
    points = _SIDE * torch.tensor(_PROMPTS)[None, :, None]
    found = _sam()((rgb[None].float() - MID_GRAY) / PIXEL_SPREAD, input_points=points, multimask_output=True)
    return found.pred_masks[found.iou_scores > _LEAST_QUALITY].half().cpu().numpy()


@cache
def _sam() -> torch.nn.Module:
    from transformers import Sam2Config, Sam2Model

    config = Sam2Config.from_pretrained(SAM)
    config.prompt_encoder_config.image_size = _SIDE
    config.vision_config.backbone_feature_sizes = [[_SIDE // stride] * 2 for stride in (4, 8, 16)]
    return Sam2Model.from_pretrained(SAM, config=config).eval()


def regions(logits: NDArray, shape: tuple[int, ...]) -> NDArray:
    """An (H, W) map of the crisp masks, numbered from 1. One that lies mostly in a larger one is a part: left out."""
    crisp = []
    for coarse in logits.astype(np.float32):
        field = cv2.resize(cv2.GaussianBlur(coarse, (0, 0), 0.7), shape[1::-1], interpolation=cv2.INTER_CUBIC)
        outline = cv2.morphologyEx((field > 0).astype(np.uint8), cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
        if (field > 0).sum() > _LEAST_AREA and (abs(field) < 1).sum() < _WIDEST_DOUBT * outline.sum():
            crisp.append(_without_specks(field > 0))
    numbers = np.zeros(shape[:2], np.uint8)
    for mask in sorted(crisp, key=np.sum, reverse=True):
        if mask.any() and (numbers[mask] > 0).mean() < 0.3:
            numbers[mask & (numbers == 0)] = numbers.max() + 1
    return targets.without_slivers(numbers)


def openness(numbers: NDArray) -> NDArray:
    """For each region, the share of its outline that is the picture's frame. Photographers frame what is in front.

    The lower edge counts for little, because people and the ground run out of the picture there.
    """
    count = numbers.max() + 1
    sides = ((numbers[0], 1.3), (numbers[:, 0], 1), (numbers[:, -1], 1), (numbers[-1], 0.3))
    framed = sum(weight * np.bincount(side, minlength=count) for side, weight in sides)
    inner = cv2.morphologyEx(numbers, cv2.MORPH_GRADIENT, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) > 0
    return framed / (framed + np.bincount(numbers[inner], minlength=count) + 1)


def owned_outlines(numbers: NDArray, maps: NDArray) -> NDArray:
    """Targets along the regions' outlines. Each stretch is owned as a teacher's (H, W, C) maps and `openness` agree.

    Where the two disagree or say little, as around shadows and windows, the targets fade.
    """
    size, framed = numbers.shape[::-1], openness(numbers)[numbers][..., None].astype(np.float32)
    places, values = [np.empty((0, 2))], [np.empty((0, 4))]
    for contour in true_contours(np.ones(numbers.shape), numbers, numbers):
        points = along([contour], [0])
        left, right = (read_field(framed, points.xy + reach * points.normal, size)[:, 0] for reach in (2, -2))
        read = (read_field(maps, points.xy, size)[:, 1:3] * points.normal).sum(axis=1)
        lean = np.tanh(gaussian_filter1d(0.8 * read.clip(-3, 3) + 2.5 * (right - left), _STRETCH))
        places.append(points.xy)
        values.append(np.column_stack([abs(lean), abs(lean), points.normal * lean[:, None]]))
    return targets.from_points(np.concatenate(places), np.concatenate(values), numbers.shape)


def _without_specks(mask: NDArray) -> NDArray:
    for _ in ("islands", "holes"):
        _, pieces, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
        mask = ~(mask & (np.take(stats[:, cv2.CC_STAT_AREA], np.asarray(pieces, int)) > _LEAST_AREA / 4))
    return mask
