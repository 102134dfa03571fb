import json
import re
import subprocess
import sys

import cv2
import numpy as np
import pytest

from sfg_plugins.cues.svm import SHIPPED
from sfg_stream.scoring import LabelledSet
from sfg_stream.study import estimates
from sfg_stream.study.covariance import Covariance
from sfg_stream.study.findings import compared, signed_rank
from sfg_stream.study.junctions import Boundary, has_junction, junctions
from sfg_stream.study.sampling import draw_sample
from sfg_stream.study.spectra import LITERAL, as_presented, credit, high_powers, mean_2d_spectra, spectra
from sfg_stream.study.svm_training import cross_margins
from sfg_stream.study.svm_weights import SvmWeights, features
from sfg_stream.vision.anisotropy import ACROSS, ALONG, oriented_spectra
from support import DATA, needs_data, refusal, sfg

HOSTILE_NAME = "<img src=x onerror=alert(1)> & co"


def write_discs(folder, count=16, lying=()):
    """Bright discs with rings of texture, so strongly anisotropic, on noise. In `lying` images the noise owns."""
    for name in ("images", "truth"):
        (folder / name).mkdir(parents=True)
    radius, angles = np.hypot(*(np.mgrid[:160, :160] - 80)), np.linspace(0, 2 * np.pi, 120, endpoint=False)
    for index in range(count):
        rng, direction = np.random.default_rng(index), (-1) ** index
        image = np.where(radius < 55, 170 + 30 * np.sin(1.5 * radius), 70) + rng.normal(0, 4, radius.shape)
        cv2.imwrite(str(folder / "images" / f"{index}.png"), image.astype(np.uint8))
        points = 80 + 55 * np.column_stack([np.cos(angles), direction * np.sin(angles)])
        owner = [direction if index in lying else -direction] * len(points)
        contour = {"points": points.tolist(), "closed": True, "owner": owner}
        (folder / "truth" / f"{index}.json").write_text(json.dumps({"contours": [contour]}))
    return folder


def sample_of(*folders, per_image=5, seed=0):
    return draw_sample([(each, path) for each in map(LabelledSet, folders) for path in each.images], per_image, seed)


def table_rows(folder):
    lines = (folder / "tables.md").read_text().splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line.startswith("|")]
    return {row[0]: row[1:] for row in reversed(rows)}


@pytest.fixture(scope="module")
def discs(tmp_path_factory):
    return write_discs(tmp_path_factory.mktemp("discs") / HOSTILE_NAME)


@pytest.fixture(scope="module")
def studied(discs, tmp_path_factory):
    out = tmp_path_factory.mktemp("study") / "new"
    sfg("study", discs, "--out", out, "--export", out / "pairs.npz")
    return out


def test_the_report_is_one_file_with_every_analysis(studied):
    page = (studied / "report.html").read_text()
    titles = " ".join(re.findall("<h2>(.*?)</h2>", page))
    for source in (
        "figure 3",
        "figure 4",
        "Wilcoxon",
        "table 2",
        "5.3",
        "E)",
        "figure 7",
        "A.4",
        "B.5",
        "F.14",
        "table 3",
    ):
        assert source in titles
    assert re.findall(r'<img [^>]*src="?(.{10})', page) == ["data:image"] * 4
    assert "&lt;img src=x onerror=alert(1)&gt; &amp; co" in page
    assert not re.search(r"\bnan\b", (studied / "tables.md").read_text())


def test_the_report_finds_anisotropy_where_it_was_put(studied):
    rows = table_rows(studied)
    assert rows["patch pairs"][:2] == ["80", "1475"]
    assert rows["the paper's rule"] == ["100.0 (100.0 to 100.0)", "62.57", "ours is higher"]
    assert rows["ten-fold cross-validation, all pairs"][0].startswith("100.0")
    assert rows["figure, across against along"][0].startswith("larger")
    assert rows["bin 1, figure against ground"][2] == "differs"
    assert rows["over 4 megapixels, 0 pairs"][2] == "not tested"


def test_exported_pairs_are_labelled_and_placed(studied):
    with np.load(studied / "pairs.npz") as pairs:
        assert pairs["figure"].shape == pairs["ground"].shape == (80, 16, 16)
        assert pairs["figure"].mean(axis=(1, 2)).min() > 140 and pairs["ground"].mean(axis=(1, 2)).max() < 90
        left = pairs["tangent"][:, ::-1] * (1, -1)
        assert np.allclose(pairs["position"] + 55 * left, 80, atol=8)
        assert pairs["image"][-1].endswith("images/15.png")


def test_the_cue_runs_the_weights_that_a_study_wrote(studied, discs):
    cues = ("--set", "cues.anisotropy=false", "--set", f"cues.svm.model={studied / 'svm.json'}")
    (discs / "edges").symlink_to("truth")
    row = json.loads(sfg("eval", discs, "--preset", "paper", *cues, "--supplied", "--json").stdout)
    assert row["accuracy"] == 100 and row["calibration"] < 5


def test_the_sample_follows_its_seed(discs):
    first, again, other = (sample_of(discs, seed=seed).pairs for seed in (1, 1, 2))
    assert np.array_equal(as_presented(first), as_presented(again))
    assert not np.array_equal(first.positions, other.positions)
    assert 20 < first.turned.sum() < 60


