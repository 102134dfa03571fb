"""Rays, checked by projecting known points as a camera would."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from sfg_stream import Calibration, InputError

K = np.array([[700.0, 0, 650], [0, 690, 470], [0, 0, 1]])
P = np.array([[560.0, 0, 600, 0], [0, 560, 500, 0], [0, 0, 1, 0]])
WIDE, FISHEYE = [-0.28, 0.07, 0.001, -0.002, 0.0], [-0.03, 0.01, -0.004, 0.001]
POINTS = np.c_[np.random.default_rng(0).uniform(-0.7, 0.7, (50, 2)), np.ones(50)]
STILL = np.zeros(3), np.zeros(3)


def info(d=WIDE, model="plumb_bob", roi=(0, 0, 0, 0), k=K):
    region = SimpleNamespace(**dict(zip(("x_offset", "y_offset", "width", "height"), roi, strict=True)))
    return SimpleNamespace(width=1280, height=960, k=k.ravel(), p=P.ravel(), d=d, distortion_model=model, roi=region)


def seen_by(lens):
    if lens == "rectified":
        return info(), (POINTS @ P[:, :3].T)[:, :2]
    if lens == "fisheye":
        return info(FISHEYE, "equidistant"), cv2.fisheye.projectPoints(POINTS[None], *STILL, K, np.array(FISHEYE))[0][0]
    return info(), cv2.projectPoints(POINTS, *STILL, K, np.array(WIDE))[0][:, 0]


@pytest.mark.parametrize("lens", ["raw", "rectified", "fisheye"])
@pytest.mark.parametrize(("roi", "binning"), [((0, 0, 0, 0), 1), ((500, 300, 640, 480), 1), ((100, 60, 800, 600), 2)])
def test_a_ray_leads_back_to_the_point_that_was_seen(lens, roi, binning):
    message, pixels = seen_by(lens)
    message.roi = info(roi=roi).roi
    size = (roi[2] or 1280) // binning, (roi[3] or 960) // binning
    calibration = Calibration.from_camera_info(message, lens == "rectified").resized(*size)
    assert calibration.rays((pixels - roi[:2] + 0.5) / binning - 0.5) == pytest.approx(POINTS, abs=1e-4)


@pytest.mark.parametrize(
    ("message", "cause"),
    [(info(k=0 * K), "calibrated"), (info(model="omni"), "omni"), (info(d=[0.1] * 3), "3 distortion")],
)
def test_an_unusable_calibration_is_named(message, cause):
    with pytest.raises(InputError, match=cause):
        Calibration.from_camera_info(message, False)
