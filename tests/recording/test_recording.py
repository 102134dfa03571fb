"""Recording, labelling again, replaying and describing, through the real command."""

import json
import os
import re
import resource
import signal
import time
from contextlib import closing, nullcontext

import cv2
import numpy as np
import pytest
import yaml
import zmq
from mcap.reader import make_reader

import doc_examples
from fake_camera import moving_disc
from sfg_stream import FrameSender, StreamFailed, subscribe, topics, wire
from sfg_stream.config import load_config
from sfg_stream.config.effective import effective_config
from sfg_stream.errors import InputError
from sfg_stream.messages.labels import Labels
from sfg_stream.recording.reader import RecordingReader
from sfg_stream.runtime.graph import Graph
from stream_servers import MjpegServer
from support import free_endpoint, free_port, read_labels, refusal, running, sfg, wait_until
from watching import line_count

pytestmark = pytest.mark.usefixtures("compiled_kernels")

PAPER = "--preset", "paper"


def record(folder, *arguments):
    """The recording, and the labels file's bytes."""
    sfg("run", *arguments, *PAPER, "--record", folder / "rec.mcap", "--out", folder / "first.jsonl")
    return folder / "rec.mcap", (folder / "first.jsonl").read_bytes()


def label_again(path, *arguments, status=0):
    result = sfg("run", path, *PAPER, *arguments, "--out", path.with_name("again.jsonl"), status=status)
    return path.with_name("again.jsonl").read_bytes(), result.stderr


def frames_in(path):
    try:
        with RecordingReader(path) as recording:
            return [entry.labels() for entry in recording.entries()]
    except InputError:
        return []


def replayed(path, *options, status=0):
    endpoint = free_endpoint()
    with running("replay", path, "--publish", endpoint, "--wait-for", 1, *options) as replay:
        labels = []
        with pytest.raises(StreamFailed) if status else nullcontext():
            for each in subscribe(endpoint, timeout=60):
                labels.append(each)
        errors = replay.communicate()[1]
    assert replay.returncode == status, errors
    return labels, errors


@pytest.fixture(scope="module")
def clip(tmp_path_factory, scene_set):
    return record(tmp_path_factory.mktemp("clip"), scene_set / "images", "--set", "cues.anisotropy.weight=0.3")


def test_the_same_config_gives_the_same_labels(clip, tmp_path):
    path, labels = clip
    (tmp_path / "graph.yaml").write_text(sfg("info", path, "--config").stdout)
    again, said = label_again(path, "--config", tmp_path / "graph.yaml")
    assert again == labels
    assert "differ" not in said


def test_another_config_gives_other_labels_and_says_so(clip):
    again, said = label_again(clip[0], "--set", "source.start=0.1", "--set", "source.end=0.2")
    assert [json.loads(line)["seq"] for line in again.splitlines()] == [3, 4, 5, 6]
    assert "differs from the recorded one in cues.anisotropy.weight;" in said


def test_the_config_is_recorded_with_the_plugins_defaults(clip):
    with clip[0].open("rb") as file:
        config = json.loads(next(make_reader(file).iter_metadata()).metadata["config"])
    assert config["sources"]["camera"]["kind"] == "images"
    assert config["cues"]["anisotropy"]["weight"] == 0.3
    assert len(config["cues"]["anisotropy"]) > 1
    assert len(config["contours"]) > 2
    assert config["nodes"]["ingest"]["shed_work"] is True


def test_the_recorded_config_holds_no_secret_and_only_valid_text():
    source = {
        "kind": "stream",
        "uri": "rtsp://robot:hunter2@camera/?token=hunter2",
        "ignore_mask": os.fsdecode(b"caf\xe9.png"),
    }
    recorded = effective_config(Graph(load_config({"preset": "paper", "source": source})).config, {})["sources"][
        "camera"
    ]
    assert (recorded["uri"], recorded["ignore_mask"]) == ("rtsp://robot:***@camera/?token=***", "caf\ufffd.png")


def test_supplied_edges_stills_and_stamps_come_from_the_recording(tmp_path, scene_set):
    path, labels = record(tmp_path, scene_set / "images", "--edges", scene_set / "edges", "--stills", "--fps", 7)
    assert label_again(path)[0] == labels
    assert b'"origin"' in labels


def test_names_and_ignore_masks_of_several_sources_come_from_the_recording(tmp_path, scene_set):
    mask = tmp_path / "mask.png"
    cv2.imwrite(str(mask), np.pad(np.full((240, 160), 255, np.uint8), ((0, 0), (0, 160))))
    images = str(scene_set / "images")
    config = tmp_path / "graph.yaml"
    config.write_text(
        yaml.safe_dump({"sources": {"front": {"uri": images, "ignore_mask": str(mask)}, "rear": {"uri": images}}})
    )
    path, labels = record(tmp_path, "--config", config)
    lines = sorted(labels.splitlines())
    front = [line for line in labels.splitlines() if b'"source":"front"' in line]
    assert label_again(path, "--config", config, "--set", "source.only=front")[0].splitlines() == front
    mask.unlink()
    assert min(x for line in front for contour in json.loads(line)["contours"] for x, _ in contour["points"]) > 160
    assert sorted(label_again(path)[0].splitlines()) == lines
    assert "did you mean 'rear'" in refusal("run", path, *PAPER, "--set", "source.only=raer")
    assert sorted(each.to_line().rstrip() for each in replayed(path, "--rate", 0)[0]) == lines


