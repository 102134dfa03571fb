"""The cues and presets, on scenes whose ownership is known."""

import cv2
import numpy as np
import pytest

from sfg_stream import Labeler
from sfg_stream.config import load_config
from sfg_stream.config.plugins import with_shared_parameters
from sfg_stream.scenes import Scene
from sfg_stream.scoring import LabelledSet, Tally
from sfg_stream.scoring.evaluation import Evaluation, Trial, ablations
from sfg_stream.vision.images import to_gray
from support import DATA, needs_data

PRESETS = ["paper", "classic", "default"]
BLANK = np.zeros((240, 320), np.uint8)


def scene(seed):
    rendering = Scene(seed).render(0, 320, 240)
    return rendering.image, [np.array(contour["points"]) for contour in rendering.truth()]


def whole_contours(preset, image, lines):
    return Labeler(preset, settings={"aggregator.switch_cost_supplied": 1e6})(image, edges=lines).contours


def shape_alone(lines, feature):
    weights = dict.fromkeys(["convex_near", "convex_far", "smaller", "enclosed", "lower", "junctions"], 0) | {
        feature: 1
    }
    return Labeler("classic", settings={"cues.shape": weights})(BLANK, edges=lines).contours.cues["shape"][0]


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("seed", range(3))
def test_reversing_a_contour_swaps_its_label(preset, seed):
    image, lines = scene(seed)
    there, back = whole_contours(preset, image, lines), whole_contours(preset, image, [line[::-1] for line in lines])
    assert abs(there.p_left - 0.5).mean() > 0.05
    np.testing.assert_allclose(back.p_left, 1 - there.p_left, atol=0.01)


@pytest.mark.parametrize(("preset", "tolerance"), [("paper", 0.002), ("classic", 0.005), ("default", 0.02)])
@pytest.mark.parametrize("seed", range(3))
def test_mirroring_the_image_mirrors_the_labels(preset, tolerance, seed):
    image, lines = scene(seed)
    original = whole_contours(preset, image, lines)
    mirrored = whole_contours(preset, image[:, ::-1], [(319, 0) + line * (-1, 1) for line in lines])
    assert abs(mirrored.p_left - (1 - original.p_left)).mean() < tolerance < abs(original.p_left - 0.5).mean()


@pytest.mark.parametrize("preset", PRESETS)
def test_the_cues_add_up_to_the_probability(preset):
    contours = Labeler(preset)(scene(1)[0]).contours
    np.testing.assert_allclose(1 / (1 + np.exp(-sum(contours.cues.values()))), contours.p_left, atol=1e-3)
    assert (contours.p_occlusion is not None) == (preset == "default")


@pytest.mark.parametrize("preset", PRESETS)
def test_a_contour_outside_the_frame_has_no_owner(preset):
    outside = [[[20, -9], [300, -9]], [[20, 250], [300, 250]], [[-50, 20], [-90, 200]], [[330, 20], [900, 200]]]
    assert Labeler(preset)(scene(1)[0], edges=outside).contours.p_left.tolist() == [0.5] * 4


