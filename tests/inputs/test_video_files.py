"""Video files: as players show them, with true times, and called incomplete exactly when they are."""

import shutil
import struct
import subprocess
from contextlib import closing
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from fake_camera import moving_disc
from sfg_plugins.sources.video import Video
from sfg_stream.errors import InputError
from sfg_stream.plugin import Capture
from support import DATA, needs_data, read_labels, refusal, sfg

FRAMES = [frame * np.uint8([1, 1, 0]) for frame in moving_disc(40, 160, 120)]
KINDS = {
    "faststart.mp4": {"options": {"movflags": "faststart"}},
    "fragmented.mp4": {"options": {"movflags": "frag_keyframe+empty_moov"}},
    "h264.mkv": {},
    "unfinalised.mkv": {"options": {"live": "1"}},
    "vp8.webm": {"codec": "libvpx"},
    "h264.avi": {},
    "mpeg4.avi": {"codec": "mpeg4"},
    "mjpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "h264.ts": {},
    "h264.flv": {},
}


def write_video(
    path, frames=FRAMES, codec="libx264", pix_fmt="yuv420p", times=None, options=None, tags=None, size=None
):
    """`times` are in milliseconds, and 25 fps if left out. With `size`, the frames are PyAV's own."""
    with av.open(str(path), "w", options=options or {}) as container:
        quiet = {"x265-params": "log-level=none"} if codec == "libx265" else {}
        stream = container.add_stream(codec, 25, options={"g": "10", **quiet, **(tags or {})})
        stream.codec_context.height, stream.codec_context.width = size or frames[0].shape[:2]
        stream.codec_context.pix_fmt = pix_fmt
        stream.codec_context.time_base = Fraction(1, 1000 if times else 25)
        for index, image in enumerate(frames):
            picture = image if size else av.VideoFrame.from_ndarray(image, format="bgr24")
            picture.pts, picture.time_base = times[index] if times else index, stream.codec_context.time_base
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


def read(path):
    """The captures, and the causes of what could not be read."""
    with closing(Video(str(path))) as video:
        results = list(video.frames())
    return [r for r in results if isinstance(r, Capture)], [r.cause for r in results if not isinstance(r, Capture)]


def assert_shows(path, frames=FRAMES):
    captures, faults = read(path)
    assert not faults
    for capture, frame in zip(captures, frames, strict=True):
        assert cv2.absdiff(cv2.blur(capture.image, (5, 5)), cv2.blur(frame, (5, 5))).mean() < 4
    return captures


def packet_spans(path):
    with av.open(str(path)) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]


@pytest.fixture(scope="module", params=KINDS)
def video(request, tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / request.param, **KINDS[request.param])


def test_a_whole_file_gives_every_frame_and_its_time(video):
    captures = assert_shows(video)
    assert [capture.seq for capture in captures] == list(range(40))
    assert [capture.stamp.nanoseconds for capture in captures] == [40_000_000 * n for n in range(40)]


def test_a_file_cut_anywhere_is_reported_and_the_rest_kept(video, tmp_path):
    whole, _ = read(video)
    data, spans = video.read_bytes(), packet_spans(video)
    cuts = np.random.default_rng(0).integers(spans[12][0], spans[-1][0], 12)
    # Only formats that state a total can show a cut that falls exactly between two frames.
    exact = [spans[25][0]] if video.name in ("faststart.mp4", "h264.mkv", "mpeg4.avi") else []
    for cut in (*cuts, *exact):
        (path := tmp_path / video.name).write_bytes(data[:cut])
        captures, faults = read(path)
        assert str(path) in faults[-1]
        assert len(captures) >= sum(start < cut for start, _ in spans) - 2
        assert all(np.array_equal(a.image, b.image) for a, b in zip(captures[:9], whole, strict=False))


