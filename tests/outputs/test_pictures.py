"""Every frame gets its picture, whatever its name and size."""

import av
import cv2
import numpy as np
import pytest

from sfg_stream.errors import InputError
from sfg_stream.messages.header import Header, Stamp
from sfg_stream.outputs.pictures import open_pictures


def write(path, names, width=33, height=21):
    """Frame i has the gray level 20 i."""
    pictures = open_pictures(path)
    for seq, name in enumerate(names):
        header = Header(source="camera", seq=seq, name=name, stamp=Stamp(seq, 0), width=width, height=height)
        pictures.write(np.full((height, width, 3), 20 * seq, np.uint8), header)
    pictures.close()


def test_frames_of_one_name_all_reach_the_folder(tmp_path):
    names = ["a.bmp", "a.bmp.jpg", "b-000004.png", "left/b.png", "right/b.png", "B.png", ""]
    write(tmp_path, names)
    assert sorted(round(cv2.imread(str(path)).mean() / 20) for path in tmp_path.iterdir()) == list(range(len(names)))
    assert len({path.name.lower() for path in tmp_path.iterdir()}) == len(names)


@pytest.mark.parametrize("name", ["out.pgm", "out.jfif", "out.txt"])
def test_a_format_that_cannot_be_written_is_refused_at_once(tmp_path, name):
    with pytest.raises(InputError, match="should be a video"):
        open_pictures(tmp_path / name)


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
