import dataclasses
import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from sfg_stream.errors import InputError
from sfg_stream.scenes import write_set
from sfg_stream.scoring import LabelledSet, Score, Tally, score_files

SHARED = Path(__file__).resolve().parents[3] / "shared"
needs_reference = pytest.mark.skipif(not (SHARED / "score.py").exists(), reason="needs the reference scorer and data")

IMAGE = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (240, 320), np.uint8), (0, 0), 2)  # reach: 3 px
EASTWARD = [[50, 100], [149, 100]]
OWNED_FROM_ABOVE = [{"points": EASTWARD, "owner": [1, 1]}]


def scored(*contours, truth=OWNED_FROM_ABOVE):
    tally = Tally(video=False)
    tally.add(truth, contours, IMAGE)
    return tally.score()


def printed(score):
    return {name: round(value, 1) for name, value in dataclasses.asdict(score).items() if value is not None}


def run_reference(script, *arguments):
    return subprocess.run([sys.executable, SHARED / script, *arguments], check=True, capture_output=True).stdout


@pytest.mark.parametrize(
    ("points", "p_left", "accuracy", "calibration"),
    [(EASTWARD, 0.9, 100, 10), (EASTWARD[::-1], 0.1, 100, 10), (EASTWARD, 0.2, 0, 80), (EASTWARD, 0.5, 50, 0)],
)
def test_the_side_is_judged_whichever_way_the_contour_runs(points, p_left, accuracy, calibration):
    score = scored({"points": np.array(points, np.float32), "p_left": p_left})
    assert score == Score(accuracy, 100, 100, 100, pytest.approx(calibration), None)


@pytest.mark.parametrize(
    ("contours", "precision"),
    [
        ([], None),
        ([{"points": [], "p_left": 1}], None),
        ([{"points": EASTWARD, "p_left": 1, "p_occlusion": 0.49}], None),
        ([{"points": [[50, 104], [149, 104]], "p_left": 1}], 0),
        ([{"points": [[80, 51], [80, 150]], "p_left": 1}], 7),
        ([{"points": [[80, 100]], "p_left": 1}], 100),
    ],
)
def test_far_crossing_and_non_occluding_contours_match_nothing(contours, precision):
    assert scored(*contours) == Score(None, 0, None, pytest.approx(precision), None, None)


def test_points_without_an_owner_count_only_toward_precision():
    score = scored({"points": EASTWARD, "p_left": 1}, truth=[{"points": EASTWARD, "owner": [0, 0]}])
    assert score == Score(None, None, None, 100, None, None)
    assert scored({"points": EASTWARD, "p_left": 1}, truth=[]).precision == 0


def test_unknown_contours_count_toward_accuracy_but_are_not_decided():
    tally = Tally(video=False)
    unsure = {"points": [[50, 100], [74, 100]], "p_left": 0.45, "figure": "unknown"}
    p_true = tally.add(OWNED_FROM_ABOVE, [unsure, {"points": [[149, 100], [75, 100]], "p_left": 0.25}], IMAGE)
    assert (tally.score().accuracy, tally.score().decided) == (75, 75)
    assert p_true.tolist() == [0.45] * 25 + [0.75] * 75


def test_a_closed_contour_includes_its_last_side():
    triangle = {"points": [[149, 100], [100, 20], [50, 100]], "p_left": 1}
    assert scored(triangle).coverage < 10
    assert scored({**triangle, "closed": True}).coverage > 95


def test_flicker_follows_motion_and_stops_at_a_cut():
    tally = Tally(video=True)

    def show(shift, p_left):
        points = np.add(EASTWARD, (0, shift))
        image = np.roll(IMAGE, shift, axis=0)
        tally.add([{"points": points, "owner": [1, 1]}], [{"points": points, "p_left": p_left}], image)
        return tally.score().flicker

    assert [show(0, 0.9), show(5, 0.8), show(10, 0.2)] == [None, 0, 50]
    tally.cut()
    assert show(10, 0.9) == 50


@pytest.mark.parametrize(("height", "flicker"), [(8, None), (31, None), (32, 0)])
def test_frames_too_thin_for_optical_flow_have_no_flicker(height, flicker):
    tally, line = Tally(video=True), {"points": [[10, 4], [90, 4]], "owner": [1, 1], "p_left": 0.9}
    for _ in range(2):
        tally.add([line], [line], IMAGE[:height])
    assert (tally.score().accuracy, tally.score().flicker) == (100, flicker)


