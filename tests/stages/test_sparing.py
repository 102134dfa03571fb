"""Work is done only where there is news, and the labels don't suffer for it."""

from itertools import pairwise

import cv2
import numpy as np
import pytest

from sfg_plugins.cues.anisotropy import Anisotropy
from sfg_plugins.network.model import Session
from sfg_stream import Labeler
from sfg_stream.scenes import Rendering, Scene
from sfg_stream.scoring import Tally
from sfg_stream.vision.carrying import carried
from sfg_stream.vision.images import to_gray
from sfg_stream.vision.polylines import Polylines
from support import read_labels, sfg


@pytest.fixture
def calls(monkeypatch):
    """Watches a class: the list that it gives grows with each call of an instance."""

    def watch(kind):
        made, call = [], kind.__call__
        monkeypatch.setattr(kind, "__call__", lambda *arguments: (made.append(1), call(*arguments))[1])
        return made

    return watch


@pytest.fixture(scope="module")
def room():
    return Scene(2).render(0, 480, 300).image


def noisy(image, seed):
    return np.random.default_rng(seed).normal(image, 2).clip(0, 255).astype(np.uint8)


def with_visitor(image):
    distance = np.hypot(*np.ogrid[-70:230, -90:310])[..., None] / 40
    return np.where(distance < 1, (40, 190, 250) * (0.5 + 0.5 * np.sqrt((1 - distance**2).clip(0))), image).astype("u1")


def rim_of_visitor(labels):
    return np.count_nonzero(abs(np.hypot(*(labels.occlusions.points - (90, 70)).T) - 40) < 2)


@pytest.mark.parametrize("seed", range(4))
def test_a_contour_is_carried_with_its_owner_and_not_with_the_ground(seed):
    random = np.random.default_rng(seed)
    ground, card = (cv2.GaussianBlur(random.integers(low, low + 110, (200, 200), "u1"), (0, 0), 1) for low in (0, 140))
    step, sliding = random.integers(-3, 4, (2, 2))
    disc = np.hypot(*np.ogrid[-100:100, -100:100]) < 40
    before = np.where(disc, card, ground)
    moved, card, ground = (
        np.roll(each, way[::-1], (0, 1)) for each, way in ((disc, step), (card, step), (ground, sliding))
    )
    angles = np.linspace(0, 2 * np.pi, 240, endpoint=False)
    outward = np.column_stack((np.cos(angles), np.sin(angles))).astype(np.float32)
    rim = Polylines.of([100 + 40 * outward], True)
    flow = -np.where(cv2.resize(moved.astype("u1"), (40, 40))[..., None], step, sliding).astype(np.float32)
    lines, _ = carried(rim, -outward, before, rim.points, np.where(moved, card, ground), flow)
    assert np.percentile(np.hypot(*(lines.points - rim.points - step).T), 80) < 0.5


def test_key_frames_spare_the_network_and_keep_the_scores(calls):
    wide, looks = vars(Scene(1).render(0, 480, 300)).values(), calls(Session)
    renderings = [Rendering(*(plane[:, pan : pan + 400].copy() for plane in wide)) for pan in range(0, 80, 5)]

    def run(every):
        labeler, tally = Labeler(settings={"contours.every": every}), Tally()
        looks.clear()
        for each in renderings:
            tally.add(each.truth(), labeler(each.image).to_dict()["contours"], to_gray(each.image))
        return len(looks), tally.score()

    (all_looks, each_seen), (few_looks, most_carried) = run(1), run(4)
    assert few_looks < 0.6 * all_looks
    assert most_carried.accuracy > each_seen.accuracy - 2 and most_carried.coverage > each_seen.coverage - 2


def test_what_appears_before_a_moving_camera_is_found_at_once(room):
    labeler, dim = Labeler(), room // 3
    frames = [dim[:, pan : pan + 400] for pan in range(0, 15, 5)]
    before = [rim_of_visitor(labeler(frame)) for frame in frames[:2]][-1]
    assert rim_of_visitor(labeler(with_visitor(frames[2]))) > before + 100