def test_lossy_frames_are_smaller_and_said_to_be_lossy(clip, tmp_path, scene_set):
    path, _ = record(tmp_path, scene_set / "images", "--set", "nodes.recorder.quality=80")
    assert path.stat().st_size < clip[0].stat().st_size / 2
    with RecordingReader(path) as lossy, RecordingReader(clip[0]) as lossless:
        assert 30 < cv2.PSNR(next(lossy.entries()).frame().image, next(lossless.entries()).frame().image) < 60
    assert "the frames are lossy" in sfg("info", path).stdout


def test_an_overloaded_live_run_is_labelled_again_exactly(tmp_path):
    path, out = tmp_path / "rec.mcap", tmp_path / "first.jsonl"
    with (
        MjpegServer(moving_disc(30, 640, 480), fps=1000, login="robot:hunter2") as camera,
        running("run", camera.url, *PAPER, "--record", path, "--out", out) as run,
    ):
        wait_until(lambda: time.sleep(0.2) or run.poll() is not None or any(labels.shed for labels in frames_in(path)))
        run.send_signal(signal.SIGINT)
        said = run.communicate()[1]
    assert run.returncode == 0, said
    lines = read_labels(out)
    assert lines[-1]["seq"] >= len(lines)
    assert any(line["shed"] for line in lines)
    assert label_again(path)[0] == out.read_bytes()
    assert b"hunter2" not in path.read_bytes()
    assert "http://robot:***@127.0.0.1" in sfg("info", path).stdout


def test_a_killed_run_has_flushed_its_frames_though_no_more_came(tmp_path):
    path, out = tmp_path / "rec.mcap", tmp_path / "first.jsonl"
    source = f"push://127.0.0.1:{free_port()}"
    with running("run", source, *PAPER, "--record", path, "--out", out) as run, FrameSender(source) as sender:
        for sent, frame in enumerate(moving_disc()[:5], 1):
            sender.send(frame)
            wait_until(lambda sent=sent: line_count(out) == sent)
        wait_until(lambda: len(frames_in(path)) == 5)
        run.kill()
    again, said = label_again(path, status=1)
    assert again == out.read_bytes()
    assert "is cut off" in said
    labels, said = replayed(path, "--rate", 0, status=1)
    assert b"".join(map(Labels.to_line, labels)) == again
    assert "is cut off" in said
    described = sfg("info", path).stdout
    assert "is cut off" in described
    assert f"{len(labels)}, lossless" in described


def test_a_live_recorder_has_its_kernel_before_the_first_frame(tmp_path):
    source, log = f"push://127.0.0.1:{free_port()}", tmp_path / "numba.log"
    environment = os.environ | {"NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"}

    def kernels():
        return len(re.findall(r"data (?:loaded|saved) .*to_differences", log.read_text()))

    with (
        log.open("w") as output,
        running("run", source, *PAPER, "--record", tmp_path / "rec.mcap", env=environment, stdout=output),
        FrameSender(source) as sender,
    ):
        wait_until(kernels)
        sender.send(moving_disc(1)[0])
        wait_until(lambda: frames_in(tmp_path / "rec.mcap"))
    assert kernels() == 1


def test_a_frozen_or_killed_recorder_costs_a_live_run_only_its_own_frames(tmp_path):
    path, out, successor = tmp_path / "rec.mcap", tmp_path / "first.jsonl", tmp_path / "rec-restart1.mcap"
    options = "--set", "nodes.recorder.placement=process", "--record", path, "--out", out
    with MjpegServer(fps=200) as camera, running("run", camera.url, *PAPER, *options) as run:
        wait_until(lambda: frames_in(path))
        (recorder,) = [child for child in run.children() if child.cmdline()[-1] == "recorder"]
        recorder.suspend()
        labelled = out.read_bytes().count(b"\n")
        wait_until(lambda: time.sleep(0.1) or out.read_bytes().count(b"\n") > labelled + 150)
        recorder.resume()
        wait_until(lambda: time.sleep(0.1) or b"sfg-stream/break" in path.read_bytes())
        recorder.kill()
        wait_until(lambda: frames_in(successor))
        run.send_signal(signal.SIGINT)
        assert run.wait() == 0
    for recording, cause in ((path, "frames were lost"), (successor, "restarted")):
        with RecordingReader(recording) as reader:
            (note,) = reader.inexactness
        assert cause in note


def test_a_full_disk_ends_the_run_and_keeps_what_was_written(clip, tmp_path, scene_set):
    room = clip[0].stat().st_size * 3 // 4
    arguments = "run", scene_set / "images", *PAPER, "--fps", 5, "--record", tmp_path / "rec.mcap"
    said = sfg(*arguments, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))).stderr
    (line,) = said.splitlines()
    assert "can't write" in line
    assert "File too large" in line
    assert [labels.seq for labels in frames_in(tmp_path / "rec.mcap")] == list(range(8))


