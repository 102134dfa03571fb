"""Depth beside the image: what it decides, what it removes and adds, and what comes out in metres."""

import cv2
import numpy as np
import pytest

from depth_support import stereo_pair
from sfg_stream import Calibration, InputError, Labeler, read_labels
from sfg_stream.scoring.matching import along, nearest_parallel

PRESETS = ["paper", "classic", "default"]
SIZE = 400, 300
LENS = Calibration(*SIZE, (400, 400), (199.5, 149.5))
SQUARE = np.s_[90:210, 140:260]


def texture(seed, low, high):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=SIZE[::-1]), (0, 0), 1.5)
    return cv2.normalize(noise, None, low, high, cv2.NORM_MINMAX).astype(np.uint8)


def with_square(outside, inside):
    picture = np.broadcast_to(outside, SIZE[::-1]).copy()
    picture[SQUARE] = np.broadcast_to(inside, SIZE[::-1])[SQUARE]
    return picture


IMAGE = with_square(texture(0, 40, 80), texture(1, 170, 220))
FLOOR = (1 / np.linspace(0.12, 0.8, 300, dtype=np.float32))[:, None].repeat(400, axis=1)


def sensed(depth, seed=0):
    """As a stereo camera has it: fattened and ragged, shadowed beside each step, and noisier with range."""
    random, fat = np.random.default_rng(seed), cv2.erode(depth.astype(np.float32), np.ones((3, 3)))
    fat = np.where(cv2.resize(random.random((40, 50)), depth.shape[::-1]) > 0.5, cv2.erode(fat, np.ones((3, 3))), fat)
    noisy = 1 / (1 / fat + random.normal(0, 0.002 / np.median(depth), depth.shape))
    return (noisy * (np.roll(fat, -4, axis=1) > 0.9 * fat)).astype(np.float32)


def label(preset, depth, image=IMAGE, **options):
    return Labeler(preset, **options)(image, pictures={"depth": depth})


def on_the_square(labels):
    """For each point of an occlusion along its rim, whether the owner is inside."""
    table = labels.occlusions
    offsets = table.points - (199.5, 149.5)
    rim = abs(abs(offsets).max(axis=1) - 60) < 2
    return (table.normals * offsets).sum(axis=1)[rim] < 0


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(("square", "is_in_front"), [(1.5, True), (3.0, False)])
def test_depth_tells_a_card_from_a_window(preset, square, is_in_front):
    labels = label(preset, sensed(with_square(2.0, square)))
    assert len(on_the_square(labels)) > 300 and np.mean(on_the_square(labels) == is_in_front) > 0.97
    rim = max(labels.occlusions, key=lambda contour: len(contour.points))
    assert abs(rim.cues["depth"]) > 3
    assert (rim.depth, rim.step) == pytest.approx((min(square, 2), abs(square - 2)), rel=0.06)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("depth", [FLOOR, np.full(SIZE[::-1], 9.0)], ids=["slanted floor", "far wall"])
def test_a_poster_on_a_plane_is_no_occlusion(preset, depth):
    alone = len(on_the_square(Labeler(preset)(IMAGE)))
    left = [len(on_the_square(label(preset, sensed(depth, seed)))) for seed in range(4)]
    assert alone > 300 and np.mean(left) < 0.1 * alone


@pytest.mark.parametrize("preset", PRESETS)
def test_depth_adds_a_boundary_that_the_image_hardly_shows(preset):
    image = with_square(texture(0, 100, 104), texture(1, 104, 108))
    image[:40] = 255 * (texture(2, 0, 255)[:40] > 128)
    owners = on_the_square(label(preset, sensed(with_square(2.0, 1.5)), image))
    assert len(owners) > 300 and owners.mean() > 0.97


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("nothing", [np.zeros((150, 200), np.uint16), np.full((300, 400), np.nan, np.float32)])
def test_without_readings_the_other_cues_go_on_as_before(preset, nothing):
    alone, labels = Labeler(preset)(IMAGE).occlusions, label(preset, nothing).occlusions
    assert np.array_equal(labels.points, alone.points) and np.array_equal(labels.p_left, alone.p_left)
    assert "depth" not in alone.cues and labels[0].depth is None


def test_points_lie_on_the_owner_and_never_between_two_surfaces(tmp_path):
    depth = cv2.blur(with_square(2.0, 1.0).astype(np.float32), (3, 3))
    labels = label("default", depth, calibration=LENS, regions=True)
    rim = max(labels.occlusions, key=lambda contour: len(contour.points))
    assert rim.xyz[:, 2] == pytest.approx(1, abs=0.01)
    assert abs(rim.xyz[:, :2]).max(axis=1) == pytest.approx(60 / 400, abs=0.005)
    assert [labels.regions.at(200, 150).distance, labels.regions.at(20, 20).distance] == [1, 2]
    (tmp_path / "labels").write_bytes(labels.to_line())
    assert next(read_labels(tmp_path / "labels")).to_dict() == labels.to_dict()
    assert label("default", depth).contours.xyz is None


