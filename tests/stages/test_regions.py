"""Regions that are found, and objects that are supplied: their shapes, ids and order."""

import json

import cv2
import numpy as np
import pytest
from scipy.spatial import cKDTree

from sfg_stream import InputError, Labeler, read_labels, wire
from sfg_stream.messages.labels import Labels
from sfg_stream.scenes import Scene
from sfg_stream.vision.layers import layers_of
from support import sfg

PRESETS = ["paper", "classic", "default"]
SIZE = 400, 300


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def things(rendering):
    """The masks of the objects that are large enough to matter."""
    masks = [rendering.objects == number for number in np.unique(rendering.objects)[2:]]
    return [mask for mask in masks if mask.sum() > 600]


def true_pairs(rendering, masks):
    """By place from 1: neighbours along whose border one is clearly nearer."""
    for front, first in enumerate(masks, 1):
        for behind, second in enumerate(masks, 1):
            rims = [a & (cv2.dilate(b.view(np.uint8), None) > 0) for a, b in ((first, second), (second, first))]
            touching = front != behind and rims[0].sum() > 25
            if touching and np.median(rendering.depth[rims[1]] - np.median(rendering.depth[rims[0]])) > 0.2:
                yield front, behind


def pairs_of(labels):
    return {(pair.front, pair.behind) for pair in labels.order}


@pytest.fixture(scope="module")
def scenes():
    return [Scene(seed).render(0, *SIZE) for seed in range(5)]


@pytest.fixture(scope="module")
def found(scenes):
    return Labeler(regions=True)(scenes[0].image)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("size", [SIZE, (1000, 333), (50, 70), (1, 1), (3, 900)])
def test_regions_tile_the_frame_and_agree_with_their_order(preset, size, scenes):
    labels = Labeler(preset, regions=True)(cv2.resize(scenes[1].image, size))
    masks = np.array([region.mask() for region in labels.regions])
    assert 1 <= len(masks) <= 40
    assert masks.any(axis=0).all() and (masks.sum(axis=0) > 1).mean() < 1e-3
    assert labels.regions.area == pytest.approx(masks.sum(axis=(1, 2)), rel=0.1, abs=max(size) / 8)
    assert len({frozenset(pair) for pair in pairs_of(labels)}) == len(labels.order)
    assert (labels.order.p >= 0.5).all() and labels.regions.layer.min() == 0


def test_found_regions_are_the_scenes_things(scenes):
    overlaps = []
    for rendering in scenes:
        regions = [region.mask() for region in Labeler(regions=True)(rendering.image).regions]
        overlaps += [max(iou(mask, region) for region in regions) for mask in things(rendering)]
    assert np.mean(overlaps) > 0.85


def test_a_moving_thing_keeps_its_region():
    scene, labeler, ids = Scene(2), Labeler(regions=True), []
    for index in range(12):
        rendering = scene.render(index / 15, *SIZE)
        largest = np.bincount(rendering.objects.ravel())[2:].argmax() + 2 if not ids else largest  # noqa: F821
        regions = labeler(rendering.image, stamp=index / 15).regions
        ids.append(np.bincount(regions.id_map()[rendering.objects == largest]).argmax())
    assert len(set(ids)) == 1 and regions.with_id(ids[0]).age == 11


def test_every_way_to_ask_where_a_region_is_agrees(found):
    regions, picture = found.regions, found.regions.id_map()
    for x, y in np.random.default_rng(0).integers(0, SIZE, (40, 2)).tolist():
        region = regions.at(x, y)
        x0, y0, x1, y1 = region.box
        assert region.id == picture[y, x] and region.mask()[y, x] and x0 <= x < x1 and y0 <= y < y1
    assert regions.at(-1, 5) is None
    front = regions[regions.layer == 0]
    assert np.array_equal(front.mask(), np.isin(picture, front.id)) and 0 < len(front) < len(regions)


