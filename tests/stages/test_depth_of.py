"""A frame's depth, against what the renderer knows."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from depth_support import BASELINE, seen_through, stereo_pair
from sfg_stream.config import SourceConfig
from sfg_stream.plugin import Capture
from sfg_stream.stages.depth import depth_of
from sfg_stream.stages.ingest import Ingest
from sfg_stream.vision.calibration import SecondCamera
from sfg_stream.wire import codec


def frame_of(image, calibration=None, **pictures):
    return Ingest("camera", SourceConfig())(Capture(image, pictures=pictures, calibration=calibration))


def assert_close(depth, truth, found=0.7):
    values = cv2.resize(depth.values, truth.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    known = (values > 0) & (truth > 0)
    assert depth.metric
    assert known.sum() > found * (truth > 0).sum()
    assert np.mean(abs(values[known] / truth[known] - 1) < 0.1) > 0.9


def test_an_image_alone_has_no_depth():
    assert depth_of(frame_of(np.zeros((20, 30), np.uint8))) is None


@pytest.mark.parametrize("given", [np.uint16([[1500, 0, 0, 0]]), np.float32([[1.5, np.nan, np.inf, -1]])])
def test_a_depth_picture_becomes_metres_and_comes_before_a_right_view(given):
    image = np.zeros((20, 80), np.uint8)
    depth = depth_of(frame_of(image, depth=given, right=image))
    assert depth.metric
    assert depth.values == pytest.approx(np.array([[1.5, 0, 0, 0]]))


def test_a_calibrated_pair_gives_metres_also_after_the_wire():
    left, right, rig = stereo_pair()
    frame = frame_of(left.image, rig, right=right.image)
    depth = depth_of(frame)
    assert_close(depth, left.depth)
    assert depth.disparity_scale == pytest.approx(rig.focal[0] * BASELINE)
    again = codec.decode(codec.encode("frames", frame, "run", 0, "lossless")).message
    assert np.array_equal(depth_of(again).values, depth.values)


@pytest.mark.parametrize("inward", [0, 14])
def test_a_pair_without_calibration_gives_the_order_of_depths(inward):
    left, right, _ = stereo_pair()
    depth = depth_of(frame_of(left.image, right=np.roll(right.image, inward, axis=1)))
    known = depth.values > 0
    assert not depth.metric
    assert known.mean() > 0.7
    assert np.corrcoef(1 / depth.values[known], 1 / left.depth[known])[0, 1] > 0.85


@pytest.mark.parametrize(("lens", "distortion"), [("pinhole", (-0.25, 0.06, 0.001, 0.0)), ("fisheye", (0.02, 0, 0, 0))])
def test_a_raw_pair_is_rectified_and_its_depth_is_in_the_left_views_own_pixels(lens, distortion):
    left, right, rig = stereo_pair()
    raw = replace(rig, focal=(1.15 * rig.focal[0],) * 2, distortion=distortion, lens=lens, right=None)
    other, turn = replace(raw, centre=(150.0, 125.0)), (0.02, -0.03, 0.03)
    rotation = cv2.Rodrigues(np.array(turn))[0]
    second = SecondCamera(other, tuple(rotation @ (-BASELINE, 0, 0)), tuple(rotation.ravel()))
    views = seen_through(left.image, rig, raw), seen_through(right.image, rig, other, turn)
    depth = depth_of(frame_of(views[0], replace(raw, right=second), right=views[1]))
    assert_close(depth, seen_through(left.depth, rig, raw, interpolation=cv2.INTER_NEAREST), found=0.6)


@pytest.mark.parametrize("size", [(1, 1), (3, 200), (900, 2)])
def test_tiny_views_are_matched_without_failing(size):
    image = np.random.default_rng(0).integers(0, 255, size, np.uint8)
    depth = depth_of(frame_of(image, right=np.roll(image, -2, axis=1)))
    assert depth is None or np.isfinite(depth.values).all()


@pytest.mark.parametrize("calibrated", [False, True])
def test_views_without_parallax_leave_the_image_to_decide(calibrated):
    left, _, rig = stereo_pair()
    assert depth_of(frame_of(left.image, rig if calibrated else None, right=left.image)) is None
