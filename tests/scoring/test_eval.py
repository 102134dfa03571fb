import json
import shutil
from dataclasses import asdict

import cv2
import numpy as np
import pytest

from fake_camera import write_clip
from scoring_support import write_things
from sfg_stream.config import load_config
from sfg_stream.scenes import Scene, write_set
from sfg_stream.scoring import LabelledSet, Tally, Truth, score_files
from sfg_stream.scoring.evaluation import Evaluation, Trial, ablations
from sfg_stream.scoring.matching import along
from sfg_stream.scoring.tables import markdown_table
from sfg_stream.scoring.variations import VARIATIONS, Example
from support import refusal, sfg

PAPER = ("--preset", "paper")


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """Two short clips. Their frames are numbered 9, 10, 11, which plain sorting would put out of order."""
    folder = tmp_path_factory.mktemp("clips")
    for seed, name in enumerate(("first", "second")):
        write_set(folder / name, seed, frames=3, width=240, height=160)
        for path in list((folder / name).glob("*/*")):
            path.rename(path.with_stem(str(int(path.stem) + 9)))
    return folder


def rows(*arguments):
    return [json.loads(line) for line in sfg("eval", *arguments, "--json").stdout.splitlines()]


def figures(row):
    return {name: value for name, value in row.items() if name not in ("version", "set", "trial")}


def test_a_folder_of_clips_scores_as_the_pooled_labels_of_sfg_run(clips, tmp_path):
    pairs = [(clips / name, tmp_path / f"{name}.jsonl") for name in ("first", "second")]
    for clip, labels in pairs:
        sfg("run", clip / "images", *PAPER, "--out", labels)
    expected = pytest.approx(asdict(score_files(pairs, video=True)), abs=0.1)
    assert figures(*rows(clips, *PAPER, "--video")) == expected
    assert figures(*rows(clips, "--labels", tmp_path, "--video")) == expected


def test_supplied_stills_score_as_the_labels_of_sfg_run(clips, tmp_path):
    clip, labels, options = clips / "first", tmp_path / "labels.jsonl", (*PAPER, "--set", "sampler.spacing=5")
    sfg("run", clip / "images", *options, "--stills", "--edges", clip / "edges", "--out", labels)
    (row,) = rows(clip, *options, "--supplied")
    assert figures(row) == pytest.approx(asdict(score_files([(clip, labels)])), abs=0.01)
    assert row["coverage"] > 95


def test_each_set_gets_a_row_of_one_table(clips):
    header, rule, *lines = sfg("eval", "first", "second", *PAPER, cwd=clips).stdout.splitlines()
    assert header.replace("|", " ").split() == [
        "set",
        "accuracy",
        "coverage",
        "precision",
        "decided",
        "calibration",
        "sharp",
    ]
    assert set(rule) == set("| -")
    assert [line.split()[1] for line in lines] == ["first", "second"]


def test_ablation_and_robustness_each_add_their_rows(clips):
    options = (*PAPER, "--set", "cues.svm=true", "--set", "cues.svm.weight=2", "--supplied")
    found = {row["trial"]: figures(row) for row in rows(clips / "first", *options, "--ablation", "--robustness")}
    assert list(found) == ["paper", "without anisotropy", "without svm", *VARIATIONS]
    alone = Evaluation(None, {"preset": "paper"}, supplied=True).score([LabelledSet(clips / "first")], Trial("paper"))
    assert found["without svm"] == pytest.approx(asdict(alone)) != found["paper"]
    # Neither cue knows which way is up.
    assert found["upside down"] == pytest.approx(found["paper"], abs=1)
    assert all(row["coverage"] > 90 for row in found.values())


def test_three_cues_are_each_left_out_and_each_left_alone():
    settings = {"preset": "paper", "cues.svm": True, "cues.shape": True, "cues.depth": False}
    left = [set(load_config(None, settings | each.settings).cues) for each in ablations(load_config(None, settings))]
    assert [len(cues) for cues in left] == [2, 2, 2, 1, 1, 1]
    assert len(set(map(frozenset, left))) == 6
    assert ablations(load_config(None, {"preset": "paper"})) == []


def test_depth_is_ablated_only_where_there_is_some(clips):
    config = load_config(None, {"preset": "paper", "source.depth": str(clips)})
    assert {trial.name for trial in ablations(config)} == {"without anisotropy", "without depth"}