@pytest.mark.parametrize("height", [300, 290])
def test_nothing_is_carried_past_a_frame_that_the_detector_missed(room, height):
    used, fresh, other = Labeler(), Labeler(), room[:height, ::-1]
    for pan in (0, 4):
        used(room[:, pan : pan + 400] // 16)
    used.reset()
    for labeler in (used, fresh):
        labeler(other[:, :400], edges=[])
    after, alone = (labeler(other[:, 4:404]).contours for labeler in (used, fresh))
    assert len(alone) and np.array_equal(after.points, alone.points)


def test_supplied_edges_keep_their_odds_in_a_time_lapse(room):
    labeler, edges = Labeler(), Scene(2).render(0, 480, 300).truth()
    first, *others = (labeler(room, edges=edges, stamp=seconds).contours.p_left for seconds in (0, 5, 10))
    np.testing.assert_allclose(others, [first, first], atol=0.01)


def test_a_settled_scene_is_spared_until_something_enters(calls, room):
    labeler, empty, readings = Labeler(regions=True), room[:, :400], calls(Anisotropy)
    results = [labeler(noisy(empty, seq), stamp=seq / 5) for seq in range(32)]
    for before, after in pairwise(results[-3:]):
        assert (after.seq, after.stamp.seconds) == (before.seq + 1, pytest.approx(before.stamp.seconds + 0.2))
        for earlier, later in ((before.contours, after.contours), (before.regions, after.regions)):
            assert np.array_equal(later.id, earlier.id) and np.array_equal(later.age, earlier.age + 1)
    assert len(readings) < 5
    assert rim_of_visitor(labeler(noisy(with_visitor(empty), 99), stamp=6.4)) > rim_of_visitor(results[-1]) + 100


@pytest.mark.parametrize(("change", "reviews"), [(0, 0), (3, 1)])
def test_the_network_reviews_a_still_scene_only_if_it_has_drifted(calls, room, change, reviews):
    labeler = Labeler()
    labeler(room)
    looks = calls(Session)
    for seq in range(64):
        labeler(noisy(room + float(change), seq))
    assert len(looks) == reviews


def test_repeated_labels_are_the_caller_s_own(room):
    labeler = Labeler()
    *_, spoilt = (labeler(room, stamp=seq) for seq in range(9))
    sides, ages = spoilt.contours.p_left.copy(), spoilt.contours.age.copy()
    spoilt.contours.p_left[:] = 0
    again = labeler(room, stamp=9).contours
    assert np.array_equal(again.p_left, sides) and np.array_equal(again.age, ages + 1)


def test_a_cue_that_is_not_repeatable_sees_every_frame(calls, monkeypatch, room):
    monkeypatch.delattr(Anisotropy, "repeatable")
    labeler, readings = Labeler(), calls(Anisotropy)
    for seq in range(9):
        labeler(room, stamp=seq)
    assert len(readings) == 9


def test_spared_frames_are_the_same_in_processes_and_in_a_replay(room, tmp_path):
    (folder := tmp_path / "frames").mkdir()
    pans = [*range(0, 24, 3), *[24] * 16, *range(24, 36, 3)]
    for seq, pan in enumerate(pans):
        image = room[:, pan : pan + 400]
        cv2.imwrite(str(folder / f"{seq:02}.png"), noisy(with_visitor(image) if seq > 21 else image, seq))
    run = "run", folder, "--set", "source.fps=2", "--regions"
    sfg(*run, "--out", tmp_path / "threads", "--record", tmp_path / "run.mcap")
    sfg(*run, "--out", tmp_path / "processes", "--set", "placement=process")
    sfg("run", tmp_path / "run.mcap", "--regions", "--out", tmp_path / "replayed")
    first, *others = (
        [(line["contours"], line["regions"]) for line in read_labels(tmp_path / name)]
        for name in ("threads", "processes", "replayed")
    )
    assert len(first) == len(pans) and others == [first, first]
