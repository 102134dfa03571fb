"""Encoding and decoding: exact for what we send, and safe for whatever else arrives."""

import random
from collections import Counter
from dataclasses import fields, is_dataclass, replace

import msgpack
import numpy as np
import pytest
import zstandard

from bus_support import TOPIC, FileFeed, make_labels
from fake_camera import moving_disc
from sfg_stream import subscribe, wire
from sfg_stream.config import load_config
from sfg_stream.errors import MessageError
from sfg_stream.messages import (
    Contours,
    Diagnostics,
    EndOfStream,
    Evidence,
    Frame,
    Heartbeat,
    Labelled,
    Samples,
    SuppliedEdges,
)
from sfg_stream.messages.header import Header, Stamp
from sfg_stream.messages.labels import Labels
from sfg_stream.stages.aggregator import Aggregator
from sfg_stream.stages.contours import ContourFinder
from sfg_stream.stages.cues import CueBank
from sfg_stream.stages.regions import RegionFinder
from sfg_stream.stages.sampler import Sampler
from sfg_stream.vision.polylines import Polylines
from support import free_endpoint

ODD_VALUES = [None, True, -1, 0, 1, 2**31, 2**63, -(2**63), 0.5, float("nan"), "", "é", b"", b"\xff", [], [[]], {}]
ODD_NUMBERS = [0, 1, -1, -2, 2, 100, 255, 3e4, -3e4, 2**31 - 1, -(2**31), 3e38, np.inf, -np.inf, np.nan]


def frame_of(image, seq=0, edges=None):
    height, width = image.shape[:2]
    header = Header(source="camera", seq=seq, stamp=Stamp(0, seq), width=width, height=height, reset=seq == 0)
    return Frame(header, image, edges)


def new_stages():
    config = load_config(settings={"preset": "paper", "regions": True})
    find_regions = RegionFinder(config)
    return {
        Frame: ContourFinder(config),
        Contours: Sampler(config),
        Samples: CueBank(config),
        Evidence: Aggregator(config),
        Labelled: lambda labelled: find_regions(labelled).labels,
    }


def run_on(message, stages):
    """The message, and all that the stages make of it."""
    made = [message]
    while type(made[-1]) in stages:
        made.append(stages[type(made[-1])](made[-1]))
    return made


@pytest.fixture(scope="module")
def messages():
    """Every kind, from first and later frames, with detected and supplied contours."""
    lines = Polylines.of([[(20, 20), (40, 22), (60, 20), (60, 50), (20, 50)], [(5, 5)]], [True, False])
    stages, made = new_stages(), [EndOfStream(), Heartbeat(["camera"], True), Diagnostics("cues", total=3)]
    for seq, image in enumerate(moving_disc(30, 96, 72)[:3]):
        made += run_on(frame_of(image, seq, SuppliedEdges(lines, ["box", 1]) if seq == 2 else None), stages)
    return made


def assert_same(first, second):
    assert type(first) is type(second)
    if isinstance(first, np.ndarray):
        assert (first.dtype, first.shape, first.tobytes()) == (second.dtype, second.shape, second.tobytes())
        assert second.flags.behaved
    elif is_dataclass(first):
        for field in fields(first):
            assert_same(getattr(first, field.name), getattr(second, field.name))
    elif isinstance(first, dict):
        assert list(first) == list(second)
        for key in first:
            assert_same(first[key], second[key])
    else:
        assert first == second


def sent(message, compress="none"):
    return [bytes(part) for part in wire.encode(TOPIC, message, "run", 3, compress)]


@pytest.mark.parametrize("compress", ["none", "lossless"])
def test_every_message_comes_back_exactly(messages, compress):
    for message in messages:
        delivery = wire.decode(sent(message, compress))
        assert (delivery.topic, delivery.run, delivery.counter) == (TOPIC, "run", 3)
        assert_same(message, delivery.message)


@pytest.mark.parametrize("compress", ["none", "lossless"])
def test_images_of_any_shape_and_layout_come_back_exactly(compress):
    rng = np.random.default_rng(0)
    for height, width in [(1, 1), (1, 300), (300, 1), *rng.integers(1, 400, (10, 2))]:
        colour = rng.integers(0, 256, (height, width, 3), np.uint8)
        for image in (colour, colour[..., 0], colour[::-1, :, ::-1], np.asfortranarray(colour)):
            assert_same(frame_of(image), wire.decode(sent(frame_of(image), compress)).message)


def test_a_plugins_maps_may_hold_any_kind_of_number(messages):
    contours = next(message for message in messages if isinstance(message, Contours))
    maps = {code: np.arange(6).reshape(2, 3).astype(code) for code in "?bBhHiIlLefd"}
    contours = replace(contours, view=replace(contours.view, maps=maps))
    assert_same(contours, wire.decode(sent(contours, "lossless")).message)


