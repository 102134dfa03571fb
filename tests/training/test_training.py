import cv2
import numpy as np
import pytest

from sfg_plugins.network import Network
from sfg_plugins.network.model import read_model
from sfg_stream.errors import InputError
from sfg_stream.scenes import Scene
from sfg_stream.vision.depth_evidence import WEIGHTS

torch = pytest.importorskip("torch", reason="needs the adapt extra")

from sfg_stream.training import default_recipe, depth_recipe, targets  # noqa: E402
from sfg_stream.training.adapting import Outcome, SiteScore  # noqa: E402
from sfg_stream.training.batches import Variety, batches  # noqa: E402
from sfg_stream.training.curvature import measure  # noqa: E402
from sfg_stream.training.fitting import fit, map_loss  # noqa: E402
from sfg_stream.training.flat import marked, without_print  # noqa: E402
from sfg_stream.training.model_files import export, restore  # noqa: E402
from sfg_stream.training.models import LightTeacher, Student, infer  # noqa: E402
from sfg_stream.training.pictures import Picture  # noqa: E402
from sfg_stream.training.segmenting import openness, owned_outlines, regions  # noqa: E402
from sfg_stream.training.whitening import whitened  # noqa: E402


@pytest.fixture(scope="module")
def pictures():
    renderings = [Scene(seed).render(0, 256, 192) for seed in range(3)]
    return [Picture("scene", each.image, targets.from_contours(each.truth(), (192, 256)), False) for each in renderings]


@pytest.mark.parametrize("model", ["default", "open"])
def test_a_model_file_survives_the_way_to_float_weights_and_back(model, pictures, tmp_path):
    (tmp_path / "again.onnx").write_bytes(export(restore(read_model(model), model), pictures))
    before, after = (Network(49_152, model=name)(pictures[0].image) for name in (model, tmp_path / "again.onnx"))
    assert np.corrcoef(before.reshape(-1, 3), after.reshape(-1, 3), rowvar=False).diagonal(3).min() > 0.97


def test_a_foreign_file_is_not_restored():
    for content in (b"", b"\xff not a model"):
        with pytest.raises(InputError, match="can't be adapted"):
            restore(content, "foreign.onnx")


def test_targets_turn_and_mirror_with_their_views(pictures):
    """The default network is right about these scenes whichever way up, so it must agree with the targets."""
    torch.manual_seed(0)
    views = next(batches(pictures, {"scene": 1}, Variety(6, 160, (1, 1.2), upright=0, harshness=0, pasted=(0.5,))))
    maps, pull = infer(restore(read_model("default"), "default"), views.image)[0], views.targets[:, 2:]
    assert ((maps[:, 1:] * pull).sum(1) > 0)[pull.norm(dim=1) > 0.7].float().mean() > 0.85


def test_a_resumed_fit_ends_as_an_unbroken_one(pictures, tmp_path):
    views = next(batches(pictures, {"scene": 1}, Variety(2, 64, (1, 1), upright=1, harshness=1)))

    def train(checkpoint, stop_after=None):
        torch.manual_seed(0)
        student, losses = Student(), []
        student.trunk.freeze_early()

        def next_loss():
            if len(losses) == stop_after:
                raise KeyboardInterrupt
            losses.append(map_loss(infer(student, views.image)[0], views.targets, views.known))
            return losses[-1]

        fit(student, next_loss, 8, 1e-3, 1e-4, tmp_path / checkpoint)
        return [loss.item() for loss in losses]

    unbroken = train("unbroken")
    with pytest.raises(KeyboardInterrupt):
        train("broken", stop_after=4)
    assert train("broken") == pytest.approx(unbroken[4:], rel=1e-3)
    assert unbroken[-1] < 0.8 * unbroken[0]


def test_a_few_whitened_steps_lower_the_loss_and_leave_a_plain_network(pictures, tmp_path):
    torch.manual_seed(0)
    student = restore(read_model("base"), "base")
    student.requires_grad_(False).rise4.requires_grad_(True)
    views, names = next(batches(pictures, {"scene": 1}, Variety(4, 160, (1, 1), 1, 0))), list(student.state_dict())

    def loss():
        return map_loss(infer(student, views.image)[0], views.targets, views.known)

    before = loss().item()
    with whitened(student, measure(student, [views.image])):
        assert loss().item() == pytest.approx(before, rel=1e-4)
        fit(student, loss, 6, 3e-4, 3e-4, tmp_path / "checkpoint")
    assert loss().item() < 0.98 * before and list(student.state_dict()) == names


