"""Every frame gets its picture, whatever its name and size."""

import resource
from contextlib import contextmanager
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from sfg_stream.errors import InputError, SfgError
from sfg_stream.messages.header import Header, Stamp
from sfg_stream.outputs.overlay_files import IMAGE_SUFFIXES, VIDEO_SUFFIXES, Overlay
from sfg_stream.outputs.pictures import ImageWriter, VideoWriter

pytestmark = pytest.mark.filterwarnings("error")


def open_pictures(path, live=False):
    overlay = Overlay(path, live=live)
    return VideoWriter(overlay) if overlay.is_video else ImageWriter(overlay)


def header(seq, name="", width=33, height=21):
    return Header(source="camera", seq=seq, name=name, stamp=Stamp(seq, 0), width=width, height=height)


def write(path, names, width=33, height=21, live=False, pixel_aspect=1.0):
    """Frame i has the gray level 20 i."""
    pictures = open_pictures(path, live)
    for seq, name in enumerate(names):
        pictures.write(np.full((height, width, 3), 20 * seq, np.uint8), header(seq, name, width, height), pixel_aspect)
    pictures.close()


def noise(seq):
    return np.random.default_rng(seq).integers(0, 256, (96, 128, 3), np.uint8)


def frame_count(path):
    with av.open(str(path)) as video:
        return sum(1 for _ in video.decode(video=0))


@contextmanager
def room_for(size):
    """As on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_frames_of_one_name_all_reach_the_folder(tmp_path):
    names = ["a.bmp", "a.bmp.jpg", "b-000004.png", "left/b.png", "right/b.png", "B.png", ""]
    write(tmp_path, names)
    assert sorted(round(cv2.imread(str(path)).mean() / 20) for path in tmp_path.iterdir()) == list(range(len(names)))
    assert len({path.name.lower() for path in tmp_path.iterdir()}) == len(names)


@pytest.mark.parametrize("live", [False, True])
def test_any_name_gets_a_picture_inside_the_folder(tmp_path, live):
    names = ["a\0b", "../up.png", "/", "..", "x" * 1000, "x" * 1000, "😀" * 999, "\ud83d", "a\\..\\b\n", ".png", "/a/"]
    write(tmp_path / "drawn", names, live=live)
    assert [path.name for path in tmp_path.iterdir()] == ["drawn"]
    pictures = [cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR) for path in (tmp_path / "drawn").iterdir()]
    assert sorted(round(picture.mean() / 20) for picture in pictures) == list(range(len(names)))


def test_a_live_run_remembers_no_name_and_replaces_no_picture(tmp_path):
    pictures = open_pictures(tmp_path, live=True)
    for seq in (0, 1, 0, 0, 0):
        pictures.write(noise(seq), header(seq, "same.png"))
    assert len(list(tmp_path.iterdir())) == 5
    assert not pictures._taken


@pytest.mark.parametrize("suffix", VIDEO_SUFFIXES + IMAGE_SUFFIXES)
@pytest.mark.parametrize("live", [False, True])
def test_only_the_overlay_of_a_file_can_be_replaced(tmp_path, suffix, live):
    pictures = open_pictures(path := tmp_path / f"out{suffix}", live)
    pictures.write(np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8), header(0))
    pictures.close()
    assert path.stat().st_size > 40_000
    assert frame_count(path) == 1
    Overlay(path, live=True).check_nothing_is_lost()
    if live:
        with pytest.raises(InputError, match="give --overwrite"):
            Overlay(path).check_nothing_is_lost()
    else:
        Overlay(path).check_nothing_is_lost()


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".tif", ".webp"])
def test_an_image_keeps_its_pixels(tmp_path, suffix):
    open_pictures(tmp_path / f"out{suffix}").write(noise(0), header(0))
    assert np.array_equal(cv2.imread(str(tmp_path / f"out{suffix}")), noise(0))


@pytest.mark.parametrize("suffix", VIDEO_SUFFIXES)
def test_a_video_plays_and_is_known_though_it_was_never_closed(tmp_path, suffix):
    pictures = open_pictures(tmp_path / f"out{suffix}", live=True)
    for seq in range(8):
        pictures.write(noise(seq), header(seq))
    (left := tmp_path / f"left{suffix}").write_bytes((tmp_path / f"out{suffix}").read_bytes())
    pictures.close()
    assert frame_count(left) >= 5
    assert cv2.VideoCapture(str(left)).read()[0]
    Overlay(left, live=True).check_nothing_is_lost()


@pytest.mark.parametrize("suffix", VIDEO_SUFFIXES)
@pytest.mark.parametrize("lacking", [10, 20_000])
def test_a_video_plays_after_the_disk_was_full(tmp_path, suffix, lacking):
    def write_noise(path):
        pictures = open_pictures(path)
        try:
            for seq in range(12):
                pictures.write(noise(seq), header(seq))
        finally:
            pictures.close()

    write_noise(whole := tmp_path / f"whole{suffix}")
    room = whole.stat().st_size - lacking
    with pytest.raises(SfgError, match=r"can't write .*out.*: File too large"), room_for(room):
        write_noise(tmp_path / f"out{suffix}")
    assert frame_count(tmp_path / f"out{suffix}") >= 7


def test_a_full_disk_leaves_no_half_of_an_image(tmp_path):
    with pytest.raises(SfgError, match="File too large"), room_for(10):
        write(tmp_path, [""])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", VIDEO_SUFFIXES)
def test_a_video_keeps_the_shape_of_the_pixels(tmp_path, suffix):
    write(tmp_path / f"out{suffix}", [""] * 2, 48, 32, pixel_aspect=4 / 3)
    with av.open(str(tmp_path / f"out{suffix}")) as video:
        assert video.streams.video[0].sample_aspect_ratio == Fraction(4, 3)


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".avi"])
@pytest.mark.parametrize(("size", "stored"), [((33, 21), (34, 22)), ((1, 1), (2, 2)), ((20_000, 3), (16_384, 2))])
def test_a_video_takes_any_size(tmp_path, suffix, size, stored):
    write(tmp_path / f"out{suffix}", [""] * 3, *size)
    with av.open(str(tmp_path / f"out{suffix}")) as video:
        assert [(frame.width, frame.height) for frame in video.decode(video=0)] == [stored] * 3


@pytest.mark.parametrize("size", [(480, 270), (320, 240)])
def test_a_video_keeps_its_colours_in_place(tmp_path, size):
    picture = cv2.resize(np.random.default_rng(0).integers(0, 256, (4, 4, 3), np.uint8), size)
    pictures = open_pictures(tmp_path / "out.mp4")
    pictures.write(picture, Header(source="camera", seq=0, stamp=Stamp(0, 0), width=size[0], height=size[1]))
    pictures.close()
    assert cv2.absdiff(cv2.VideoCapture(str(tmp_path / "out.mp4")).read()[1], picture).mean() < 4


def test_a_video_that_is_moved_goes_on_with_its_frames_own_timing(tmp_path):
    pictures = open_pictures(tmp_path / "out.mp4")
    for seq in (0, 1, 2, 5, 6):
        pictures.write(noise(seq), header(seq))
        if seq == 2:
            (tmp_path / "out.mp4").rename(tmp_path / "moved.mp4")
    pictures.close()
    with av.open(str(tmp_path / "moved.mp4")) as video:
        assert (video.streams.video[0].frames, video.duration) == (5, 7 * av.time_base)
        assert [frame.time for frame in video.decode(video=0)] == [0, 1, 2, 5, 6]
