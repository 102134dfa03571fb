"""Video files: OpenCV's pixels, upright, with true times, and called incomplete exactly when they are."""

import shutil
import struct
import subprocess
from contextlib import closing
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from sfg_plugins.sources.video import Video
from sfg_stream.errors import InputError
from sfg_stream.plugin import Capture
from stream_servers import moving_disc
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


def write_video(path, frames=FRAMES, codec="libx264", pix_fmt="yuv420p", times=None, options=None, tags=None):
    """`times` are in milliseconds, and 25 fps if left out."""
    with av.open(str(path), "w", options=options or {}) as container:
        quiet = {"x265-params": "log-level=none"} if codec == "libx265" else {}
        stream = container.add_stream(codec, 25, options={"g": "10", **quiet, **(tags or {})})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt = pix_fmt
        stream.codec_context.time_base = Fraction(1, 1000 if times else 25)
        for index, image in enumerate(frames):
            picture = av.VideoFrame.from_ndarray(image, format="bgr24")
            picture.pts, picture.time_base = times[index] if times else index, stream.codec_context.time_base
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


def read(path):
    """The captures, and the causes of what could not be read."""
    with closing(Video(str(path))) as video:
        results = list(video.frames())
    return [r for r in results if isinstance(r, Capture)], [r.cause for r in results if not isinstance(r, Capture)]


def assert_same_as_opencv(path):
    captures, faults = read(path)
    assert not faults
    reference = cv2.VideoCapture(str(path))
    reference.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    for capture in captures:
        assert np.array_equal(capture.image, reference.read()[1])
    assert not reference.read()[0]
    return captures


def packet_spans(path):
    with av.open(str(path)) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]


@pytest.fixture(scope="module", params=KINDS)
def video(request, tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / request.param, **KINDS[request.param])


def test_a_whole_file_gives_every_frame_and_its_time(video):
    captures = assert_same_as_opencv(video)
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


def test_trailing_extras_are_no_damage(video, tmp_path):
    if video.name in ("unfinalised.mkv", "h264.ts", "h264.flv"):
        pytest.skip("this format doesn't say where its content ends")
    (path := tmp_path / video.name).write_bytes(video.read_bytes() + b"SEFH a phone's own notes" * 9)
    captures, faults = read(path)
    assert (len(captures), faults) == (40, [])


@pytest.mark.parametrize(
    "settings",
    [
        {"tags": {"colorspace": "bt709", "color_primaries": "bt709", "color_trc": "bt709"}},
        {"tags": {"color_range": "pc"}},
        {"pix_fmt": "yuv444p", "frames": [frame[:119, :157] for frame in FRAMES]},
        {"pix_fmt": "yuv420p10le", "codec": "libx265", "frames": FRAMES[:8]},
        {"tags": {"colorspace": "bt709"}, "frames": [np.zeros_like(FRAMES[0])] * 3 + FRAMES},
        {"tags": {"colorspace": "bt709"}, "frames": [FRAMES[0][..., [0, 0, 0]], *FRAMES]},
    ],
    ids=["bt709", "full range", "odd size", "10-bit HEVC", "from black", "from gray"],
)
def test_pixels_are_opencvs_whatever_the_colour_coding(tmp_path, settings):
    assert_same_as_opencv(write_video(tmp_path / "a.mp4", **settings))


def test_tags_that_are_not_utf8_do_no_harm(tmp_path):
    data = write_video(path := tmp_path / "a.mp4", FRAMES[:3]).read_bytes()
    path.write_bytes(data.replace(b"Lavf", b"caf\xe9").replace(b"VideoHandler", b"Vid\xe9oHandler"))
    assert len(read(path)[0]) == 3


def test_interlaced_video_shows_its_picture(tmp_path):
    captures, faults = read(write_video(tmp_path / "a.mp4", tags={"x264-params": "tff=1", "flags": "+ildct"}))
    assert not faults
    assert cv2.absdiff(captures[5].image, FRAMES[5]).mean() < 10


@pytest.mark.parametrize(("turns", "cos", "sin"), [(0, 1, 0), (1, 0, 1), (2, -1, 0), (3, 0, -1)])
def test_phone_video_comes_upright(tmp_path, turns, cos, sin):
    upright = FRAMES[0].copy()
    upright[:30, :40] = 255
    data = bytearray(write_video(path := tmp_path / "a.mp4", [np.rot90(upright, turns).copy()] * 2).read_bytes())
    # The track's matrix tells players to turn the stored picture clockwise.
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, cos << 16, sin << 16, 0, -sin << 16, cos << 16)
    path.write_bytes(data)
    assert cv2.absdiff(read(path)[0][1].image, upright).mean() < 10


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_variable_rate_keeps_the_containers_times(tmp_path, name):
    times = np.cumsum([0, *np.random.default_rng(2).integers(5, 400, 39)]).tolist()
    captures, faults = read(write_video(tmp_path / name, times=times))
    assert not faults
    assert [capture.stamp.nanoseconds for capture in captures] == [time * 10**6 for time in times]


def test_an_edit_list_that_hides_frames_is_no_damage(tmp_path):
    path = write_video(tmp_path / "trimmed.mp4", times=[40 * (n - 7) for n in range(40)])
    captures = assert_same_as_opencv(path)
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
def test_real_footage_gives_opencvs_pixels(name):
    assert_same_as_opencv(DATA / "videos" / name)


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
