"""The recording's writer and reader, on files that are whole, cut off or damaged."""

import json
import struct
import zlib
from contextlib import closing, suppress
from dataclasses import replace

import msgpack
import numpy as np
import pytest
import zstandard
from mcap.reader import NonSeekingReader, make_reader
from mcap.writer import Writer

from sfg_stream.errors import InputError, MessageError
from sfg_stream.messages import Frame, SuppliedEdges
from sfg_stream.messages.contours import ContourTable
from sfg_stream.messages.header import Header, Stamp
from sfg_stream.messages.labels import Labels
from sfg_stream.recording import container, format
from sfg_stream.recording.description import describe_recording
from sfg_stream.recording.reader import RecordingReader
from sfg_stream.recording.timeline import Timeline
from sfg_stream.recording.writer import RecordingWriter
from sfg_stream.viewer.recorded import RecordedFeed
from sfg_stream.vision.polylines import Polylines
from support import ROOT, read_labels, sfg, wait_until

VERSION_1 = ROOT / "tests" / "data" / "recording-v1.mcap"
NO_CONTOURS = ContourTable(
    **vars(Polylines.of([])),
    id=np.zeros(0, np.uint32),
    age=np.zeros(0, np.uint32),
    figure=np.zeros(0, np.int8),
    p_left=np.zeros(0, np.float32),
    p_occlusion=None,
    cues={},
)


def frame_at(seq, source="camera", shape=(6, 8, 3), seconds=None):
    stamp = Stamp.from_seconds(seq / 10 if seconds is None else seconds)
    header = Header(source=source, seq=seq, stamp=stamp, width=shape[1], height=shape[0])
    return Frame(header, np.random.default_rng(seq).integers(0, 256, shape, np.uint8))


def record(path, frames, **options):
    sources = {frame.header.source: {} for frame in frames} or {"camera": {}}
    with closing(RecordingWriter(path, {"sources": sources}, **options)) as writer:
        for frame in frames:
            writer.write(frame, Labels(**vars(frame.header), contours=NO_CONTOURS))
    return path


def seqs(recording, *span):
    return [entry.labels().seq for entry in recording.entries(*span)]


def chunks_of(path):
    with path.open("rb") as file:
        return make_reader(file).get_summary().chunk_indexes


@pytest.fixture
def path(tmp_path):
    """Forty frames, ten a second."""
    return record(tmp_path / "rec.mcap", [frame_at(seq) for seq in range(40)])


@pytest.mark.parametrize("shape", [(1, 1), (1, 1, 3), (1, 7, 3), (7, 1, 3), (3, 3), (37, 53), (37, 53, 3)])
def test_frames_come_back_exactly(tmp_path, shape):
    frame = frame_at(3, shape=shape)
    frame = replace(frame, header=replace(frame.header, name="é.png", frame_id="optical", reset=True, shed=2))
    with RecordingReader(record(tmp_path / "rec.mcap", [frame])) as recording:
        (entry,) = recording.entries()
    assert np.array_equal(entry.frame().image, frame.image)
    assert vars(entry.frame().header) == vars(frame.header)


def test_large_supplied_edges_come_back_exactly(tmp_path):
    lines = Polylines.of(np.random.default_rng(0).uniform(0, 6, (2, 20_000, 2)), [True, False])
    frame = replace(frame_at(0), edges=SuppliedEdges(lines, ["cup", 4], np.int32([[1, 0], [2, 1]])))
    with RecordingReader(record(tmp_path / "rec.mcap", [frame])) as recording:
        edges = next(recording.entries()).frame().edges
    assert np.array_equal(edges.lines.points, lines.points)
    assert (edges.ids, edges.lines.closed.tolist(), edges.regions.tolist()) == (
        ["cup", 4],
        [True, False],
        [[1, 0], [2, 1]],
    )


def test_the_mcap_library_reads_it(path):
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        messages = list(reader.iter_messages())
        (about,) = reader.iter_metadata()
    assert about.metadata["version"] == "1"
    assert [channel.topic for _, channel, _ in messages] == ["/camera/frames", "/camera/figure_ground"] * 40
    schema, _, message = messages[-1]
    assert (schema.name, message.log_time) == ("sfg_stream.Labels", 3_900_000_000)
    assert set(json.loads(schema.data)["$defs"]["Labels"]["properties"]) <= set(msgpack.unpackb(message.data))


