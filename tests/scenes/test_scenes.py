import json

import cv2
import numpy as np
import pytest

from sfg_stream.scenes import Rendering, Scene, write_set
from sfg_stream.scenes.bodies import affine
from sfg_stream.scenes.camera import Camera
from sfg_stream.scenes.raycast import BALL, BOX, CYLINDER, FAR, Solids, cast
from sfg_stream.scoring import LabelledSet


def flanks(contour):
    """The (rows, columns) of the pixel on the left of each crack, and of the one on its right."""
    points = np.array(contour["points"])
    across = 2 * (points % 1)
    tx, ty = np.gradient(points, axis=0).T
    left = across * np.sign((across * np.column_stack([ty, -tx])).sum(axis=1, keepdims=True))
    return [tuple((points + side * left / 2).astype(int).T[::-1]) for side in (1, -1)]


def test_a_seed_and_a_time_fix_the_picture_and_its_truth():
    used = Scene(3)
    used.render(9.0, 96, 54)
    first, second = used.render(0.5, 160, 90), Scene(3).render(0.5, 160, 90)
    assert first.image.shape == (90, 160, 3) and first.image.dtype == np.uint8
    assert np.array_equal(first.image, second.image)
    assert first.truth() == second.truth()


def test_time_changes_a_scene_smoothly_and_a_seed_changes_all_of_it():
    start = Scene(0).render(0, 160, 90).objects
    changed = [(Scene(seed).render(t, 160, 90).objects != start).mean() for seed, t in ((0, 1 / 30), (0, 1), (1, 0))]
    assert 0 < changed[0] < 0.05 < changed[1] < changed[2]


@pytest.mark.parametrize(
    ("shape", "half_width"), [(BALL, 1 / np.sqrt(24)), (CYLINDER, 1 / np.sqrt(24)), (BOX, 1 / 4)], ids=str
)
def test_unit_solids_five_units_away_have_the_right_depth_and_width(shape, half_width):
    camera = Camera.looking_at(np.array([0, 0, -5.0]), np.zeros(3), 0.0, 1.0, 201, 201)
    solids = Solids(np.array([shape]), affine()[None], affine()[None], np.zeros(1, np.int32))
    depth = cast(solids, camera, *camera.pixels())[0].reshape(201, 201)
    assert depth[100, 100] == pytest.approx(4)
    assert (depth[100] < FAR).sum() == pytest.approx(2 * half_width * camera.focal, abs=1)


@pytest.mark.parametrize("seed", range(6))
def test_the_owner_is_the_nearer_side_in_either_direction(seed):
    rendering = Scene(seed).render(1000.0 * seed, 320, 180)
    owners = []
    for contour in rendering.truth():
        left, right = flanks(contour)
        owner = np.array(contour["owner"])
        gap = np.log(rendering.depth[right] / rendering.depth[left])
        assert np.array_equal(np.sign(gap)[owner != 0], owner[owner != 0])
        assert (abs(gap[owner == 0]) < 0.04).all()
        assert len(set(rendering.objects[left])) == len(set(rendering.objects[right])) == 1
        assert np.linalg.norm(np.diff(contour["points"], axis=0), axis=1).max() <= 1
        owners.extend(owner)
    assert min(owners.count(side) for side in (1, -1)) > 0.1 * len(owners)


@pytest.mark.parametrize("seed", range(6))
def test_the_room_is_closed_and_the_floor_only_touches_the_backdrop(seed):
    rendering = Scene(seed).render(2.0, 320, 180)
    assert rendering.depth.max() < 40
    seams = [c for c in rendering.truth() if {rendering.objects[side][0] for side in flanks(c)} == {0, 1}]
    assert seams and not any(any(contour["owner"]) for contour in seams)


def test_truth_has_each_crack_once_and_splits_at_junctions():
    objects = np.zeros((40, 60), np.int32)
    objects[:, 30:] = 1
    objects[10:20, 25:35] = 2
    objects[28:32, 5:9] = 3
    truth = Rendering(np.zeros((40, 60, 3), np.uint8), 2.0**-objects, objects, objects).truth()
    assert sorted(len(contour["points"]) for contour in truth) == [10, 16, 20, 20, 20]
    assert len({tuple(point) for contour in truth for point in contour["points"]}) == 86


@pytest.mark.parametrize("size", [(1, 1), (17, 90), (300, 8)])
def test_any_size_renders(size):
    rendering = Scene(1).render(0, *size)
    assert rendering.image.shape == (*size[::-1], 3)
    assert all(len(contour["points"]) == len(contour["owner"]) for contour in rendering.truth())


@pytest.mark.parametrize("stills", [False, True])
def test_a_written_set_can_be_scored_and_its_edges_hide_the_answer(tmp_path, stills):
    write_set(tmp_path, seed=2, frames=3, width=160, height=90, fps=60, stills=stills)
    written = LabelledSet(tmp_path)
    assert len(written.images) == 3
    for image in written.images:
        edges = json.loads((written.edges / f"{image.stem}.json").read_text())["contours"]
        assert edges == [{"points": [list(point) for point in each["points"]]} for each in written.truth(image)]
    first, second = (cv2.imread(str(path)) for path in written.images[:2])
    assert (cv2.absdiff(first, second).mean() > 15) == stills
