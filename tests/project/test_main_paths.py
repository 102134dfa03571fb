"""Each main path once, as a user takes it. .ci/main-paths runs these on the oldest and the newest versions."""

import re
import signal
from itertools import islice

import av
import cv2
import pytest

from sfg_stream import Labeler, read_labels, subscribe
from stream_servers import RtspServer, needs_rtsp
from support import free_endpoint, running, sfg

FRAMES = 12


def decoded(video):
    with av.open(str(video)) as container:
        return [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]


def as_dicts(stream):
    return [labels.to_dict() for labels in stream]


@pytest.fixture(scope="module")
def first_run(scene_set, tmp_path_factory):
    """A folder with a video, and the labels, overlay and recording of one run on it."""
    folder = tmp_path_factory.mktemp("main")
    with av.open(str(folder / "clip.mp4"), "w") as container:
        stream = container.add_stream("libx264", 30, width=320, height=240)
        for path in sorted((scene_set / "images").iterdir()):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(cv2.imread(str(path)), format="bgr24")))
        container.mux(stream.encode())
    sfg("run", "clip.mp4", "--overlay", "drawn.mp4", "--out", "labels.jsonl", "--record", "run.mcap", cwd=folder)
    return folder


def test_a_video_gives_labels_and_an_overlay(first_run):
    assert [len(labels.contours) > 0 for labels in read_labels(first_run / "labels.jsonl")] == [True] * FRAMES
    plain, drawn = decoded(first_run / "clip.mp4"), decoded(first_run / "drawn.mp4")
    assert len(drawn) == FRAMES and (cv2.absdiff(plain[-1], drawn[-1]) > 50).mean() > 0.01


def test_a_recording_labelled_again_in_processes_gives_the_same_labels(first_run):
    sfg("run", "run.mcap", "--out", "again.jsonl", "--set", "placement=process", cwd=first_run)
    assert (first_run / "again.jsonl").read_bytes() == (first_run / "labels.jsonl").read_bytes()


def test_a_replay_reaches_a_subscriber(first_run):
    endpoint = free_endpoint()
    with running("replay", first_run / "run.mcap", "--publish", endpoint, "--wait-for", 1) as replay:
        with subscribe(endpoint, timeout=60) as subscriber:
            assert as_dicts(subscriber) == as_dicts(read_labels(first_run / "labels.jsonl"))
        assert replay.wait() == 0


def test_images_give_the_labels_of_a_labeler(first_run, tmp_path):
    (tmp_path / "images").mkdir()
    frames = decoded(first_run / "clip.mp4")[:2]
    for index, frame in enumerate(frames):
        cv2.imwrite(str(tmp_path / "images" / f"{index}.png"), frame)
    sfg("run", "images", "--overlay", "drawn", "--out", "labels.jsonl", cwd=tmp_path)
    written, called = as_dicts(read_labels(tmp_path / "labels.jsonl")), as_dicts(map(Labeler(), frames))
    assert [line["contours"] for line in written] == [line["contours"] for line in called]
    assert len(list((tmp_path / "drawn").glob("[!.]*"))) == 2


@needs_rtsp
@pytest.mark.usefixtures("first_run")
def test_an_rtsp_stream_reaches_a_subscriber(tmp_path):
    endpoint = free_endpoint()
    with RtspServer(tmp_path, fps=10) as camera, running("run", camera.url, "--publish", endpoint) as run:
        with subscribe(endpoint, timeout=60) as subscriber:
            assert [len(labels.contours) > 0 for labels in islice(subscriber, 3)] == [True] * 3
        run.send_signal(signal.SIGINT)
        errors = run.communicate()[1]
    assert run.returncode == 0, errors


def test_the_demo_scores_well_and_writes_its_video(tmp_path):
    accuracy = re.search(r"accuracy ([\d.]+)%", sfg("demo", "--frames", 4, cwd=tmp_path).stdout)[1]
    assert float(accuracy) > 80
    assert len(decoded(tmp_path / "sfg-demo.mp4")) == 4
