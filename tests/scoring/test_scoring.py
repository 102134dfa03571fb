import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from scoring_support import write_things
from sfg_stream import Labeler
from sfg_stream.errors import InputError
from sfg_stream.scenes import write_set
from sfg_stream.scoring import LabelledSet, Score, Tally, Truth, score_files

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


def reference(script, *arguments):
    return json.loads(run_reference(script, *arguments))


@pytest.mark.parametrize(
    ("points", "p_left", "accuracy", "calibration"),
    [(EASTWARD, 0.9, 100, 10), (EASTWARD[::-1], 0.1, 100, 10), (EASTWARD, 0.2, 0, 80), (EASTWARD, 0.5, 50, 0)],
)
def test_the_side_is_judged_whichever_way_the_contour_runs(points, p_left, accuracy, calibration):
    score = scored({"points": np.array(points, np.float32), "p_left": p_left})
    assert score == Score(accuracy, 100, 100, 100, pytest.approx(calibration), sharp=100)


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
    assert dataclasses.replace(scored(*contours), sharp=None) == Score(coverage=0, precision=pytest.approx(precision))


def test_points_without_an_owner_count_only_toward_precision():
    score = scored({"points": EASTWARD, "p_left": 1}, truth=[{"points": EASTWARD, "owner": [0, 0]}])
    assert score == Score(precision=100)
    assert scored({"points": EASTWARD, "p_left": 1}, truth=[]).precision == 0


def test_unknown_contours_count_toward_accuracy_but_are_not_decided():
    tally = Tally(video=False)
    unsure = {"points": [[50, 100], [74, 100]], "p_left": 0.45, "figure": "unknown"}
    tally.add(OWNED_FROM_ABOVE, [unsure, {"points": [[149, 100], [75, 100]], "p_left": 0.25}], IMAGE)
    assert (tally.score().accuracy, tally.score().decided) == (75, 75)
    assert tally.score().calibration == pytest.approx(0.25 * 55 + 0.75 * 25)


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


@pytest.mark.parametrize(("offset", "sharp"), [(0.5, 100), (0.7, 0)])
def test_sharp_asks_for_a_fifth_of_the_reach(offset, sharp):
    score = scored({"points": np.add(EASTWARD, (0, offset)), "p_left": 1})
    assert (score.coverage, score.sharp) == (100, sharp)


def test_paint_is_the_length_on_a_slope_and_not_at_a_step():
    disparity = np.tile(np.arange(10.0, 250)[:, None], 320)
    disparity[200:] += 3
    # Holes aren't steps.
    disparity[:, 70:74] = 0
    tally = Tally()
    tally.add(None, [{"points": EASTWARD}, {"points": [[0, 199.5], [299, 199.5]]}], None, disparity)
    assert tally.score() == Score(paint=25)


def test_only_contours_that_stay_in_place_count_toward_churn_and_reversal():
    def line(number, y, way=1):
        return {"id": number, "points": np.add(EASTWARD, (0, y))[::way]}

    tally = Tally(video=True)
    tally.add(None, [line(number, 10 * number) for number in range(6)], None)
    tally.add(None, [line(0, 1), line(1, 10), line(2, 20), line(3, 30, -1), line(8, 40, -1), line(9, 52)], None)
    assert tally.score() == Score(churn=20, reversed=25)


def test_each_object_is_scored_by_the_region_that_fits_it_best():
    def region(number, *boxes):
        return {"id": number, "outline": [[[x0, y0], [x1, y0], [x1, y1], [x0, y1]] for x0, y0, x1, y1 in boxes]}

    objects, tally = np.zeros((100, 100), np.int32), Tally(video=True)
    objects[10:30, 10:30], objects[50:60, 50:90] = 1, 70_000
    elsewhere = [region(5, (200, 0, 300, 9)), region(6), region(7, (0, 0, 99, 99), (5, 5, 95, 95))]
    for number, reset in ((3, True), (4, False), (3, True)):
        regions = [region(1, (10, 10, 29, 29)), region(2, (50, 50, 59, 59)), region(number, (70, 50, 89, 59))]
        tally.add_line(Truth(objects=objects), {"contours": [], "regions": regions + elsewhere, "reset": reset})
    assert tally.score() == Score(iou=75, regions=6, switches=50)


