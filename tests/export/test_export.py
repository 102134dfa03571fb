"""Each format, read back with its makers' own reader."""

import asyncio
import json
import os
import re
import resource
import shutil
import signal
import struct
import subprocess
from collections import defaultdict
from dataclasses import replace

import aiohttp
import cv2
import duckdb
import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest
from mcap.reader import make_reader
from mcap_protobuf.decoder import DecoderFactory
from pycocotools.coco import COCO
from rerun.chunk import RrdReader

import doc_examples
from sfg_stream import Labeler, read_labels
from sfg_stream.export import formats, shapes
from sfg_stream.messages.header import Stamp
from sfg_stream.recording.reader import RecordingReader
from sfg_stream.vision.calibration import Calibration
from stream_servers import MjpegServer
from support import ROOT, SFG, free_port, refusal, running, sfg, wait_until

PAGE = "docs/export.md"
EXPORTS = "labels.parquet", "foxglove.mcap", "run.rrd", "regions.json"


@pytest.fixture(scope="module")
def exported(scene_set, tmp_path_factory):
    """A folder with a run's recording and labels, and what the docs' commands make of them. Don't write into it."""
    folder = tmp_path_factory.mktemp("exported")
    sfg("run", scene_set / "images", "--regions", "--record", "run.mcap", "--out", "labels.jsonl", cwd=folder)
    doc_examples.run(doc_examples.block(PAGE, "sh", "run.rrd"), "sh", folder)
    return folder


@pytest.fixture(scope="module")
def truth(exported):
    with RecordingReader(exported / "run.mcap") as recording:
        return [(entry.labels(), entry.frame()) for entry in recording.entries()]


def write(format, path, pairs):
    with path.open("wb") as file:
        writer = format.writer(file)
        for pair in pairs:
            writer.add(*pair)
        writer.close()
    return path


def foxglove_messages(path):
    topics = defaultdict(list)
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        for schema, channel, message, decoded in reader.iter_decoded_messages():
            topics[channel.topic, schema.name].append(decoded)
            assert message.log_time == decoded.timestamp.ToNanoseconds()
    return topics


def rerun_rows(path):
    entities = defaultdict(list)
    for chunk in RrdReader(path).store().stream():
        batch = chunk.to_record_batch()
        if "time" in batch.schema.names:
            times = batch["time"].cast("int64").to_pylist()
            entities[chunk.entity_path] += zip(times, batch.drop_columns("time").to_pylist(), strict=True)
    return {path: sorted(rows, key=lambda row: row[0]) for path, rows in entities.items()}


def test_parquet_has_every_contour_exactly_in_a_fraction_of_the_bytes(exported, truth):
    table = pq.read_table(exported / "labels.parquet")
    contours = [(labels, contour) for labels, _ in truth for contour in labels.contours]
    assert table["stamp"].cast("int64").to_pylist() == [labels.stamp.nanoseconds for labels, _ in contours]
    for row, (labels, contour) in zip(table.drop_columns("stamp").to_pylist(), contours, strict=True):
        assert all(row[key] == getattr(labels, key) for key in ("source", "seq", "name", "width", "height", "reset"))
        keys = "id", "age", "closed", "figure", "p_left", "p_occlusion", "advance"
        assert all(row[key] == getattr(contour, key) for key in keys)
        assert np.array_equal(np.c_[row["x"], row["y"]], contour.points)
        assert (row["velocity_x"], row["velocity_y"]) == contour.velocity
        assert dict(row["cues"]) == contour.cues
    lines = sum(len(replace(labels, regions=None, order=None).to_line()) for labels, _ in truth)
    assert (exported / "labels.parquet").stat().st_size < lines / 4


def test_parquet_takes_odd_frames_and_holds_only_a_row_group(truth, tmp_path):
    labels, frame = truth[0]
    edges = [{"id": "door", "points": [[10.123, 10], [10.123, 200]]}]
    supplied = replace(Labeler(preset="paper")(frame.image, edges=edges), name="\udcff.png", stamp=Stamp(-5, 1))
    empty, one = (replace(labels, contours=labels.contours[:count]) for count in (0, 1))
    file = pq.ParquetFile(write(formats.PARQUET, tmp_path / "a", zip([empty, supplied, *[one] * 1001])))
    assert file.num_row_groups == 2
    first, *_, last = file.read().drop_columns("stamp").to_pylist()
    assert (first["origin_contour"], first["name"], first["x"][0]) == ("door", "\ufffd.png", np.float32(10.123))
    assert (first["origin_first"], last["origin_first"]) == (0, None)
    assert pq.read_table(write(formats.PARQUET, tmp_path / "b", zip([empty]))).num_rows == 0