def test_errors_that_go_by_image_covary_at_every_distance(tmp_path):
    sample = sample_of(write_discs(tmp_path, lying=range(8)), per_image=10)
    assert credit(as_presented(sample.pairs)).mean() == 0.5
    distances = np.hypot(*(sample.pairs.positions - sample.partners.positions).T)
    assert distances.min() >= 0.5 and 40 < distances.max() <= 50.5
    covariance = Covariance.of(sample)
    assert covariance.between(1, 20).value == covariance.between(60, 200).value == 0.25


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("lines", "junction"),
    [
        ([[(-60, 0), (60, 0)]], False),
        ([[(-60, 0), (60, 0)], [(-60, 4), (60, 4)]], False),
        ([[(-60, 0), (0, 0), (50, 25)]], False),
        ([[(-60, 0), (0, 0), (0, 60)]], True),
        ([[(-60, 0), (0, 0)], [(0, 60), (0, 0)]], True),
        ([[(-60, 0), (60, 0)], [(0, 0), (0, 60)]], True),
        ([[(-60, 0), (0, 0)], [(60, 0), (0, 0)], [(0, 1), (0, 60)]], True),
    ],
)
def test_junctions_are_found_at_any_angle(lines, junction, seed):
    angle = np.random.default_rng(seed).uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    boundary = Boundary.of([{"points": line @ turn, "owner": [1] * len(line)} for line in lines])
    rejected, distance = has_junction(boundary, 16), np.hypot(*boundary.xy.T)
    assert (rejected[distance < 6] == junction).all()
    assert not rejected[(distance > 20) & (distance < 40)].any()


def test_no_truth_has_no_junctions():
    assert junctions(Boundary.of([])).shape == (0, 2)


def test_spectra_match_the_cues_in_the_band_and_keep_the_mean():
    patches = np.random.default_rng(0).integers(0, 256, (20, 2, 16, 16), np.uint8)
    assert np.allclose(spectra(patches)[..., 2:], oriented_spectra(patches.astype(np.float32), LITERAL)[..., 2:8], 1e-3)
    flat = spectra(np.full((1, 2, 16, 16), 100, np.uint8))
    assert np.allclose(flat, np.square(1600 * np.r_[0.54, 0.23, np.zeros(6)]), atol=1e-3)
    assert credit(np.zeros((1, 2, 16, 16), np.uint8)) == 0.5


def test_stripes_along_the_boundary_have_their_power_across_it():
    stripes = np.broadcast_to(128 + 100 * np.cos(np.arange(16) * np.pi / 2)[:, None], (1, 2, 16, 16))
    assert high_powers(stripes)[0, 0, ACROSS] > 1e6 * high_powers(stripes)[0, 0, ALONG]
    power = mean_2d_spectra(stripes)[0]
    assert power[8 + 4, 8] > power[8, 8 + 4] + 3


def test_intervals_count_images_and_not_pairs():
    values = np.random.default_rng(0).normal(size=400)
    once = estimates.mean(values, np.arange(400))
    assert once.high - once.low == pytest.approx(2 * 1.96 / 20, rel=0.1)
    assert estimates.mean(values.repeat(9), np.arange(400).repeat(9)) == pytest.approx(once)
    assert estimates.mean(values, np.arange(400) % 4) is None


def test_verdicts():
    verdicts = [compared("", estimates.Estimate(2, 1, 3), paper, 0).verdict for paper in (0, 2.5, 4, None)]
    assert verdicts == ["ours is higher", "agrees", "ours is lower", ""]
    low, high = np.arange(30.0), np.arange(30.0) * 2
    tests = [signed_rank("", *sides, paper_p=1e-9).verdict for sides in ((high, low), (low, high), (low, low))]
    assert tests == ["agrees", "differs", "differs"]


def test_cross_validation_cannot_learn_an_image_by_heart():
    rng, image = np.random.default_rng(0), np.arange(60).repeat(10)
    x = rng.normal(size=(60, 4))[image] + rng.normal(0, 0.01, (600, 4))
    assert (cross_margins(x, np.arange(600) % 10, 3, 1) > 0).mean() > 0.9
    assert (cross_margins(x, image % 10, 3, 1) > 0).mean() < 0.7


@needs_data
def test_photos_give_the_papers_accuracy():
    pairs = sample_of(DATA / "berkeley" / "train", DATA / "berkeley" / "val").pairs
    _, low, high = estimates.mean(credit(as_presented(pairs)), pairs.image)
    assert 0.55 < low < 0.6257 < high


@needs_data
def test_the_shipped_weights_are_calibrated_on_photos_that_they_never_saw():
    pairs = sample_of(DATA / "berkeley" / "val", per_image=40).anywhere
    log_odds = SvmWeights.load(SHIPPED).log_odds(features(pairs.cue_powers))
    assert (log_odds > 0).mean() > 0.6
    assert np.mean(1 / (1 + np.exp(-abs(log_odds)))) == pytest.approx((log_odds > 0).mean(), abs=0.04)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "needs 15 images"),
        (["./"], "named twice"),
        (["nowhere"], "no such folder"),
        (["--out", "images/0.png"], "not a folder"),
        (["--export", "images/0.png"], ".npz"),
        (["--export", "nowhere/pairs.npz"], "doesn't exist"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(tmp_path, arguments, cause):
    before = set(write_discs(tmp_path, count=2).rglob("*"))
    assert cause in refusal("study", tmp_path, *arguments, cwd=tmp_path)
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("missing", ["matplotlib", "sklearn"])
def test_without_the_extra_one_line_says_what_to_install(discs, tmp_path, missing):
    script = f"import sys; sys.modules['{missing}'] = None; from sfg_stream.cli import main; main()"
    result = subprocess.run([sys.executable, "-c", script, "study", discs], capture_output=True, cwd=tmp_path)
    (line,) = result.stderr.decode().splitlines()
    assert result.returncode == 2 and "pip install 'sfg-stream[study]'" in line
