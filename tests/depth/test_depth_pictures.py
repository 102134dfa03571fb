"""Units, ROS's encodings, registration, pairing in time, and the checks of a stereo pair."""

import struct
import threading
from dataclasses import replace
from itertools import groupby
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from depth_support import BASELINE, seen_through, stereo_pair
from sfg_stream import InputError
from sfg_stream.inputs.depth.ros_depth import to_picture
from sfg_stream.inputs.depth.stereo_check import check_pair
from sfg_stream.inputs.depth.timeline import Timeline
from sfg_stream.inputs.depth.units import check_units, in_metres, standard_depth
from sfg_stream.vision.calibration import SecondCamera
from sfg_stream.vision.registration import registered
from sfg_stream.wire.deep_pictures import compress_deep, expand_deep

MILLIMETRES = np.random.default_rng(0).integers(400, 6000, (12, 16)).astype(np.uint16)
MILLIMETRES[3:5, 2:] = 0
METRES = MILLIMETRES / np.float32(1000)


@pytest.mark.parametrize(
    ("given", "scale"),
    [
        (MILLIMETRES, None),
        (MILLIMETRES.astype(">u2")[..., None], None),
        (MILLIMETRES.astype(np.int32), None),
        (np.where(METRES > 0, METRES, np.nan).astype(float), None),
        (MILLIMETRES * 5, 5000),
        (MILLIMETRES * 4, 0.00025),
        (MILLIMETRES.astype(np.float32), 1000),
    ],
)
def test_every_unit_gives_the_same_metres(given, scale):
    assert in_metres(standard_depth(given, scale)) == pytest.approx(METRES)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (MILLIMETRES.astype(np.float32), "floats are read as metres"),
        (METRES.astype(np.uint16), "within 5 mm"),
        ((MILLIMETRES // 32).astype(np.uint8), "8 bits"),
        (np.dstack([MILLIMETRES, MILLIMETRES, MILLIMETRES // 2]), "in colour"),
        (MILLIMETRES.ravel(), "shape"),
        ("depth.png", "NumPy array"),
    ],
)
def test_implausible_depth_is_named(given, cause):
    with pytest.raises(InputError, match=cause):
        check_units(standard_depth(given, None))


def test_near_far_and_empty_scenes_are_plausible():
    assert all(check_units(standard_depth(depth, None)) for depth in (MILLIMETRES // 20, METRES * 300))
    assert not check_units(0 * METRES)


def rvl(depth):
    numbers, previous, runs = [], 0, [list(run) for _, run in groupby(depth.ravel().tolist(), bool)]
    runs = [[], *runs] if runs[0][0] else runs
    for holes, readings in zip(runs[::2], [*runs[1::2], []], strict=False):
        numbers += len(holes), len(readings)
        for value in readings:
            numbers.append(2 * (value - previous) if value >= previous else 2 * (previous - value) - 1)
            previous = value
    nibbles = "".join(
        f"{int(digit) | 8 * (place < len(f'{number:o}') - 1):x}"
        for number in numbers
        for place, digit in enumerate(reversed(f"{number:o}"))
    )
    words = np.frombuffer(bytes.fromhex(nibbles + "0" * (-len(nibbles) % 8)), ">u4")
    return struct.pack("<II", *depth.shape[::-1]) + words.astype("<u4").tobytes()


@pytest.mark.parametrize("codec", ["png", "rvl"])
@pytest.mark.parametrize("encoding", ["16UC1", "32FC1"])
def test_compressed_depth_is_decoded(encoding, codec):
    scale, offset = 10100.0, -1009.0
    inverse = np.where(METRES > 0, scale / np.maximum(METRES, 0.1) + offset, 0).round().astype(np.uint16)
    values = MILLIMETRES if encoding == "16UC1" else inverse
    body = rvl(values) if codec == "rvl" else cv2.imencode(".png", values)[1].tobytes()
    message = SimpleNamespace(format=f"{encoding}; compressedDepth {codec}", data=struct.pack("<iff", 0, scale, offset))
    message.data += body
    assert in_metres(standard_depth(to_picture("depth", message), None)) == pytest.approx(METRES, rel=1e-3)
    message.data = message.data[:-40]
    with pytest.raises(InputError):
        to_picture("depth", message)


def test_padded_big_endian_floats_are_decoded():
    rows = np.pad(METRES.astype(">f4"), ((0, 0), (0, 2))).astype(">f4")
    message = SimpleNamespace(encoding="32FC1", width=16, height=12, step=72, is_bigendian=1, data=rows.tobytes())
    assert np.array_equal(to_picture("depth", message), METRES)


@pytest.mark.parametrize(
    "picture", [MILLIMETRES, MILLIMETRES.T * 11, np.tile(METRES, (9, 9)), np.sqrt(METRES) + np.nan]
)
def test_deep_pictures_are_compressed_without_loss(picture):
    again = expand_deep(*compress_deep(picture), list(picture.shape), picture.dtype)
    assert again.tobytes() == picture.tobytes()


@pytest.mark.parametrize("distortion", [(), (-0.2, 0.05, 0, 0)])
def test_depth_from_another_camera_is_moved_into_the_images_view(distortion):
    left, right, rig = stereo_pair()
    lens = replace(rig, right=None)
    own = replace(lens, focal=(1.2 * lens.focal[0],) * 2, distortion=distortion)
    small, turn = lens.resized(240, 180), (0.02, -0.03, 0.03)
    rotation = cv2.Rodrigues(np.array(turn))[0]
    taken = seen_through(right.depth, lens, small, turn, cv2.INTER_NEAREST)
    taken /= (small.rays(np.argwhere(taken > -1)[:, ::-1]) @ rotation)[:, 2].reshape(taken.shape)
    moved = registered(taken, replace(own, depth=SecondCamera(small, rotation @ (-BASELINE, 0, 0), rotation)))
    moved = cv2.resize(moved, own.size, interpolation=cv2.INTER_NEAREST_EXACT)
    truth = seen_through(left.depth, lens, own, interpolation=cv2.INTER_NEAREST)
    assert np.mean(moved > 0) > 0.9
    assert np.mean(abs(moved / truth - 1)[moved > 0] < 0.02) > 0.96


def paired(role, frames, pictures):
    timeline, upcoming = Timeline(role), ((when, when) for when in pictures)
    return [timeline.read_for(when, upcoming) for when in frames]


def test_a_frame_gets_the_nearest_depth_and_never_a_stale_one():
    frames = np.arange(30) / 30
    assert paired("depth", frames, frames + 0.012) == pytest.approx(frames + 0.012)
    assert paired("depth", frames, np.arange(11) / 10) == pytest.approx(frames.round(1))
    assert paired("depth", frames, np.arange(90) / 90) == pytest.approx(frames)
    with_gap = paired("depth", frames, [*frames[:10], *frames[20:25]])
    assert [picture is not None for picture in with_gap] == [True] * 10 + [False] * 10 + [True] * 5 + [False] * 5


def test_a_right_view_serves_only_its_own_moment():
    frames = np.arange(12) / 30
    assert [picture is not None for picture in paired("right", frames, frames[::2])] == [True, False] * 6


def test_a_live_frame_waits_only_for_depth_that_is_about_to_come(monkeypatch):
    monkeypatch.setattr("sfg_stream.inputs.depth.timeline._LONGEST_WAIT", 1000)
    timeline = Timeline("depth")
    assert timeline.wait_for(0.0) is None
    for number in (1, 2):
        timeline.add(number / 10, number)
    threading.Timer(0.05, timeline.add, (0.3, 3)).start()
    assert timeline.wait_for(0.3) == 3
    assert timeline.wait_for(5000.0) is None


@pytest.mark.parametrize("seed", [1, 2])
def test_swapped_and_unrectified_pairs_are_named(seed):
    left, right, rig = stereo_pair(seed)
    for calibration in (None, rig):
        assert check_pair(left.image, right.image, calibration)
        with pytest.raises(InputError, match="swapped"):
            check_pair(right.image, left.image, calibration)
    turned = seen_through(right.image, rig, rig, (0.015, 0, 0.01))
    with pytest.raises(InputError, match="isn't rectified"):
        check_pair(left.image, turned, None)
    with pytest.raises(InputError, match="doesn't rectify"):
        check_pair(left.image, turned, rig)


def test_plain_distant_and_repeating_scenes_raise_no_alarm():
    image, noise = stereo_pair()[0].image, np.random.default_rng(0).integers(100, 130, (2, 240, 320), np.uint8)
    squares = np.kron(np.indices((15, 20)).sum(axis=0) % 2 * 200, np.ones((16, 16))).astype(np.uint8)
    distant = [(image, np.roll(image, shift, axis=1)) for shift in (-1, 0, 1)]
    for left, right in [noise, 0 * noise, (squares, np.roll(squares, -20, axis=1)), *distant]:
        assert not check_pair(left, right, None)
