"""Voting along contours and over time, with a cue's evidence given directly."""

import cv2
import numpy as np
import pytest

from sfg_stream.config import load_config
from sfg_stream.messages import Evidence
from sfg_stream.messages.header import Stamp
from sfg_stream.plugin import Capture
from sfg_stream.stages.aggregator import Aggregator
from sfg_stream.stages.contours import ContourFinder
from sfg_stream.stages.ingest import Ingest
from sfg_stream.stages.sampler import Sampler


def backdrop(seed=0, size=(240, 320)):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=size), (0, 0), 2.5)
    return cv2.normalize(noise, None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)


def row(start, end, y=100):
    return [[x, y] for x in np.linspace(start, end, abs(end - start) + 1)]


class Bench:
    def __init__(self, **settings):
        config = load_config(None, {"preset": "paper", **settings})
        self.stages = Ingest("camera", config.sources["camera"]), ContourFinder(config), Sampler(config)
        self.aggregate = Aggregator(config)

    def __call__(self, lines, vote, image=None, stamp=None):
        """`vote` is the evidence for the left, or a function of each sample's x."""
        ingest, find, sample = self.stages
        when = None if stamp is None else Stamp.from_seconds(stamp)
        samples = sample(find(ingest(Capture(backdrop() if image is None else image, when, edges=lines))))
        votes = vote(samples.positions[:, 0]) if callable(vote) else np.full(len(samples), vote)
        return self.aggregate(Evidence(samples, {"cue": votes.astype(np.float32)})).labels.contours


def test_length_adds_confidence_but_denser_samples_do_not():
    short, long = Bench()([row(20, 50), row(20, 300, y=150)], 0.3).p_left
    (dense,) = Bench(**{"sampler.spacing": 1})([row(20, 300)], 0.3).p_left
    assert 0.5 < short < long < 0.9
    assert dense == pytest.approx(long, abs=1e-4)


def test_a_still_scene_does_not_drift_to_certainty():
    bench = Bench()
    frames = [bench([row(20, 300)], lambda x: 0.2 + 0.3 * np.sin(x))[0] for _ in range(100)]
    assert frames[-1].p_left == pytest.approx(frames[0].p_left, abs=1e-3)
    assert (frames[-1].id, frames[-1].age) == (frames[0].id, 99)


def test_no_evidence_is_no_side():
    (contour,) = Bench()([row(20, 300)], 0.0)
    assert (contour.p_left, contour.figure) == (0.5, "unknown")


def test_a_contour_is_cut_where_its_owner_changes():
    first, second = Bench()([row(0, 304)], lambda x: np.where(x < 152, 2, -2))
    assert (first.figure, second.figure) == ("left", "right")
    assert (first.origin.vertices, second.origin.vertices) == ((0, 152), (152, 304))
    assert second.points.tolist() == row(152, 304)


def test_a_cut_ring_keeps_all_its_length():
    ring = {"points": [[20, 20], [300, 20], [300, 200], [20, 200]], "closed": True}
    pieces = Bench()([ring], lambda x: np.where(x > 295, -4, 4))
    assert [piece.origin.vertices for piece in pieces] == [(0, 1), (1, 2), (2, 0)]
    assert pieces.total_length() == 2 * (280 + 180)


def test_no_piece_is_without_length():
    (whole,) = Bench()([[[0, 100], [36, 100], [72, 100]]], lambda x: np.where(x == 36, -200, 20))
    assert whole.origin.vertices == (0, 2)


def test_a_contour_borrows_from_one_that_continues_it():
    lines = [row(20, 150), row(300, 152), [[151, 102], [151, 200]]]
    _, continued, stem = Bench()(lines, lambda x: np.where(x < 150, 1, 0))
    assert (continued.figure, stem.figure) == ("right", "unknown")


def test_evidence_follows_a_pan_and_a_reversal():
    bench, wide = Bench(), backdrop(size=(300, 320))
    for step in range(5):
        (before,) = bench([row(60, 260, y=150 - 9 * step)], 1.0, wide[9 * step :][:240])
    (after,) = bench([row(260, 60, y=105)], 0.0, wide[45:][:240])
    assert (before.figure, after.figure) == ("left", "right")
    assert (after.id, after.age) == (before.id, 5)


def test_evidence_survives_a_split_and_a_merge_with_unique_ids():
    bench = Bench()
    (whole,) = bench([row(20, 300)], 1.0)
    small, large = bench([row(20, 90), row(120, 300)], 0.0)
    (merged,) = bench([row(20, 300)], 0.0)
    assert small.figure == large.figure == merged.figure == "left"
    assert whole.id == large.id == merged.id != small.id
    assert (small.age, merged.age) == (0, 2)


def test_evidence_fades_by_time_and_not_by_frames():
    def left_after(seconds, fps):
        bench = Bench()
        for index in range(round((4 + seconds) * fps)):
            (contour,) = bench([row(20, 300)], float(index < 4 * fps), stamp=index / fps)
        return contour.cues["cue"]

    assert left_after(1, fps=30) == pytest.approx(left_after(1, fps=5), rel=0.15)
    assert left_after(3, fps=5) < left_after(1, fps=5) / 4


def test_a_side_is_held_against_slight_evidence_but_not_against_clear_evidence():
    bench = Bench()
    bench([row(20, 300)], 0.05)
    held = [bench([row(20, 300)], -0.1)[0] for _ in range(10)][-1]
    turned = [bench([row(20, 300)], -1.0)[0] for _ in range(10)][-1]
    assert held.p_left > 0.5
    assert (held.figure, turned.figure) == ("unknown", "right")


@pytest.mark.parametrize(
    "change", [{"image": backdrop(seed=1)}, {"image": backdrop()[:, :-2]}, {"stamp": 4.0}], ids=["cut", "size", "time"]
)
def test_memory_is_reset(change):
    bench = Bench()
    (before,) = bench([row(20, 300)], 2.0, stamp=5.0)
    (after,) = bench([row(20, 300)], 0.0, **{"stamp": 5.03} | change)
    assert (after.p_left, after.age) == (0.5, 0)
    assert after.id != before.id


@pytest.mark.parametrize("preset", ["paper", "classic"])
def test_noise_on_a_plain_scene_is_not_a_cut(preset):
    bench, noise = Bench(preset=preset), np.random.default_rng(0).normal(120, 12, (4, 240, 320))
    assert [bench([row(20, 300)], 1.0, image)[0].age for image in noise.astype(np.uint8)] == [0, 1, 2, 3]


def test_a_cut_between_dark_scenes_is_noticed():
    bench = Bench()
    dark = [cv2.resize(backdrop(seed, (60, 80)), (320, 240)) // 6 for seed in range(3)]
    assert [bench([row(20, 300)], 1.0, image)[0].age for image in dark] == [0, 0, 0]


def test_a_change_of_exposure_is_not_a_cut():
    bench = Bench()
    bench([row(20, 300)], 2.0)
    assert bench([row(20, 300)], 0.0, (backdrop() * 0.8).astype(np.uint8))[0].age == 1