def test_jpeg_is_smaller_and_close_and_only_for_a_sources_frames(messages):
    image = moving_disc()[0]
    sizes = [sum(map(len, sent(frame_of(image), compress))) for compress in ("none", "lossless", "jpeg")]
    assert sizes[0] > 3 * sizes[1] > 6 * sizes[2]
    assert 0 < np.abs(wire.decode(sent(frame_of(image), "jpeg")).message.image - image.astype(int)).mean() < 2
    for message in messages:
        if not isinstance(message, Frame):
            assert_same(message, wire.decode(sent(message, "jpeg")).message)


def test_labels_are_always_two_parts():
    assert len(sent(make_labels(0, points=100_000), "lossless")) == 2


def test_another_version_is_named():
    topic, body = sent(EndOfStream())
    with pytest.raises(MessageError, match="version 2 is not supported"):
        wire.decode([topic, msgpack.packb(msgpack.unpackb(body) | {"version": 2})])


@pytest.mark.parametrize(
    ("compress", "change", "cause"),
    [
        ("lossless", {"shape": [30_000, 30_000, 3]}, "past the limit"),
        ("lossless", {"data": zstandard.compress(bytes(10**7))}, "not of the shape"),
        ("jpeg", {"shape": [8, 8, 3]}, "not of the shape"),
    ],
    ids=["claimed", "zstd", "jpeg"],
)
def test_a_small_message_cannot_swell_without_limit(compress, change, cause):
    topic, packed = sent(frame_of(moving_disc()[0]), compress)
    body = msgpack.unpackb(packed)
    body["image"] |= change
    with pytest.raises(MessageError, match=cause):
        wire.decode([topic, msgpack.packb(body)])


def places(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(value, dict | list):
            yield from places(value)


def damage_bytes(packed, rng):
    at = rng.randrange(len(packed) if rng.random() < 0.5 else min(len(packed), 400))
    return packed[:at] + rng.randbytes(rng.randrange(3)) + packed[at + rng.choice((0, 1, 1, 2, len(packed))) :]


def damage_field(packed, rng):
    body = msgpack.unpackb(packed)
    everywhere = list(places(body))
    (parent, key), (other, other_key) = rng.choice(everywhere), rng.choice(everywhere)
    if rng.random() < 0.2:
        del parent[key]
    else:
        parent[key] = rng.choice([*ODD_VALUES, *[msgpack.unpackb(msgpack.packb(other[other_key]))] * 4])
    return msgpack.packb(body)


def damage_array(packed, rng):
    """Leaves the message well formed, so that it is the likeliest to get as far as a kernel."""
    body = msgpack.unpackb(packed)
    arrays = [parent for parent, key in places(body) if key == "dtype" and "compression" not in parent]
    if target := arrays and rng.choice(arrays):
        values = np.frombuffer(target["data"], target["dtype"]).reshape(target["shape"]).copy()
        if rng.random() < 0.25 or not values.size:
            values = values.take(range(rng.randrange(2) if values.size else 0), rng.randrange(values.ndim), mode="clip")
        else:
            with np.errstate(all="ignore"):
                start = rng.randrange(values.size)
                odd = np.array(rng.choice(ODD_NUMBERS), float).astype(values.dtype)
                values.reshape(-1)[start : start + rng.choice((1, 1, values.size))] = odd
        target |= {"shape": values.shape, "data": values.tobytes()}
    return msgpack.packb(body)


def damaged(messages, count, seed):
    rng = random.Random(seed)
    originals = [sent(message, compress) for message in messages for compress in ("none", "none", "lossless", "jpeg")]
    for _ in range(count):
        topic, packed, *attached = rng.choice(originals)
        yield [topic, rng.choice((damage_bytes, damage_field, damage_array))(packed, rng), *attached]


def test_a_damaged_message_is_refused_or_else_is_safe_for_every_later_stage(messages):
    """With NUMBA_BOUNDSCHECK=1 and an empty NUMBA_CACHE_DIR, a stray index that doesn't crash fails it too."""
    stages, outcomes = new_stages(), Counter()
    for parts in damaged(messages, 3000, seed=1):
        try:
            message = wire.decode(parts).message
        except MessageError:
            outcomes["refused"] += 1
            continue
        outcomes[type(message)] += 1
        if isinstance(result := run_on(message, stages)[-1], Labels):
            result.to_line()
            list(result.contours)
    assert min(outcomes[kind] for kind in ("refused", Frame, Contours, Samples, Evidence, Labels)) > 50


def test_subscribe_reads_on_through_damaged_messages(messages):
    kept = [message for message in messages if isinstance(message, Labels | Diagnostics | Frame)]
    noise, endpoint = list(damaged(kept, 1500, seed=2)), free_endpoint()
    with FileFeed(endpoint, 3, before=noise), subscribe(endpoint, timeout=60) as subscriber:
        received = list(subscriber)
        assert [labels.seq for labels in received[-3:]] == [0, 1, 2]
        assert subscriber.malformed == len(noise) + 3 - len(received) > 1000
