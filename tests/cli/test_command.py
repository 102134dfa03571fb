"""The main job, through the command."""

import re
import subprocess
import sys
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from sfg_stream import Labeler, subscribe
from support import DATA, ROOT, free_endpoint, needs_data, read_labels, refusal, running, sfg


def video_frames(path):
    capture = cv2.VideoCapture(str(path))
    while (read := capture.read())[0]:
        yield read[1]


@needs_data
def test_a_video_is_published_and_drawn(tmp_path):
    endpoint, overlay = free_endpoint(), tmp_path / "out.mp4"
    options = "--preset", "paper", "--publish", endpoint, "--wait-for", 1, "--overlay", overlay
    with running("run", DATA / "videos" / "cars.mp4", *options) as run:
        assert [labels.seq for labels in subscribe(endpoint, timeout=120)] == list(range(377))
        assert run.wait(60) == 0
        assert "labelled 377 frames" in run.stderr.read()
    assert [frame.shape for frame in video_frames(overlay)] == [(432, 768, 3)] * 377


@pytest.mark.parametrize("preset", ["classic", "default"])
def test_the_file_holds_what_labeler_gives(scene_set, tmp_path, preset):
    sfg("run", scene_set / "images", "--preset", preset, "--set", "placement=process", "--out", tmp_path / "out.jsonl")
    labeler, images = Labeler(preset), sorted((scene_set / "images").iterdir())
    for line, path in zip(read_labels(tmp_path / "out.jsonl"), images, strict=True):
        labels = labeler(cv2.imread(str(path)))
        assert (line["version"], line["source"], line["seq"], line["name"]) == (1, "camera", labels.seq, path.name)
        assert line["stamp"] == {"sec": 0, "nanosec": round(labels.seq / 30 * 1e9)}
        assert [contour["id"] for contour in line["contours"]] == labels.contours.id.tolist() != []
        assert [contour["p_left"] for contour in line["contours"]] == pytest.approx(labels.contours.p_left, abs=1e-6)


def test_the_overlay_marks_the_owning_side(tmp_path):
    image = np.full((240, 320, 3), 100, np.uint8)
    image[:120] = (100 + 40 * np.sin(1.5 * np.arange(120)))[:, None, None]
    cv2.imwrite(str(tmp_path / "in.png"), image)
    (tmp_path / "edges.json").write_text('{"contours": [{"points": [[280, 120], [40, 120]]}]}')
    sfg("run", "in.png", "--preset", "paper", "--edges", "edges.json", "--overlay", "out.png", cwd=tmp_path)
    colourfulness = np.ptp(cv2.imread(str(tmp_path / "out.png"))[:, 160], axis=1)
    assert colourfulness[115:118].min() > 80
    assert colourfulness[123:200].max() == 0


def test_an_overlay_folder_gets_an_image_per_frame(scene_set, tmp_path):
    said = sfg("run", scene_set / "images", "--preset", "paper", "--overlay", tmp_path / "drawn").stderr
    assert "labelled 12 frames; wrote" in said, "so few frames have no rate"
    assert sorted(path.name for path in (tmp_path / "drawn").iterdir()) == [f"{index:05}.jpg" for index in range(12)]


def test_the_demo_reports_its_accuracy_and_its_overlay(tmp_path):
    result = sfg("demo", "--frames", 8, cwd=tmp_path)
    output = result.stdout
    assert re.search("network was trained.* on scenes like this one", output)
    assert "fps" not in output + result.stderr
    assert float(re.search(r"accuracy ([\d.]+)%", output)[1]) > 80
    assert str(tmp_path / "sfg-demo.mp4") in output
    assert len(list(video_frames(tmp_path / "sfg-demo.mp4"))) == 8


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.mp4"], "missing.mp4"),
        (["missing.mp4", "--overlai", "x"], "--overlay"),
        (["missing.mp4", "--set", "sampler.spcing=4"], "did you mean 'spacing'"),
        (["missing.mp4", "--config", "none.yaml"], "none.yaml"),
        ([], "give a SOURCE"),
    ],
)
def test_bad_input_gets_one_line_and_costs_nothing(tmp_path, arguments, cause):
    (tmp_path / "kept.jsonl").write_text("earlier labels")
    assert cause in refusal("run", *arguments, "--preset", "paper", "--out", "kept.jsonl", "--overwrite", cwd=tmp_path)
    assert (tmp_path / "kept.jsonl").read_text() == "earlier labels"


def test_subscribing_loads_nothing_heavy():
    code = "import sys; from sfg_stream import subscribe; print({'cv2', 'numba', 'onnxruntime'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_imports_point_one_way():
    def importers(folder, pattern):
        imports = re.compile(rf"^\s*(from|import) {pattern}", re.MULTILINE)
        return [path.name for path in (ROOT / folder).rglob("*.py") if imports.search(path.read_text())]

    assert importers("sfg_stream", "sfg_(nodes|plugins)") == []
    assert importers("sfg_stream/vision", r"(zmq|sfg_stream\.(bus|runtime|wire))") == []


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_reported_with_the_files_name(scene_set):
    said = sfg("run", scene_set / "images", "--preset", "paper", "--out", "/dev/full", status=1).stderr
    assert "writer: can't write /dev/full: No space left on device" in said


def test_an_anamorphic_video_keeps_its_shape_in_the_overlay(tmp_path):
    with av.open(str(tmp_path / "in.mp4"), "w") as video:
        stream = video.add_stream("h264", 25)
        stream.codec_context.width, stream.codec_context.height = 64, 48
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        video.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))) + stream.encode(None))
    sfg("run", "in.mp4", "--preset", "paper", "--overlay", "out.mp4", cwd=tmp_path)
    with av.open(str(tmp_path / "out.mp4")) as video:
        assert video.streams.video[0].sample_aspect_ratio == Fraction(4, 3)