def test_a_recording_is_replaced_only_when_asked_and_by_a_run_that_starts(clip, tmp_path, scene_set):
    path, image = tmp_path / "rec.mcap", scene_set / "images" / "00000.jpg"
    path.write_bytes(clip[0].read_bytes())
    (tmp_path / "broken.mp4").write_text("not a video")
    assert "--overwrite" in refusal("run", image, *PAPER, "--record", path)
    refusal("run", tmp_path / "broken.mp4", *PAPER, "--record", path, "--overwrite")
    assert "would write over the input" in refusal("run", path, *PAPER, "--record", path, "--overwrite")
    assert path.read_bytes() == clip[0].read_bytes()
    sfg("run", image, *PAPER, "--record", path, "--overwrite")
    assert len(frames_in(path)) == 1


@pytest.mark.parametrize("placement", ["thread", "process"])
def test_a_recording_tells_that_its_input_was_damaged(tmp_path, scene_set, placement):
    (images := tmp_path / "images").mkdir()
    (images / "0.jpg").write_bytes((scene_set / "images" / "00000.jpg").read_bytes())
    (images / "1.jpg").write_text("not a picture")
    path = tmp_path / "rec.mcap"
    sfg("run", images, *PAPER, "--record", path, "--set", f"nodes.recorder.placement={placement}", status=1)
    for said in (sfg("info", path).stdout, label_again(path, status=1)[1]):
        assert re.search(r"lost frames of camera: .*1\.jpg", said)


def test_replay_gives_what_was_recorded(clip):
    assert b"".join(map(Labels.to_line, replayed(clip[0])[0])) == clip[1]


def test_replay_of_a_span_takes_no_less_than_its_time_at_the_rate(clip):
    endpoint = free_endpoint()
    with running(
        "replay", clip[0], "--publish", endpoint, "--wait-for", 1, "--start", 0.1, "--end", 0.2, "--rate", 0.1
    ) as replay:
        assert "waiting" in replay.stderr.readline()
        began = time.monotonic()
        assert [labels.seq for labels in subscribe(endpoint, timeout=60)] == [3, 4, 5, 6]
        assert time.monotonic() - began > 0.99


def test_a_loop_goes_round_without_a_loss_and_ends_its_stream_when_stopped(clip):
    endpoint = free_endpoint()
    with (
        running("replay", clip[0], "--publish", endpoint, "--wait-for", 1, "--loop", "--start", 0.3) as replay,
        closing(subscribe(endpoint, timeout=60)) as stream,
    ):
        assert [next(stream).seq for _ in range(7)] == [9, 10, 11, 9, 10, 11, 9]
        replay.send_signal(signal.SIGINT)
        assert {labels.seq for labels in stream} <= {9, 10, 11}
        assert (replay.wait(), stream.missed, stream.restarts) == (0, 0, 0)


def test_replay_makes_previews_for_a_viewer(clip):
    endpoint = free_endpoint()
    with (
        running("replay", clip[0], "--publish", endpoint, "--loop"),
        zmq.Context() as context,
        context.socket(zmq.SUB) as viewer,
    ):
        viewer.connect(endpoint)
        viewer.subscribe(topics.preview("camera"))
        assert viewer.poll(60_000)
        preview = wire.decode(viewer.recv_multipart()).message
    with RecordingReader(clip[0]) as recording:
        entry = list(recording.entries())[preview.labels.seq]
    assert cv2.PSNR(cv2.imdecode(np.frombuffer(preview.jpeg, np.uint8), cv2.IMREAD_COLOR), entry.frame().image) > 30


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--start", 9), "past the end"),
        (("--start", 0.3, "--end", 0.1), "after the end"),
        (("--start", 0.11, "--end", 0.12), "no frame"),
        (("--rate", "nan"), "0 or more"),
    ],
)
def test_replay_refuses_an_empty_span_or_a_bad_rate(clip, options, cause):
    assert cause in refusal("replay", clip[0], "--publish", free_endpoint(), *options)


@pytest.mark.parametrize("command", ["run", "replay", "info"])
def test_what_is_no_recording_is_refused(tmp_path, command):
    (tmp_path / "notes.mcap").write_text("not MCAP")
    assert "is not a recording" in refusal(command, tmp_path / "notes.mcap")


def test_the_documented_example_reads_a_frame_with_no_code_of_ours(clip, scene_set, tmp_path):
    code = doc_examples.block("docs/recording.md", "python", "make_reader", {"walk.mcap": clip[0]})
    assert "sfg_stream" not in code
    doc_examples.run(f"{code}\nnp.save('last.npy', image)", "python", tmp_path)
    assert np.array_equal(np.load(tmp_path / "last.npy"), cv2.imread(str(scene_set / "images" / "00011.jpg")))


def test_the_documented_reader_example(clip, tmp_path):
    code = doc_examples.block(
        "docs/recording.md", "python", "RecordingReader", {"walk.mcap": clip[0], "start=10": "start=0.3"}
    )
    assert len(doc_examples.run(code, "python", tmp_path).splitlines()) == 3
