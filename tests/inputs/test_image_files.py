"""Images and folders as people have them, and arrays of every usual depth."""

import os
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from sfg_plugins.sources.images import Images
from sfg_stream import Labeler
from sfg_stream.errors import InputError
from sfg_stream.inputs.image_files import decode_image, read_image
from sfg_stream.vision.pixels import PixelConverter
from support import read_labels, refusal, sfg

WIDENINGS = {
    "8 bits": lambda v: v,
    "10 bits shifted": lambda v: v * 4,
    "10 bits scaled": lambda v: np.rint(v * (1023 / 255)),
    "12 bits shifted": lambda v: v * 16,
    "12 bits scaled": lambda v: np.rint(v * (4095 / 255)),
    "16 bits shifted": lambda v: v * 256,
    "16 bits scaled": lambda v: v * 257,
}


@pytest.fixture(scope="module")
def photo(scene_set):
    return cv2.imread(str(min((scene_set / "images").iterdir())))


def widen(image, how):
    return WIDENINGS[how](image.astype(np.int64)).astype(np.uint16)


def encode(image, suffix):
    return cv2.imencode(suffix, image)[1].tobytes()


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def run(source, folder, *options, status=0):
    result = sfg("run", source, "--preset", "paper", "--out", folder / "out.jsonl", *options, status=status)
    assert all(line.startswith("sfg: ") for line in (result.stdout + result.stderr).splitlines())
    return read_labels(folder / "out.jsonl"), result.stderr


def test_a_messy_folder_is_read_in_natural_order(tmp_path, photo):
    (folder := tmp_path / "café 写真 [1]").mkdir()
    noise = np.random.default_rng(0).integers(0, 256, (90, 70, 3), np.uint8)
    images = {"f1.PNG": photo, "F2.Jpeg": photo, "f10.jpg": noise, "f011.bmp": photo[:1, :1], "é.tif": photo * 0}
    for name, image in images.items():
        (folder / name).write_bytes(encode(image, os.path.splitext(name)[1].lower()))  # noqa: PTH122
    for stray in (".DS_Store", "._f1.PNG", "Thumbs.db", "notes.txt"):
        (folder / stray).write_bytes(b"\0\5\26\7")
    (folder / "old.jpg").mkdir()
    labels, _ = run(folder, tmp_path, "--fps", 10)
    assert [(line["name"], line["height"], line["width"]) for line in labels] == [
        (name, *image.shape[:2]) for name, image in images.items()
    ]
    assert [line["stamp"]["nanosec"] for line in labels] == [n * 10**8 for n in range(5)]
    assert labels[1]["contours"]
    assert labels[3]["contours"] == labels[4]["contours"] == []


def test_unreadable_frames_are_named_and_the_rest_kept(tmp_path, photo):
    (folder := tmp_path / "frames").mkdir()
    jpeg, png = encode(photo, ".jpg"), encode(photo, ".png")
    grumbling_png = png[:33] + png_chunk(b"iCCP", b"x\0\0" + zlib.compress(b"short")) + png[33:]
    bad = {
        "1.jpg": jpeg[: len(jpeg) // 2],
        "2.png": png[: len(png) // 2],
        "3.jpg": b"",
        "4.jpg": jpeg[:2000] + jpeg[-1500:],
        "5.png": png[:3000] + bytes(100) + png[3100:],
    }
    good = {"0.jpg": jpeg + b"a phone's extras", "6.jpg": jpeg[:-2] + bytes(20) + jpeg[-2:], "7.png": grumbling_png}
    for name, data in (bad | good).items():
        (folder / name).write_bytes(data)
    labels, said = run(folder, tmp_path, status=1)
    assert [(line["seq"], line["name"]) for line in labels] == [(int(name[0]), name) for name in good]
    assert all(f"{folder / name} is" in said for name in bad)
    assert "incomplete" in said


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".tif", ".webp", ".ppm"])
def test_an_image_cut_anywhere_is_refused(photo, suffix):
    data = encode(photo, suffix)
    if suffix == ".jpg":
        thumbnail = encode(photo[::16, ::16], ".jpg")
        data = data[:2] + b"\xff\xe2" + struct.pack(">H", len(thumbnail) + 2) + thumbnail + data[2:]
    assert decode_image(data, "it").shape == photo.shape
    for cut in np.random.default_rng(1).integers(0, len(data) - 100, 15):
        with pytest.raises(InputError, match=r"^it is"):
            decode_image(data[:cut], "it")


def test_a_source_without_a_readable_frame_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="holds no images"):
        Images(str(tmp_path))
    with pytest.raises(InputError, match="doesn't exist"):
        Images(str(tmp_path / "a.png"))
    for name in ("a.png", "b.png"):
        (tmp_path / name).write_text("not a picture")
    with pytest.raises(InputError, match=r"a\.png is not an image.*no other frame"):
        Images(str(tmp_path))


