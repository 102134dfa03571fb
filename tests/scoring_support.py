"""A rendered clip with the kinds of truth that come as pictures."""

import json
from itertools import permutations

import cv2
import numpy as np

from sfg_stream.scenes import Scene


def true_order(rendering):
    """[front, behind] for the objects that touch, and of which one is clearly nearer there."""
    rims = {}
    for one, other in permutations(np.unique(rendering.objects)[2:].tolist(), 2):
        beside = cv2.dilate((rendering.objects == other).view(np.uint8), None) > 0
        if (rim := beside & (rendering.objects == one)).sum() > 10:
            rims[one, other] = np.median(rendering.depth[rim])
    return [[one, other] for (one, other), depth in rims.items() if rims.get((other, one), 0) > depth + 0.2]


def write_things(folder, seed=5, frames=3, size=(320, 180)):
    """Writes images/, objects/, order/ and disparity/."""
    for name in ("images", "objects", "order", "disparity"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for index in range(frames):
        rendering = Scene(seed).render(index / 30, *size)
        disparity = (64 * 200 / rendering.depth).astype(np.uint16)
        disparity[::9, ::7] = disparity[40:60, 50:90] = 0
        pictures = {
            "images": rendering.image,
            "objects": (rendering.objects * (rendering.objects > 1)).astype(np.uint8),
            "disparity": disparity,
        }
        for name, picture in pictures.items():
            cv2.imwrite(str(folder / name / f"{index:05}.png"), picture)
        (folder / "order" / f"{index:05}.json").write_text(json.dumps(true_order(rendering)))
    return folder