def test_depth_decides_the_order_of_objects_and_whether_they_are_level():
    objects = with_square(np.uint8(1), np.uint8(2))
    card, window, poster = (
        Labeler()(IMAGE, objects=objects, pictures={"depth": sensed(with_square(2.0, square))})
        for square in (1.5, 3, 2)
    )
    assert [labels.regions.layer.tolist() for labels in (card, window, poster)] == [[1, 0], [0, 1], [0, 0]]


@pytest.mark.parametrize(("right_half", "is_one"), [(1.5, True), (1.7, False)])
def test_a_thing_that_a_pole_cuts_in_two_is_one_region_if_its_depth_runs_on(right_half, is_one):
    image, depth = IMAGE.copy(), with_square(2.0, np.repeat((1.5, right_half), 200))
    image[:, 188:212], depth[:, 188:212] = texture(2, 0, 20)[:, :24], 1.0
    regions = label("default", depth, image, regions=True).regions
    left, pole, right = (regions.at(x, 150) for x in (160, 200, 240))
    assert (left.id == right.id) == is_one and left.layer > pole.layer
    assert len(left.outline) == 1 + is_one


def test_a_frame_whose_depth_is_missing_says_so_and_keeps_its_ids():
    labeler, pictures = Labeler(), {"depth": sensed(with_square(2.0, 1.5))}
    first, without, again = (labeler(IMAGE, pictures=given) for given in (pictures, {}, pictures))
    assert [labels.to_dict().get("depth_missing") for labels in (first, without, again)] == [None, True, None]
    assert "depth" not in without.contours.cues and without.contours.depth is None
    assert len({max(labels.occlusions, key=lambda c: len(c.points)).id for labels in (first, without, again)}) == 1


@pytest.mark.parametrize("kind", ["depth", "right"])
def test_a_moving_scene_is_labelled_better_with_a_sensors_depth(kind):
    right = {"with": [], "without": []}
    labelers = {name: Labeler("classic", fps=10) for name in right}
    for index in range(5):
        left, other, _ = stereo_pair(3, index / 10, SIZE)
        truth = along(left.truth(), [contour["owner"] for contour in left.truth()])
        truth, picture = truth.where(truth.value != 0), sensed(left.depth, index) if kind == "depth" else other.image
        for name, labeler in labelers.items():
            table = labeler(left.image, pictures={kind: picture} if name == "with" else {}).occlusions
            found = along(table.to_records(), np.sign(table.p_left - 0.5))
            ours, theirs = nearest_parallel(truth, found, 4)
            agreement = (
                (truth.normal[ours] * found.normal[theirs]).sum(axis=1) * truth.value[ours] * found.value[theirs]
            )
            right[name] += list(agreement > 0)
    assert np.mean(right["with"]) > 0.92 > np.mean(right["without"]) and len(right["with"]) > 0.8 * len(
        right["without"]
    )


@pytest.mark.parametrize("in_millimetres", [False, True])
def test_sharpening_moves_the_edges_of_depth_onto_the_contours(in_millimetres):
    left, _, _ = stereo_pair(1, 0.0, SIZE)
    given, unit = sensed(left.depth), 1000 if in_millimetres else 1
    given = (unit * given).astype(np.uint16 if in_millimetres else np.float32)
    result = label("default", given, left.image).sharpen(given)
    near_a_step = cv2.morphologyEx(left.depth, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0.1 * left.depth
    near_a_step = cv2.dilate(near_a_step.view(np.uint8), np.ones((9, 9))) > 0
    before, after = (np.mean(abs(picture / unit / left.depth - 1)[near_a_step] > 0.05) for picture in (given, result))
    assert result.dtype == given.dtype and after < before / 2
    assert np.mean((result != given)[~near_a_step]) < 0.01


def test_sharpening_leaves_no_pixel_flying_and_a_steep_floor_as_it_is():
    blank = Labeler("paper")(np.zeros(SIZE[::-1], np.uint8))
    smeared = cv2.blur(with_square(2.0, 1.0).astype(np.float32), (2, 2))
    assert set(np.unique(blank.sharpen(smeared))) == {1, 2}
    steep = (1.04 ** np.arange(100, dtype=np.float32))[:, None].repeat(50, axis=1)
    assert np.array_equal(blank.sharpen(steep)[3:-3], steep[3:-3])
    with pytest.raises(InputError, match="3, 4, 3"):
        blank.sharpen(np.zeros((3, 4, 3)))


def test_a_step_is_an_occlusion_in_the_dark():
    inside = on_the_square(label("default", sensed(with_square(3.0, 1.5)), IMAGE // 100))
    assert len(inside) > 100 and inside.mean() > 0.95


def test_a_step_that_the_sensor_smears_is_not_taken_for_paint():
    smeared = cv2.blur(with_square(np.float32(1.8), 1.5), (41, 41))
    assert len(on_the_square(label("default", smeared))) > 0.8 * len(on_the_square(Labeler()(IMAGE)))