def test_a_name_that_is_not_utf8_is_read(tmp_path, photo):
    (tmp_path / os.fsdecode(b"caf\xe9.png")).write_bytes(encode(photo, ".png"))
    assert [capture.name for capture in Images(str(tmp_path)).frames()] == ["caf\ufffd.png"]


def test_a_huge_image_is_refused_by_its_header(tmp_path):
    # With no pixels behind the header, only the header can have given the size away.
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", 20_000, 20_000, 8, 2, 0, 0, 0))
    (path := tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + png_chunk(b"IDAT", zlib.compress(b"")))
    assert "past the limit of 128 megapixels" in refusal("run", path, "--preset", "paper")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(tmp_path, photo, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(photo).save(path := tmp_path / "a.jpg", exif=exif)
    with Image.open(path) as stored:
        upright = np.array(ImageOps.exif_transpose(stored))[..., ::-1]
    assert cv2.absdiff(read_image(path), upright).mean() < 1


@pytest.mark.parametrize("mode", ["L", "LA", "RGBA", "P", "1", "CMYK"])
def test_other_modes_show_the_same_picture(tmp_path, photo, mode):
    stored = Image.fromarray(photo).convert(mode)
    stored.save(path := tmp_path / ("a.jpg" if mode == "CMYK" else "a.png"), quality=98)
    image = np.atleast_3d(PixelConverter()(read_image(path)))
    assert np.abs(image.astype(int) - np.array(stored.convert("RGB"))[..., ::-1]).mean() < 3


def test_deep_files_get_the_labels_of_their_originals(tmp_path, photo):
    (folder := tmp_path / "depths").mkdir()
    cv2.imwrite(str(folder / "0.png"), photo)
    cv2.imwrite(str(folder / "float.tif"), photo / np.float32(255), [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    for how in WIDENINGS:
        cv2.imwrite(str(folder / f"{how}.png"), widen(photo, how))
    labels, _ = run(folder, tmp_path, "--stills")
    results = [[(contour["points"], contour["p_left"]) for contour in line["contours"]] for line in labels]
    assert results[0]
    assert results == [results[0]] * 9


@pytest.mark.parametrize("how", WIDENINGS)
def test_a_deep_stream_keeps_its_scale_through_light_and_dark(photo, how):
    convert = PixelConverter()
    for image in (photo // 5, photo, photo // 20, photo * 0, photo):
        assert np.array_equal(convert(widen(image, how)), image)
        assert not convert.rescaled


def test_a_sensor_that_starts_dark_is_rescaled_once_unless_its_bits_are_given():
    bright = np.random.default_rng(2).integers(0, 4096, (60, 80), np.uint16)
    frames, guessing, told = [bright // 8, bright, bright // 8, bright], PixelConverter(), PixelConverter(bits=12)
    for index, frame in enumerate(frames):
        assert np.array_equal(guessing(frame), frame >> (4 if index else 2))
        assert guessing.rescaled == (index == 1)
        assert np.array_equal(told(frame), frame >> 4)


def test_labeler_takes_arrays_of_any_usual_form(photo):
    frozen = photo.copy()
    frozen.flags.writeable = False
    forms = [
        frozen,
        np.asfortranarray(photo),
        photo[..., ::-1].copy()[..., ::-1],
        np.dstack([photo, photo[..., 0]]),
        photo / 255,
        (photo / 255).astype(np.float16),
        photo.astype(np.float32),
        photo.astype(np.int64),
        widen(photo, "12 bits scaled").astype(">u2"),
    ]
    labeler = Labeler(preset="paper", stills=True)
    expected = [contour.p_left for contour in labeler(photo).contours]
    assert expected
    for form in forms:
        assert np.array_equal(PixelConverter()(form), photo)
        assert [contour.p_left for contour in labeler(form).contours] == expected
    assert PixelConverter()(np.eye(2, dtype=bool)).tolist() == [[255, 0], [0, 255]]


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (None, "NumPy array, not NoneType"),
        (np.zeros((3, 48, 64), np.uint8), r"not \(3, 48, 64\)"),
        (np.zeros((0, 5), np.uint8), "empty"),
        (np.full((4, 4), np.nan), "nan"),
        (np.full((4, 4), -2.1), "should lie in"),
        (np.zeros((4, 4), complex), "complex"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000)), "past the limit"),
    ],
)
def test_an_array_that_is_no_picture_is_refused(frame, cause):
    with pytest.raises(InputError, match=cause):
        PixelConverter()(frame)
