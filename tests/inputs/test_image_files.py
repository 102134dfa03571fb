"""Images and folders as people have them, and arrays of every usual depth."""

import os
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from sfg_plugins.sources.images import Images
from sfg_stream import Labeler
from sfg_stream.errors import InputError
from sfg_stream.inputs.image_files import decode_image, images_in, read_image
from sfg_stream.vision.pixels import PixelConverter
from support import read_labels, refusal, sfg

pillow_heif.register_heif_opener()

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


def test_reading_leaves_pillow_as_it_was(tmp_path, photo):
    Image.fromarray(photo[:64, :64]).save(path := tmp_path / "a.heic")
    script = (
        "import sys, pathlib; from PIL import Image; limit = Image.MAX_IMAGE_PIXELS;"
        "from sfg_stream.inputs.image_files import read_image; read_image(pathlib.Path(sys.argv[1]));"
        "assert Image.MAX_IMAGE_PIXELS == limit and 'HEIF' not in Image.OPEN"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif", ".heic"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(tmp_path, orientation, suffix):
    stored = Image.fromarray(np.kron(np.uint8([[0, 80], [160, 240]]), np.ones((32, 48), np.uint8))).convert("RGB")
    stored.getexif()[0x0112] = orientation
    stored.info["exif"] = stored.getexif().tobytes()
    stored.save(path := tmp_path / f"a{suffix}", exif=stored.info["exif"])
    assert cv2.absdiff(read_image(path), np.array(ImageOps.exif_transpose(stored))).mean() < 3


def test_deep_colour_is_turned_too(tmp_path, photo):
    exif = Image.Exif()
    exif[0x0112] = 6
    png = encode(deep := widen(photo, "10 bits shifted"), ".png")
    (path := tmp_path / "a.png").write_bytes(png[:33] + png_chunk(b"eXIf", exif.tobytes()[6:]) + png[33:])
    assert np.array_equal(read_image(path), np.rot90(deep, -1))


def test_a_folder_of_phone_photos_is_read_whole(tmp_path, photo):
    picture = Image.fromarray(photo[..., ::-1])
    picture.save(tmp_path / "1.HEIC", thumbnails=[64], tile_size=128, enc_params={"preset": "ultrafast"})
    picture.save(tmp_path / "2.avif")
    # Phones add a gain map or a depth map to a JPEG as a second picture.
    picture.save(tmp_path / "3.jpg", "MPO", save_all=True, append_images=[picture.reduce(2)])
    captures = list(Images(str(tmp_path)).frames())
    assert [capture.name for capture in captures] == ["1.HEIC", "2.avif", "3.jpg"]
    assert all(cv2.absdiff(capture.image, photo).mean() < 6 for capture in captures)


@pytest.mark.parametrize("suffix", [".tif", ".heic", ".webp", ".png", ".avif"])
def test_every_page_is_a_frame(tmp_path, suffix):
    first, *rest = [Image.new("RGB", (64, 48), (level, 90, 20)) for level in (0, 100, 200)]
    first.save(path := tmp_path / f"a{suffix}", save_all=True, append_images=rest, duration=[100, 250, 50])
    captures = list((source := Images(str(path))).frames())
    assert source.total == 3
    assert [capture.name for capture in captures] == [f"a#{number}{suffix}" for number in range(3)]
    assert np.allclose([capture.image[9, 9, :3] for capture in captures], [(20, 90, r) for r in (0, 100, 200)], atol=5)
    stamps = [capture.stamp and capture.stamp.nanoseconds // 10**6 for capture in captures]
    assert stamps == ([None] * 3 if suffix in (".tif", ".heic") else [0, 100, 350])
    first.save(tmp_path / "b.bmp")
    assert [capture.stamp for capture in Images(str(tmp_path)).frames()] == [None] * 4


@pytest.mark.parametrize(("dtype", "channels"), [("u2", 1), ("u2", 3), ("i2", 1), ("f4", 1), ("f4", 3), ("f8", 1)])
def test_deep_pages_keep_their_values(tmp_path, dtype, channels):
    pages = np.random.default_rng(0).integers(0, 1024, (3, 24, 32, channels)).squeeze().astype(dtype)
    cv2.imwritemulti(str(path := tmp_path / "a.tif"), list(pages), [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    assert np.array_equal([capture.image for capture in Images(str(path)).frames()], pages)


@pytest.mark.parametrize("suffix", [".tif", ".png"])
def test_pages_that_are_cut_off_are_reported(tmp_path, photo, suffix):
    first, *rest = [Image.fromarray(photo + level) for level in range(3)]
    first.save(path := tmp_path / f"a{suffix}", save_all=True, append_images=rest)
    os.truncate(path, path.stat().st_size * 5 // 6)
    photo_file = tmp_path / "b.bmp"
    first.save(photo_file)
    *_, fault, last = Images(str(tmp_path)).frames()
    assert (f"{path} is" in fault.cause, last.name) == (True, photo_file.name)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_the_pages_before_a_cut_are_kept(tmp_path, photo, dtype):
    cv2.imwritemulti(str(path := tmp_path / "a.tif"), [photo.astype(dtype)] * 3)
    os.truncate(path, path.stat().st_size * 5 // 6)
    *captures, fault = Images(str(path)).frames()
    assert np.array_equal([capture.image for capture in captures], [photo] * 2)
    assert f"{path} is" in fault.cause


def test_a_heic_that_lacks_tiles_is_refused(tmp_path, photo):
    Image.fromarray(photo).save(path := tmp_path / "a.heic", tile_size=128, enc_params={"preset": "ultrafast"})
    with pytest.raises(InputError, match="is cut off"):
        decode_image(path.read_bytes()[:-1000], "it")


@pytest.mark.parametrize(
    "stems",
    [
        "1700000000.05 1700000000.1 1700000000.15 1700000000.2 1700000001 1700000001.5",
        "t0.0s t0.25s t0.5s t9.75s t10.0s",
        "cam_12-30-05.125 cam_12-30-05.5 cam_12-30-06.0",
        "0.050 0.100 0.950 1.000",
        "take1.8 take1.9 take1.10 take1.11 take2.1",
        "2024.1.9 2024.1.15 2024.2.1 2024.11.1",
    ],
)
def test_names_that_are_times_or_counters_are_put_in_order(tmp_path, stems):
    for stem in stems.split():
        (tmp_path / f"{stem}.jpg").touch()
    assert [path.stem for path in images_in(tmp_path)] == stems.split()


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


def warm_disc(cold, warm, dtype, noise=0.01, seed=0):
    disc = cv2.circle(np.zeros((120, 160)), (70, 60), 30, 1, -1)
    return (cold + (warm - cold) * (disc + np.random.default_rng(seed).normal(0, noise, disc.shape))).astype(dtype)


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize(
    ("cold", "warm", "dtype"),
    [
        (21_500, 22_000, "u2"),
        (7900, 8100, "u2"),
        (-800, 1700, "i2"),
        (293_000, 310_000, "i4"),
        (0.2, 5, "f4"),
        (-8, 17, "f4"),
        (21.5, 26.5, "f2"),
        (293, 310, "f8"),
    ],
)
def test_measurements_show_their_contrast(cold, warm, dtype, noise):
    image = PixelConverter()(warm_disc(cold, warm, dtype, noise))
    assert image[5, 5] < 50 < 200 < image[60, 70]


def test_a_thermal_image_gets_its_outline_despite_dead_pixels():
    image = warm_disc(21_500, 22_000, "u2")
    image[7, 9], image[100, 20] = 0, 65_535
    points = np.concatenate([contour.points for contour in Labeler(preset="paper")(image).contours])
    assert len(points) > 10
    assert np.abs(np.hypot(*(points - (70, 60)).T) - 30).max() < 3


def test_a_thermal_stream_keeps_its_scale_until_the_scene_changes():
    convert, backgrounds, rescaled = PixelConverter(), [], []
    for index, warm in enumerate([22_000, 21_900, 22_030, 21_700] * 2 + [40_000] * 2 + [22_000] * 40):
        image = warm_disc(21_500, warm, "u2", 5 / (warm - 21_500), index)
        backgrounds.append(np.median(shown := convert(image)))
        rescaled += [index] * convert.rescaled
    assert rescaled == [8, 39]
    assert np.ptp(backgrounds[:8]) <= 1
    assert shown[60, 70] > 200


@pytest.mark.parametrize("form", [np.uint8, np.uint16, np.float32, lambda image: image / 255])
def test_a_dark_picture_is_not_taken_for_a_measurement(photo, form):
    assert np.array_equal(PixelConverter()(form(photo // 10)), photo // 10)
    convert = PixelConverter()
    fading_in = [convert(form(image)) for image in (photo * 0, photo // 80, photo)]
    assert np.array_equal(fading_in[-1], photo)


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
        (np.full((4, 4), -np.inf), "should be finite"),
        (np.zeros((4, 4), complex), "complex"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000)), "past the limit"),
    ],
)
def test_an_array_that_is_no_picture_is_refused(frame, cause):
    with pytest.raises(InputError, match=cause):
        PixelConverter()(frame)
