"""The programs in jobs.md, regions.md and objects.md, run as printed on scenes whose answers are known."""

import re

import cv2
import numpy as np
import pytest

import doc_examples
from scoring_support import true_order
from sfg_stream.scenes import Scene

PAGE = "docs/jobs.md"
SIZE = 400, 300


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Saves the pictures and runs the example that names the first. Returns its variables and its printed lines."""
    monkeypatch.chdir(tmp_path)

    def run(pictures, containing=None, page=PAGE):
        for name, picture in pictures.items():
            cv2.imwrite(name, picture)
        exec(doc_examples.block(page, "python", containing or next(iter(pictures))), variables := {})
        return variables, capsys.readouterr().out.splitlines()

    return run


@pytest.fixture(scope="module")
def scenes():
    return [Scene(seed).render(0, *SIZE) for seed in range(5)]


def test_there_are_five_jobs_of_under_twenty_lines():
    assert [len(code.splitlines()) < 20 for code in doc_examples.blocks(PAGE, "python")] == [True] * 5


def test_what_is_picked_first_has_nothing_in_front(run, scenes):
    ranked_rightly = []
    for scene in scenes:
        _, lines = run({"bin.png": scene.image, "bin-masks.png": np.uint8(scene.objects * (scene.objects > 1))})
        ranking = [int(re.match(r"object (\d+)", line)[1]) for line in lines]
        hidden = {behind for _, behind in true_order(scene)}
        assert hidden and ranking[0] not in hidden and ranking[-1] in hidden
        clear = [number for number in ranking if number not in hidden]
        ranked_rightly += [ranking.index(one) < ranking.index(other) for one in clear for other in hidden]
    assert np.mean(ranked_rightly) > 0.85


def test_people_step_out_toward_the_farther_side_of_tall_edges(run, scenes):
    steps = []
    for scene in scenes:
        _, lines = run({"street.png": scene.image})
        assert lines
        for *_, side, _, x, y in map(str.split, lines):
            left, right = scene.depth[int(y), np.clip([int(x) - 4, int(x) + 4], 0, SIZE[0] - 1)]
            steps.append(left - right if side == "left" else right - left)
    assert len(steps) > 30 and np.mean(np.array(steps) > 0.2) > 0.85


def test_the_alarm_is_raised_by_a_thing_and_not_by_a_shadow(run, tmp_path):
    random = np.random.default_rng(0)
    floor, skin = (cv2.GaussianBlur(random.normal(level, 50, SIZE[::-1]), (0, 0), 2) for level in (90, 200))
    (tmp_path / "frames").mkdir()
    covered = []
    # The shadow crosses the place in the first 20 frames, and the ball in the next 20.
    for index, x in enumerate(2 * list(range(-100, 500, 30))):
        distance = np.hypot(*np.ogrid[-150:150, -x : 400 - x]) / 50
        shadow = floor * (1 - 0.5 * np.exp(-(distance**4) / 2))
        ball = np.where(distance < 1, np.roll(skin, x, 1) * (0.7 + 0.3 * np.sqrt((1 - distance**2).clip(0))), floor)
        cv2.imwrite(f"frames/{index}.png", np.uint8(shadow if index < 20 else ball))
        if index >= 20 and (distance < 1)[130:170, 180:220].mean() > 0.25:
            covered.append(index)
    doc_examples.run(doc_examples.block(PAGE, "sh", swap={"door.mp4": "frames"}), "sh", tmp_path)
    assert run({}, "door.jsonl")[1] == [f"{covered[0]} covered", f"{covered[-1] + 1} clear"]


def test_the_corners_that_are_kept_are_off_the_steps_in_depth(run, scenes):
    kept, unfiltered = [], []
    for scene in scenes:
        variables, _ = run({"room.png": scene.image})
        at_step = cv2.morphologyEx(scene.depth, cv2.MORPH_GRADIENT, np.ones((5, 5))) > 0.1 * scene.depth
        every = cv2.goodFeaturesToTrack(variables["gray"], 300, 0.01, 5)[:, 0]
        for shares, corners in ((kept, variables["corners"]), (unfiltered, every)):
            shares += at_step[tuple(corners.astype(int).T[::-1])].tolist()
    assert len(kept) > 500 and np.mean(kept) < 0.02 and np.mean(unfiltered) > 0.2


def test_the_front_layer_is_things_and_not_the_room(run, scenes):
    for scene in scenes:
        run({"photo.png": scene.image})
        cut_out = cv2.imread("front.png", cv2.IMREAD_UNCHANGED)
        front, things = cut_out[..., 3] == 255, scene.objects > 1
        assert np.array_equal(cut_out[..., :3], scene.image)
        assert things[front].mean() > 0.9 and front[things].mean() > 0.4
        steps, crossings = scene.depth[:, 6:] - scene.depth[:, :-6], np.int8(front[:, :-6]) - front[:, 6:]
        assert np.mean((steps * crossings)[crossings != 0] > 0) > 0.8


def test_the_first_example_of_regions_lists_them_and_their_order(run, scenes):
    variables, lines = run({"photo.png": scenes[0].image}, page="docs/regions.md")
    regions, picture = variables["labels"].regions, variables["labels"].regions.id_map()
    wall, thing = (np.bincount(picture[scenes[0].objects == number]).argmax() for number in (1, largest(scenes[0])))
    assert f"{thing} is in front of {wall}" in lines and sum("layer" in line for line in lines) == len(regions)


def largest(scene):
    return np.bincount(scene.objects.ravel())[2:].argmax() + 2


def test_the_first_example_of_objects_gives_their_order(run, scenes):
    pictures = {"bin.png": scenes[0].image, "bin-masks.png": np.uint8(scenes[0].objects * (scenes[0].objects > 1))}
    _, lines = run(pictures, page="docs/objects.md")
    assert np.mean([f"{front} is in front of {behind}" in lines for front, behind in true_order(scenes[0])]) > 0.7


def test_the_readmes_example_lists_occlusions_and_the_order(run, scenes):
    variables, lines = run({"photo.png": scenes[0].image}, page="README.md")
    labels = variables["labels"]
    assert len(lines) == len(labels.occlusions) + len(labels.order) and len(labels.order) > 3
