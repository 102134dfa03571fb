"""Previews, and the viewer's server without a browser."""

import base64
import json
import signal
import socket
import urllib.error
import urllib.request
from contextlib import closing
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import zmq

from browsing import viewing
from sfg_stream import topics, wire
from sfg_stream.bus.outlet import Outlet
from sfg_stream.bus.transport import Transport
from sfg_stream.runtime.metronome import Metronome
from sfg_stream.viewer.guard import refusal as guard_refusal
from sfg_stream.viewer.history import History
from stream_servers import MjpegServer
from support import free_endpoint, read_labels, refusal, running, sfg, wait_until

pytestmark = pytest.mark.usefixtures("compiled_kernels")


def ask(url, question=None, **headers):
    """The status, and the body."""
    body = question if question is None or isinstance(question, bytes) else json.dumps(question).encode()
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            urllib.request.Request(url, body, headers)
        ) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


def frame_after(address, position):
    return json.loads(ask(f"{address}frame", {"source": "camera", "direction": "after", "position": position})[1])


def sliding_square(index, scale=1):
    """Frames that each tell where their own contour must be."""
    image = np.zeros((120 * scale, 400 * scale, 3), np.uint8)
    image[40 * scale : 80 * scale, (20 + 10 * index) * scale : (60 + 10 * index) * scale] = 255
    return image


def assert_in_step(jpeg, points, width):
    picture = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)
    left_edge = np.flatnonzero(picture.max(axis=0) > 128)[0] * width / picture.shape[1]
    assert abs(np.reshape(points, (-1, 2))[:, 0].min() - left_edge) < width / 100


@pytest.fixture(scope="module")
def idle_viewer():
    with viewing("view", free_endpoint()) as (process, address):
        yield address
        process.terminate()
        assert process.wait() == 0
        assert process.stderr.read() == ""


def test_other_hosts_and_origins_are_refused(idle_viewer):
    for path, question in (("", None), ("page/main.js", None), ("status", {})):
        url = idle_viewer + path
        assert ask(url, question, Origin=idle_viewer.rstrip("/"))[0] == 200
        assert ask(url, question, Host="localhost:9000")[0] == 200
        assert ask(url, question, Host="other.example")[0] == 403
        for origin in ("http://other.example", "null", "http://127.0.0.1:1"):
            assert ask(url, question, Origin=origin)[0] == 403
    assert ask(f"{idle_viewer}status")[0] == 405
    assert ask(f"{idle_viewer}page/..%2Fserver.py")[0] in (403, 404)


@pytest.mark.parametrize(
    ("host", "listening_on", "allowed"),
    [
        ("[::1]:8765", "::1", True),
        ("192.0.2.7:8765", "0.0.0.0", True),
        ("robot.example:8765", "robot.example", True),
        ("192.0.2.7:8765", "127.0.0.1", False),
        ("robot.example:8765", "0.0.0.0", False),
        ("127.0.0.1.other.example", "0.0.0.0", False),
        ("", "127.0.0.1", False),
    ],
)
def test_only_names_that_no_other_site_can_have_are_answered(host, listening_on, allowed):
    assert (guard_refusal(host, None, listening_on) is None) == allowed


def test_bad_questions_are_refused_and_a_contour_without_room_has_no_patches(idle_viewer):
    jpeg = base64.b64encode(cv2.imencode(".jpg", sliding_square(0))[1]).decode()
    good = {"jpeg": jpeg, "analysis": {}, "size": [400, 120], "points": [[60, 40], [60, 80]], "closed": False}
    good |= {"near": [0, 0], "view_size": [400, 120]}
    assert json.loads(ask(f"{idle_viewer}patches", good)[1])["position"] == [60, 42]
    for points in ([[1, 1], [1, 50]], [[60, 60]]):
        assert ask(f"{idle_viewer}patches", good | {"points": points}) == (200, b"null")
    changes = {"jpeg": "AAAA", "points": [[0, 0], [1e30, 0]], "size": [0, 0], "analysis": {"patch_size": 4}}
    for bad in (b"{", {}, *(good | {key: value} for key, value in changes.items())):
        assert ask(f"{idle_viewer}patches", bad)[0] == 400


def test_a_wrong_target_or_a_taken_port_gets_one_line(scene_set):
    assert "neither a file nor an endpoint" in refusal("view", "localhost:5555")
    assert "not a recording" in refusal("view", scene_set / "images" / "00000.jpg")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = f"nodes.viewer.port={taken.getsockname()[1]}"
        assert "already in use" in refusal("run", scene_set / "images", "--preset", "paper", "--view", "--set", port)


def test_previews_are_asked_for_only_while_a_page_asks():
    endpoint, topic = free_endpoint(), topics.preview("camera")
    with closing(Transport()) as transport, viewing("view", endpoint) as (_, address):
        outlet = Outlet(transport, endpoint, ["camera"], 0, ["camera"], lambda: False)
        wait_until(lambda: outlet.serve() or json.loads(ask(f"{address}status", {})[1])["sources"])
        assert not outlet.wants(topic)
        wait_until(lambda: frame_after(address, 0) or outlet.serve() or outlet.wants(topic))
        wait_until(lambda: outlet.serve() or not outlet.wants(topic))