@pytest.mark.parametrize("filler", ["zeros", "noise"])
def test_damage_midway_is_reported_and_later_frames_kept(video, tmp_path, filler):
    data, spans = bytearray(video.read_bytes()), packet_spans(video)
    start, stop = spans[13][0] + spans[13][1] // 2, spans[16][0] + 8
    data[start:stop] = bytes(stop - start) if filler == "zeros" else np.random.default_rng(1).bytes(stop - start)
    (path := tmp_path / video.name).write_bytes(data)
    captures, faults = read(path)
    assert faults
    assert captures[-1].stamp.seconds > 1.3


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_a_small_hole_in_one_frame_is_reported_by_number(tmp_path, codec):
    path = write_video(tmp_path / "a.mp4", FRAMES[:5], codec, tags={"g": "1"})
    data, (start, size) = path.read_bytes(), packet_spans(path)[3]
    for position in range(start + size - 400, start + size - 50, 50):
        path.write_bytes(data[:position] + bytes(40) + data[position + 40 :])
        captures, faults = read(path)
        assert ([capture.seq for capture in captures], faults) == ([0, 1, 2, 4], [f"{path}: frame 3 can't be decoded"])


# The other formats don't say where their content ends.
@pytest.mark.parametrize("video", sorted(set(KINDS) - {"unfinalised.mkv", "h264.ts", "h264.flv"}), indirect=True)
def test_trailing_extras_are_no_damage(video, tmp_path):
    (path := tmp_path / video.name).write_bytes(video.read_bytes() + b"SEFH a phone's own notes" * 9)
    captures, faults = read(path)
    assert (len(captures), faults) == (40, [])


@pytest.mark.parametrize(("codec", "name"), [("libx264", "a.mp4"), ("libvpx-vp9", "a.webm")])
@pytest.mark.parametrize(
    ("tags", "yuv"),
    [
        ({"colorspace": "smpte170m"}, (123, 81, 178)),
        ({"colorspace": "bt709"}, (117, 86, 175)),
        ({"colorspace": "bt709", "color_range": "pc"}, (118, 81, 181)),
    ],
)
def test_colours_follow_the_videos_tags(tmp_path, codec, name, tags, yuv):
    picture = av.VideoFrame.from_ndarray(np.repeat(np.uint8(yuv), (4096, 1024, 1024)).reshape(96, 64), "yuv420p")
    path = write_video(tmp_path / name, [picture], codec, tags=tags, size=(64, 64))
    assert np.abs(read(path)[0][0].image.astype(int) - (30, 102, 202)).max() <= 4


@pytest.mark.parametrize(
    "settings",
    [
        {"pix_fmt": "yuv444p", "frames": [frame[:119, :157] for frame in FRAMES[:3]]},
        {"pix_fmt": "yuv420p10le", "codec": "libx265", "frames": FRAMES[:8]},
    ],
    ids=["odd size", "10-bit HEVC"],
)
def test_other_pixel_formats_show_their_picture(tmp_path, settings):
    assert_shows(write_video(tmp_path / "a.mp4", **settings), settings["frames"])


@pytest.mark.parametrize("pix_fmt", ["gray16le", "gray12le", "gray10le", "gbrp16le"])
def test_a_sensors_deep_values_are_kept(tmp_path, pix_fmt):
    values = np.random.default_rng(0).integers(0, 1024, (48, 64, 3)[: 2 if "gray" in pix_fmt else 3], np.uint16)
    picture = av.VideoFrame.from_ndarray(values, pix_fmt)
    (capture,), _ = read(write_video(tmp_path / "a.mkv", [picture], "ffv1", pix_fmt, size=(48, 64)))
    assert np.array_equal(capture.image, values if values.ndim == 2 else values[..., ::-1])


@pytest.mark.parametrize("default", [1, 2])
def test_the_main_track_is_read_and_not_a_preview(tmp_path, default):
    with av.open(str(path := tmp_path / "a.mkv"), "w") as container:
        tracks = [container.add_stream("mpeg4", 25) for _ in range(3)]
        for index, (track, width) in enumerate(zip(tracks, (32, 64, 96), strict=True)):
            track.codec_context.width, track.codec_context.height = width, 48
            track.disposition = int(index == default)
        for track in tracks:
            container.mux(track.encode(av.VideoFrame.from_ndarray(FRAMES[0], "bgr24")) + track.encode())
    assert [capture.image.shape[1] for capture in read(path)[0]] == [32 + 32 * default]


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg2video"])
def test_joined_segments_are_one_whole_video(tmp_path, codec):
    parts = [write_video(tmp_path / "part.ts", FRAMES[n : n + 13], codec).read_bytes() for n in (0, 13, 26)]
    (path := tmp_path / "joined.ts").write_bytes(b"".join(parts))
    captures = assert_shows(path, FRAMES[:39])
    assert [(c.seq, c.stamp.nanoseconds, c.reset) for c in captures] == [
        (n, 40_000_000 * n, n in (13, 26)) for n in range(39)
    ]


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_a_lost_transport_packet_is_blamed_on_its_own_frame(tmp_path, codec):
    path = write_video(tmp_path / "a.ts", codec=codec)
    spans = packet_spans(path)
    hit = max(range(7, 15), key=lambda index: spans[index][1])
    data, start = path.read_bytes(), spans[hit][0] + 188
    with av.open(str(path)) as container:
        times = [packet.pts for packet in container.demux(video=0) if packet.size]
    path.write_bytes(data[:start] + data[start + 188 :])
    captures, faults = read(path)
    assert faults
    assert sorted(times).index(times[hit]) not in [capture.seq for capture in captures]
    assert [capture.seq for capture in captures[:6]] == list(range(6))
    assert all(capture.stamp.nanoseconds == 40_000_000 * capture.seq for capture in captures)


