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


@pytest.fixture
def faulty(install_plugin):
    sources = {"touchy": "Touchy", "absent": "nowhere:Source", "quitter": "quits:Source", "shapeless": "Fine"}
    cues = {"vague": "Vague", "function": "os:getcwd", "twin": "Fine", "anisotropy": "Fine"}
    install_plugin(FAULTY, "one", sources=sources, cues=cues)
    install_plugin(FAULTY, "two", cues={"twin": "Fine"})
    install_plugin("raise SystemExit('no licence')", "quits")


def test_broken_plugins_are_named_in_the_list(faulty):
    listing = sfg("plugins").stdout
    unusable = dict(line.strip().split(": UNUSABLE: ") for line in listing.splitlines() if "UNUSABLE" in line)
    causes = {
        "touchy (one)": "accepts() raised KeyError",
        "absent (one)": "No module named 'nowhere'",
        "quitter (one)": "no licence",
        "shapeless (one)": "a source needs accepts",
        "vague (one)": "Missing",
        "function (one)": "should name a class",
        "twin (one)": "claimed by one and two",
        "twin (two)": "claimed by one and two",
        "anisotropy (one)": "built-in",
    }
    assert unusable.keys() == causes.keys()
    assert all(cause in unusable[name] for name, cause in causes.items())
    assert "anisotropy (sfg-stream): Spectral" in listing


def test_broken_plugins_stop_only_the_runs_that_use_them(faulty, scene_set, tmp_path):
    command = ("run", scene_set / "images" / "00000.jpg", "--preset=paper", "--out", tmp_path / "out")
    warnings = sfg(*command).stderr
    assert [warnings.count(f"'{name}'") for name in ("touchy", "absent", "quitter", "shapeless")] == [1] * 4
    assert next(read_labels(tmp_path / "out")).contours.cues["anisotropy"].any()
    assert "claimed by one and two" in refusal(*command, "--set=source.kind=images", "--set=cues.twin=true")


def test_the_recipe_for_keeping_opencv_asks_for_everything_else(tmp_path):
    code = doc_examples.block(PAGE, "sh", "sfg-requirements", {"install": f"{OFFLINE} --dry-run"})
    output = doc_examples.run(code, "sh", tmp_path)
    assert "numba" in output and f"numpy=={np.__version__}" in output and "opencv" not in output
