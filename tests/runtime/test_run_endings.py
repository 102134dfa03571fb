"""How a run ends when a part of it is slow, gone or empty, and where its output goes."""

import json
import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest

from bus_support import PAPER, finish
from fake_camera import write_clip
from sfg_stream import Labeler
from sfg_stream.config import SourceConfig, load_config
from sfg_stream.config.effective import label_settings
from sfg_stream.outputs.previews import make_preview
from sfg_stream.plugin import Capture
from sfg_stream.recording.reader import RecordingReader
from sfg_stream.stages.contours import ContourFinder
from sfg_stream.stages.ingest import Ingest
from stream_servers import MjpegServer
from support import read_labels, refusal, running, sfg, wait_until
from watching import line_count

pytestmark = pytest.mark.usefixtures("compiled_kernels")

SLOW_AND_BRITTLE = """
import time
import numpy as np
from sfg_stream.plugin import Capture, Source

class Brittle(Source):
    def __init__(self, uri, /):
        pass

    @staticmethod
    def accepts(uri):
        return uri == "brittle://"

    def frames(self):
        yield from [Capture(np.zeros((48, 64), np.uint8))] * 3
        raise RuntimeError("snapped")

class Slow:
    def __call__(self, samples):
        time.sleep(0.2)
        return np.zeros(len(samples))
"""
IMPATIENT_SFG = "from sfg_stream import cli; from sfg_stream.runtime import context; context._WIND_DOWN_SECONDS = 0"


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clip") / "clip.avi", 5)


def test_closing_the_terminal_finishes_the_outputs(tmp_path):
    outputs = "--out", "out", "--record", "run.mcap", "--overlay", "drawn.mp4"
    with MjpegServer() as camera, running("run", camera.url, *PAPER, *outputs, cwd=tmp_path) as process:
        wait_until(lambda: line_count(tmp_path / "out") > 2)
        process.send_signal(signal.SIGHUP)
        finish(process)
    with RecordingReader(tmp_path / "run.mcap") as recording:
        assert len(recording) == line_count(tmp_path / "out") and not recording.problems
    assert cv2.VideoCapture(str(tmp_path / "drawn.mp4")).read()[0]


def test_frames_before_a_source_breaks_are_labelled_however_slowly(tmp_path, install_plugin):
    install_plugin(SLOW_AND_BRITTLE, sources={"brittle": "Brittle"}, cues={"slow": "Slow"})
    arguments = "run", "brittle://", *PAPER, "--set", "cues.slow.weight=1", "--out", "out"
    command = [sys.executable, "-c", f"{IMPATIENT_SFG}; cli.main()", *arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (1, "sfg: ingest: RuntimeError: snapped\n")
    assert len(read_labels(tmp_path / "out")) == 3


def test_a_writer_in_its_own_process_reaches_standard_output_and_the_summary_names_real_files(clip, tmp_path):
    sources = (f"--set=sources.{name}.uri={clip}" for name in "ab")
    outputs = "--out", "/dev/stdout", "--overlay", "drawn.mp4", "--set", "nodes.writer.placement=process"
    result = sfg("run", *sources, *PAPER, *outputs, cwd=tmp_path)
    assert sorted(json.loads(line)["source"] for line in result.stdout.splitlines()) == list("aaaaabbbbb")
    assert result.stderr.endswith("wrote /dev/stdout, drawn-a.mp4, drawn-b.mp4\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["drawn-a.mp4", "drawn-b.mp4"]


def test_a_span_without_frames_is_refused(clip, tmp_path):
    sfg("run", clip, *PAPER, "--record", tmp_path / "run.mcap")
    span = "--set", "source.start=0.01", "--set", "source.end=0.02"
    assert "no frame to label" in refusal("run", tmp_path / "run.mcap", *PAPER, *span)


def test_labels_never_replace_a_video(clip, tmp_path):
    (video := tmp_path / "holiday.MP4").write_bytes(b"precious")
    assert "use --overlay" in refusal("run", clip, "--out", video)
    assert video.read_bytes() == b"precious"


def test_a_url_given_for_a_file_shows_no_password():
    assert "rtsp:/me:***@127.0.0.1/door" in refusal("info", "rtsp://me:secret@127.0.0.1/door")
    assert "me:***@127.0.0.1/door doesn't exist" in refusal("run", "me:secret@127.0.0.1/door", *PAPER)


@pytest.mark.parametrize("edges", [None, [[(10, 10), (90, 90)]]])
def test_a_preview_states_the_size_that_the_stages_worked_at(edges):
    config, image = load_config(settings={"preset": "paper"}), np.zeros((900, 1200), np.uint8)
    frame = Ingest("camera", SourceConfig())(Capture(image, edges=edges))
    preview = make_preview(frame, Labeler("paper")(image, edges=edges), label_settings(config))
    assert preview.view_size == ContourFinder(config)(frame).view.size != (1200, 900)