def test_a_run_writes_the_same_parquet_as_an_export(scene_set, tmp_path):
    for out in ("labels.jsonl", "direct.parquet", "direct.parquet"):
        sfg("run", scene_set / "images", "--preset", "paper", "--out", out, cwd=tmp_path)
    sfg("export", "labels.jsonl", "exported.parquet", cwd=tmp_path)
    direct, exported = (pq.read_table(tmp_path / f"{name}.parquet") for name in ("direct", "exported"))
    rounded = ["p_left", "p_occlusion", "cues"]
    assert direct.num_rows and direct.drop_columns(rounded).equals(exported.drop_columns(rounded))
    assert np.allclose(direct["p_left"], exported["p_left"], atol=1e-6)


@pytest.mark.parametrize(("library", "shown"), [("pandas", "seq"), ("duckdb", "frames"), ("pycocotools", "index")])
def test_the_docs_examples_run(exported, library, shown):
    printed = doc_examples.run(doc_examples.block(PAGE, "python", library), "python", exported)
    assert shown in printed and len(re.findall(r"^\W*\d+\W+\d", printed, re.MULTILINE)) >= 3


def test_foxglove_gets_its_own_schemas_on_the_frames_times(exported, truth):
    topics = foxglove_messages(exported / "foxglove.mcap")
    assert dict(topics.keys()) == {
        "/camera/image": "foxglove.CompressedImage",
        "/camera/guessed_calibration": "foxglove.CameraCalibration",
        **{f"/camera/{name}": "foxglove.ImageAnnotations" for name in shapes.KINDS},
    }
    for messages in topics.values():
        assert [one.timestamp.ToNanoseconds() for one in messages] == [labels.stamp.nanoseconds for labels, _ in truth]
    last, (labels, frame) = {name.split("/")[2]: found[-1] for (name, _), found in topics.items()}, truth[-1]
    assert cv2.PSNR(cv2.imdecode(np.frombuffer(last["image"].data, np.uint8), cv2.IMREAD_COLOR), frame.image) > 28
    for line, contour in zip(last["contours"].points, labels.occlusions, strict=True):
        drawn = np.array([(point.x, point.y) for point in line.points]) - 0.5
        assert len(drawn) == len(contour.points) + contour.closed
        assert np.allclose(drawn[: len(contour.points)], contour.points, atol=1e-3)
    assert len(last["contours"].points) + len(last["other_contours"].points) == len(labels.contours)
    assert len(last["regions"].points) == len(labels.regions.rings)


def test_ticks_point_into_the_side_that_is_in_front(truth):
    labels, frame = truth[0]
    downward = Labeler(preset="paper")(frame.image, edges=[[(100, 20), (100, 25), (100, 30)]]).contours
    # Someone who travels down the screen has the screen's right on their left.
    for figure in (1, -1):
        table = replace(downward, figure=np.int8([figure]), p_occlusion=None)
        (shape,) = shapes.sides(replace(labels, contours=table))
        starts, ends = shape.points[::2], shape.points[1::2]
        assert (starts[:, 0] == 100.5).all() and (np.sign(ends - starts) == (figure, 0)).all()


def test_rerun_gets_every_entity_on_one_timeline(exported, truth):
    entities = rerun_rows(exported / "run.rrd")
    assert set(entities) == {"/camera/image", *(f"/camera/image/{name}" for name in shapes.KINDS)}
    for rows in entities.values():
        assert [time for time, _ in rows] == [labels.stamp.nanoseconds for labels, _ in truth]
    strips = entities["/camera/image/contours"][-1][1]["LineStrips2D:strips"]
    for strip, contour in zip(strips, truth[-1][0].occlusions, strict=True):
        assert np.allclose(np.array(strip[: len(contour.points)]) - 0.5, contour.points, atol=1e-3)


def test_a_calibration_is_exported_at_the_frames_size(truth, tmp_path):
    labels, frame = truth[0]
    lens = Calibration(640, 480, (600, 500), (319.5, 239.5), (0.1, 0.2, 0, 0))
    pairs = [(replace(labels, contours=labels.contours[:0]), replace(frame, calibration=lens))]
    topics = foxglove_messages(write(formats.FOXGLOVE, tmp_path / "a", pairs))
    (found,) = topics["/camera/calibration", "foxglove.CameraCalibration"]
    assert (found.width, found.distortion_model, found.D) == (320, "plumb_bob", [0.1, 0.2, 0, 0, 0])
    assert found.K == [300, 0, 159.5, 0, 250, 119.5, 0, 0, 1]
    rows = rerun_rows(write(formats.RERUN, tmp_path / "b", pairs))["/camera/image"]
    matrices = [matrix for _, row in rows if (matrix := row.get("Pinhole:image_from_camera"))]
    assert matrices == [[[300, 0, 0, 0, 250, 0, 160, 120, 1]]]


