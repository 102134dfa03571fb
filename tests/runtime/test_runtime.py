"""Whole graphs, run by the real command: placements, failures, signals and restarts."""

import os
import signal
import socket
import tempfile
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path

import av
import cv2
import pytest
import zmq

from bus_support import PAPER, TOPIC, example_config, finish, make_labels, plain_seqs, plain_socket
from doc_examples import block, started
from doc_examples import run as run_example
from fake_camera import moving_disc, write_clip
from sfg_stream import Labeler, StreamFailed, subscribe, wire
from sfg_stream.bus.transport import Transport
from sfg_stream.config import load_config
from sfg_stream.errors import InputError
from sfg_stream.messages import Diagnostics, EndOfStream
from sfg_stream.messages.labels import Labels
from sfg_stream.recording.reader import RecordingReader
from sfg_stream.runtime.graph import STAGES, Graph
from stream_servers import MjpegServer
from support import free_endpoint, free_ports, read_labels, refusal, running, sfg, wait_until
from watching import is_gone, line_count, node_processes

pytestmark = pytest.mark.usefixtures("compiled_kernels")

FAULTY_CUE = """
import os, sys
import numpy as np

class Faulty:
    def __init__(self, how: str):
        self.how = how

    def __call__(self, samples):
        if samples.view.header.seq == 5:
            {"raise": lambda: 1 / 0, "exit": lambda: sys.exit("gave up"), "crash": os.abort}[self.how]()
        return np.zeros(len(samples))
"""


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clip") / "clip.avi", 40, 320, 240)


@pytest.fixture(scope="module")
def long_clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clip") / "long.avi", 3000)


@pytest.fixture(scope="module")
def expected(clip, tmp_path_factory):
    """The labels file from the default placement."""
    folder = tmp_path_factory.mktemp("threads")
    config = example_config("threads", folder, {"tcp://127.0.0.1:5555": free_endpoint()})
    sfg("run", clip, *PAPER, "--config", config, cwd=folder)
    assert [len(line["contours"]) > 0 for line in read_labels(folder / "labels.jsonl")] == [True] * 40
    return (folder / "labels.jsonl").read_bytes()


@pytest.fixture
def temp_folder():
    """Where the command is told to keep temporary files. It has to leave none."""
    with tempfile.TemporaryDirectory() as folder:
        yield {"env": os.environ | {"TMPDIR": folder}}
        assert not list(Path(folder).glob("sfg-*"))


def in_processes(*names):
    return [f"--set=nodes.{name}.placement=process" for name in names]


def test_processes_give_the_same_labels_to_the_file_and_to_subscribers(clip, expected, tmp_path, temp_folder):
    endpoint = free_endpoint()
    (tmp_path / "numpy.py").write_text("raise SystemExit('a file in the working folder was imported')")
    config = example_config("processes", tmp_path, {"tcp://127.0.0.1:5555": endpoint})
    with (
        running("run", clip, *PAPER, "--config", config, "--wait-for", 2, cwd=tmp_path, **temp_folder) as run,
        subscribe(endpoint, timeout=90) as subscriber,
        plain_socket(endpoint, "/", queue=1) as plain,
    ):
        assert list(plain_seqs(plain)) == list(range(40))
        assert b"".join(map(Labels.to_line, subscriber)) == expected
        finish(run)
    assert (tmp_path / "labels.jsonl").read_bytes() == expected


def test_threads_processes_and_a_node_started_alone_can_be_mixed(clip, expected, tmp_path):
    shared = (*PAPER, f"--set=source.uri={clip}", f"--set=out={tmp_path}/out", f"--set=base_port={free_ports()}")
    shared += ("--set=nodes.cues.placement=external", *in_processes("contours"))
    with running("node", "cues", *shared) as alone:
        sfg("run", *shared)
        assert "cues handled 40 frames" in finish(alone)
    assert (tmp_path / "out").read_bytes() == expected