def test_a_file_cut_anywhere_gives_all_but_its_last_half_second(path, tmp_path):
    data, chunks, cut = path.read_bytes(), chunks_of(path), tmp_path / "cut.mcap"
    ends = [chunk.chunk_start_offset + chunk.chunk_length for chunk in chunks]
    assert max(chunk.message_end_time - chunk.message_start_time for chunk in chunks) < 0.5e9
    anywhere = np.random.default_rng(0).integers(0, len(data), 150).tolist()
    for size in [*range(0, 60, 3), *anywhere, *(end + step for end in ends for step in (-1, 0, 5, 100)), len(data) - 1]:
        cut.write_bytes(data[:size])
        whole = [chunk for chunk, end in zip(chunks, ends, strict=True) if end <= size]
        if not whole:
            with pytest.raises(InputError, match=r"cut off|MCAP"):
                RecordingReader(cut)
            continue
        with RecordingReader(cut) as recording:
            assert recording.cut_off
            assert seqs(recording) == list(range(round(whole[-1].message_end_time / 1e8) + 1))
            assert len(recording) == len(seqs(recording))


def test_zeros_left_by_a_power_cut_are_a_cut(path):
    last = chunks_of(path)[-1]
    path.write_bytes(path.read_bytes()[: last.chunk_start_offset] + bytes(5000))
    with RecordingReader(path) as recording:
        assert recording.cut_off
        assert seqs(recording) == list(range(round(last.message_start_time / 1e8)))


def test_the_stock_reader_gets_a_cut_file_in_file_order(path):
    last = chunks_of(path)[-1]
    path.write_bytes(path.read_bytes()[: last.chunk_start_offset + 50])
    found = []
    with path.open("rb") as file, suppress(Exception):
        for _, _, message in NonSeekingReader(file).iter_messages(["/camera/frames"], log_time_order=False):
            found.append(message.sequence)
    assert found == list(range(round(last.message_start_time / 1e8)))


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


