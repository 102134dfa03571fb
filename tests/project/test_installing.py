"""The built package, away from the checkout, and the docs' promises about it."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import cv2
import numpy as np
import pytest

from doc_examples import block, run
from sfg_stream.config import Config, load_config, parse_setting, schema
from support import ROOT, read_labels

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_wheel_runs_the_main_job_with_nowhere_to_cache(scene_set, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    site = tmp_path / "site"
    zipfile.ZipFile(wheel).extractall(site)
    assert sorted(path.name for path in site.iterdir() if not path.suffix) == ["sfg_nodes", "sfg_plugins", "sfg_stream"]
    assert (site / "sfg_stream" / "py.typed").exists()
    # Files in place of the folders, because permissions would not stop root.
    for package in list(site.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), os.devnull)
    options = {"cwd": tmp_path, "env": os.environ | nowhere | {"PYTHONPATH": str(site)}, "check": True}
    found = (
        "import sfg_nodes, sfg_plugins, sfg_stream as s; print(*sfg_nodes.__path__, *sfg_plugins.__path__, *s.__path__)"
    )
    assert subprocess.run([sys.executable, "-c", found], capture_output=True, **options).stdout.count(bytes(site)) == 3
    subprocess.run([sys.executable, "-m", "sfg_stream", "run", scene_set / "images", "--out", "out.jsonl"], **options)
    assert [bool(line["contours"]) for line in read_labels(tmp_path / "out.jsonl")] == [True] * 12


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_config_key_is_documented():
    words = set(re.findall(r"[`.](\w+)(?=[`.])", (ROOT / "docs" / "configuration.md").read_text()))
    sections = Config, schema.SourceConfig, schema.ContoursConfig, schema.SamplerConfig, schema.AggregatorConfig
    sections += (schema.RegionsConfig, schema.NodeConfig)
    assert {key for section in sections for key in section.__struct_fields__} - words == {"parameters"}


def test_the_documented_defaults_are_the_presets():
    rows = re.findall(r"^\| `(\w+\.\w+)` \|((?: `?[\w.]+`? \|){3})", (ROOT / "docs/configuration.md").read_text(), re.M)
    assert len(rows) > 15
    for key, cells in rows:
        for preset, cell in zip(("paper", "classic", "default"), re.findall(r"[\w.]+", cells), strict=True):
            documented = load_config({"preset": preset}, dict([parse_setting(f"{key}={cell}")]))
            assert documented == load_config({"preset": preset}), (key, preset)


def test_the_configuration_example_runs(scene_set, tmp_path):
    shutil.copytree(scene_set / "images", tmp_path / "frames")
    cv2.imwrite(str(tmp_path / "body.png"), np.zeros((240, 320), np.uint8))
    (tmp_path / "graph.yaml").write_text(block("docs/configuration.md", "yaml", "preset", swap={"video.mp4": "frames"}))
    run(block("docs/configuration.md", "sh", "--config"), "sh", tmp_path)
    assert list(read_labels(tmp_path / "labels.jsonl")[-1]["contours"][0]["cues"]) == ["anisotropy", "shape"]