def test_a_pair_that_is_missing_or_given_both_ways_is_wrong():
    tally, stated = Tally(), [{"front": front, "behind": behind} for front, behind in [(1, 2), (3, 2), (4, 5), (5, 4)]]
    tally.add_line(Truth(order=[(1, 2), (2, 3), (3, 4), (4, 5)]), {"contours": [], "order": stated})
    assert tally.score() == Score(order=25)


@needs_reference
@pytest.mark.parametrize("supplied", [False, True])
def test_agrees_with_the_reference_on_paint_ids_regions_and_order(supplied, tmp_path):
    labeler, labels = Labeler("classic", regions=True), tmp_path / "labels.jsonl"
    with labels.open("wb") as file:
        for path in sorted(write_things(tmp_path).glob("images/*")):
            objects = tmp_path / "objects" / path.name if supplied else None
            file.write(labeler(cv2.imread(str(path)), objects=objects, name=path.name).to_line())
    expected = reference("measure.py", tmp_path, labels) | reference("measure.py", "--ids", labels)
    assert printed(score_files([(tmp_path, labels)], video=True)) == expected and len(expected) == 7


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

    lines = [
        {"name": image.name, "width": 320, "height": 180, "contours": [label(each) for each in clip.truth(image)]}
        for image in clip.images
    ]
    (tmp_path / "labels.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return tmp_path / "set", tmp_path / "labels.jsonl"


@needs_reference
def test_agrees_with_the_reference_on_every_field_and_over_clips(labelled):
    expected = reference("score.py", *labelled, *labelled, "--video") | reference("measure.py", *labelled)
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
        # A JPEG's own gray differs slightly from that of its colours, and with it the flow.
        cv2.imwrite(str(tmp_path / "images" / f"{image.stem}.png"), cv2.imread(str(image), cv2.IMREAD_GRAYSCALE))
    run_reference("baseline.py", tmp_path / "images", "--out", labels, *(["--edges", source.edges] if supplied else []))
    expected = reference("score.py", tmp_path, labels, *(["--video"] if video else []))
    lines = [json.loads(line) for line in labels.read_text().splitlines()]
    for line in lines:
        line["height"], line["width"] = cv2.imread(str(tmp_path / "images" / line["name"])).shape[:2]
    labels.write_text("\n".join(map(json.dumps, lines)))
    expected |= reference("measure.py", tmp_path, labels)
    assert printed(score_files([(tmp_path, labels)], video)) == expected


def test_files_as_people_save_them_score_the_same(labelled):
    folder, labels = labelled
    clean = score_files([labelled])
    for path in (labels, *(folder / "truth").iterdir()):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    for litter in (".DS_Store", "._00000.jpg", "Thumbs.db"):
        (folder / "images" / litter).write_text("litter")
    assert score_files([labelled]) == clean


@pytest.mark.parametrize("form", ["palette", "16 bits", "colours"])
def test_true_objects_are_told_apart_in_every_kind_of_png(form, tmp_path):
    numbers = np.zeros(IMAGE.shape, np.uint8)
    numbers[:100, :100], numbers[:100, 100:200] = 1, 2
    colours = np.uint8([(0, 0, 0), (128, 0, 0), (0, 128, 0)])
    picture = Image.fromarray(
        {"palette": numbers, "16 bits": numbers * np.uint16(300), "colours": colours[numbers]}[form]
    )
    if form == "palette":
        picture.putpalette(colours.tobytes())
    for name, image in (("images", Image.fromarray(IMAGE)), ("objects", picture)):
        (tmp_path / name).mkdir()
        image.save(tmp_path / name / "a.png")
    region = {"id": 1, "outline": [[[0, 0], [99, 0], [99, 99], [0, 99]]]}
    (tmp_path / "labels").write_text(json.dumps({"name": "a.png", "contours": [], "regions": [region]}))
    assert score_files([(tmp_path, tmp_path / "labels")]) == Score(iou=50, regions=1)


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
        ("set/objects/00001.png", "not a picture", "not an image"),
        ("set/disparity/00001.png", cv2.imencode(".png", IMAGE)[1].tobytes(), "320x240"),
        ("set/order/00001.json", "[[1, 2, 3]]", "length 2"),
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
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=cause) as raised:
        score_files([labelled])
    assert str(raised.value).startswith(str(path))
