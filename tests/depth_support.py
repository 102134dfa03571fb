"""Rendered scenes as depth and stereo cameras would see them."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from sfg_stream import Calibration
from sfg_stream.scenes import Scene
from sfg_stream.vision.calibration import SecondCamera
from sfg_stream.vision.rectification import pixel_grid

BASELINE = 0.4


@cache
def stereo_pair(seed=1, time=0.0, size=(320, 240), baseline=BASELINE):
    """The left and right renderings of a rectified pair, and its calibration."""
    scene = Scene(seed)
    scene._roll = 0.0
    left = scene.render(time, *size)
    scene._seed += 1  # The second sensor has its own noise.
    focal = scene.focal(*size)
    lens = Calibration(*size, (focal, focal), ((size[0] - 1) / 2, (size[1] - 1) / 2))
    return (
        left,
        scene.render(time, *size, aside=baseline),
        replace(lens, right=SecondCamera(lens, (-baseline, 0.0, 0.0))),
    )


def seen_through(image, lens, other, turn=(0, 0, 0), interpolation=cv2.INTER_LINEAR):
    """The picture that a camera at the same place would take with the `other` lens, turned by a rotation vector."""
    rays = other.rays(pixel_grid((other.width, other.height))) @ cv2.Rodrigues(np.array(turn, float))[0]
    places = lens.project(rays).astype(np.float32).reshape(other.height, other.width, 2)
    return cv2.remap(image, places, None, interpolation)
