"""Contours that one can hold on to: on the real edge, whole, with lasting ids, one direction and a speed."""

import cv2
import numpy as np
import pytest
from scipy.spatial import cKDTree

from sfg_stream import Labeler
from sfg_stream.scenes import Scene

SIZE = 400, 300


def texture(seed, low, high, size=(900, 300)):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=size[::-1]), (0, 0), 2)
    return cv2.normalize(noise, None, low, high, cv2.NORM_MINMAX).astype(np.uint8)


GROUND, CARD = texture(0, 20, 90), texture(1, 150, 250)


def ball(x=200, pan=0):
    """A shaded ball on a textured ground."""
    distance = np.hypot(*np.ogrid[-150:150, -x : 400 - x]) / 50
    skin = np.roll(CARD, x, axis=1)[:, :400] * (0.7 + 0.3 * np.sqrt((1 - distance**2).clip(0)))
    return np.where(distance < 1, skin, GROUND[:, pan : pan + 400]).astype(np.uint8)


def noisy(image, seed):
    return np.random.default_rng(seed).normal(image, 2).clip(0, 255).astype(np.uint8)


def rims_of_the_ball(labels, x=200):
    return [c for c in labels.occlusions if np.median(abs(np.hypot(*(c.points - (x, 150)).T) - 50)) < 2]


def on_the_ball(labels, x=200):
    """The longest contour along its rim."""
    return max(rims_of_the_ball(labels, x), key=lambda contour: len(contour.points), default=None)


def test_contours_lie_on_the_edges_of_a_full_hd_frame():
    rendering = Scene(4).render(0, 1920, 1080)
    truth = [np.array(contour["points"]) for contour in rendering.truth()]
    points = Labeler()(rendering.image).occlusions.points
    edge = np.concatenate([line[:-1] + share * np.diff(line, axis=0) for line in truth for share in np.arange(5) / 5])
    assert np.median(cKDTree(edge).query(points)[0]) < 0.3


def test_a_box_is_one_closed_outline_with_its_corners():
    image = cv2.resize(GROUND[:, :400], (800, 600))
    image[200:420, 250:560] = CARD[:220, :310]
    outline = max(Labeler()(image).occlusions, key=lambda contour: len(contour.points))
    corners = [(x, y) for x in (249.5, 559.5) for y in (199.5, 419.5)]
    assert outline.closed and cKDTree(outline.points).query(corners)[0].max() < 2


def test_a_noisy_fixed_camera_changes_no_id():
    labeler, image = Labeler(), Scene(1).render(0, *SIZE).image
    seen = [set(labeler(noisy(image, seed)).occlusions.id) for seed in range(15)]
    assert len(seen[-1]) > 10 and len(seen[-1] & seen[1]) > 0.9 * len(seen[-1] | seen[1])


@pytest.mark.parametrize("preset", ["paper", "default"])
def test_an_id_keeps_its_direction_and_so_its_side(preset):
    labeler = Labeler(preset)
    rims = [on_the_ball(labeler(noisy(ball(x), x)), x) for x in range(120, 200, 4)]
    areas = [cv2.contourArea(rim.points, oriented=True) for rim in rims]
    assert len({rim.id for rim in rims}) == len(set(np.sign(areas))) == 1


