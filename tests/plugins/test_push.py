"""Frames and edges pushed into a real graph, and into the push source alone where every message has to be seen."""

import queue
import random
import threading
from contextlib import closing, contextmanager

import cv2
import imagezmq
import msgpack
import numpy as np
import pytest
import zmq

import doc_examples
from sfg_plugins.sources.push import Push
from sfg_stream import FrameSender, InputError, Labeler, SfgError, Stamp, subscribe
from sfg_stream.inputs.matching import Matcher
from sfg_stream.plugin import Unreadable
from sfg_stream.wire import pushes
from support import free_endpoint, free_port, read_labels, refusal, running, sfg, wait_until

pytestmark = pytest.mark.usefixtures("compiled_kernels")

FRAME = cv2.circle(np.random.default_rng(0).integers(0, 99, (120, 160, 3), np.uint8), (80, 60), 30, (250, 200, 150), -1)
MASK = FRAME[..., 0] > 200
LINE = [[10, 10], [90, 40]]


@contextmanager
def reading(scheme="push", port=None, **parameters):
    """The source on a thread: its endpoint, and a function that gives the next thing it yields."""
    port, results, stop = port or free_port(), queue.Queue(), threading.Event()
    source = Push(f"{scheme}://{port}", **parameters)

    def read():
        with closing(source):
            for result in source.frames():
                if stop.is_set():
                    return
                if result is not None:
                    results.put(result)

    (thread := threading.Thread(target=read, daemon=True)).start()
    try:
        yield f"tcp://127.0.0.1:{port}", lambda timeout=30: results.get(timeout=timeout)
    finally:
        stop.set()
        thread.join()


def test_a_graph_labels_pushed_frames_as_labeler_does_and_survives_bad_ones(scene_set):
    frames = [cv2.imread(str(path)) for path in sorted((scene_set / "images").iterdir())[:4]]
    port, outlet, labeler = free_port(), free_endpoint(), Labeler("paper")
    options = ("--preset=paper", "--publish", outlet, "--wait-for=1", "--set=source.edges_kind=mask")
    ring = abs(np.hypot(*np.ogrid[-120:120, -160:160]) - 60) < 7
    received = queue.Queue()
    with running("run", f"push://{port}", *options) as graph, FrameSender(f"push://127.0.0.1:{port}") as sender:
        threading.Thread(target=lambda: [received.put(one) for one in subscribe(outlet)], daemon=True).start()
        for index, frame in enumerate(frames):
            with pytest.raises(InputError, match="channels"):
                sender.send(frame[..., :2])
            given = {"stamp": 5 + index / 30, "name": f"é{index}", "frame_id": "eye"}
            sender.send(frame, **given)
            assert received.get(timeout=90).to_dict() == labeler(frame, **given).to_dict()
        sender.send(frames[0], edges=ring)
        assert {contour.origin.contour for contour in received.get(timeout=90).contours} == {0, 1}
        sender.end()
        assert graph.wait(60) == 0
        errors = graph.stderr.read()
    assert "dropped a push" in errors and "Traceback" not in errors


def test_images_arrive_as_they_were_sent():
    png, arrays = cv2.imencode(".png", FRAME)[1].ravel(), [FRAME, FRAME[::2, ::-1, 0], FRAME.astype(">u2") * 256]
    with reading() as (endpoint, take), FrameSender(endpoint) as sender:
        for sent, expected in [*zip(arrays, arrays, strict=True), (png, FRAME), (png.tobytes(), FRAME)]:
            stamp, capture = sender.send(sent), take()
            assert capture.stamp == stamp and np.array_equal(capture.image, expected)