def test_metres_reach_every_format_and_holes_stay_unknown(truth, tmp_path):
    frame = truth[0][1]
    depth = np.full((240, 320), 3, np.float32)
    depth[:, :100], depth[:, 200:] = 1, 0
    edges = [[(99.5, y) for y in range(20, 200, 10)], [(260, 20), (260, 200)]]
    labels = Labeler(calibration=Calibration.guessed(320, 240))(frame.image, depth=depth, edges=edges)
    step, *_, hole = pq.read_table(write(formats.PARQUET, tmp_path / "a", [(labels,)])).to_pylist()
    assert (step["depth"], step["step"], set(step["z_metres"])) == (1, 2, {1})
    assert (hole["depth"], set(hole["z_metres"])) == (None, {None})
    expected = labels.contours[0].xyz
    assert np.array_equal(np.c_[step["x_metres"], step["y_metres"], step["z_metres"]], expected)
    topics = foxglove_messages(write(formats.FOXGLOVE, tmp_path / "b", [(labels,)]))
    (cloud,) = topics["/camera/points", "foxglove.PointCloud"]
    assert np.array_equal(np.frombuffer(cloud.data, "<f4").reshape(-1, cloud.point_stride // 4), expected)
    ((_, row),) = rerun_rows(write(formats.RERUN, tmp_path / "c", [(labels,)]))["/camera/points"]
    assert np.array_equal(row["Points3D:positions"], expected)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_coco_holds_each_regions_mask_and_reads_back_as_objects(exported, truth):
    coco = COCO(exported / "regions.json")
    for image, (labels, _) in zip(coco.dataset["images"], truth, strict=True):
        assert (image["file_name"], image["order"]) == (labels.name, labels.to_dict()["order"])
        for found, region in zip(coco.imgToAnns[image["id"]], labels.regions, strict=True):
            assert (found["track_id"], found["layer"]) == (region.id, region.layer)
            assert np.array_equal(coco.annToMask(found), region.mask())
    labels, frame = truth[-1]
    again = Labeler(regions=True)(frame.image, objects=exported / "regions.json", name=labels.name)
    assert set(again.regions.id) == set(labels.regions.id)


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_replaces_only_an_earlier_one(exported, tmp_path, name):
    target = tmp_path / name
    shutil.copy(exported / name, target)
    sfg("export", exported / "labels.jsonl", target)
    theirs = {
        ".mcap": (exported / "run.mcap").read_bytes(),
        ".parquet": b"PAR1",
        ".rrd": b"RRF2",
        ".json": b'{"info":{}}',
    }[target.suffix]
    target.write_bytes(theirs)
    assert "--overwrite" in refusal("export", exported / "labels.jsonl", target)
    assert "the input" in refusal("export", target, target, "--overwrite")
    assert target.read_bytes() == theirs


def test_a_file_that_the_user_derived_is_not_taken_for_ours(exported, tmp_path):
    pq.write_table(pq.read_table(exported / "labels.parquet")[:3], tmp_path / "mine.parquet")
    assert "--overwrite" in refusal("export", exported / "labels.jsonl", tmp_path / "mine.parquet")


def test_bad_input_is_refused_and_leaves_the_output_alone(exported, tmp_path):
    earlier = shutil.copy(exported / "regions.json", tmp_path)
    first = next(read_labels(exported / "labels.jsonl"))
    (tmp_path / "plain").write_bytes(replace(first, regions=None, order=None).to_line())
    (tmp_path / "empty").touch()
    causes = {
        "plain": "--regions",
        "empty": "no frames",
        "missing": "can't read",
        exported / "foxglove.mcap": "neither",
    }
    for source, cause in causes.items():
        assert cause in refusal("export", source, earlier, cwd=tmp_path)
    assert ".parquet" in refusal("export", "plain", "out.csv", cwd=tmp_path)
    assert (tmp_path / "regions.json").read_bytes() == (exported / "regions.json").read_bytes()


@pytest.mark.parametrize("name", ["labels.jsonl", "run.mcap"])
def test_a_cut_off_input_is_exported_as_far_as_it_goes(exported, truth, tmp_path, name):
    whole = (exported / name).read_bytes()
    (tmp_path / name).write_bytes(whole[:-100])
    assert name in sfg("export", name, "out.json", cwd=tmp_path, status=1).stderr.splitlines()[0]
    assert 0 < len(json.loads((tmp_path / "out.json").read_bytes())["images"]) <= len(truth)


@pytest.mark.parametrize("name", EXPORTS)
def test_a_full_disk_is_one_line(exported, tmp_path, name):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    (line,) = sfg("export", exported / "run.mcap", name, cwd=tmp_path, status=1, preexec_fn=limit).stderr.splitlines()
    assert f"can't write {name}" in line


def test_without_the_extra_each_way_in_says_what_to_install(exported, scene_set, tmp_path):
    for library in ("pyarrow", "foxglove", "rerun"):
        (tmp_path / f"{library}.py").write_text(f"raise ImportError('No module named {library}')")
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path)}}
    run = "run", scene_set / "images", "--preset", "paper"
    for command in (
        ("export", exported / "run.mcap", "a.rrd"),
        (*run, "--out", "a.parquet"),
        (*run, "--set", "nodes.foxglove.port=0"),
    ):
        assert "pip install '.[export]'" in refusal(*command, **options)
    sfg("export", exported / "run.mcap", "a.json", **options)