def behind_a_board(x, width):
    board = cv2.ellipse(np.zeros((300, 400), np.uint8), (x, 150), (width // 2, 130), 0, 0, 360, 1, -1)
    return np.where(board[..., None], np.roll(CARD, x, axis=1)[:, :400, None] * (0.2, 0.3, 1), ball()[..., None])


@pytest.mark.parametrize(("width", "frames_hidden"), [(40, 0), (260, 25)])
def test_an_id_outlasts_something_that_passes_in_front(width, frames_hidden):
    labeler = Labeler()
    before = [on_the_ball(labeler(ball())) for _ in range(10)][-1]
    during = [labeler(behind_a_board(x, width).astype(np.uint8)) for x in range(120 - width // 2, 280 + width // 2, 5)]
    assert sum(on_the_ball(labels) is None for labels in during) >= frames_hidden
    # A rim that comes back bit by bit may be in pieces for a while.
    assert before.id in [rim.id for rim in rims_of_the_ball(labeler(ball())) if len(rim.points) > 80]


def test_an_id_outlasts_a_frame_in_which_it_is_missed():
    labeler, line = Labeler("paper"), [[[50, 50], [300, 60]]]
    results = [labeler(ball(), edges=edges).contours for edges in (line, line, [], line)]
    assert (results[3].id[0], results[3].age[0]) == (results[0].id[0], 3)


@pytest.mark.parametrize("preset", ["classic", "default"])
@pytest.mark.parametrize(("speed", "pan"), [(3, 0), (-2, 0), (0, 2), (0, 0)])
def test_advance_is_the_speed_at_which_the_ground_is_covered(preset, speed, pan):
    """A camera that pans right with the card sees the ground move left, so the card covers it to the right."""
    labeler = Labeler(preset, fps=20)
    for step in range(12):
        x, image = 150 + speed * step, GROUND[:, pan * step :][:, :400].copy()
        image[80:220, x : x + 120] = CARD[:140, :120]
        ring = np.array([(x, 220), (x, 80), (x + 120, 80), (x + 120, 220)]) - 0.5
        trailing, top, leading = labeler(image, edges=[ring[:2], ring[1:3], ring[2:]]).contours
    expected = 20 * (speed + pan)
    assert [trailing.advance, top.advance, leading.advance] == pytest.approx([-expected, 0, expected], abs=8)


def test_a_closed_outline_tells_its_velocity():
    labeler = Labeler()
    rim = [on_the_ball(labeler(ball(x)), x) for x in range(150, 190, 3)][-1]
    assert rim.velocity == pytest.approx((90, 0), abs=15) and abs(rim.advance) < 15


def test_a_ball_that_turns_up_before_a_fixed_camera_is_found_at_once_and_goes_at_once():
    labeler, empty = Labeler(), GROUND[:, :400]
    frames = [empty] * 5 + [ball()] * 2 + [empty] * 2
    found = [on_the_ball(labeler(noisy(frame, seed))) is not None for seed, frame in enumerate(frames)]
    assert found == [False] * 5 + [True] * 2 + [False] * 2


def test_a_ball_that_fades_in_is_found():
    labeler = Labeler()
    for seed, share in enumerate(np.linspace(0, 1, 50)):
        labels = labeler(noisy(share * ball() + (1 - share) * GROUND[:, :400], seed))
    assert on_the_ball(labels) is not None


def test_a_ball_that_creeps_is_followed():
    labeler = Labeler()
    for step in range(50):
        shift = np.array([[1, 0, step / 10], [0, 1, 0]])
        crept = cv2.warpAffine(ball(), shift, SIZE, borderMode=cv2.BORDER_REFLECT)
        labels = labeler(noisy(np.where(np.hypot(*np.ogrid[-150:150, -200:200]) < 70, crept, ball()), step))
    rim = on_the_ball(labels, 205).points
    assert abs(rim[:, 0].max() - 255) < 1.5 and abs(rim[:, 0].min() - 155) < 1.5


def test_the_same_frame_again_has_the_same_contours_at_rest():
    labeler, image = Labeler(), Scene(2).render(0, *SIZE).image
    first, second = (labeler(image).contours for _ in range(2))
    assert len(set(first.id) & set(second.id)) > 0.9 * len(second) and not second.advance.any()


def test_a_visitor_leaves_no_contours_behind_for_good():
    room = Scene(2).render(0, *SIZE).image

    def boundaries_after(places):
        labeler = Labeler()
        for x in places + [-99] * (70 - len(places)):
            labels = labeler(cv2.circle(room.copy(), (x, 150), 40, (30, 200, 240), -1))
        return labels.boundary_mask(2)[110:190, :130]

    visited, undisturbed = boundaries_after([-99, 0, 30, 60, 90, 90, 60, 20]), boundaries_after([])
    assert np.mean(visited != undisturbed) < 0.03