def test_previews_are_reduced_and_hold_their_own_labels():
    endpoint, frames = free_endpoint(), [sliding_square(index, scale=5) for index in range(30)]
    arguments = "--preset", "paper", "--set", "contours.max_pixels=48000", "--publish", endpoint
    with MjpegServer(frames) as camera, running("run", camera.url, *arguments), closing(Transport()) as transport:
        subscription = transport.connect(zmq.SUB, [endpoint], {zmq.RCVTIMEO: 60_000})
        subscription.subscribe(topics.preview("camera"))
        for _ in range(10):
            topic, body = subscription.recv_multipart()
            preview = wire.decode([topic, body]).message
            assert cv2.imdecode(np.frombuffer(preview.jpeg, np.uint8), cv2.IMREAD_GRAYSCALE).shape == (424, 1414)
            assert preview.view_size == (400, 120)
            assert preview.analysis == {"patch_size": 16, "band": [3, 8], "window": "hamming"}
            assert_in_step(preview.jpeg, preview.labels.contours.points, 2000)


@pytest.fixture(scope="module")
def squares(tmp_path_factory):
    folder = tmp_path_factory.mktemp("squares")
    for index in range(300):
        cv2.imwrite(str(folder / f"{index:03}.png"), sliding_square(index % 30))
    return folder


def test_a_frozen_viewer_process_holds_up_no_file_run(squares, tmp_path):
    out, endpoint = tmp_path / "labels.jsonl", free_endpoint()
    options = "--out", out, "--publish", endpoint, "--wait-for", 1, "--set", "nodes.viewer.placement=process"
    with viewing("run", squares, *options) as (process, address):
        (viewer,) = process.children()
        wait_until(lambda: json.loads(ask(f"{address}status", {})[1])["sources"])
        # The request leaves its subscription standing for the moment that the signal takes.
        assert frame_after(address, 0) is None
        viewer.send_signal(signal.SIGSTOP)
        try:
            echoed = sfg("topic", "echo", endpoint).stdout
            assert process.wait(60) == 0
            assert not viewer.is_running()
        finally:
            if viewer.is_running():
                viewer.kill()
    assert len(echoed.splitlines()) == len(read_labels(out)) == 300


@pytest.mark.parametrize("node", ["previews", "gateway"])
def test_playback_shows_a_file_from_its_start_in_step(squares, node):
    with viewing("run", squares, "--fps", 2, "--set", f"nodes.{node}.playback=true") as (_, address):
        frame = wait_until(lambda: frame_after(address, -1))
        assert frame["seq"] == 0
        for _ in range(2):
            frame = wait_until(lambda: frame_after(address, frame["position"]))  # noqa: B023
            assert_in_step(base64.b64decode(frame["jpeg"]), frame["contours"]["points"], 400)


def test_one_viewer_follows_an_encrypted_replay_and_its_restart(scene_set, tmp_path):
    endpoint, recording, keys = free_endpoint(), tmp_path / "run.mcap", tmp_path / "keys"
    sfg("keygen", keys, "laptop")
    sfg("run", scene_set / "images", "--preset", "paper", "--edges", scene_set / "edges", "--record", recording)
    replay, runs = ("replay", recording, "--loop", "--publish", endpoint, "--keys", keys / "graph.key"), [""]
    with viewing("view", endpoint, "--keys", keys / "laptop.key") as (_, address):
        for start, end in ((0, 0.1), (0.3, 1)):
            with running(*replay, "--start", start, "--end", end):
                runs.append(wait_until(lambda: {json.loads(ask(f"{address}status", {})[1])["run"]} - {*runs}).pop())
                frame = wait_until(lambda: frame_after(address, -1))
                assert frame["seq"] >= 30 * start
                assert frame["contours"]["origin"] and frame["seq"] <= 30 * end
                if start:
                    assert "is encrypted" in refusal("topic", "list", endpoint)


def test_the_history_is_bounded_and_its_positions_rise_through_a_loop():
    history = History()
    for seq in (5, 6, 9, 5, 6):
        history.add(SimpleNamespace(labels=SimpleNamespace(seq=seq)), 20_000_000)
    assert history.span == (9, 11)
    assert [history.after(at).preview.labels.seq for at in (-1, 9, 10)] == [9, 5, 6]
    assert history.before(11).position == 10
    assert history.after(11) is history.before(9) is None


def test_a_scripted_run_waits_for_no_page_and_says_what_to_do(scene_set):
    with viewing("run", scene_set / "images") as (process, _):
        assert "ended before the page was opened" in process.stderr.read()
        assert process.wait() == 0


def test_the_metronome_follows_stamps_but_not_long_gaps():
    metronome = Metronome(longest_gap=2)
    assert np.diff([metronome.due_at(at) for at in (7, 8, 9.5, 900)]) == pytest.approx([1, 1.5, 2])