def test_the_dense_maps_follow_the_scenes_depth(found, scenes):
    depth, nearness = scenes[0].depth, found.nearness()
    assert nearness.shape == depth.shape and (nearness.min(), nearness.max()) == (0, 1)
    steps = np.s_[:, 8:], np.s_[:, :-8]
    gaps = depth[steps[0]] - depth[steps[1]]
    assert (
        np.mean(np.sign(nearness[steps[1]] - nearness[steps[0]])[abs(gaps) > 1] == np.sign(gaps[abs(gaps) > 1])) > 0.85
    )

    around = np.ones((9, 9), np.uint8)
    nearest, farthest = cv2.erode(depth, around), cv2.dilate(depth, around)
    at_step, owners = farthest - nearest > 1, found.owner_mask(3)
    assert np.mean((depth < (nearest + farthest) / 2)[owners & at_step]) > 0.8
    assert found.boundary_mask(4)[owners].all() and found.boundary_mask(6)[at_step].mean() > 0.75
    assert found.boundary_mask(4).mean() < 0.3


def test_regions_survive_the_wire_and_the_labels_file(found, tmp_path):
    (tmp_path / "labels").write_bytes(found.to_line())
    assert wire.decode(wire.encode("t", found, "", 0)).message.to_line() == found.to_line()
    assert next(read_labels(tmp_path / "labels")).to_dict() == found.to_dict()
    (region, *_), (pair, *_) = json.loads(found.to_line())["regions"], found.to_dict()["order"]
    assert list(region)[:7] == ["id", "age", "layer", "covered", "area", "box", "outline"]
    assert list(pair) == ["front", "behind", "p", "p_occlusion", "length"]


def test_without_regions_a_line_has_none(scenes):
    labels = Labeler("paper")(scenes[0].image)
    assert labels.regions is None and not {"regions", "order"} & labels.to_dict().keys()


FORMS = {
    "exact": lambda mask: mask,
    "short": lambda mask: cv2.erode(mask.view(np.uint8), np.ones((5, 5))) > 0,
    "overlapping": lambda mask: cv2.dilate(mask.view(np.uint8), np.ones((7, 7))) > 0,
    "box": lambda mask: np.cumsum(np.reshape(cv2.boundingRect(mask.view(np.uint8)), (2, 2)), axis=0).ravel(),
}


@pytest.mark.parametrize("form", FORMS)
def test_objects_are_ordered_whatever_their_form_and_order(form, scenes):
    right = []
    for rendering in scenes:
        masks = things(rendering)
        given = np.array([FORMS[form](mask) for mask in masks])
        labels = Labeler()(rendering.image, objects=given)
        right += [pair in pairs_of(labels) for pair in true_pairs(rendering, masks)]

        shuffle = np.random.default_rng(0).permutation(len(masks))
        shuffled = Labeler()(rendering.image, objects=given[shuffle])
        renamed = {(shuffle[pair.front - 1] + 1, shuffle[pair.behind - 1] + 1, pair.p) for pair in shuffled.order}
        assert renamed == {(pair.front, pair.behind, pair.p) for pair in labels.order}
        assert np.array_equal(shuffled.regions.layer, labels.regions.layer[shuffle])
    assert len(right) > 10 and np.mean(right) > (0.65 if form == "box" else 0.85)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_label_image_comes_back_pixel_for_pixel_under_its_own_ids(preset, scenes):
    picture = scenes[3].objects * (scenes[3].objects > 1) * 1000
    labeler = Labeler(preset)
    first, second = (labeler(scenes[3].image, objects=picture) for _ in range(2))
    assert np.array_equal(first.regions.id_map(), picture)
    assert (first.regions.age == 0).all() and (second.regions.age == 1).all()


def test_the_image_decides_an_overlap():
    image, (left, right) = np.full((100, 160), 60, np.uint8), np.zeros((2, 100, 160), bool)
    image[:, 73:] = 190
    left[20:80, 20:90] = right[10:90, 66:150] = True
    picture = Labeler("paper")(image, objects=[left, right]).regions.id_map()
    assert picture[50, 70:76].tolist() == [1, 1, 1, 2, 2, 2]