@pytest.mark.usefixtures("compiled_kernels")
def test_a_killed_live_run_leaves_whole_parquet_files_that_later_runs_keep(tmp_path):
    def run(until, *options):
        command = "run", camera.url, "--preset=paper", "--out=labels.parquet", "--set=nodes.writer.part_seconds=0.3"
        with running(*command, *options, cwd=tmp_path) as process:
            wait_until(until)
            return process

    def contents():
        return {file.name: file.read_bytes() for file in tmp_path.iterdir()}

    with MjpegServer(fps=20) as camera:
        run(lambda: contents().get("labels-000002.parquet"))
        earlier = contents()
        seqs = [duckdb.read_parquet(str(tmp_path / name)).df().seq for name in sorted(earlier, key=len)]
        assert all(len(part) for part in seqs) and seqs[0].max() < min(part.min() for part in seqs[1:])
        run(lambda: contents().get("labels-restart1.parquet"))
        assert earlier.items() <= contents().items()
        (stale := tmp_path / "labels-000900.parquet").write_bytes(earlier["labels.parquet"])
        run(lambda: not stale.exists(), "--overwrite")


async def from_foxglove(port, topic):
    async with (
        aiohttp.ClientSession() as session,
        session.ws_connect(f"ws://127.0.0.1:{port}", protocols=["foxglove.sdk.v1"]) as client,
    ):
        async for message in client:
            if message.type == aiohttp.WSMsgType.BINARY:
                # An opcode, the subscription and the time come before the message.
                return message.data[struct.calcsize("<BIQ") :]
            for channel in message.json().get("channels", ()):
                if channel["topic"] == topic:
                    await client.send_json(
                        {"op": "subscribe", "subscriptions": [{"id": 1, "channelId": channel["id"]}]}
                    )
    return None


@pytest.mark.usefixtures("compiled_kernels")
def test_a_live_graph_serves_foxglove_and_rerun_on_loopback(tmp_path):
    ports = {"8766": free_port(), "9876": free_port()}
    with MjpegServer(fps=10) as camera:
        command = doc_examples.block(PAGE, "sh", "nodes.foxglove", {"sfg run 0": f"run {camera.url}"} | ports).split()
        with running(*command, "--preset=paper") as process:

            def listening():
                return {tuple(one.laddr) for one in process.net_connections() if one.status == psutil.CONN_LISTEN}

            wait_until(lambda: len(listening()) == 2)
            assert listening() == {("127.0.0.1", port) for port in ports.values()}
            assert b"\xff\xd8\xff" in asyncio.run(from_foxglove(ports["8766"], "/camera/image"))
            for node, port in zip(("foxglove", "rerun"), ports.values(), strict=True):
                assert "can't listen" in refusal("run", camera.url, "--preset=paper", f"--set=nodes.{node}.port={port}")
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_the_makers_libraries_open_no_connection(exported, scene_set, tmp_path):
    private = ROOT / "tools/loopback-only"
    if subprocess.run([private, "true"], capture_output=True).returncode:
        pytest.skip("this needs a private network")
    # Rerun's analytics would hold back in CI, and the first time that they run.
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    nodes = "--set=nodes.foxglove.port=0", "--set=nodes.rerun.port=0"
    for command in (
        ("export", exported / "run.mcap", "a.mcap"),
        ("export", exported / "run.mcap", "a.rrd"),
        ("run", scene_set / "images", "--preset=paper", *nodes),
    ):
        trace = "strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg,sendmmsg", "-o", "trace"
        subprocess.run([private, *trace, *SFG, *command], check=True, cwd=tmp_path, env=environment)
        assert "AF_INET" not in (tmp_path / "trace").read_text()
    assert not list(tmp_path.rglob("analytics*"))
