"""Plugins from other packages, really installed, but into folders that only these tests put on the path."""

import os

import numpy as np
import pytest

import doc_examples
from sfg_stream import read_labels
from support import ROOT, refusal, sfg

PAGE = "docs/plugins.md"
OFFLINE = "install --no-index --no-build-isolation --disable-pip-version-check"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    target = tmp_path_factory.mktemp("site")
    swap = {"install": f"{OFFLINE} --no-deps --target '{target}'"}
    doc_examples.run(doc_examples.block(PAGE, "sh", "examples/plugins", swap), "sh", ROOT)
    return {"PYTHONPATH": str(target)}


def share_inward(path):
    """Of the last frame's points, those whose figure is the disc."""
    *_, last = read_labels(path)
    points, normals = last.contours.points, last.contours.normals
    return np.mean(((points.mean(axis=0) - points) * normals).sum(axis=1) > 0)


def test_all_four_kinds_shape_the_run(example, tmp_path):
    output = doc_examples.run(doc_examples.block(PAGE, "sh", "disc://"), "sh", tmp_path, example)
    assert output.splitlines() == [f"frame {seq}: 1 of 1 contours are clear" for seq in range(5)]
    first = next(read_labels(tmp_path / "labels.jsonl")).contours[0]
    assert first.closed and list(first.cues) == ["brighter"] and not (first.points % 1).any()
    assert share_inward(tmp_path / "labels.jsonl") == 1

    turned = doc_examples.block(PAGE, "sh", "disc://", {"reach=3": "weight=-1 --set placement=process"})
    doc_examples.run(turned, "sh", tmp_path, example)
    assert share_inward(tmp_path / "labels.jsonl") == 0


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("source.length=0", "source.length"),
        ("contours.level=dark", "contours.level"),
        ("cues.brighter.reech=3", "did you mean 'reach'"),
        ("nodes.tally.confidence=2", "nodes.tally.confidence"),
    ],
)
def test_parameters_are_validated(setting, cause, example):
    options = ("--preset=paper", "--set=contours.detector=threshold", "--set", setting)
    assert cause in refusal("run", "disc://", *options, env=os.environ | example)


def test_the_list_has_descriptions_and_parameters(example):
    listing = " ".join(sfg("plugins", env=os.environ | example).stdout.split())
    assert "UNUSABLE" not in listing
    assert "disc (sfg-example-plugins): A bright disc" in listing and "canny (sfg-stream): Canny" in listing
    assert "reach = 4.0 number > 0 and <= 50: pixels to each side" in listing


def test_the_docs_print_the_example_as_it_is():
    assert doc_examples.block(PAGE, "python") == (ROOT / "examples/plugins/sfg_example_plugins/brighter.py").read_text()
    assert doc_examples.block(PAGE, "toml") in (ROOT / "examples/plugins/pyproject.toml").read_text()


FAULTY = """
from sfg_stream.plugin import Source

class Touchy(Source):
    @staticmethod
    def accepts(uri):
        raise KeyError(uri)

class Vague:
    def __init__(self, level: "Missing" = 1): ...
    def __call__(self, samples): ...

class Fine:
    def __call__(self, samples): ...
"""
ENTRY_POINTS = {
    "one": """
[sfg_stream.sources]
touchy = faulty:Touchy
absent = nowhere:Source
quitter = quits:Source
shapeless = faulty:Fine
[sfg_stream.cues]
vague = faulty:Vague
module = faulty
twin = faulty:Fine
anisotropy = faulty:Fine
""",
    "two": "[sfg_stream.cues]\ntwin = faulty:Fine\n",
}


@pytest.fixture
def faulty(tmp_path):
    (tmp_path / "faulty.py").write_text(FAULTY)
    (tmp_path / "quits.py").write_text("raise SystemExit('no licence')")
    for package, entry_points in ENTRY_POINTS.items():
        (folder := tmp_path / f"{package}-1.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n")
        (folder / "entry_points.txt").write_text(entry_points)
    return os.environ | {"PYTHONPATH": str(tmp_path)}


def test_broken_plugins_are_named_in_the_list(faulty):
    listing = sfg("plugins", env=faulty).stdout
    unusable = dict(line.strip().split(": UNUSABLE: ") for line in listing.splitlines() if "UNUSABLE" in line)
    causes = {
        "touchy (one)": "accepts() raised KeyError",
        "absent (one)": "No module named 'nowhere'",
        "quitter (one)": "no licence",
        "shapeless (one)": "a source needs accepts",
        "vague (one)": "Missing",
        "module (one)": "should name a class",
        "twin (one)": "claimed by one and two",
        "twin (two)": "claimed by one and two",
        "anisotropy (one)": "built-in",
    }
    assert unusable.keys() == causes.keys()
    assert all(cause in unusable[name] for name, cause in causes.items())
    assert "anisotropy (sfg-stream): Spectral" in listing


def test_broken_plugins_stop_only_the_runs_that_use_them(faulty, scene_set, tmp_path):
    command = ("run", scene_set / "images" / "00000.jpg", "--preset=paper", "--out", tmp_path / "out")
    warnings = sfg(*command, env=faulty).stderr
    assert [warnings.count(f"'{name}'") for name in ("touchy", "absent", "quitter", "shapeless")] == [1] * 4
    assert next(read_labels(tmp_path / "out")).contours.cues["anisotropy"].any()
    assert "claimed by one and two" in refusal(*command, "--set=source.kind=images", "--set=cues.twin=true", env=faulty)


def test_the_recipe_for_keeping_opencv_asks_for_everything_else(tmp_path):
    code = doc_examples.block(PAGE, "sh", "sfg-requirements", {"install": f"{OFFLINE} --dry-run"})
    output = doc_examples.run(code, "sh", tmp_path)
    assert "numba" in output and f"numpy=={np.__version__}" in output and "opencv" not in output
