"""Streams and cameras through the real command: fresh labels, outages, signals and passwords."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice, pairwise
from pathlib import Path

import cv2
import numpy as np
import pytest

from fake_camera import moving_disc
from sfg_plugins.sources.camera import Camera
from sfg_plugins.sources.stream import Stream
from sfg_stream import FrameSender, subscribe
from sfg_stream.errors import InputError, SourceLost
from sfg_stream.plugin import Capture
from sfg_stream.recording.reader import RecordingReader
from sfg_stream.text.redaction import redact
from stream_servers import MjpegServer, RtspServer, needs_rtsp
from support import free_endpoint, free_port, read_labels, refusal, running, wait_until

pytestmark = pytest.mark.usefixtures("compiled_kernels")

SLOW_CUE = """
import os, time
import numpy as np

class Slow:
    def __call__(self, samples):
        seconds = os.environ["CUE_SECONDS"].split()
        time.sleep(float(seconds[samples.view.header.seq % len(seconds)]))
        return np.zeros(len(samples), np.float32)
"""


class Watch:
    """A running graph, with what it has published and said so far."""

    def __init__(self, process, endpoint):
        self.process, self.labels, self.lines = process, [], []
        self._reader = threading.Thread(target=lambda: self.lines.extend(process.stderr), daemon=True)
        self._reader.start()
        threading.Thread(target=self._follow, args=(endpoint,), daemon=True).start()

    def _follow(self, endpoint):
        for labels in subscribe(endpoint):
            self.labels.append(labels)

    def wait_for_labels(self, count=5):
        target = len(self.labels) + count
        wait_until(lambda: len(self.labels) >= target or self.process.poll() is not None)
        assert self.process.poll() is None, self.lines

    def said(self, text):
        return sum(text in line for line in self.lines)

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        assert self.process.wait(30) == 0, self.lines
        self._reader.join()
        assert all(line.startswith("sfg: ") for line in self.lines), self.lines


@contextmanager
def watching(*arguments, **options):
    endpoint = free_endpoint()
    with running("run", *arguments, "--preset", "paper", "--publish", endpoint, "--wait-for", 1, **options) as process:
        yield Watch(process, endpoint)


@pytest.fixture(params=["mjpeg", pytest.param("rtsp", marks=needs_rtsp)])
def server(request, tmp_path):
    with (
        MjpegServer(login="me:s3c@r/e#t") if request.param == "mjpeg" else RtspServer(tmp_path, login="me:s3c!t") as it
    ):
        yield it


def test_outages_are_reported_once_and_mended_and_no_password_shows(server, tmp_path):
    outputs = ("--out", tmp_path / "out.jsonl", "--record", tmp_path / "out.mcap")
    with watching(server.url, "--set", "source.timeout=1", *outputs) as graph:
        graph.wait_for_labels()
        for outages, fault in enumerate((server.freeze, server.vanish), 1):
            fault()
            wait_until(lambda outages=outages: graph.said("reconnecting") == outages)
            resumed_at = time.time()
            server.resume()
            wait_until(lambda since=resumed_at: graph.labels[-1].stamp.seconds > since)
            assert next(labels for labels in graph.labels if labels.stamp.seconds > resumed_at).reset
        graph.stop()
    assert graph.said("reconnecting") == graph.said("reconnected") == 2
    assert all(a.seq < b.seq and a.stamp < b.stamp for a, b in pairwise(graph.labels))
    assert graph.said("me:***@127.0.0.1")
    with RecordingReader(tmp_path / "out.mcap") as recording:
        assert "s3c" not in "".join((*graph.lines, (tmp_path / "out.jsonl").read_text(), str(recording.config)))


def test_a_wrong_password_is_one_line_without_it(server):
    line = refusal("run", server.url.replace("s3c", "wr0ng"), "--preset", "paper")
    assert "401" in line
    assert "wr0ng" not in line


def test_reconnecting_backs_off():
    with MjpegServer() as server, watching(server.url) as graph:
        graph.wait_for_labels()
        server.login = "locked:out"
        server.vanish()
        server.resume()
        locked_at, before = time.monotonic(), server.connections
        # An attempt is two requests, without the password and with it.
        wait_until(lambda: server.connections >= before + 6)
        assert time.monotonic() - locked_at > 1
        graph.stop(signal.SIGTERM)
    assert graph.said("reconnecting") == 1


def test_a_signal_ends_the_run_while_a_read_is_blocked(tmp_path):
    out = tmp_path / "out.jsonl"
    with MjpegServer() as server, watching(server.url, "--set", "source.timeout=600", "--out", out) as graph:
        graph.wait_for_labels()
        server.freeze()
        graph.stop(signal.SIGTERM)
    assert graph.said(f"labelled {len(read_labels(out))} frames")


def test_a_signal_ends_the_run_while_the_opening_is_blocked():
    with MjpegServer() as server:
        server.freeze()
        with watching(server.url, "--set", "source.open_timeout=600") as graph:
            wait_until(lambda: server.connections)
            graph.stop()


def test_a_stream_that_cant_be_opened_says_why(tmp_path):
    with pytest.raises(InputError, match="Connection refused"):
        Stream(f"rtsp://127.0.0.1:{free_port()}/a")
    with MjpegServer() as server:
        with pytest.raises(InputError, match="404"):
            Stream(server.url + "s")
        server.freeze()
        with pytest.raises(InputError, match=r"no answer in 0\.2 s"):
            Stream(server.url, open_timeout=0.2)
    cv2.imwrite(str(tmp_path / "snapshot.jpg"), moving_disc(1)[0])
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as files:
        threading.Thread(target=files.serve_forever, args=(0.02,), daemon=True).start()
        for page, cause in (("", "doesn't send video"), ("snapshot.jpg", "is a file, not a live stream")):
            with pytest.raises(InputError, match=cause):
                Stream(f"http://127.0.0.1:{files.server_port}/{page}")
        files.shutdown()


@pytest.mark.parametrize("content_length", [True, False])
def test_a_stream_outlives_a_garbled_frame_and_a_change_of_size(content_length):
    frames = [*moving_disc(3), b"\xff\xd8 no picture \xff\xd9", *moving_disc(3, 160, 120)]
    with MjpegServer(frames, 50, content_length=content_length) as server, closing(Stream(server.url)) as stream:
        seen = set()
        for result in islice(stream.frames(), 500):
            seen.add(result.image.shape if isinstance(result, Capture) else "garbled")
            if len(seen) == 3:
                break
    assert seen == {(240, 320, 3), (120, 160, 3), "garbled"}


def test_a_stream_of_nothing_but_garbage_counts_as_lost():
    with MjpegServer() as server, closing(Stream(server.url, timeout=0.3)) as stream:
        frames = stream.frames()
        next(frames)
        server.jpegs = [b"\xff\xd8 no picture \xff\xd9"] * len(server.jpegs)
        with pytest.raises(SourceLost, match="sent no picture"):
            list(frames)


def test_a_slow_reader_gets_the_newest_frame_and_not_a_backlog(server):
    with closing(Stream(server.url)) as stream:
        frames = stream.frames()
        first = next(frames)
        wait_until(lambda: stream._waiting and stream._waiting[-1].number >= first.seq + 15)
        assert next(frames).seq >= first.seq + 15


@pytest.fixture
def slow_cue(install_plugin):
    """The environment in which a cue named `slow` takes the given seconds, each for one frame in turn."""
    install_plugin(SLOW_CUE, cues={"slow": "Slow"})
    return lambda seconds: os.environ | {"CUE_SECONDS": seconds}


def test_under_overload_work_is_shed_then_frames_and_labels_stay_fresh(slow_cue):
    with (
        MjpegServer(fps=50) as server,
        watching(server.url, "--set", "cues.slow.weight=1", env=slow_cue(".1")) as graph,
    ):
        wait_until(lambda: sum(labels.shed == 2 for labels in graph.labels) > 10)
        graph.stop()
    levels = [labels.shed for labels in graph.labels]
    assert levels == sorted(levels)
    # A queue anywhere would show as consecutive frames. Instead, all that came during the work are skipped.
    assert np.median(np.diff([labels.seq for labels in graph.labels[-10:]])) >= 3
    assert graph.said("can't keep up") == 2
    assert graph.said("dropped")


def test_a_slow_frame_whose_labels_came_is_not_taken_for_lost(slow_cue):
    source = f"push://127.0.0.1:{free_port()}"
    with watching(source, "--set", "cues.slow.weight=1", env=slow_cue("0 .61")) as graph, FrameSender(source) as sender:
        for sent, frame in enumerate(moving_disc()[:7], 1):
            sender.send(frame)
            wait_until(lambda sent=sent: len(graph.labels) == sent)
    assert [labels.reset for labels in graph.labels] == [True] + [False] * 6


def test_live_and_file_sources_share_a_graph(scene_set, tmp_path):
    with MjpegServer() as large, MjpegServer(moving_disc(30, 160, 120)) as small:
        sources = {"large": large.url, "small": small.url, "clip": scene_set / "images"}
        (config := tmp_path / "graph.yaml").write_text(
            "sources:\n" + "".join(f"  {name}: {{uri: '{uri}'}}\n" for name, uri in sources.items())
        )
        with watching("--config", config) as graph:

            def of(source):
                return [labels for labels in graph.labels if labels.source == source]

            wait_until(lambda: len(of("clip")) == 12 and of("small"))
            small.vanish()
            wait_until(lambda: graph.said("small: http"))
            graph.wait_for_labels(10)
            wait_until(lambda: of("large")[-1].contours.age.max() > 0)
            graph.stop()
    assert [labels.seq for labels in of("clip")] == list(range(12))
    assert {labels.size for labels in of("small")} == {(160, 120)}
    assert {labels.size for labels in of("large")} == {(320, 240)}


@pytest.fixture
def webcam(tmp_path):
    """The device file of an emulated V4L2 camera, and the environment in which it works."""
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("the emulated camera needs Linux and a C compiler")
    library, device = tmp_path / "camera.so", tmp_path / "video0"
    source = Path(__file__).with_name("emulated_camera.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    device.write_bytes(bytes(4 * 640 * 480 * 2))
    return device, os.environ | {"LD_PRELOAD": str(library), "CAMERA_FILE": str(device)}


def camera_settings(**settings):
    return [f"--set=source.{key}={value}" for key, value in {"kind": "camera", **settings}.items()]


def test_a_camera_takes_its_settings_and_survives_being_unplugged(webcam, tmp_path):
    device, env = webcam
    settings = camera_settings(width=320, height=240, frame_rate=15, pixel_format="grey", exposure=60)
    with watching(device, *settings, "--record", tmp_path / "a.mcap", env=env) as graph:
        graph.wait_for_labels()
        away = device.rename(tmp_path / "away")
        wait_until(lambda: graph.said("stopped giving frames"))
        away.rename(device)
        wait_until(lambda: graph.said("reconnected"))
        graph.wait_for_labels()
        graph.stop()
    assert not graph.said("didn't take")
    assert all(b.stamp.seconds - a.stamp.seconds > 1 / 16 for a, b in pairwise(graph.labels))
    with RecordingReader(tmp_path / "a.mcap") as recording:
        for entry in recording.entries():
            assert np.array_equal(entry.frame().image, np.full((240, 320, 3), 60))


def test_a_camera_says_which_settings_it_didnt_take(webcam):
    device, env = webcam
    settings = camera_settings(width=1920, height=480, frame_rate=60, pixel_format="MJPG", exposure=900)
    with watching(device, *settings, env=env) as graph:
        graph.wait_for_labels()
        graph.stop()
    assert [line.strip().partition("didn't take ")[2] for line in graph.lines if "didn't take" in line] == [
        "pixel_format MJPG, and uses YUYV",
        "width 1920, and uses 640",
        "frame_rate 60, and uses 30",
        "exposure 900, and uses 200",
    ]


def test_a_folder_named_by_a_number_is_no_camera(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Camera.accepts("0001")
    (tmp_path / "0001").mkdir()
    assert not Camera.accepts("0001")


def test_a_missing_camera_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="can't open the camera"):
        Camera(str(tmp_path / "video0"))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("rtsp://admin:p@s/s#1? 2@cam:554/a", "rtsp://admin:***@cam:554/a"),
        ("rtsp://me@example.org:pw@cam/a", "rtsp://me@example.org:***@cam/a"),
        ("https://abc123@cam/a", "https://***@cam/a"),
        (
            "http://cam/v.cgi?user=a&pwd=b&access_token=c&size=2",
            "http://cam/v.cgi?user=a&pwd=***&access_token=***&size=2",
        ),
        ("rtsp://cam/user=a_password=b_channel=1", "rtsp://cam/user=a_password=***"),
        ("rtsp://a:1@x/ and rtsp://b:2@y/ failed", "rtsp://a:***@x/ and rtsp://b:***@y/ failed"),
        ("tcp://127.0.0.1:5555 is in use", "tcp://127.0.0.1:5555 is in use"),
        ("photos/key=a@2x.png", "photos/key=a@2x.png"),
    ],
)
def test_redaction(text, shown):
    assert redact(text) == redact(shown) == shown
