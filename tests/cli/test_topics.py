"""`sfg topic`, and the subscribers that know only the wire format."""

import json
import re
import shutil
from contextlib import closing
from pathlib import Path

import msgpack
import numpy as np
import pytest
import zmq

import doc_examples
from sfg_stream import Labeler, wire
from sfg_stream.bus.transport import Transport
from sfg_stream.client.traffic import measure
from sfg_stream.messages import EndOfStream
from stream_servers import MjpegServer
from support import ROOT, free_endpoint, read_labels, refusal, running, sfg

pytestmark = pytest.mark.usefixtures("compiled_kernels")

PRINTED = "tcp://127.0.0.1:5555"
LINE = re.compile(r"camera (\d+): (\d+) contours; #(\d+) from \((.+), (.+)\) has its (\w+) side in front, p = (.+)")


def test_the_documented_commands_describe_a_live_graph(tmp_path):
    endpoint = free_endpoint()
    with MjpegServer(fps=10) as camera, running("run", camera.url, "--preset", "paper", "--publish", endpoint):
        first = json.loads(sfg("topic", "echo", endpoint, "preview/camera", "-n", 1, "--timeout", 60).stdout)
        assert first["jpeg"].startswith("/9j/") and first["labels"]["contours"]
        code = doc_examples.block("docs/topics.md", "sh", "topic list", {PRINTED: endpoint})
        lines = doc_examples.run(code, "sh", tmp_path).splitlines()
        assert "did you mean '/camera/figure_ground'" in refusal("topic", "hz", endpoint, "camera/figure_ground")
    assert [line.split()[0] for line in lines[:4]] == [
        "/camera/figure_ground",
        "preview/camera",
        "diagnostics",
        "heartbeat",
    ]
    documented = set(re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/topics.md").read_text(), re.MULTILINE))
    assert all(set(json.loads(line)) == documented for line in lines[4:10])
    assert re.search(r"/camera/figure_ground: [\d.]+ Hz, longest gap \d+ ms, 0 lost", "\n".join(lines[10:12]))
    assert re.search(r"/camera/figure_ground: [\d.,]+ kB/s, [\d,]+ B a message", "\n".join(lines[12:]))


def test_echo_prints_the_labels_file(scene_set, tmp_path):
    endpoint, out = free_endpoint(), tmp_path / "labels.jsonl"
    with running(
        "run", scene_set / "images", "--preset", "paper", "--out", out, "--publish", endpoint, "--wait-for", 1
    ) as graph:
        echoed = sfg("topic", "echo", endpoint, "--timeout", 60).stdout
        assert graph.wait() == 0
    assert echoed == out.read_text()


def test_an_absent_publisher_and_a_bad_endpoint_get_one_line():
    assert "no publisher answered" in sfg("topic", "list", free_endpoint(), "--timeout", 0.2, status=1).stderr
    assert "is not an endpoint" in refusal("topic", "echo", "/camera/figure_ground")


def test_traffic_counts_messages_bytes_and_losses_by_topic():
    sent = [("/a", 0), ("/b", 0), ("/a", 1), ("/a", 5), ("/b", 1)]
    deliveries = [wire.Delivery(topic, "run", counter, None, [b"12", b"345"]) for topic, counter in sent]
    ((a, b),) = measure(deliveries, period=1e6)
    assert (a.topic, a.messages, a.size, a.lost) == ("/a", 2, 10, 3)
    assert (b.topic, b.messages, b.size, b.lost) == ("/b", 1, 5, 0)


def against_a_graph(subscriber, language, folder, scene_set):
    """What the code prints when run against the documented graph, and that graph's labels."""
    endpoint, out = free_endpoint(), folder / "labels.jsonl"
    swap = {PRINTED: endpoint, "clip.mp4": f"{scene_set / 'images'} --preset paper --out {out}"}
    with doc_examples.started(doc_examples.block("docs/topics.md", "sh", "--wait-for", swap), "sh", folder) as graph:
        printed = doc_examples.run(subscriber.replace(PRINTED, endpoint), language, folder)
        assert graph.wait() == 0
    return printed.splitlines(), read_labels(out)


def test_the_wire_format_example_reads_every_frame(scene_set, tmp_path):
    lines, frames = against_a_graph(doc_examples.block("docs/wire-format.md", "python"), "python", tmp_path, scene_set)
    owned = [sum(contour["figure"] != "unknown" for contour in frame["contours"]) for frame in frames]
    assert lines == [f"{seq} {count} contours have an owner" for seq, count in enumerate(owned)] and all(owned)


def test_the_wire_format_page_names_every_key_of_labels():
    labels = Labeler(preset="paper")(np.zeros((64, 64), np.uint8), edges=[[(10, 10), (50, 50)]])
    page = (ROOT / "docs/wire-format.md").read_text()
    body = msgpack.unpackb(wire.encode("/", labels, "run", 0)[1])
    columns = body["contours"]
    assert not [key for key in (*body, *columns, *columns["origin"]) if f"`{key}`" not in page]
    for name, column in columns.items():
        assert not column or "dtype" not in column or f"| `{name}` | {column['dtype']} [" in page


@pytest.fixture(scope="module", params=["javascript", "cpp"])
def example(request, tmp_path_factory):
    """The last line of the documented commands, with the others already run."""
    folder = tmp_path_factory.mktemp(request.param)
    shutil.copytree(ROOT / "examples", folder / "examples", ignore=shutil.ignore_patterns("node_modules"))
    if request.param == "cpp":
        if not (
            shutil.which("g++") and all(Path("/usr/include", name).exists() for name in ("zmq.hpp", "msgpack.hpp"))
        ):
            pytest.skip("the C++ example needs g++, cppzmq-dev and libmsgpack-cxx-dev")
        build, start = doc_examples.block("docs/topics.md", "sh", "g++").splitlines()
        doc_examples.run(f"{build} -Wall -Wextra -Werror", "sh", folder)
        return f"cd {folder}; {start}"
    installed = ROOT / "examples/javascript/node_modules"
    if not (shutil.which("node") and installed.is_dir()):
        pytest.skip("the JavaScript example needs Node, and `npm install` in examples/javascript")
    (folder / "examples/javascript/node_modules").symlink_to(installed)
    return f"cd {folder}; " + doc_examples.block("docs/topics.md", "sh", "npm install", {"npm install\n": ""})


def test_an_example_reads_what_the_labels_file_holds(example, scene_set, tmp_path):
    lines, frames = against_a_graph(example, "sh", tmp_path, scene_set)
    assert len(frames) == 12
    for line, frame in zip(lines, frames, strict=True):
        seq, count, contour_id, x, y, side, p = LINE.fullmatch(line).groups()
        (contour,) = (contour for contour in frame["contours"] if contour["id"] == int(contour_id))
        assert (int(seq), int(count), side) == (frame["seq"], len(frame["contours"]), contour["figure"])
        assert [float(x), float(y)] == pytest.approx(contour["points"][0], abs=0.06)
        assert float(p) == pytest.approx(max(max(c["p_left"], 1 - c["p_left"]) for c in frame["contours"]), abs=1e-3)


def test_an_example_says_that_a_stream_was_incomplete(example, tmp_path):
    endpoint = free_endpoint()
    with (
        closing(Transport()) as transport,
        doc_examples.started(example.replace(PRINTED, endpoint), "sh", tmp_path) as job,
    ):
        publisher = transport.bind(zmq.XPUB, endpoint, {zmq.RCVTIMEO: 60_000})
        publisher.recv()
        for topic, end in ("/a", EndOfStream(last=False, incomplete="it is cut off")), ("/b", EndOfStream()):
            publisher.send_multipart(wire.encode(topic, end, "run", 0))
        assert (job.communicate()[1], job.returncode) == ("/a is incomplete: it is cut off\n", 1)


def test_an_example_tells_loss_from_restart_and_failure(example, tmp_path):
    endpoint, topic = free_endpoint(), "/camera/figure_ground"
    empty = Labeler(preset="paper")(np.zeros((64, 64), np.uint8))
    with (
        closing(Transport()) as transport,
        doc_examples.started(example.replace(PRINTED, endpoint), "sh", tmp_path) as job,
    ):
        publisher = transport.bind(zmq.XPUB, endpoint, {zmq.RCVTIMEO: 60_000})
        publisher.recv()
        for message, run, counter in ((empty, "a", 0), (empty, "a", 3), (empty, "b", 0), (EndOfStream(True), "b", 1)):
            publisher.send_multipart(wire.encode(topic, message, run, counter))
        output, errors = job.communicate()
    assert output.splitlines() == ["camera 0: 0 contours"] * 3
    assert errors.splitlines() == [f"{topic}: lost 2 messages", f"{topic}: the publisher restarted", "the graph failed"]
    assert job.returncode == 1
