import cv2
import numpy as np
import pytest

from sfg_stream import Labeler
from sfg_stream.scenes import Scene
from sfg_stream.vision.polylines import Polylines
from sfg_stream.vision.sampling import sample
from sfg_stream.vision.tracing import smooth, trace
from support import read_labels, refusal, sfg


def length(labels):
    return labels.contours.total_length()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("gap", [0, 2])
def test_tracing_holds_each_edge_pixel_once(seed, gap):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).integers(0, 256, (90, 120), np.uint8), (0, 0), 2)
    edges = cv2.Canny(noise, 5, 15)
    lines = trace(edges, 1, gap)
    assert sorted(map(tuple, lines.points.astype(int).tolist())) == sorted(map(tuple, np.argwhere(edges.T).tolist()))
    assert max(abs(np.diff(lines.line(i), axis=0)).max(initial=0) for i in range(len(lines))) <= gap + 1


def test_a_ring_is_one_closed_line_and_a_gap_is_jumped():
    edges = cv2.circle(np.zeros((80, 80), np.uint8), (40, 40), 25, 255)
    edges[5, 10:30] = edges[5, 32:60] = 255
    assert trace(edges, 2, gap=0).closed.tolist() == [False, False, True]
    assert trace(edges, 2, gap=2).closed.tolist() == [False, True]


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_a_reversed_line_has_the_same_samples(seed, closed):
    line = np.random.default_rng(seed).uniform(0, 200, (6, 2))
    backward = np.roll(line[::-1], 1, axis=0) if closed else line[::-1]
    there, back = (sample(Polylines.of([points], closed), 8, 3) for points in (line, backward))
    np.testing.assert_allclose(there.positions, back.positions[::-1], atol=1e-3)
    np.testing.assert_allclose(there.tangents, -back.tangents[::-1], atol=1e-3)
    assert there.lengths == pytest.approx(8, rel=0.05)


def test_tangents_are_steady_on_a_staircase():
    steps = np.arange(200)
    tangents = sample(Polylines.of([np.c_[steps, (steps * 0.3).round()]]), 8, 5).tangents
    assert np.degrees(np.arctan2(tangents[:, 1], tangents[:, 0])) == pytest.approx(np.degrees(np.arctan(0.3)), abs=2.5)


@pytest.mark.parametrize("closed", [False, True])
def test_smoothing_calms_a_line_whichever_way_it_runs(closed):
    angles = 1 + np.linspace(0, 2 * np.pi, 200, endpoint=False)
    rough = (30 * np.c_[np.cos(angles), np.sin(angles)]).round()
    there, back = (smooth(Polylines.of([line], closed), 3).points for line in (rough, rough[::-1]))
    np.testing.assert_allclose(there, back[::-1], atol=1e-4)
    assert np.hypot(*there.T).std() < 0.6 * np.hypot(*rough.T).std()
    assert np.array_equal(there[0], rough[0]) != closed


def test_a_dim_view_gives_the_same_contours():
    image = Scene(2).render(0, 320, 240).image
    assert length(Labeler("paper")(image // 5 + 20)) == pytest.approx(length(Labeler("paper")(image)), rel=0.1)


def test_noise_is_not_traced():
    noise = np.random.default_rng(0).normal(128, 20, (240, 320, 3)).clip(0, 255).astype(np.uint8)
    assert length(Labeler("paper")(noise)) < 100


@pytest.mark.parametrize("width", [320, 854, 3840])
def test_points_are_in_the_input_frames_pixels(width):
    image = np.zeros((width * 9 // 16, width, 3), np.uint8)
    centre, radius = (width // 3, width // 4), width // 8
    cv2.circle(image, centre, radius, (200, 180, 90), -1)
    (ring,) = Labeler("paper")(image).contours
    assert ring.closed
    assert (ring.points.max(axis=0) + ring.points.min(axis=0)) / 2 == pytest.approx(centre, abs=max(0.5, width / 4000))
    assert np.hypot(*(ring.points - centre).T) == pytest.approx(radius, rel=0.03)


@pytest.mark.parametrize("preset", ["paper", "classic", "default"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (3000, 2), (9, 9, 3), (120, 160)])
def test_any_frame_is_labelled(preset, shape):
    labeler = Labeler(preset)
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    for image in (noise, noise, noise[::-1]):
        assert np.isfinite(labeler(image).contours.p_left).all()
    blank = labeler(np.full(shape, 90, np.uint8))
    assert (blank.height, blank.width, len(blank.contours)) == (*shape[:2], 0)


def test_an_ignore_mask_leaves_out_the_body_and_its_outline(tmp_path):
    image, mask = Scene(2).render(0, 320, 240).image, np.zeros((240, 320), np.uint8)
    image[170:], mask[170:] = (255, 0, 255), 1
    cv2.imwrite(str(tmp_path / "frame.png"), image)
    cv2.imwrite(str(tmp_path / "mask.png"), mask)
    cv2.imwrite(str(tmp_path / "small.png"), mask[::2, ::2])
    run = "run", tmp_path / "frame.png", "--preset", "paper", "--ignore-mask"
    sfg(*run, tmp_path / "mask.png", "--out", tmp_path / "out.jsonl")
    (line,) = read_labels(tmp_path / "out.jsonl")
    assert 120 < max(y for contour in line["contours"] for _, y in contour["points"]) < 168
    assert Labeler("paper")(image).contours.points[:, 1].max() >= 168
    assert "160x120, but the frame is 320x240" in refusal(*run, tmp_path / "small.png")