@pytest.mark.parametrize("which", [0, 3, -1])
def test_a_damaged_chunk_costs_only_its_own_frames(path, which):
    chunk = chunks_of(path)[which]
    overwrite(path, chunk.chunk_start_offset + chunk.chunk_length // 2, b"damage")
    with RecordingReader(path) as recording:
        assert seqs(recording) == [
            s for s in range(40) if not chunk.message_start_time <= s * 10**8 <= chunk.message_end_time
        ]
        (problem,) = recording.problems
    assert "is damaged" in problem


@pytest.mark.parametrize("field", [1, 25])
def test_an_oversized_record_or_chunk_is_not_loaded(path, field):
    overwrite(path, chunks_of(path)[2].chunk_start_offset + field, struct.pack("<Q", 2**50))
    with RecordingReader(path) as recording:
        assert seqs(recording)[:3] == [0, 1, 2]
        (problem,) = recording.problems
    assert "past the limit of 1,024 MB" in problem


def test_a_chunk_expands_no_further_than_it_says():
    bomb = zstandard.compress(bytes(2**24))
    content = struct.pack("<QQQII4sQ", 0, 0, 100, 1, 4, b"zstd", len(bomb)) + bomb
    with pytest.raises(MessageError, match="checksum"):
        list(container.unchunk(content))


def test_random_damage_never_gives_a_wrong_frame_or_a_strange_error(path, tmp_path):
    data, damaged, random = path.read_bytes(), tmp_path / "damaged.mcap", np.random.default_rng(1)
    for _ in range(300):
        copy = np.frombuffer(data, np.uint8).copy()
        copy[random.integers(0, len(copy), 6)] = random.integers(0, 256, 6)
        damaged.write_bytes(copy.tobytes())
        try:
            recording = RecordingReader(damaged)
        except InputError:
            continue
        with recording:
            frames = [entry.frame() for entry in recording.entries()]
        assert all(np.array_equal(frame.image, frame_at(frame.header.seq).image) for frame in frames)
        assert len(frames) == 40 or recording.problems


def test_verifying_finds_damage_in_any_byte(path, tmp_path):
    data, damaged = path.read_bytes(), tmp_path / "damaged.mcap"
    with RecordingReader(path) as recording:
        recording.verify()
        assert not recording.problems
    for offset in [*range(0, len(data), 97), *range(len(data) - 40, len(data))]:
        damaged.write_bytes(data[:offset] + bytes([data[offset] ^ 0x41]) + data[offset + 1 :])
        with suppress(InputError), RecordingReader(damaged) as recording:
            recording.verify()
            assert recording.problems, offset


@pytest.mark.parametrize("old", [False, True])
def test_info_and_the_viewer_report_damage_near_the_end(path, old, caplog):
    if old:
        path.write_bytes(VERSION_1.read_bytes())
    chunk = chunks_of(path)[-1]
    overwrite(path, chunk.chunk_start_offset + chunk.chunk_length // 2, b"damage")
    with RecordingReader(path) as recording:
        feed = RecordedFeed(recording, "title")
        wait_until(lambda: "is damaged" in caplog.text)
        (shown,) = feed.status().problems
        assert "is damaged" in shown
        assert "is damaged" in describe_recording(recording)


def test_a_seek_reads_nothing_outside_its_span(path):
    for chunk in chunks_of(path):
        if chunk.message_end_time < 2e9 or chunk.message_start_time > 2.5e9:
            overwrite(path, chunk.chunk_start_offset + chunk.chunk_length // 2, b"damage")
    with RecordingReader(path) as recording:
        assert seqs(recording, 2, 2.5) == [20, 21, 22, 23, 24, 25]
        assert not recording.problems


def test_sources_are_merged_by_time_however_they_were_written(tmp_path):
    frames = [frame_at(seq, source) for source in ("front", "rear") for seq in range(10)]
    with RecordingReader(record(tmp_path / "rec.mcap", frames)) as recording:
        assert seqs(recording) == sorted([*range(10)] * 2)
        assert recording.frame_counts == {"front": 10, "rear": 10}


@pytest.mark.parametrize(
    ("stamps", "times"),
    [
        ([5, 5.5, 65], [5, 5.5, 65]),
        ([-1, -0.5, 1], [0, 0.5, 2]),
        ([5, 6, 0, 1], [5, 6, 6 + 1 / 30, 7 + 1 / 30]),
        ([0, 1.7e9, 1.7e9 + 1], [0, 1 / 30, 1 + 1 / 30]),
    ],
)
def test_the_timeline_closes_jumps_of_the_clock(stamps, times):
    timeline = Timeline()
    assert [timeline(frame_at(0, seconds=stamp).header) / 1e9 for stamp in stamps] == pytest.approx(times)


def test_a_source_on_another_clock_joins_the_timeline_where_it_is():
    timeline = Timeline()
    timeline(frame_at(0, "file", seconds=2).header)
    assert [timeline(frame_at(0, "live", seconds=stamp).header) for stamp in (1.7e9, 1.7e9 + 1)] == [2e9, 3e9]


@pytest.mark.parametrize(
    ("profile", "version", "cause"),
    [(format.PROFILE, "2", "format version '2'"), ("ros2", "1", "is a ROS bag"), ("", "1", "neither a recording nor")],
)
def test_other_mcap_files_are_told_apart(tmp_path, profile, version, cause):
    writer = Writer(str(tmp_path / "other.mcap"))
    writer.start(profile)
    writer.add_metadata(format.ABOUT, {"version": version})
    writer.finish()
    with pytest.raises(InputError, match=cause):
        RecordingReader(tmp_path / "other.mcap")


def test_the_writer_itself_replaces_no_file_unasked(path):
    with pytest.raises(FileExistsError):
        record(path, [frame_at(0)])


def test_a_version_1_recording_opens(tmp_path):
    """The file holds three rendered frames with supplied edges. Never make it anew: users have files like it."""
    with RecordingReader(VERSION_1) as recording:
        frames, labels = zip(*((entry.frame(), entry.labels()) for entry in recording.entries()), strict=True)
    assert [zlib.crc32(frame.image) for frame in frames] == [910061682, 1358779703, 3468239194]
    assert [len(frame.edges.lines) for frame in frames] == [24, 24, 26]
    assert [len(each.contours) for each in labels] == [24, 24, 26]
    described = sfg("info", VERSION_1).stdout
    assert "64x48 colour" in described
    assert "problem" not in described
    sfg("run", VERSION_1, "--preset", "paper", "--out", tmp_path / "labels.jsonl")
    assert [line["name"] for line in read_labels(tmp_path / "labels.jsonl")] == ["00000.jpg", "00001.jpg", "00002.jpg"]