def test_the_default_recipe_runs_on_a_toy_folder(pictures, tmp_path, monkeypatch):
    for folder in ("berkeley/train/images", "boundaries", "nyu", "free/flickr", "free/grocery"):
        (tmp_path / folder).mkdir(parents=True)
        for number, picture in enumerate(pictures[:2]):
            cv2.imwrite(str(tmp_path / folder / f"{number}.jpg"), picture.image)
    for number in range(2):
        cv2.imwrite(str(tmp_path / "nyu" / f"{number}.png"), np.full((192, 256), 99, np.uint8))
    # The wider layers take most of a minute to whiten.
    monkeypatch.setattr(default_recipe, "measure", lambda *arguments: {"head.0": measure(*arguments)["head.0"]})
    student, seen = default_recipe.train(tmp_path, tmp_path, scenes=2, student_steps=1)
    assert {picture.kind for picture in seen} >= {"berkeley", "boundaries", "nyu", "photo", "rendered"}
    assert not torch.equal(student.head[0].weight, restore(read_model("base"), "base").head[0].weight)


def test_markings_change_a_picture_and_not_its_targets(pictures):
    random = np.random.default_rng(0)
    made = [each for _ in range(6) if (each := marked(pictures[0], [pictures[1].image], random))]
    assert made and all(each.targets is pictures[0].targets for each in made)
    assert max(cv2.absdiff(each.image, pictures[0].image).mean() for each in made) > 1


def test_targets_fade_on_a_plane_and_stay_at_a_step():
    depth = np.broadcast_to(1 / np.linspace(1 / 200, 1 / 100, 120)[:, None], (120, 200)) * np.repeat((1, 0.7), 100)
    faded = without_print(np.ones((120, 200, 4), np.float16), depth)
    assert faded[60, 40].max() < 0.2 and faded[60, 100].min() == 1


def test_the_depth_recipe_makes_weights_like_the_shipped_ones(pictures, tmp_path, capsys):
    cv2.imwrite(str(tmp_path / "photo.png"), pictures[0].image)
    depth_recipe.main([str(tmp_path), str(tmp_path / "out"), "--scenes=3", "--steps=300"], standalone_mode=False)
    assert float(capsys.readouterr().out.split()[-1].strip("%")) > 80
    with np.load(tmp_path / "out" / WEIGHTS.name) as made, np.load(WEIGHTS) as shipped:
        assert [each.shape for each in made.values()] == [each.shape for each in shipped.values()]


def test_the_student_starts_from_the_light_teacher_s_last_layers():
    teacher, student, features = LightTeacher(), Student(), torch.rand(1, 32, 4, 4)
    teacher.hand_down(student)
    assert torch.allclose(student.head(features), teacher.head(features)[:, :3], atol=1e-5)


def test_a_framed_mask_owns_its_outline_and_its_parts_are_left_out():
    distance = np.hypot(*(np.indices((128, 128)) - 63.5))
    numbers = regions(np.array([3 * (15 - distance), 3 * (40 - distance), 0.05 * (60 - distance)]), (128, 128))
    assert np.array_equal(numbers[64, [10, 30, 64]], [0, 1, 1]) and openness(numbers)[1] == 0
    ridge, _, toward_x, _ = owned_outlines(numbers, np.zeros((128, 128, 3), np.float32))[64].T
    assert toward_x[24] > 0.5 and toward_x[103] < -0.5 and ridge[35:93].max() == 0


def test_a_model_that_finds_less_has_not_helped():
    before = SiteScore(found=80, right=90, on_flat=10)
    assert not Outcome(8, 2, before, before).helped
    assert not Outcome(8, 2, before, SiteScore(found=40, right=100, on_flat=0)).helped
    assert Outcome(8, 2, before, SiteScore(found=80, right=95, on_flat=10)).helped