def test_a_mask_within_another_and_a_twin_are_both_answered():
    table, cup = np.zeros((2, 100, 160), bool)
    table[10:90, 10:150] = cup[40:60, 70:90] = True
    regions = Labeler("paper")(np.zeros((100, 160), np.uint8), objects=[cup, table, cup]).regions
    assert regions.id.tolist() == [1, 2, 3] and sorted(regions.area) == pytest.approx([0, 400, 10_800], abs=2)


@pytest.mark.parametrize("nothing", [[], np.zeros((0, 4)), np.zeros((300, 400), np.uint8), np.zeros((0, 300, 400))])
def test_no_objects_is_an_empty_answer(nothing, scenes):
    labels = Labeler()(scenes[0].image, objects=nothing)
    assert (labels.to_dict()["regions"], labels.to_dict()["order"], len(labels.contours)) == ([], [], 0)
    assert not labels.regions.id_map().any() and labels.draw(scenes[0].image).any()


def test_a_wrong_shape_is_named(scenes):
    with pytest.raises(InputError, match="3, 7, 9"):
        Labeler("paper")(scenes[0].image, objects=np.ones((3, 7, 9), bool))


def test_two_parts_of_one_flat_surface_are_level():
    picture = np.ones((200, 300), np.uint8)
    picture[:, 150:] = 2
    wall = cv2.GaussianBlur(np.random.default_rng(0).integers(90, 130, (200, 300), np.uint8), (0, 0), 1)
    labels = Labeler()(wall, objects=picture)
    assert labels.order.p_occlusion[0] < 0.5 and labels.regions.layer.tolist() == [0, 0]


@pytest.mark.parametrize("seed", range(20))
def test_layers_respect_every_pair_that_is_in_no_cycle(seed):
    random = np.random.default_rng(seed)
    fronts, behinds = np.array(
        [random.permutation(pair) for pair in np.argwhere(np.triu(random.random((12, 12)) < 0.3, 1))]
    ).T
    layers = layers_of(12, fronts, behinds, random.random(len(fronts)))
    reaches = np.eye(12)
    reaches[fronts, behinds] = 1
    in_cycle = np.linalg.matrix_power(reaches, 12)[behinds, fronts] > 0
    assert (layers[fronts] < layers[behinds])[~in_cycle].all()
    assert set(layers) == set(range(layers.max() + 1))


def test_a_cycle_loses_its_weakest_pair():
    assert layers_of(4, *np.array([[0, 1, 2, 2], [1, 2, 0, 3]]), np.array([3, 1, 2, 9])).tolist() == [1, 2, 0, 1]


@pytest.mark.parametrize("placement", ["thread", "process"])
def test_the_command_gives_labelers_regions_and_replays_them(placement, scene_set, tmp_path):
    options = "--preset=paper", "--regions", f"--set=placement={placement}"
    sfg("run", scene_set / "images", *options, "--out=first", "--record=run.mcap", "--overlay=a.mp4", cwd=tmp_path)
    sfg("run", "run.mcap", *options[:2], "--out=again", cwd=tmp_path)
    labeler = Labeler("paper", regions=True)
    expected = [labeler(cv2.imread(str(path)), name=path.name) for path in sorted(scene_set.glob("images/*"))]
    assert (
        (tmp_path / "first").read_bytes()
        == (tmp_path / "again").read_bytes()
        == b"".join(map(Labels.to_line, expected))
    )


def test_objects_from_files_imply_regions_also_in_their_recording(scenes, tmp_path):
    cv2.imwrite(str(tmp_path / "frame.png"), scenes[0].image)
    (tmp_path / "boxes.txt").write_text("0 0.3 0.5 0.2 0.4\n0 0.45 0.5 0.2 0.3\n")
    sfg("run", "frame.png", "--preset=paper", "--objects=boxes.txt", "--out=first", "--record=run.mcap", cwd=tmp_path)
    sfg("run", "run.mcap", "--preset=paper", "--out=again", cwd=tmp_path)
    assert next(read_labels(tmp_path / "first")).regions.id.tolist() == [1, 2]
    assert (tmp_path / "first").read_bytes() == (tmp_path / "again").read_bytes()


