from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from sfg_stream.scenes import Scene
from sfg_stream.scoring.matching import along, cosines, count_within, nearest_parallel
from sfg_stream.stages.depth import depth_of
from sfg_stream.training.site_truth import from_contours, from_nearness, nearness_of

SIZE = (384, 288)


def owned(truth):
    return truth.points.where(truth.points.value > 0)


def nearness(**pictures):
    image, header = pictures.pop("image", None), SimpleNamespace(size=(300, 200))
    return nearness_of(depth_of(SimpleNamespace(image=image, header=header, pictures=pictures, calibration=None)))


@pytest.fixture
def box_on_a_slope():
    """A box 10 cm above a steep floor that has tape on it. Depth is in metres."""
    depth = np.repeat(1 / np.linspace(0.5, 1.2, 200, dtype=np.float32)[:, None], 200, axis=1)
    image = np.full((200, 200, 3), 90, np.uint8)
    depth[60:140, 40:100] -= 0.1
    image[60:140, 40:100], image[:, 150:160] = 200, 255
    return image, depth


@pytest.mark.parametrize("sensor", ["exact", "millimetres", "shifted", "shadowed"])
def test_a_step_is_owned_by_the_nearer_side_and_lies_on_the_edge_in_the_image(box_on_a_slope, sensor):
    image, depth = box_on_a_slope
    if sensor == "millimetres":
        depth = (1000 * depth).astype(np.uint16)
    elif sensor == "shifted":
        depth = np.roll(depth, 2, axis=1)
    elif sensor == "shadowed":
        depth[60:140, 34:40] = 0
    truth = from_nearness(image, nearness(depth=depth))
    points = owned(truth)
    outside = (abs(points.xy - (69.5, 99.5)) - (30, 40)).max(axis=1)
    assert len(points) > 240
    assert np.mean(abs(outside) < 0.8) > 0.9
    assert (cosines(points.normal, (69.5, 99.5) - points.xy) > 0).all()
    assert truth.flat[20:180, 148:162].all()


def test_where_depth_is_missing_nothing_is_claimed(box_on_a_slope):
    image, depth = box_on_a_slope
    depth[:, :125] = np.nan
    truth = from_nearness(image, nearness(depth=depth))
    assert not len(truth.points) and not truth.flat[:, :125].any()
    assert not len(from_nearness(image, nearness(depth=np.zeros((200, 200), np.uint16))).points)


def test_a_crease_is_neither_a_step_nor_flat():
    depth = np.repeat(1 / (0.6 + abs(np.linspace(-0.4, 0.4, 200, dtype=np.float32)))[:, None], 200, axis=1)
    truth = from_nearness(np.zeros((200, 200, 3), np.uint8), nearness(depth=depth))
    assert not len(truth.points) and not truth.flat[100].any()


def test_an_object_owns_its_outline_even_where_it_is_level(box_on_a_slope):
    image, _ = box_on_a_slope
    objects = np.zeros((200, 200), np.uint16)
    objects[60:140, 40:100] = 1
    points = owned(from_nearness(image, np.zeros((200, 200), np.float32), objects))
    assert len(points) > 240 and (cosines(points.normal, (69.5, 99.5) - points.xy) > 0).all()


def test_a_right_view_does_for_depth():
    back, front = (np.random.default_rng(seed).integers(0, 256, (200, 300, 3), np.uint8) for seed in (0, 1))
    left, right = back.copy(), np.roll(back, -4, axis=1)
    left[60:140, 150:230] = right[60:140, 140:220] = front[:80, :80]
    points = owned(from_nearness(left, nearness(image=left, right=right)))
    assert len(points) > 200 and np.mean(cosines(points.normal, (190, 100) - points.xy) > 0) > 0.95


@pytest.mark.parametrize("seed", range(2))
def test_depth_agrees_with_a_rendering_s_truth(seed):
    rendering = Scene(seed).render(0, *SIZE)
    true = from_contours(rendering.truth(), np.ones(2), rendering.image.shape)
    read = from_nearness(rendering.image, nearness(depth=rendering.depth / 5))
    found, partner = nearest_parallel(owned(true), owned(read), 2)
    assert len(found) > 0.6 * len(owned(true))
    assert np.mean(cosines(owned(true).normal[found], owned(read).normal[partner]) > 0) > 0.97
    assert count_within(read.points, true.points, 2) > 0.85 * len(read.points)


def test_true_contours_follow_a_resized_image():
    rendering = Scene(0).render(0, *SIZE)
    small = cv2.resize(rendering.image, None, fx=0.5, fy=0.5)
    truth = from_contours(rendering.truth(), np.array([0.5, 0.5]), small.shape)
    direct = Scene(0).render(0, *small.shape[1::-1]).truth()
    assert count_within(truth.points, along(direct, [0] * len(direct)), 1) > 0.9 * len(truth.points)