@pytest.mark.parametrize("alone", ["ingest", "cues"])
def test_a_command_sums_up_only_the_nodes_that_it_ran(alone, tmp_path):
    # So short that the last report heard from the other command's nodes is from before their first frame.
    clip = write_clip(tmp_path / "clip.avi", 2)
    shared = (*PAPER, f"--set=source.uri={clip}", f"--set=base_port={free_ports()}")
    shared += (f"--set=nodes.{alone}.placement=external", f"--set=overlay={tmp_path}/overlay")
    with running("node", alone, *shared) as node, running("run", *shared) as rest:
        assert "labelled 2 frames" in finish(rest)
        assert f"{alone} handled 2 frames" in finish(node)


def test_nodes_started_alone_in_any_order_give_the_same_labels(clip, expected, tmp_path):
    config = example_config("nodes-alone", tmp_path, {"video.mp4": clip, "5600": free_ports()})
    nodes = []
    with ExitStack() as stack:
        # The source and the end come first, then the middle, and the one that follows the source last of all.
        for wave in (("ingest", "writer"), ("aggregator", "sampler", "cues"), ("contours",)):
            wait_until(lambda: all(node.net_connections() for node in nodes))
            for name in wave:
                nodes.append(stack.enter_context(running("node", name, *PAPER, "--config", config, cwd=tmp_path)))
        for node in nodes:
            finish(node)
    assert (tmp_path / "labels.jsonl").read_bytes() == expected


def test_labeler_gives_the_same_labels_as_a_graph(scene_set, tmp_path):
    sfg("run", scene_set / "images", *PAPER, "--out", tmp_path / "out")
    labeler = Labeler(preset="paper")
    lines = [
        Labels.to_line(labeler(cv2.imread(str(path)), name=path.name)) for path in sorted(scene_set.glob("images/*"))
    ]
    assert b"".join(lines) == (tmp_path / "out").read_bytes()


def test_several_cameras_have_their_own_topics_and_state(tmp_path):
    endpoint = free_endpoint()
    with MjpegServer(moving_disc(30, 96, 72)) as front, MjpegServer(moving_disc(30, 128, 96)) as rear:
        addresses = {"rtsp://front.local/stream": front.url, "http://rear.local/video": rear.url}
        config = example_config("cameras", tmp_path, addresses | {"tcp://127.0.0.1:5555": endpoint})
        with running("run", *PAPER, "--config", config) as run, subscribe(endpoint, timeout=60) as both:
            for source, width in (("front", 96), ("rear", 128)):
                for labels in subscribe(endpoint, timeout=60, source=source):
                    assert (labels.source, labels.width) == (source, width)
                    if labels.contours.age.max() >= 9:
                        break
                else:
                    pytest.fail(f"{source} ended before a contour had lasted ten frames")
            run.terminate()
            assert {labels.source for labels in both} == {"front", "rear"}
            finish(run)


def test_a_file_beside_a_camera_still_loses_nothing(long_clip, tmp_path):
    endpoint = free_endpoint()
    with MjpegServer(moving_disc(30, 96, 72)) as camera:
        sources = (f"--set=sources.file.uri={long_clip}", f"--set=sources.live.uri={camera.url}")
        outputs = ("--publish", endpoint, "--wait-for", 1, "--out", tmp_path / "out")
        with running("run", *PAPER, *sources, *outputs), subscribe(endpoint, timeout=60, source="file") as subscriber:
            # By now a subscriber that was not waited for would have lost some.
            wait_until(lambda: subscriber.publisher_alive and _count_of("file", tmp_path / "out") > 300)
            assert [labels.seq for labels in islice(subscriber, 400)] == list(range(400))


def _count_of(source, path):
    return path.read_bytes().count(f'"source":"{source}"'.encode()) if path.exists() else 0


@pytest.mark.parametrize(
    ("how", "placement", "cause"),
    [
        ("exit", "thread", "SystemExit: gave up"),
        ("raise", "process", "ZeroDivisionError: division by zero"),
        ("crash", "process", "killed by SIGABRT"),
    ],
)
def test_a_failing_node_ends_the_run_with_its_name_and_the_cause(
    clip, tmp_path, install_plugin, temp_folder, how, placement, cause
):
    install_plugin(FAULTY_CUE, cues={"faulty": "Faulty"})
    endpoint = free_endpoint()
    options = (f"--set=cues.faulty.how={how}", f"--set=nodes.cues.placement={placement}", "--out=out")
    with running(
        "run", clip, *PAPER, *options, "--publish", endpoint, "--wait-for", 1, cwd=tmp_path, **temp_folder
    ) as run:
        with pytest.raises(StreamFailed):
            list(subscribe(endpoint, timeout=60))
        assert finish(run, 1).splitlines()[-1] == f"sfg: cues: {cause}"
    assert how == "crash" or [line["seq"] for line in read_labels(tmp_path / "out")] == list(range(5))


