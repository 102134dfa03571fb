"""What the command replaces and what it keeps, over several runs."""

import json
import signal
from dataclasses import replace

import av
import click
import numpy as np
import pytest

import doc_examples
from fake_camera import moving_disc
from sfg_nodes.writer import _line
from sfg_stream import FrameSender, Labeler, read_labels
from sfg_stream.cli.commands import study
from sfg_stream.recording.reader import RecordingReader
from sfg_stream.scenes import write_set
from support import free_port, refusal, running, sfg, wait_until
from watching import line_count

pytestmark = pytest.mark.usefixtures("compiled_kernels")

PAPER = "--preset", "paper"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def image(scene_set):
    return scene_set / "images" / "00000.jpg"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("overlay", ["drawn.mp4", "drawn"])
def test_the_same_command_works_twice_on_a_file(image, tmp_path, overlay):
    for _ in range(2):
        sfg("run", image, *PAPER, "--out", "labels.jsonl", "--overlay", overlay)
    assert {path.name for path in tmp_path.iterdir()} == {"labels.jsonl", overlay}
    assert line_count(tmp_path / "labels.jsonl") == 1


@pytest.mark.parametrize("placement", ["thread", "process"])
def test_a_live_run_keeps_others_off_and_after_a_crash_starts_again_beside_its_files(image, tmp_path, placement):
    outputs = "--out", "labels.jsonl", "--overlay", "drawn.mp4", "--record", "run.mcap"
    placed = [f"--set=nodes.{name}.placement={placement}" for name in ("writer", "overlay")]
    for ending, stop in (("", signal.SIGKILL), ("-restart1", signal.SIGINT)):
        source, labels = f"push://127.0.0.1:{free_port()}", tmp_path / f"labels{ending}.jsonl"
        with running("run", source, *PAPER, *outputs, *placed) as run, FrameSender(source) as sender:
            for sent, frame in enumerate(moving_disc(8), 1):
                sender.send(frame)
                wait_until(lambda sent=sent, labels=labels: line_count(labels) == sent)
            assert "another run is writing" in refusal("run", image, *PAPER, "--out", "labels.jsonl", "--overwrite")
            wait_until(lambda ending=ending: (tmp_path / f"drawn{ending}.mp4").exists())
            run.send_signal(stop)
            said = run.communicate()[1]
    assert "wrote labels-restart1.jsonl, drawn-restart1.mp4, run-restart1.mcap" in said
    kept = contents(tmp_path)
    assert len(kept) == 6
    for ending in ("", "-restart1"):
        assert len(list(read_labels(f"labels{ending}.jsonl"))) == 8
        with av.open(f"drawn{ending}.mp4") as video, RecordingReader(f"run{ending}.mcap") as recording:
            assert list(video.decode(video=0))
            assert len(recording)
    for option, name in zip(outputs[:4:2], outputs[1:4:2], strict=True):
        assert "give --overwrite" in refusal("run", image, *PAPER, option, name)
    assert contents(tmp_path) == kept
    sfg("run", image, *PAPER, *outputs, "--overwrite")
    sfg("run", image, *PAPER, *outputs[:4])
    assert line_count(tmp_path / "labels.jsonl") == 1


@pytest.mark.parametrize(
    ("name", "command"),
    [("sfg-demo.mp4", ["demo"]), ("graph.key", ["node", "writer", "--set=source.uri=0", "--set=out=graph.key"])],
)
def test_the_other_commands_keep_a_users_file(tmp_path, name, command):
    (tmp_path / name).write_text("the user's")
    assert "give --overwrite" in refusal(*command, *PAPER)
    assert contents(tmp_path) == {name: b"the user's"}


@pytest.mark.parametrize("name", ["report.html", "tables.md", "svm.json", "pairs.npz"])
def test_the_study_keeps_a_users_file(scene_set, tmp_path, name):
    (tmp_path / name).write_text("the user's")
    assert f"{name} already exists" in refusal("study", scene_set, "--out", ".", "--export", "pairs.npz")
    assert contents(tmp_path) == {name: b"the user's"}


def test_the_study_knows_its_own_files(tmp_path):
    write_set(tmp_path / "set", seed=3, frames=16, width=160, height=120)
    sfg("study", "set", "--out", "study", "--export", "pairs.npz")
    with click.Context(study.command):
        study._claim_outputs(tmp_path / "study", tmp_path / "pairs.npz", overwrite=False)
        assert "another run is writing" in refusal("study", "set", "--out", "study")


def test_labels_are_added_to_a_redirected_standard_output(image, tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as output, running("run", image, *PAPER, "--out", "/dev/stdout", stdout=output) as run:
        assert run.wait() == 0
    assert log.read_text().startswith('earlier\n{"version":1')


def test_a_plugins_file_gets_the_same_care(image, tmp_path, install_plugin):
    install_plugin(doc_examples.block("docs/outputs.md", "python", "OutputNode", {}), nodes={"counts": "Counts"})
    (tmp_path / "notes.csv").write_text("the user's")
    assert "would write over the input" in refusal("run", image, f"--set=nodes.counts.path={image}")
    assert "give --overwrite" in refusal("run", image, "--set=nodes.counts.path=notes.csv")
    for _ in range(2):
        assert "wrote n.csv" in sfg("run", image, *PAPER, "--set=nodes.counts.path=n.csv").stderr
    assert line_count(tmp_path / "n.csv") == 2


def test_a_line_is_written_whatever_text_the_labels_hold():
    labels = Labeler("paper")(moving_disc(1)[0])
    line = json.loads(_line(replace(labels, name="caf\udce9", frame_id="\ud83d")))
    assert (line["name"], line["frame_id"], line["stamp"]) == ("caf\ufffd", "\ufffd", labels.to_dict()["stamp"])
    assert np.allclose(line["contours"][0]["points"], labels.to_dict()["contours"][0]["points"])