@pytest.mark.parametrize("threaded", [False, True])
def test_damage_that_the_hevc_decoder_notices_is_reported(tmp_path, monkeypatch, threaded):
    monkeypatch.setattr("sfg_stream.inputs.video_decoding._THREADED_PIXELS", 0 if threaded else 10**9)
    slices = {"x265-params": "log-level=none:slices=2:ctu=16:bframes=0:scenecut=0"}
    path = write_video(tmp_path / "a.mp4", codec="libx265", tags=slices)
    assert_shows(path)
    data, (start, size), reported = path.read_bytes(), packet_spans(path)[10], 0
    for seed in range(8):
        position = start + 40 + 20 * seed
        path.write_bytes(data[:position] + np.random.default_rng(seed).bytes(size // 8) + data[position + size // 8 :])
        captures, faults = read(path)
        assert bool(faults) == (10 not in [capture.seq for capture in captures])
        assert all(capture.stamp.nanoseconds == 40_000_000 * capture.seq for capture in captures)
        reported += bool(faults)
    assert reported >= 2


def test_hevc_from_a_camera_with_malformed_notes_is_read(tmp_path):
    data = write_video(path := tmp_path / "a.hevc", FRAMES[:5], "libx265", tags={"g": "1"}).read_bytes()
    key_slice, overlong_note = b"\0\0\1\x28\1", b"\0\0\1\x4e\1\5\xf0abc\x80"
    assert data.count(key_slice) == 5
    path.write_bytes(data.replace(key_slice, overlong_note + key_slice))
    assert_shows(path, FRAMES[:5])


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [("a.mjpeg", "mjpeg", "yuvj420p"), ("a.h264", "libx264", "yuv420p"), ("a.hevc", "libx265", "yuv420p")],
)
def test_a_raw_stream_has_no_times_of_its_own(tmp_path, name, codec, pix_fmt):
    path = write_video(tmp_path / name, FRAMES[:5], codec, pix_fmt)
    assert [capture.stamp for capture in assert_shows(path, FRAMES[:5])] == [None] * 5
    assert [capture.stamp for capture in read(path.rename(tmp_path / "dump"))[0]] == [None] * 5


def test_tags_that_are_not_utf8_do_no_harm(tmp_path):
    data = write_video(path := tmp_path / "a.mp4", FRAMES[:3]).read_bytes()
    path.write_bytes(data.replace(b"Lavf", b"caf\xe9").replace(b"VideoHandler", b"Vid\xe9oHandler"))
    assert len(read(path)[0]) == 3


def test_interlaced_video_shows_its_picture(tmp_path):
    captures, faults = read(write_video(tmp_path / "a.mp4", tags={"x264-params": "tff=1", "flags": "+ildct"}))
    assert not faults
    assert cv2.absdiff(captures[5].image, FRAMES[5]).mean() < 10


@pytest.mark.parametrize("mirror", [1, -1])
@pytest.mark.parametrize(("turns", "cos", "sin"), [(0, 1, 0), (1, 0, 1), (2, -1, 0), (3, 0, -1)])
def test_phone_video_comes_as_players_show_it(tmp_path, turns, cos, sin, mirror):
    upright = FRAMES[0].copy()
    upright[:30, :40] = 255
    stored = [np.rot90(upright, turns).copy()] * 2
    data = bytearray(write_video(path := tmp_path / "a.mp4", stored, tags={"aspect": "4/3"}).read_bytes())
    # The track's matrix tells players to turn the stored picture clockwise, and then perhaps to mirror it.
    matrix = mirror * cos << 16, sin << 16, 0, -mirror * sin << 16, cos << 16
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, *matrix)
    path.write_bytes(data)
    captures = assert_shows(path, [upright[:, ::mirror]] * 2)
    assert captures[1].pixel_aspect == pytest.approx(3 / 4 if turns % 2 else 4 / 3)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_variable_rate_keeps_the_containers_times(tmp_path, name):
    times = np.cumsum([0, *np.random.default_rng(2).integers(5, 400, 39)]).tolist()
    captures, faults = read(write_video(tmp_path / name, times=times))
    assert not faults
    assert [capture.stamp.nanoseconds for capture in captures] == [time * 10**6 for time in times]