def test_the_frames_before_a_bad_input_reach_every_output(scene_set, tmp_path):
    (edges := tmp_path / "edges").mkdir()
    for path in sorted(scene_set.glob("edges/*"))[:9]:
        (edges / path.name).write_bytes(path.read_bytes())
    outputs = ("--out", "out", "--record", "run.mcap", "--overlay", "drawn")
    sfg("run", scene_set / "images", *PAPER, "--edges", edges, *outputs, cwd=tmp_path, status=2)
    with RecordingReader(tmp_path / "run.mcap") as recording:
        assert (line_count(tmp_path / "out"), len(recording), len(list(tmp_path.glob("drawn/*")))) == (9, 9, 9)


def test_a_file_run_fails_loudly_on_both_sides_of_a_node_that_was_started_alone(long_clip, tmp_path):
    shared = (*PAPER, f"--set=source.uri={long_clip}", f"--set=out={tmp_path}/out", f"--set=base_port={free_ports()}")
    shared += ("--set=nodes.cues.placement=external", "--set=nodes.writer.placement=external")
    with (
        running("node", "cues", *shared) as cues,
        running("node", "writer", *shared) as writer,
        running("run", *shared) as run,
    ):
        wait_until(lambda: line_count(tmp_path / "out"))
        cues.kill()
        assert "'cues'" in finish(run, 1)
        finish(writer, 1)
    written = read_labels(tmp_path / "out")
    assert [line["seq"] for line in written] == list(range(len(written)))


@pytest.mark.parametrize(
    ("number", "whom", "processes"),
    [
        (signal.SIGINT, "group", ("ingest",)),
        (signal.SIGTERM, "launcher", ()),
        (signal.SIGTERM, "everyone", ("overlay",)),
    ],
)
def test_a_signal_finishes_the_outputs_and_leaves_nothing(long_clip, tmp_path, temp_folder, number, whom, processes):
    endpoint, out, overlay = free_endpoint(), tmp_path / "out", tmp_path / "overlay.mp4"
    options = ("--out", out, "--overlay", overlay, "--publish", endpoint, "--wait-for", 1, *in_processes(*processes))
    with (
        running("run", long_clip, *PAPER, *options, start_new_session=True, **temp_folder) as run,
        subscribe(endpoint, timeout=60) as subscriber,
    ):
        # Far more than the overlay can lag behind.
        wait_until(lambda: line_count(out) > 100)
        children = run.children()
        assert len(children) == len(processes)
        if whom == "group":
            os.killpg(run.pid, number)
        for process in {"group": [], "launcher": [run], "everyone": [run, *children]}[whom]:
            process.send_signal(number)
        received = []
        with pytest.raises(StreamFailed, match="incomplete"):
            received.extend(labels.seq for labels in subscriber)
        assert "stopped" in finish(run, 128 + number)
    assert all(map(is_gone, children))
    written = [line["seq"] for line in read_labels(out)]
    assert written == list(range(len(written)))
    with av.open(overlay) as video:
        drawn = sum(1 for _ in video.decode(video=0))
    # Nodes that are signalled themselves stop at once, each at the frame that it has reached.
    assert drawn > 10 if whom == "everyone" else (drawn, received) == (len(written), written)


@pytest.mark.parametrize("awaited", ["subscriber", "node"])
def test_ctrl_c_ends_a_run_that_is_still_waiting_to_start(clip, tmp_path, awaited):
    endpoint, out = free_endpoint(), tmp_path / "out"
    out.write_text("earlier")
    absent = ["--wait-for=2"] if awaited == "subscriber" else ["--set=nodes.cues.placement=external"]
    options = ("--publish", endpoint, "--out", out, "--overwrite", f"--set=base_port={free_ports()}", *absent)
    with running("run", clip, *PAPER, *options) as run, subscribe(endpoint, timeout=60) as subscriber:
        wait_until(lambda: subscriber.publisher_alive)
        run.send_signal(signal.SIGINT)
        finish(run, 130)
        with pytest.raises(StreamFailed, match="stopped before the end"):
            next(subscriber)
    assert out.read_text() == "earlier"


