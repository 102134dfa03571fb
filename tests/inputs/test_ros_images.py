"""ROS image encodings, against pictures whose colours are known."""

from array import array
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from sfg_stream.errors import InputError
from sfg_stream.inputs.ros_images import UnknownEncoding, to_array, to_capture
from sfg_stream.messages.header import Stamp

RED, GREEN, BLUE = 200, 120, 30
BGR = (BLUE, GREEN, RED)
HEIGHT, WIDTH = 8, 12


def image_message(pixels, encoding, padding=0, big_endian=False, **fields):
    rows = pixels.astype(pixels.dtype.newbyteorder(">" if big_endian else "<")).reshape(len(pixels), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    height, width = pixels.shape[:2]
    # rclpy holds bytes in an array.array.
    given = {"height": height, "width": width, "step": rows.shape[1], "data": array("B", rows.tobytes())}
    return SimpleNamespace(encoding=encoding, is_bigendian=int(big_endian), **given | fields)


def compressed_message(data, description):
    return SimpleNamespace(format=description, data=np.frombuffer(bytes(data), np.uint8))


def flat(values, dtype=np.uint8):
    return np.full((HEIGHT, WIDTH, len(values)), values, dtype)


def mosaic(pattern, dtype=np.uint8):
    tile = np.array([{"r": RED, "g": GREEN, "b": BLUE}[letter] for letter in pattern], dtype).reshape(2, 2)
    return np.tile(tile, (HEIGHT // 2, WIDTH // 2))


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize(
    ("encoding", "pixels"),
    [
        ("bgr8", flat(BGR)),
        ("8UC3", flat(BGR)),
        ("rgb8", flat((RED, GREEN, BLUE))),
        ("bgra8", flat((*BGR, 7))),
        ("rgba8", flat((RED, GREEN, BLUE, 7))),
        ("rgb16", flat((RED, GREEN, BLUE), np.uint16)),
        *((f"bayer_{pattern}8", mosaic(pattern)) for pattern in ("rggb", "bggr", "gbrg", "grbg")),
        *((f"bayer_{pattern}16", mosaic(pattern, np.uint16)) for pattern in ("rggb", "bggr", "gbrg", "grbg")),
    ],
)
def test_colour_encodings_give_bgr(encoding, pixels, padding):
    image = to_array(image_message(pixels, encoding, padding))
    assert image.dtype == pixels.dtype
    assert np.array_equal(image, flat(BGR))


@pytest.mark.parametrize(
    ("encoding", "order"), [("yuv422", "uyvz"), ("uyvy", "uyvz"), ("yuv422_yuy2", "yuzv"), ("yuyv", "yuzv")]
)
def test_both_yuv_orders(encoding, order):
    # BT.601 red, and beside it the same chroma made darker.
    pair = [{"y": 81, "z": 40, "u": 90, "v": 240}[letter] for letter in order]
    pixels = np.tile(np.uint8(pair), (HEIGHT, WIDTH // 2)).reshape(HEIGHT, WIDTH, 2)
    image = to_array(image_message(pixels, encoding, padding=3)).astype(int)
    assert np.abs(image[:, 0::2] - (0, 0, 255)).max() <= 2
    assert np.abs(image[:, 1::2] - (0, 0, 207)).max() <= 2


@pytest.mark.parametrize("padding", [0, 4])
@pytest.mark.parametrize(("encoding", "chroma"), [("nv12", (90, 240)), ("nv21", (240, 90))])
def test_yuv_with_the_colours_in_a_plane_of_their_own(encoding, chroma, padding):
    planes = np.vstack([flat([81])[..., 0], np.tile(np.uint8(chroma), (HEIGHT // 2, WIDTH // 2))])
    assert np.abs(to_array(image_message(planes, encoding, padding, height=HEIGHT)) - np.array([0, 0, 255])).max() <= 2


def test_nv24_and_a_height_that_counts_the_colour_rows():
    def planes(rows):
        return np.vstack([flat([81])[..., 0], np.tile(np.uint8([90, 240]), (rows, WIDTH // 2))])

    for message in image_message(planes(2 * HEIGHT), "nv24", height=HEIGHT), image_message(planes(4), "nv12"):
        assert np.abs(to_array(message) - flat((0, 0, 255), int)).max() <= 20


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize(("encoding", "dtype"), [("mono8", np.uint8), ("mono16", np.uint16), ("16UC1", np.uint16)])
def test_gray_keeps_every_value(encoding, dtype, big_endian):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (HEIGHT, WIDTH), dtype)
    image = to_array(image_message(pixels, encoding, 3, big_endian))
    assert image.dtype == dtype
    assert np.array_equal(image, pixels)


@pytest.mark.parametrize("step", [0, WIDTH])
def test_a_careless_step_is_no_matter_if_the_data_fits_exactly(step):
    assert np.array_equal(to_array(image_message(flat(BGR), "bgr8", step=step)), flat(BGR))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tiff"])
@pytest.mark.parametrize(
    "description", ["", "jpeg", "PNG", "rgb8; jpeg compressed bgr8", "mono8; png compressed ", "h264"]
)
def test_compressed_images_are_read_whatever_their_format_says(suffix, description):
    image = to_array(compressed_message(cv2.imencode(suffix, flat(BGR))[1], description))
    assert np.abs(image.astype(int) - BGR).max() <= 2


def test_a_compressed_bayer_image_gets_its_colours():
    message = compressed_message(cv2.imencode(".png", mosaic("grbg"))[1], "bayer_grbg8; png compressed ")
    assert np.array_equal(to_array(message), flat(BGR))


def test_compressed_depth_is_read_past_its_header():
    depth = np.arange(HEIGHT * WIDTH, dtype=np.uint16).reshape(HEIGHT, WIDTH) * 50
    message = compressed_message(bytes(12) + cv2.imencode(".png", depth)[1].tobytes(), "16UC1; compressedDepth png")
    assert np.array_equal(to_array(message), depth)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (image_message(flat(BGR), "bgr8", height=HEIGHT + 1), "don't make a 12x9 bgr8 image"),
        (image_message(flat(BGR), "bgr8", padding=4, step=5), "don't make a 12x8 bgr8 image"),
        (image_message(flat(BGR), "bgr8", width=0), "empty"),
        (image_message(flat(BGR), "bgr8", width=10**6, height=10**6), "past the limit"),
        (image_message(np.zeros((4, 5, 2), np.uint8), "yuv422"), "can't be 5x4"),
        (compressed_message(b"", "jpeg"), "not an image"),
        (compressed_message(bytes(40), "16UC1; compressedDepth rvl"), "compressedDepth rvl"),
        (compressed_message(cv2.imencode(".jpg", flat(BGR))[1][:-20], "jpeg"), "cut off"),
    ],
)
def test_bad_messages_are_refused_with_the_cause(message, cause):
    with pytest.raises(InputError, match=cause):
        to_array(message)


def test_an_unknown_encoding_is_named():
    with pytest.raises(UnknownEncoding, match="32FC1"):
        to_array(image_message(np.zeros((4, 4), np.float32), "32FC1"))


@pytest.mark.parametrize(("sec", "nanosec", "stamp"), [(7, 5, Stamp(7, 5)), (0, 1, Stamp(0, 1)), (0, 0, None)])
def test_the_header_is_kept(sec, nanosec, stamp):
    header = SimpleNamespace(stamp=SimpleNamespace(sec=sec, nanosec=nanosec), frame_id="optical")
    capture = to_capture(image_message(flat(BGR), "bgr8", header=header))
    assert (capture.stamp, capture.frame_id) == (stamp, "optical")