def test_edges_of_every_form_travel_with_their_frame():
    found = cv2.findContours(MASK.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    png = cv2.imencode(".png", MASK.view(np.uint8))[1].tobytes()
    forms = [MASK, png, [MASK, ~MASK], found, found[0][0], [LINE], [{"id": np.int64(3), "points": np.array(LINE)}], []]
    with reading() as (endpoint, take), FrameSender(endpoint) as sender:
        for edges in forms:
            sender.send(FRAME, edges=edges)
            pushed, direct = (Labeler("paper")(FRAME, edges=one).to_dict() for one in (take().edges, edges))
            assert pushed == direct


@pytest.mark.parametrize("mode", ["push", "sub"])
def test_imagezmq_senders(mode):
    port, jpeg = free_port(), cv2.imencode(".jpg", FRAME)[1]
    with (
        imagezmq.ImageSender(f"tcp://127.0.0.1:{port}", REQ_REP=mode == "push") as sender,
        reading(mode, port) as (_, take),
    ):

        def heard(send, name, image):
            assert send(name, image) in (b"OK", None)
            try:
                return (capture := take(0.1)).name == str(name) and capture
            except queue.Empty:
                return None

        assert np.array_equal(wait_until(lambda: heard(sender.send_image, "porch", FRAME)).image, FRAME)
        capture = wait_until(lambda: heard(sender.send_jpg, 7, jpeg))
        assert np.array_equal(capture.image, cv2.imdecode(jpeg, cv2.IMREAD_COLOR)) and not capture.reset


def test_another_connection_starts_afresh():
    with reading() as (endpoint, take), FrameSender(endpoint) as one, FrameSender(endpoint) as other:
        for sender, reset in ((one, False), (one, False), (other, False), (other, False), (other, True)):
            sender.send(FRAME, reset=reset)
        assert [take().reset for _ in range(5)] == [True, False, True, False, True]


def frames_message(**fields):
    return [b"frames", msgpack.packb({"image": {"dtype": "uint8", "shape": [2, 2], "data": bytes(4)}} | fields)]


def test_malformed_pushes_are_answered_and_counted(tmp_path):
    (path := tmp_path / "edges.json").write_text("[]")
    malformed = [
        ([b""], "two parts"),
        ([b"frames", b"\xc1"], "malformed"),
        ([b"frames", msgpack.packb([1])], "map"),
        ([b"frame", frames_message()[1]], "topic"),
        ([b"edges", msgpack.packb({"edges": [], "stamp": 1})], "source.pair_edges"),
        ([b'{"msg": "a", "dtype": "object", "shape": [1]}', bytes(8)], "dtype"),
        ([b'{"msg": "a"}', b"not a JPEG"], "decoded"),
        (frames_message(version=2), "version 2"),
        (frames_message(stmap=2), "stmap"),
        (frames_message(stamp=float("nan")), "stamp"),
        (frames_message(image=None), "needs an `image`"),
        (frames_message(image={"dtype": "uint8", "shape": [9, 9], "data": bytes(4)}), "don't fill"),
        (frames_message(image={"dtype": "uint8", "shape": [0, 9], "data": b""}), "empty"),
        (frames_message(name="x" * 2000), "limited"),
        (frames_message(edges=str(path)), "not text or a path"),
        (frames_message(edges=[[[1, 2], [3]]]), "contour 0"),
    ]
    with reading() as (endpoint, take), zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.connect(endpoint)
        for parts, cause in malformed:
            socket.send_multipart(parts)
            answer = socket.recv_string()
            assert answer.startswith("ERROR: ") and cause in answer
            assert cause in take().cause
        socket.send_multipart(frames_message())
        assert socket.recv() == b"OK" and take().image.shape == (2, 2)


def test_fuzzed_pushes_never_stop_the_source():
    rng, tiny = random.Random(0), np.eye(4, dtype=np.uint8)
    shapes = {"shapes": [{"shape_type": "circle", "points": [[1, 1], [2, 2]]}], "imageWidth": 4}
    seeds = [
        *(
            pushes.encode("frames", image=tiny, stamp={"sec": 1, "nanosec": 2}, edges=edges)
            for edges in (tiny, [tiny, tiny], shapes)
        ),
        pushes.encode("frames", image=tiny / 2, edges=[{"id": "a", "closed": True, "points": np.float32(LINE)}, LINE]),
        [b'{"msg": "a", "dtype": "uint8", "shape": [4, 4]}', tiny.tobytes()],
    ]
    outcomes = set()
    with reading() as (endpoint, take), zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.connect(endpoint)
        for _ in range(3000):
            parts = [bytearray(part) for part in rng.choice(seeds)]
            part = max(parts, key=len)
            for _ in range(rng.randint(1, 2)):
                part[rng.randrange(len(part))] = rng.randrange(256)
            socket.send_multipart(parts)
            outcomes.add(isinstance(take(), Unreadable))
    assert outcomes == {True, False}


def test_edges_meet_their_frames_in_either_order():
    with reading(pair_edges=True, edges_wait=60) as (endpoint, take), FrameSender(endpoint) as camera:
        with FrameSender(endpoint) as segmenter:
            for stamp in (1, 2):
                segmenter.send_edges([{"id": stamp, "points": LINE}], stamp)
            for stamp in (1, 2, 3, 4, 5):
                camera.send(FRAME, stamp=stamp, reset=stamp == 4)
            for stamp in (3, 5):
                segmenter.send_edges([{"id": stamp, "points": LINE}], stamp)
            camera.send(FRAME, stamp=6)
            camera.send(FRAME, stamp=7, edges=[{"id": 7, "points": LINE}])
            segmenter.send_edges(MASK[:50], camera.send(FRAME, stamp=8))
        camera.send(FRAME, stamp=9)
        camera.end()
        results = [take() for _ in range(9)]
    assert [index for index, one in enumerate(results, 1) if isinstance(one, Unreadable)] == [4, 6, 8, 9]
    assert all(one.edges.ids == [one.stamp.sec] for one in results if not isinstance(one, Unreadable))
    assert [one.stamp.sec for one in results if getattr(one, "reset", False)] == [1, 5]
    assert "stamped 4.0" in results[3].cause and "160x50" in results[7].cause


@pytest.mark.parametrize("rule", ["drop", "empty", "detect"])
def test_a_frame_whose_edges_never_come(rule):
    with reading(pair_edges=True, edges_wait=0.05, unpaired=rule) as (endpoint, take), FrameSender(endpoint) as sender:
        sender.send(FRAME)
        result = take()
    if rule == "drop":
        assert "no edges came" in result.cause
    else:
        assert (result.edges and len(result.edges.lines)) == (0 if rule == "empty" else None)


@pytest.mark.parametrize(("size", "room"), [(1, 256), (2**27, 3)])
def test_waiting_is_bounded(size, room):
    pairing, given_up = Matcher(256, 2**28), []
    for second in range(1000):
        given_up += pairing.add_frame(Stamp(second, 0), second, size)
        given_up += pairing.add_partner(Stamp(second, 1), "edges", size)
    assert given_up == [(second, None) for second in range(1000 - room)]
    assert pairing.add_frame(Stamp(999 - room, 1), "late", size) == [(1000 - room, None)]
    assert pairing.add_frame(Stamp(999, 1), "in time", size)[-1] == ("in time", "edges")


def test_a_sender_outlives_its_graph_and_sends_nothing_stale():
    port = free_port()
    with FrameSender(f"tcp://127.0.0.1:{port}", timeout=0.3) as sender:

        def sent(name):
            try:
                return sender.send(FRAME, name=name)
            except SfgError as error:
                assert "no answer" in str(error)

        for _ in range(2):
            assert not sent("stale")
            with reading(port=port) as (_, take):
                wait_until(lambda: sent("fresh"))
                assert take().name == "fresh"


def test_other_hosts_need_keys_and_a_wrong_key_is_reported(tmp_path):
    assert "--keys" in refusal("run", f"push://0.0.0.0:{free_port()}", "--preset=paper")
    assert "names no port" in refusal("run", "push://localhost", "--preset=paper")
    sfg("keygen", tmp_path, "app")
    with reading(keys=str(tmp_path / "graph.key")) as (endpoint, take):
        with FrameSender(endpoint) as stranger, pytest.raises(InputError, match="encrypted"):
            stranger.send(FRAME, name="stranger")
        with FrameSender(endpoint, keys=tmp_path / "app.key") as sender:
            sender.send(FRAME, name="app")
        assert take().name == "app"


def test_the_examples_in_the_docs(tmp_path):
    swap = {"5556": free_port()}

    def send(containing):
        return doc_examples.run(doc_examples.block("docs/push.md", "python", containing, swap), "python", tmp_path)

    with doc_examples.started(doc_examples.block("docs/push.md", "sh", "5556 --preset", swap), "sh", tmp_path) as graph:
        assert send("imagezmq") == send("msgpack") == "b'OK'\n"
        send("step")
        assert graph.wait(90) == 0
    last = read_labels(tmp_path / "labels.jsonl")[-1]
    assert (last["seq"], last["name"]) == (11, "step 9") and last["contours"]

    with doc_examples.started(doc_examples.block("docs/push.md", "sh", "pair_edges", swap), "sh", tmp_path) as graph:
        send("segmenter")
        assert graph.wait(90) == 0
    (line,) = read_labels(tmp_path / "labels-restart1.jsonl")
    assert line["contours"][0]["origin"]["left_region"] in (0, 1)