def test_a_thin_pole_owns_both_its_sides():
    both = 0
    for seed in range(4):
        image, x = Scene(seed).render(0, 384, 256).image.copy(), 150 + 9 * seed
        image[:, x : x + 3] = np.outer((1.3, 2, 1.3), (30, 40, 60))
        found = Labeler()(image).to_arrays()
        on_pole = (abs(found["points"][:, 0] - (x + 1)) < 4.5) & (found["p_occlusion"] > 0.5)
        rows = [set(found["points"][on_pole & (way * found["normals"][:, 0] > 0.7), 1] // 8) for way in (1, -1)]
        both += min(map(len, rows))
    assert both > 0.35 * 4 * 256 / 8


@pytest.mark.parametrize(("preset", "least"), [("paper", 58), ("classic", 68), ("default", 85), ("accurate", 88)])
def test_rendered_scenes_are_labelled_well(preset, least):
    tally = Tally()
    for seed in range(4 if preset == "accurate" else 12):
        rendering = Scene(seed).render(0, 480, 320)
        tally.add(rendering.truth(), Labeler(preset)(rendering.image).to_dict()["contours"], to_gray(rendering.image))
    assert tally.score().accuracy > least
    assert tally.score().coverage > 60


@needs_data
@pytest.mark.parametrize(("preset", "least"), [("paper", 70), ("classic", 77), ("default", 87)])
def test_photos_are_labelled_well(preset, least):
    evaluation = Evaluation(settings={"preset": preset}, supplied=True)
    assert evaluation.score([LabelledSet(DATA / "middlebury")], Trial(preset)).accuracy > least


@pytest.mark.parametrize("feature", ["convex_near", "convex_far", "smaller", "enclosed"])
def test_the_inside_of_a_ring_is_the_figure(feature):
    angles = np.linspace(0, 2 * np.pi, 100, endpoint=False)
    clockwise = np.c_[160 + 40 * np.cos(angles), 120 + 40 * np.sin(angles)]
    assert shape_alone([{"points": clockwise, "closed": True}], feature) < -0.2


def test_the_lower_side_is_the_figure():
    assert shape_alone([[[20, 100], [300, 100]]], "lower") < -0.2


@pytest.mark.parametrize("bar", [[[[100, 100], [220, 100]]], [[[100, 100], [160, 100]], [[160, 100], [220, 100]]]])
def test_the_stem_of_a_t_is_on_the_ground(bar):
    assert shape_alone([*bar, [[160, 100], [160, 200]]], "junctions") > 0.05


@pytest.mark.parametrize("silenced", ["carries", "stands_out"])
def test_a_boundary_belongs_to_the_surface_that_it_moves_with(silenced):
    ground, card = (
        cv2.equalizeHist(cv2.GaussianBlur(np.random.default_rng(seed).integers(0, 256, size, np.uint8), (0, 0), 1.5))
        for seed, size in enumerate([(240, 320), (100, 100)])
    )
    labeler, evidence = Labeler("classic", settings={f"cues.motion.{silenced}": 0}), []
    for x in (80, 83, 86, 89):
        image = ground.copy()
        image[70:170, x : x + 100] = card
        upward_left_edge = [[x - 0.5, 160], [x - 0.5, 80]]
        evidence.append(labeler(image, edges=[upward_left_edge]).contours[0].cues["motion"])
    assert evidence[0] == 0
    assert evidence[-1] < -0.2


def test_motion_is_silent_in_a_still_scene():
    labeler, (image, _) = Labeler("classic"), scene(0)
    labeler(image)
    assert abs(labeler(image).contours.cues["motion"]).max() < 0.01


def test_noise_is_not_taken_for_motion():
    labeler = Labeler("classic", settings={"cues.motion": {"carries": 1.8, "stands_out": 1.1}})
    (image, lines), random = scene(0), np.random.default_rng(0)
    for _ in range(10):
        noisy = np.clip(image + random.normal(0, 5, image.shape), 0, 255).astype(np.uint8)
        contours = labeler(noisy, edges=lines).contours
    assert np.average(abs(contours.cues["motion"]), weights=np.diff(contours.offsets)) < 0.05


@pytest.mark.parametrize("section", ["contours", "cues.learned"])
@pytest.mark.parametrize(("key", "value"), [("model", "open"), ("looks", [1, 2])])
def test_the_user_s_value_serves_the_detector_and_the_cue_in_every_trial(section, key, value):
    settings = {"preset": "accurate", f"{section}.{key}": value}
    config = with_shared_parameters(load_config(settings=settings))
    assert config.contours.parameters[key] == config.cues["learned"].parameters[key] == value
    for trial in ablations(config):
        assert load_config(settings=settings | trial.settings).contours.parameters[key] == value


def test_the_accurate_preset_takes_another_detector():
    assert len(Labeler("accurate", settings={"contours.detector": "canny"})(scene(0)[0]).contours)