def test_a_live_graph_outlasts_frozen_subscribers_and_killed_nodes_but_not_its_launcher(tmp_path, temp_folder):
    endpoint, victims = free_endpoint(), ("writer", "aggregator", "gateway")
    options = ("--publish", endpoint, "--wait-for", 2, "--out", tmp_path / "out", *in_processes(*victims))
    with (
        MjpegServer(moving_disc(30, 96, 72)) as camera,
        running("run", camera.url, *PAPER, *options, **temp_folder) as run,
        subscribe(endpoint, timeout=60, latest=True) as subscriber,
        plain_socket(endpoint, "", queue=1),
    ):
        wait_until(lambda: line_count(tmp_path / "out"))
        for name in victims:
            next(subscriber)
            victim = node_processes(run)[name]
            victim.kill()
            wait_until(lambda: node_processes(run).get(name, victim) != victim)  # noqa: B023
            # More than can have been under way.
            assert all(len(labels.contours) for labels in islice(subscriber, 6))
        assert subscriber.restarts == 1
        wait_until(lambda: line_count(tmp_path / "out-restart1"))
        children = run.children()
        run.kill()
        wait_until(lambda: all(map(is_gone, children)))
        errors = run.communicate()[1]
        assert all(f"{name}: killed by SIGKILL; restarting it" in errors for name in victims)
        assert "Traceback" not in errors


def test_a_live_node_counts_and_drops_bad_messages(tmp_path):
    first_port, out = free_ports(), tmp_path / "out"
    settings = {"preset": "paper", "source.uri": f"push://127.0.0.1:{first_port + 9}", "base_port": first_port}
    options = [f"--set={key}={value}" for key, value in (settings | {"out": out}).items()]
    graph = Graph(load_config(settings=settings))
    with running("node", "writer", *options) as writer, closing(Transport()) as transport:
        aggregator = transport.bind(zmq.XPUB, graph.endpoint(graph.nodes["aggregator"]), {zmq.RCVTIMEO: 60_000})
        while not aggregator.recv().startswith(b"\1~writer"):
            pass
        topic, body = wire.encode(TOPIC, make_labels(7), "run", 0)
        wrong_type, end = wire.encode(TOPIC, Diagnostics("cues"), "run", 0), wire.encode(TOPIC, EndOfStream(), "run", 1)
        for parts in ([topic], [topic, body[:-1]], wrong_type, [topic, body], end):
            aggregator.send_multipart(parts)
        assert "writer had 3 errors" in finish(writer)
    assert [line["seq"] for line in read_labels(out)] == [7]


def test_the_documented_subscribers_get_every_frame(clip, tmp_path):
    swap = {"tcp://127.0.0.1:5555": free_endpoint()}
    examples = [block("docs/subscribing.md", "python", each, swap) for each in ("contour.figure", "asyncio")]
    command = block("docs/subscribing.md", "sh", swap=swap | {"video.mp4": f"{clip} --preset paper", "for 1": "for 2"})
    with started(examples[0], "python", tmp_path) as blocking, started(examples[1], "python", tmp_path) as awaiting:
        run_example(command, "sh", tmp_path)
        for job in (blocking, awaiting):
            output, errors = job.communicate()
            assert ([int(line.split()[0]) for line in output.splitlines()], errors) == (list(range(40)), "")


def test_the_documented_watcher_tells_a_lost_camera_from_a_dead_graph(tmp_path):
    endpoint = free_endpoint()
    code = block("docs/reliability.md", "python", swap={"tcp://127.0.0.1:5555": endpoint, "timeout=1": "timeout=0.2"})
    with (
        MjpegServer(moving_disc(30, 96, 72)) as camera,
        started(code, "python", tmp_path, {"PYTHONUNBUFFERED": "1"}) as job,
    ):

        def says(text):
            return any(text in line for line in job.stdout)

        assert says("is down")
        with running("run", camera.url, *PAPER, "--publish", endpoint) as run:
            assert says("restarts 0")
            camera.freeze()
            assert says("has no frames")
            run.terminate()
            finish(run)
        assert job.wait(60) == 0