def test_an_edit_list_that_hides_frames_is_no_damage(tmp_path):
    path = write_video(tmp_path / "trimmed.mp4", times=[40 * (n - 7) for n in range(40)])
    captures = assert_shows(path, FRAMES[7:])
    assert len(packet_spans(path)) > len(captures) == 33


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg on the PATH")
@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.mkv", "a.avi", "a.ts", "a.m2ts", "a.mpg", "a.wmv", "a.gif"])
def test_sound_that_outlasts_the_picture_is_no_damage(tmp_path, name):
    inputs = "-f lavfi -i testsrc=size=160x120:rate=30000/1001:duration=1 -f lavfi -i sine=duration=2"
    subprocess.run(["ffmpeg", "-v", "error", *inputs.split(), tmp_path / name], check=True)
    captures, faults = read(tmp_path / name)
    assert (len(captures), faults) == (30, [])
    assert np.allclose([capture.stamp.seconds for capture in captures], np.arange(30) / 29.97, atol=0.035)


@needs_data
@pytest.mark.parametrize("name", ["cars.mp4", "phone-rotated-variable-rate.mp4"])
def test_real_footage_is_read_whole(name):
    captures, faults = read(path := DATA / "videos" / name)
    reference = cv2.VideoCapture(str(path))
    reference.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    assert all(cv2.absdiff(capture.image, reference.read()[1]).mean() < 4 for capture in captures)
    assert not (faults or reference.read()[0])


@needs_data
def test_a_phones_hdr_video_comes_upright():
    captures, faults = read(DATA / "videos" / "phone-hevc-10bit.mp4")
    assert ([capture.image.shape for capture in captures], faults) == ([(1920, 1080, 3)] * 9, [])


@pytest.mark.parametrize("suffix", [".mp4", ".txt", ".nfo", ".bin", ".h264", ".mjpeg", ".ts", ".avi", ".yuv", ""])
def test_what_is_no_video_is_refused_by_name(tmp_path, suffix):
    for content in (b"", b"Shopping list:\n  eggs\n" * 400, np.random.default_rng(3).bytes(64_000)):
        (path := tmp_path / f"a{suffix}").write_bytes(content)
        with pytest.raises(InputError, match="is not a video"):
            read(path)


def test_the_command_keeps_a_cut_off_files_frames_and_fails(tmp_path):
    path = write_video(tmp_path / "vidéo 動画 12:30 %d.mp4", **KINDS["faststart.mp4"])
    path.write_bytes(path.read_bytes()[: packet_spans(path)[20][0] + 50])
    result = sfg("run", path.name, "--preset", "paper", "--out", "out.jsonl", status=1, cwd=tmp_path)
    assert [labels["seq"] for labels in read_labels(tmp_path / "out.jsonl")] == list(range(20))
    assert f"{path.name} is cut off; the last frame read is frame 19" in result.stderr
    assert all(line.startswith("sfg: ") for line in (result.stdout + result.stderr).splitlines())


def test_the_command_refuses_a_file_whose_index_was_cut_away(tmp_path):
    path = write_video(tmp_path / "a.mp4")
    path.write_bytes(path.read_bytes()[:5000])
    assert f"{path} is cut off" in refusal("run", path, "--preset", "paper")


def test_a_video_past_the_size_limit_is_refused(tmp_path):
    path = write_video(tmp_path / "a.avi", [np.zeros((16, 32_016, 3), np.uint8)], "mjpeg", "yuvj420p")
    with pytest.raises(InputError, match="32016x16 frame is past the limit"):
        read(path)