def bright_shape(seed):
    """A bright ellipse, which owns its outline, on a dark frame of any shape."""
    rng = np.random.default_rng(seed)
    size = rng.integers(120, 200, 2)
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    points = size * rng.uniform(0.45, 0.55, 2) + size * 0.3 * np.column_stack([np.cos(angles), np.sin(angles)])
    fine = np.full((*size[::-1] * 8, 3), 40, np.uint8)
    cv2.fillPoly(fine, [np.rint(points * 8 + 3.5).astype(np.int32)], (200, 200, 200))
    direction = rng.choice([1, -1])
    outline = {"points": points[::direction].tolist(), "closed": True}
    image = cv2.resize(fine, size.tolist(), interpolation=cv2.INTER_AREA)
    objects = (image[..., 0] > 120) * np.int32(70_000)
    return Example(image, Truth([{**outline, "owner": [-direction] * 40}], objects=objects), [outline], seed, seed)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", VARIATIONS)
def test_truth_and_edges_stay_on_the_outline_and_keep_its_owner(name, seed):
    before = bright_shape(seed)
    after = VARIATIONS[name](before)
    gray = after.image if after.image.ndim == 2 else np.ascontiguousarray(after.image[..., 1])
    truth = along(after.truth.contours, [each["owner"] for each in after.truth.contours])
    pixel = max(1, np.sqrt(gray.size * 3 / before.image.size))

    def brightness(inward):
        spots = (truth.xy + inward * pixel * truth.normal * truth.value[:, None]).astype(np.float32)
        return cv2.remap(gray, spots[None], None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0].astype(float)

    assert np.median(brightness(3)) > 180 and np.median(brightness(-3)) < 60
    # Half a pixel's shift would make one side of the ellipse bright and the other dark.
    assert abs(brightness(0) - 120).mean() < 16
    assert (truth.xy >= -0.5).all() and (truth.xy <= np.subtract(gray.shape[::-1], 0.5)).all()
    tally = Tally()
    tally.add(after.truth.contours, [{**edge, "p_left": 1} for edge in after.edges], gray)
    assert (tally.score().coverage, tally.score().precision) == (100, 100)
    assert np.mean((after.truth.objects == 70_000) == (gray > 120)) > 0.99
    assert not np.array_equal(after.image, before.image)
    assert np.array_equal(after.image, VARIATIONS[name](before).image)


def test_sizes_keep_the_shape_and_a_clip_keeps_its_crop():
    wide = Example(np.random.default_rng(0).integers(0, 256, (90, 160), np.uint8), Truth(), None)
    assert VARIATIONS["1080p class"](wide).image.shape == (1080, 1920)
    assert VARIATIONS["4K class"](wide).image.shape == (2160, 3840)
    crops = [
        VARIATIONS["off-centre crop"](Example(wide.image, Truth(), None, *at)).image.tobytes()
        for at in np.ndindex(2, 4)
    ]
    assert crops[:4] == crops[4:] and len(set(crops)) == 4


def test_a_crop_that_holds_no_supplied_contour_detects_none(clips, tmp_path):
    shutil.copytree(clips / "first", tmp_path, dirs_exist_ok=True)
    for path in (tmp_path / "edges").iterdir():
        path.write_text('{"contours": [{"points": [[230, 150], [235, 155]]}]}')
    crop = Trial("crop", vary=VARIATIONS["off-centre crop"])
    score = Evaluation(None, {"preset": "paper"}, supplied=True, video=True).score([LabelledSet(tmp_path)], crop)
    assert (score.coverage, score.precision) == (0, None)


@pytest.fixture(scope="module")
def things(tmp_path_factory):
    """A clip with every kind of truth but contours."""
    return write_things(tmp_path_factory.mktemp("things"))


@pytest.mark.parametrize(
    ("option", "scored", "left_out"),
    [
        ("--regions", ["iou", "regions", "switches"], ["order"]),
        ("--objects", ["order"], ["iou", "regions", "switches"]),
    ],
)
def test_regions_and_objects_score_as_the_labels_of_sfg_run(option, scored, left_out, things, tmp_path):
    given = [things / "objects"] if option == "--objects" else []
    sfg("run", things / "images", *PAPER, option, *given, "--out", tmp_path / "labels")
    (row,), expected = rows(things, *PAPER, "--video", option), score_files([(things, tmp_path / "labels")], True)
    assert figures(row) == pytest.approx(asdict(expected) | dict.fromkeys(left_out), abs=0.1)
    assert {name for name, value in figures(row).items() if value is not None} == {
        "paint",
        "churn",
        "reversed",
        *scored,
    }