def test_a_port_in_use_is_refused_and_an_earlier_output_kept(clip, tmp_path):
    (tmp_path / "out").write_text("earlier")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        endpoint = f"tcp://127.0.0.1:{taken.getsockname()[1]}"
        line = refusal("run", clip, *PAPER, "--publish", endpoint, "--out", tmp_path / "out", "--overwrite")
    assert f"can't listen on {endpoint}: Address already in use" in line
    assert (tmp_path / "out").read_text() == "earlier"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"sources.a": False}, "switched off"),
        ({"wait_for": 1}, "--wait-for needs --publish"),
        ({"nodes.cuse": {}}, "did you mean 'cues'"),
        ({"nodes.cues.listen": "tcp://127.0.0.1:7000"}, "no `endpoint`"),
        ({"nodes.cues.endpoint": "tcp://0.0.0.0:7000"}, "nothing can connect to"),
        ({"nodes.cues.endpoint": "robot:7000"}, "is not an endpoint"),
        ({f"nodes.{name}.endpoint": "tcp://robot:7000" for name in STAGES[:2]}, "ingest and contours can't both"),
    ],
)
def test_a_graph_that_could_never_run_is_refused(clip, settings, cause):
    with pytest.raises(InputError, match=cause):
        Graph(load_config(settings={"preset": "paper", "source.uri": str(clip)} | settings))


CARELESS_PLUGINS = """
import cv2
import numpy as np
from sfg_stream import topics
from sfg_stream.messages.header import Stamp
from sfg_stream.plugin import Capture, Polylines, Source
from sfg_stream.runtime.node import Node

class Vandal(Node):
    inputs = (topics.FRAMES, topics.FIGURE_GROUND)

    def receive(self, message):
        print("chatter")
        for array in [message.image] if hasattr(message, "image") else [message.contours.id, message.contours.points]:
            array[:] = 0

class OneBuffer(Source):
    def __init__(self, uri, /):
        self.video = cv2.VideoCapture(uri)

    def frames(self):
        read, buffer = self.video.read()
        while read:
            yield Capture(buffer, Stamp(np.int32(2_000_000_000), np.int32(0)))
            read, _ = self.video.read(buffer)

class OneLine:
    line = Polylines.of([[(10, 0), (90, 0)]])

    def __call__(self, view):
        self.line.points[:, 1] = view.header.seq
        return self.line
"""


@pytest.fixture
def careless(tmp_path, install_plugin):
    plugins = {"nodes": "Vandal", "sources": "OneBuffer", "detectors": "OneLine"}
    install_plugin(CARELESS_PLUGINS, **{kind: {"careless": name} for kind, name in plugins.items()})
    return {"cwd": tmp_path}


@pytest.mark.parametrize("apart", [(), ("writer", "careless")])
def test_a_node_that_prints_and_writes_into_its_messages_harms_no_other(apart, clip, expected, careless):
    run = sfg("run", clip, *PAPER, "--set=nodes.careless.kind=careless", *in_processes(*apart), "--out=-", **careless)
    assert run.stdout == expected.decode()
    assert "chatter" in run.stderr
    assert not (careless["cwd"] / "-").exists()


def test_a_source_may_reuse_its_buffer_and_stamp_with_numpy(clip, careless):
    run = sfg("run", clip, *PAPER, "--set=source.kind=careless", "--out=-", **careless)
    label, video = Labeler("paper"), cv2.VideoCapture(str(clip))
    assert run.stdout.encode() == b"".join(Labels.to_line(label(video.read()[1], stamp=2e9)) for _ in range(40))
    assert "overflow" not in run.stderr


def test_a_detector_may_reuse_its_lines(clip, careless):
    sfg("run", clip, *PAPER, "--set=contours.detector=careless", "--out=./-", **careless)
    assert [line["contours"][0]["points"][0][1] for line in read_labels(careless["cwd"] / "-")] == list(range(40))
