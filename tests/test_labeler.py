"""`Labeler`, its results and the labels file, as a caller uses them."""

import json
import multiprocessing
import pickle
import re
import subprocess
import sys
import tracemalloc
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import cv2
import msgpack
import numpy as np
import psutil
import pytest

import doc_examples
from sfg_stream import InputError, Labeler, SfgError, Stamp, read_labels, wire
from sfg_stream.messages.labels import Labels
from sfg_stream.vision.normals import left_normals
from sfg_stream.vision.polylines import Polylines
from support import ROOT, sfg


@pytest.fixture(scope="module")
def frames(scene_set):
    return [cv2.imread(str(path)) for path in sorted((scene_set / "images").iterdir())[:5]]


@pytest.fixture(scope="module")
def labels(frames):
    return Labeler("paper")(frames[0])


def lines(labeler, frames):
    return [Labels.to_line(labeler(frame)) for frame in frames]


@pytest.mark.parametrize(
    "stamp",
    [
        1.5,
        np.float32(1.5),
        Stamp(1, 5 * 10**8),
        {"sec": np.int32(1), "nanosec": 5 * 10**8},
        SimpleNamespace(sec=1, nanosec=5 * 10**8),
    ],
)
def test_stamps_in_every_form(stamp, frames):
    line = Labeler("paper")(frames[0], stamp=stamp, name="a.jpg", frame_id="left_eye").to_dict()
    assert (line["stamp"], line["name"], line["frame_id"]) == ({"sec": 1, "nanosec": 500_000_000}, "a.jpg", "left_eye")


def test_a_refused_call_leaves_no_trace(frames):
    refused = [
        *(
            {"stamp": stamp}
            for stamp in (np.nan, np.inf, 1.8e12, "3", {"sec": 1}, {"sec": 1.5, "nanosec": 0}, Stamp(0, -1))
        ),
        {"frame": None},
        {"frame": np.zeros((0, 4), np.uint8)},
        {"frame": frames[0][:100]},
        {"edges": np.ones((9, 9))},
        {"edges": [[[np.nan, 1]]]},
        {"name": 3},
    ]
    clean, troubled = (Labeler("paper", ignore_mask=np.zeros((240, 320), np.uint8)) for _ in range(2))
    for frame, expected in zip(frames, lines(clean, frames), strict=True):
        for arguments in refused:
            with pytest.raises(InputError):
                troubled(**{"frame": frames[-1]} | arguments)
        assert Labels.to_line(troubled(frame)) == expected


@pytest.mark.parametrize("preset", ["paper", "classic", "default"])
def test_a_call_interrupted_in_its_last_stage_leaves_no_trace(preset, frames):
    def interrupt(frame, event, _):
        if event == "return" and frame.f_code.co_name == "__call__" and "aggregator" in frame.f_code.co_filename:
            raise KeyboardInterrupt

    labeler, expected = Labeler(preset), lines(Labeler(preset), frames)
    assert lines(labeler, frames[:2]) == expected[:2]
    with pytest.raises(KeyboardInterrupt):
        sys.setprofile(interrupt)
        labeler(frames[-1])
    assert lines(labeler, frames[2:]) == expected[2:]


@pytest.mark.parametrize("preset", ["paper", "default"])
@pytest.mark.parametrize(("size", "gray"), [((128, 96), True), ((320, 240), False), ((1600, 1200), True)])
def test_the_caller_may_reuse_its_buffer_and_overwrite_results(preset, size, gray, frames):
    frames = [cv2.resize(frame[..., 1] if gray else frame, size) for frame in frames[:3]]
    labeler, buffer = Labeler(preset), np.empty_like(frames[0])
    for frame, expected in zip(frames, lines(Labeler(preset), frames), strict=True):
        buffer[:] = frame
        result = labeler(buffer)
        assert np.array_equal(buffer, frame)
        buffer[:] = 0
        assert result.to_line() == expected
        for column in (*vars(result.contours).values(), *result.contours.cues.values()):
            if isinstance(column, np.ndarray):
                column[:] = 1


def test_reset_forgets_but_keeps_counting(frames):
    labeler = Labeler("paper")
    before = [labeler(frame) for frame in frames[:2]][-1]
    labeler.reset()
    with pytest.raises(InputError):
        labeler(None)
    after, fresh = labeler(frames[2]), Labeler("paper")(frames[2])
    assert (before.reset, after.reset, after.seq) == (False, True, 2)
    assert np.array_equal(after.contours.p_left, fresh.contours.p_left)
    assert after.contours.id.min() > before.contours.id.max()
    assert labeler(frames[3]).contours.age.max() == 1