@pytest.mark.parametrize("name", ["depth", "right"])
def test_depth_and_right_views_reach_the_labels_as_in_sfg_run(name, tmp_path):
    for folder in ("images", "truth", "depth", "right"):
        (tmp_path / folder).mkdir()
    for seed in range(2):
        left = Scene(seed).render(0, 320, 240)
        x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in (320, 240)))
        right = cv2.remap(left.image, x + np.float32(60 / left.depth), y, cv2.INTER_LINEAR)
        for folder, picture in (("images", left.image), ("right", right), ("depth", np.uint16(1000 * left.depth))):
            cv2.imwrite(str(tmp_path / folder / f"{seed}.png"), picture)
        (tmp_path / "truth" / f"{seed}.json").write_text(json.dumps({"contours": left.truth()}))
    sfg("run", "images", *PAPER, "--stills", f"--{name}={name}", "--out=labels", cwd=tmp_path)
    expected = asdict(score_files([(tmp_path, tmp_path / "labels")]))
    assert figures(*rows(tmp_path, *PAPER, f"--{name}")) == pytest.approx(expected, abs=0.01)
    (tmp_path / name / "1.png").write_text("not a picture")
    assert f"{name}/1.png" in refusal("eval", tmp_path, *PAPER, f"--{name}")


def test_a_video_file_is_scored_by_its_steadiness_alone(tmp_path):
    clip, labels = write_clip(tmp_path / "clip.avi", 6), tmp_path / "clip.jsonl"
    sfg("run", clip, *PAPER, "--out", labels)
    table = sfg("eval", clip, *PAPER, "--video").stdout
    assert table.replace("|", " ").splitlines()[0].split() == ["set", "churn", "reversed"]
    assert table == sfg("eval", clip, "--labels", tmp_path, "--video").stdout
    assert "add --video" in refusal("eval", clip)


def test_a_set_with_nothing_to_score_says_what_it_lacks(things, tmp_path):
    for name in ("images", "objects"):
        (tmp_path / name).symlink_to(things / name)
    assert "objects/ with --regions" in refusal("eval", tmp_path)


def test_the_published_measure_is_given_for_a_run_and_for_its_labels(clips, tmp_path):
    shutil.copytree(clips / "first", tmp_path, dirs_exist_ok=True)
    labelled = LabelledSet(tmp_path)
    (tmp_path / "annotators").mkdir()
    for image in labelled.images:
        points = along(labelled.truth(image), [each["owner"] for each in labelled.truth(image)])
        drawing = np.c_[points.xy.round(), points.normal * points.value[:, None]]
        np.savez(tmp_path / "annotators" / image.stem, drawing[np.unique(drawing[:, :2], True, axis=0)[1]])
    sfg("run", "images", *PAPER, "--stills", "--edges=edges", "--out=labels", cwd=tmp_path)
    (row,) = rows(tmp_path, *PAPER, "--supplied", "--published")
    assert row["boundary"] > 90 and 50 < row["oriented"] < row["boundary"]
    assert figures(*rows(tmp_path, "--labels", tmp_path / "labels", "--published")) == pytest.approx(
        figures(row), abs=0.3
    )


def test_names_stay_text_in_tables():
    row = markdown_table(["set"], [["a|b <i>*c*\n\x1b[2J"]]).splitlines()[2]
    assert row == r"| a\|b \<i\>\*c\*\\n\\x1b\[2J |"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere"], "no such folder"),
        (["first", "--supplied"], "no edges/"),
        (["first", "--set", "cues.anisotrpy=true"], "did you mean"),
        (["first", "--labels", "a.jsonl", "--ablation"], "--labels scores"),
        (["first", "second", "--labels", "a.jsonl"], "one --labels for each"),
        ([".", "--labels", "a.jsonl"], "NAME.jsonl"),
        (["second", *PAPER], "10.jpg"),
        (["first", "--objects"], "no objects/"),
        (["first", "--published"], "no annotators/"),
        (["first", "--published", "--robustness"], "can't be used with --robustness"),
        (["first", "--set", "source.objects=second/edges", "--robustness"], "with source.objects"),
        (["second/images/10.jpg", "--video"], "10.jpg"),
    ],
)
def test_bad_input_gets_one_line(clips, tmp_path, arguments, cause):
    shutil.copytree(clips, tmp_path, dirs_exist_ok=True)
    shutil.rmtree(tmp_path / "first" / "edges")
    (tmp_path / "second" / "images" / "10.jpg").write_text("not a picture")
    assert cause in refusal("eval", *arguments, cwd=tmp_path)
