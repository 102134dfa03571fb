import shutil
import signal
from importlib.util import find_spec

import cv2
import numpy as np
import pytest

from sfg_plugins.network import Network
from sfg_stream import Labeler
from sfg_stream.scenes import Scene, write_set
from support import refusal, running, sfg, wait_until

needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="needs the adapt extra")


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled")
    write_set(folder, 0, 5, 160, 128, stills=True)
    return folder


@pytest.fixture(scope="module")
def with_depth(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with_depth")
    for index in range(5):
        rendering = Scene(index).render(0, 160, 128)
        planes = {"images": rendering.image, "depth": (200 * rendering.depth).astype(np.uint16)}
        for name, plane in (planes | {"objects": (rendering.objects - 1).clip(min=0).astype(np.uint8)}).items():
            (folder / name).mkdir(exist_ok=True)
            cv2.imwrite(str(folder / name / f"{index}.png"), plane)
    return folder


def test_an_existing_file_is_never_replaced(labelled, tmp_path):
    (tmp_path / "site.onnx").write_text("mine")
    assert "exists already" in refusal("adapt", labelled, "--out", tmp_path / "site.onnx")
    assert (tmp_path / "site.onnx").read_text() == "mine"


@pytest.mark.parametrize(("out", "cause"), [("site.pt", "ends in .onnx"), ("missing/site.onnx", "not a folder")])
def test_a_bad_output_is_refused_before_any_work(labelled, tmp_path, out, cause):
    assert cause in refusal("adapt", labelled, "--out", tmp_path / out)


@needs_torch
def test_frames_without_depth_or_truth_are_refused(labelled, tmp_path):
    assert "nothing to learn from" in refusal("adapt", labelled / "images", "--out", tmp_path / "site.onnx")
    assert not list(tmp_path.iterdir())


@needs_torch
def test_too_few_frames_are_refused(labelled, tmp_path):
    shutil.copytree(labelled, tmp_path / "few", ignore=shutil.ignore_patterns("00004.*"))
    assert "at least 5 frames" in refusal("adapt", tmp_path / "few", "--out", tmp_path / "site.onnx")


@needs_torch
def test_a_recording_with_depth_gives_a_model_that_runs(with_depth, tmp_path):
    recording, out = tmp_path / "walk.mcap", tmp_path / "site.onnx"
    sfg("run", with_depth / "images", "--depth", with_depth / "depth", "--preset", "paper", "--record", recording)
    report = sfg("adapt", recording, with_depth, "--model", "open", "--out", out, "--steps", 2).stdout
    assert "Trained on 8 frames. On the 2 held back" in report and "owners right" in report
    assert sorted(tmp_path.iterdir()) == [out, recording]
    image = Scene(0).render(0, 160, 128).image
    assert len(Labeler(model=out)(image).contours)
    assert 0 < abs(Network(model=out)(image) - Network(model="open")(image)).mean() < 1


@needs_torch
def test_a_stopped_run_goes_on_where_it_was(labelled, tmp_path):
    arguments = "adapt", labelled, "--out", tmp_path / "site.onnx", "--steps", 6
    with running(*arguments) as process:
        wait_until(lambda: list(tmp_path.glob("*.checkpoint")))
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    progress = sfg(*arguments).stderr
    assert " 0/6 " not in progress and " 6/6 " in progress
    assert [path.name for path in tmp_path.iterdir()] == ["site.onnx"]