def test_contours_are_a_sequence(labels):
    table, plain = labels.contours, list(labels.contours)
    assert isinstance(table, Sequence) and len(plain) > 4
    for part in (slice(1, 4), slice(None, None, -2), slice(3, 3), slice(-2, 999)):
        assert list(table[part]) == plain[part]
    assert list(table[table.p_left > 0.5]) == [contour for contour in plain if contour.p_left > 0.5]
    assert list(table[[3, 0]]) == [plain[3], table[np.int64(0)]]
    assert list(reversed(table)) == plain[::-1]
    assert table.index(table[-1]) == len(table) - 1 and plain[0] not in table[1:]
    assert not table[:0]
    with pytest.raises(IndexError):
        table[len(table)]
    assert list(pickle.loads(pickle.dumps(labels)).contours) == plain
    assert all(len(repr(one)) < 80 for one in (labels, table, plain[0]))


@pytest.mark.parametrize("radius", [5, 40])
@pytest.mark.parametrize("vertices", [4, 7, 200])
def test_normals_of_a_ring_point_to_the_side_in_front(radius, vertices, frames):
    outward = np.stack([f(np.linspace(0, 2 * np.pi, vertices, endpoint=False)) for f in (np.cos, np.sin)], axis=1)
    # Clockwise on screen, so that left is outside.
    ring = {"points": 100 + radius * outward, "closed": True}
    table = Labeler("paper", settings={"aggregator.switch_cost_supplied": 1e6})(frames[0], edges=[ring] * 3).contours
    table = replace(table, figure=np.int8([1, -1, 0]))
    assert table.normals == pytest.approx(np.vstack([outward, -outward, 0 * outward]), abs=1e-3)
    assert np.vstack([contour.normals for contour in table]) == pytest.approx(table.normals, abs=1e-5)


def test_normals_of_open_and_degenerate_lines():
    normals = left_normals(
        Polylines.of([[(0, 0), (9, 0), (9, 0), (20, 0)], [(3, 3)], [(1, 1), (1, 1)], [(0, 0), (0, 1)]])
    )
    assert normals.tolist() == [[0, -1]] * 4 + [[0, 0]] * 3 + [[1, 0]] * 2


def test_arrays_have_a_row_per_point(labels):
    arrays = labels.to_arrays()
    assert {len(array) for array in arrays.values()} == {len(labels.contours.points)}
    for index, contour in enumerate(labels.contours):
        rows = arrays["contour"] == index
        assert np.array_equal(arrays["points"][rows], contour.points)
        assert set(zip(arrays["id"][rows], arrays["p_left"][rows], strict=True)) == {(contour.id, contour.p_left)}
    assert not any(len(array) for array in Labeler("paper")(np.zeros((9, 9), np.uint8)).to_arrays().values())


def test_the_ribbon_is_drawn_on_the_side_in_front():
    frame = np.zeros((100, 100), np.uint8)
    result = Labeler("paper")(frame, edges=[[10, 50], [90, 50]])
    for side, painted, clear in ((1, 47, 53), (-1, 53, 47)):
        image = replace(result, contours=replace(result.contours, figure=np.int8([side]))).draw(frame)
        assert image[painted, 50].any() and not image[clear, 50].any()
    assert not frame.any()
    with pytest.raises(InputError, match="100x100 frame, not 100x50"):
        result.draw(frame[:50])


def test_a_labels_file_reads_back_as_it_was_written(frames, tmp_path):
    labeler, named = Labeler("paper"), [{"id": "rim", "points": [[5, 5], [90.25, 70]]}]
    mask = cv2.circle(np.zeros((240, 320), np.uint8), (99, 99), 50, 7, -1)
    written = [labeler(frames[0], edges=edges) for edges in (None, named, mask, [])]
    (path := tmp_path / "labels.jsonl").write_bytes(b"\xef\xbb\xbf" + b"\r\n".join(map(Labels.to_line, written)))
    assert [one.to_dict() for one in read_labels(path)] == [json.loads(one.to_line()) for one in written]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda line: line[:-99], "truncated|malformed"),
        (lambda line: line.replace(b'"version":1', b'"version":2'), "version 2"),
        (lambda line: line.replace(b'"p_left"', b'"p"'), "p_left"),
        (lambda line: line.replace(b'"id":0', b'"id":-1'), "id"),
    ],
)
def test_a_bad_line_is_named_after_the_good_ones_are_read(damage, cause, labels, tmp_path):
    (path := tmp_path / "labels.jsonl").write_bytes(labels.to_line() + damage(labels.to_line()))
    reader = read_labels(path)
    assert len(next(reader).contours) == len(labels.contours)
    with pytest.raises(SfgError, match=f"labels.jsonl, line 2: .*({cause})"):
        next(reader)