@pytest.mark.parametrize("radius", [1, 2.5, 12])
def test_the_boundary_mask_is_round_at_corners_and_ends(radius):
    corner = np.array([(30.0, 30.0), (70.0, 30.0), (32.0, 50.0)])
    mask = Labeler("paper")(np.zeros((90, 100), np.uint8), edges=[corner]).boundary_mask(radius)
    y, x = np.mgrid[:90, :100]
    dense = np.concatenate([np.linspace(a, b, 400) for a, b in (corner[:2], corner[1:])])
    distance = cKDTree(dense).query(np.dstack((x, y)))[0]
    assert mask[distance < radius - 0.2].all() and not mask[distance > radius + 0.01].any()


def test_an_object_that_rests_on_another_covers_it_even_if_both_look_alike():
    image, objects = np.full((200, 300, 3), 120, np.uint8), np.zeros((200, 300), np.uint8)
    cv2.rectangle(objects, (60, 90), (240, 170), 1, -1)
    cv2.circle(objects, (150, 85), 40, 2, -1)
    under, over = Labeler()(image, objects=objects).regions
    assert (under.layer, over.layer) == (1, 0) and under.covered > 0.5 > over.covered


def box_and_disc():
    objects = cv2.rectangle(np.zeros((120, 160), np.uint8), (60, 30), (130, 95), 1, -1)
    cv2.circle(objects, (45, 60), 28, 2, -1)
    return np.uint8([40, 130, 230])[objects], objects


def test_an_object_that_is_listed_twice_is_not_the_one_to_pick():
    image, objects = box_and_disc()
    regions = Labeler("paper")(image, objects=[objects == 1, objects == 1, objects == 2]).regions
    (gone,) = regions[regions.area == 0]
    assert gone.covered == 1 and gone.layer > regions.layer[regions.area > 0].max()


def test_a_region_without_readings_does_not_take_its_neighbours_distance():
    image, objects = box_and_disc()
    regions = Labeler(regions=True)(image, depth=np.uint16(1000) * (objects == 2)).regions
    assert [regions.at(*place).distance for place in ((45, 60), (110, 60), (5, 5))] == [1, None, None]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"objects": [[60, 30, 131, 96], [np.nan] * 4]}, "box 2 has a corner"),
        ({"objects": [np.ones((120, 160), bool), None]}, "mask 2: it should be a picture"),
        ({"objects": np.stack([box_and_disc()[1]] * 6)}, "several labels"),
        ({"calibration": "camera.yaml"}, r"Labeler\(calibration="),
    ],
)
def test_a_mistake_is_named(given, cause):
    with pytest.raises(InputError, match=cause):
        Labeler("paper")(box_and_disc()[0], **given)


def test_an_id_that_is_no_whole_number_gives_way_to_the_place_in_the_list():
    rows = [[60, 30, 131, 96, np.nan, 1, 0], [17, 32, 74, 89, 7.5, 1, 0], [0, 0, 15, 15, 9, 1, 0]]
    assert Labeler("paper")(box_and_disc()[0], objects=rows).regions.id.tolist() == [1, 2, 9]


def test_each_input_of_a_batch_finds_its_own_objects(tmp_path):
    image, objects = box_and_disc()
    for name, scale in (("a", 1), ("b", 10)):
        cv2.imwrite(str(tmp_path / f"{name}.png"), image)
        cv2.imwrite(str(tmp_path / f"{name}-masks.png"), objects * scale)
    options = "--objects", "{stem}-masks.png", "--out-dir", "labels", "--jobs=1", "--preset=paper"
    sfg("batch", "a.png", "b.png", *options, cwd=tmp_path)
    found = [next(read_labels(path)).regions.id.tolist() for path in sorted(tmp_path.glob("labels/*.jsonl"))]
    assert found == [[1, 2], [10, 20]]