@pytest.fixture
def labelled(tmp_path):
    """A rendered clip, and noisy labels for it that use every field."""
    write_set(tmp_path / "set", seed=5, frames=3, width=320, height=180)
    clip, rng = LabelledSet(tmp_path / "set"), np.random.default_rng(0)

    def label(contour):
        points = np.array(contour["points"])[:: rng.choice([-3, 1, 2])]
        return {
            "points": (points + rng.normal(0, 1, 2)).tolist(),
            "closed": bool(rng.random() < 0.2),
            "figure": str(rng.choice(["left", "right", "unknown"])),
            "p_left": rng.integers(21) / 20,
            "p_occlusion": rng.choice([None, 0.2, 0.5, 0.9]),
        }

    lines = [{"name": image.name, "contours": [label(each) for each in clip.truth(image)]} for image in clip.images]
    (tmp_path / "labels.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return tmp_path / "set", tmp_path / "labels.jsonl"


@needs_reference
def test_agrees_with_the_reference_on_every_field_and_over_clips(labelled):
    expected = json.loads(run_reference("score.py", *labelled, *labelled, "--video"))
    assert printed(score_files([labelled, labelled], video=True)) == expected


@needs_reference
@pytest.mark.parametrize(
    ("name", "supplied", "video"),
    [("berkeley/val", True, False), ("berkeley/val", False, False), ("davis/cows", False, True)],
)
def test_agrees_with_the_reference_on_photos(tmp_path, name, supplied, video):
    source, labels = LabelledSet(SHARED / "data" / name), tmp_path / "labels.jsonl"
    (tmp_path / "truth").symlink_to(source.folder / "truth")
    (tmp_path / "images").mkdir()
    for image in source.images[:8]:
        shutil.copy(image, tmp_path / "images")
    run_reference("baseline.py", tmp_path / "images", "--out", labels, *(["--edges", source.edges] if supplied else []))
    expected = json.loads(run_reference("score.py", tmp_path, labels, *(["--video"] if video else [])))
    assert printed(score_files([(tmp_path, labels)], video)) == expected


def test_files_as_people_save_them_score_the_same(labelled):
    folder, labels = labelled
    clean = score_files([labelled])
    for path in (labels, *(folder / "truth").iterdir()):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    for litter in (".DS_Store", "._00000.jpg", "Thumbs.db"):
        (folder / "images" / litter).write_text("litter")
    assert score_files([labelled]) == clean


def truth_text(points, owner):
    return json.dumps({"contours": [{"points": points, "owner": owner}]})


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("set/images", None, "no such folder"),
        ("set/truth", None, "no such folder"),
        ("set/truth/00001.json", None, "no such file"),
        ("set/truth/00001.json", '{"contours": [', "truncated"),
        ("set/truth/00001.json", '{"contours": [{"points": []}]}', "missing required field `owner`"),
        ("set/truth/00001.json", truth_text(EASTWARD, [1]), "contour 0 has 2 points but 1 owners"),
        ("set/truth/00001.json", truth_text(EASTWARD, [1, 2]), "owner other than"),
        ("set/truth/00001.json", truth_text([[0, 0], [1e12, 0]], [1, 1]), r"points\[1\]\[0\]"),
        ("set/images/00001.jpg", "not a picture", "not an image"),
        ("set/images/00001.bmp", "", "same stem"),
        ("labels.jsonl", None, "No such file"),
        ("labels.jsonl", '{"name": "00000.jpg"}\n' * 2, "more than one line is named 00000.jpg"),
        ("labels.jsonl", "", "no line is named 00000.jpg"),
        ("labels.jsonl", '{"name": "00000.jpg", "contours": []}\n{', "line 2"),
        ("labels.jsonl", '{"name": "00000.jpg", "contours": [{"points": [], "p_left": 93}]}', "p_left"),
    ],
)
def test_bad_files_are_named_with_the_cause(labelled, tmp_path, name, content, cause):
    path = tmp_path / name
    if content is None:
        path.rename(tmp_path / "elsewhere")
    else:
        path.write_text(content)
    with pytest.raises(InputError, match=cause) as raised:
        score_files([labelled])
    assert str(raised.value).startswith(str(path))