def test_results_and_the_sender_need_no_opencv_or_numba(labels, tmp_path):
    (tmp_path / "labels.jsonl").write_bytes(labels.to_line())
    code = """
import sys
from sfg_stream import FrameSender
from sfg_stream import read_labels
(labels,) = read_labels("labels.jsonl")
labels.to_arrays(), labels.to_dict(), labels.contours[:2][0].normals
labels.boundary_mask(), labels.owner_mask(), labels.nearness()
assert not {"cv2", "numba", "onnxruntime"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_the_examples_in_the_docs(labels, tmp_path):
    assert "frame 2, 320x240" in doc_examples.run(doc_examples.block("docs/python.md", "python"), "python", tmp_path)
    assert cv2.imread(str(tmp_path / "labelled.png")).shape == (240, 320, 3)
    line = json.loads(doc_examples.block("docs/labels.md", "json", "version"))
    assert (list(line), list(line["contours"][0])) == (list(labels.to_dict()), list(labels.to_dict()["contours"][0]))
    (tmp_path / "labels.jsonl").write_text(json.dumps(line))
    assert doc_examples.run(doc_examples.block("docs/labels.md", "python"), "python", tmp_path) == "0 ['left']\n"


def test_the_docs_show_regions_as_they_are_written_and_sent(frames):
    labels, shown = Labeler("paper", regions=True)(frames[0]), doc_examples.block("docs/labels.md", "json", "outline")
    assert all(list(row) == list(labels.to_dict()[name][0]) for name, (row,) in json.loads(shown).items())
    page = (ROOT / "docs/wire-format.md").read_text().partition("### Regions")[2]
    body = msgpack.unpackb(wire.encode("/", labels, "run", 0)[1])
    for name, column in (*body["regions"].items(), *body["order"].items()):
        kind = column.get("dtype", "") if isinstance(column, dict) else ""
        assert re.search(rf"`{name}`[^|]*\| {kind}", page)


def test_the_documented_cue_reads_a_further_picture(install_plugin):
    install_plugin(doc_examples.block("docs/plugins.md", "py", "Warmer"), cues={"warmer": "Warmer"})
    labeler, heat = Labeler("paper", settings={"cues.warmer": True}, stills=True), np.repeat([[35], [20]], 10, axis=0)
    for picture, figure in ((heat, "left"), (heat[::-1], "right")):
        labels = labeler(np.zeros((60, 80), np.uint8), edges=[[10, 30], [70, 30]], pictures={"heat": picture})
        assert labels.contours[0].figure == figure


def test_the_documented_nodes_pass_their_own_message(install_plugin, scene_set, labels):
    install_plugin(doc_examples.block("docs/plugins.md", "py", "Clutter"), nodes={"one": "Counter", "two": "Display"})
    options = "--preset=paper", "--set=nodes.one=true", "--set=nodes.two.placement=process"
    assert sfg("run", scene_set / "images/00000.jpg", *options).stdout == f"0 {len(labels.occlusions)}\n"


FORKING = """
import os, sys
from sfg_stream import Labeler
from sfg_stream.scenes import Scene

image = Scene(0).render(0, 160, 120).image
before = Labeler()(image).to_dict()
if not os.fork():
    sys.exit(Labeler()(image).to_dict() != before)
sys.exit(os.wait()[1] != 0)
"""


def test_a_process_that_forks_after_labelling_labels_alike_and_ends():
    subprocess.run([sys.executable, "-c", FORKING], check=True, timeout=120)


def test_threads_take_turns(frames):
    labeler = Labeler("classic")
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(labeler, [frames[index % 5] for index in range(60)]))
    assert sorted(result.seq for result in results) == list(range(60))


@pytest.mark.parametrize("preset", ["paper", "default"])
def test_a_labeler_goes_on_in_another_process(preset, frames):
    labeler = Labeler(preset)
    labeler(frames[0])
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(labeler, frames[1]).result().to_line() == labeler(frames[1]).to_line()


def test_a_point_far_outside_is_drawn_as_a_near_one_on_the_same_line(labels, frames):
    def drawn(reach):
        line = vars(Polylines.of([[(10, 20), (10 + reach, 20)]]))
        return replace(labels, contours=replace(labels.contours[:1], figure=np.int8([1]), **line)).draw(frames[0])

    tracemalloc.start()
    near, far = drawn(1000), drawn(1e8)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(near, far) and peak < 200e6
    assert far[20, 20:].min() > 220


def test_network_sizes_share_one_model(frames):
    Labeler()(frames[0])
    threads = psutil.Process().num_threads()
    for pixels in range(5000, 10_000, 1000):
        Labeler(settings={"cues.learned.pixels": pixels})(frames[0])
    assert psutil.Process().num_threads() <= threads
