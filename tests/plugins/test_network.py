import hashlib
import os
import pickle

import cv2
import numpy as np
import onnx
import pytest

from sfg_plugins.network import DEFAULT_PIXELS, Network
from sfg_plugins.network.model import onnxruntime, read_model
from sfg_stream import Labeler
from sfg_stream.errors import InputError
from sfg_stream.scenes import Scene
from sfg_stream.scoring.matching import along
from sfg_stream.vision.fields import read_field
from sfg_stream.vision.images import size_of, to_gray
from support import refusal, sfg

SIZE = (480, 320)
OPERATORS = [onnx.helper.make_opsetid("", 17)]


@pytest.fixture(scope="module")
def network():
    return Network()


@pytest.fixture(scope="module")
def scenes():
    """Images that the network never saw, each with its true points."""
    renderings = [Scene(seed).render(0, *SIZE) for seed in range(4)]
    truths = [rendering.truth() for rendering in renderings]
    return [
        (rendering.image, along(truth, [contour["owner"] for contour in truth]))
        for rendering, truth in zip(renderings, truths, strict=True)
    ]


def share_right(maps_of, scenes):
    log_odds = []
    for image, points in scenes:
        owned = points.where(points.value != 0)
        vectors = read_field(maps_of(image), owned.xy, SIZE)[:, 1:]
        log_odds.append((vectors * owned.normal).sum(axis=1) * owned.value)
    return np.mean(np.concatenate(log_odds) > 0)


@pytest.mark.parametrize("turns", range(4))
def test_vectors_point_into_the_figure_whichever_way_up(network, scenes, turns):
    def maps_of(image):
        maps = np.rot90(network(np.rot90(image, turns)), -turns)
        vectors = (maps[..., 1] + 1j * maps[..., 2]) * 1j**turns
        return np.dstack([maps[..., 0], vectors.real, vectors.imag])

    assert share_right(maps_of, scenes) > 0.93


DEFECTS = {
    "gray": to_gray,
    "noise": lambda image: np.random.default_rng(0).normal(image, 10).clip(0, 255).astype(np.uint8),
    "blur": lambda image: cv2.GaussianBlur(image, (0, 0), 1.5),
    "jpeg": lambda image: cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 25])[1], 1),
    "small": lambda image: cv2.resize(image, (320, 213), interpolation=cv2.INTER_AREA),
    "large": lambda image: cv2.resize(image, (3840, 2560)),
}


@pytest.mark.parametrize("defect", DEFECTS)
def test_owners_survive_a_poor_camera(network, scenes, defect):
    assert share_right(lambda image: network(DEFECTS[defect](image)), scenes) > 0.9


def test_ridges_follow_objects_and_not_their_markings(network, scenes):
    for image, points in scenes:
        maps = network(image)
        away = np.ones(image.shape[:2], np.uint8)
        away[tuple(points.xy.round().astype(int).T[::-1])] = 0
        markings = (cv2.Canny(image, 60, 120) > 0) & (cv2.distanceTransform(away, cv2.DIST_L2, 3) > 6)
        assert np.mean(read_field(maps, points.xy, SIZE)[:, 0] > -1) > 0.85
        assert np.mean(read_field(maps, np.argwhere(markings)[:, ::-1], SIZE)[:, 0] > -1) < 0.06


@pytest.mark.parametrize("size", [(333, 251), (700, 1000)])
def test_the_ridge_of_an_off_centre_disc_lies_on_its_rim(network, size):
    centre, radius = np.array(size) * (0.7, 0.3), 0.15 * size[0]
    distance = np.linalg.norm(np.indices(size).T - centre, axis=2)
    maps = network((60 + 120 * (radius - distance + 0.5).clip(0, 1)).astype(np.uint8))
    cell = size[0] / maps.shape[1]
    offsets = np.linspace(-3, 3, 61) * cell
    for direction in ((1, 0), (-1, 0), (0, 1), (0, -1)):
        profile = read_field(maps, centre + np.outer(radius + offsets, direction), size)
        height = 1 / (1 + np.exp(-profile[:, 0]))
        assert abs(np.average(offsets, weights=height)) < 0.5 * cell
        assert profile[30, 1:] @ direction < -0.5


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_image_has_no_boundary(network, level):
    assert network(np.full((240, 320), level, np.uint8))[..., 0].max() < -2


def test_any_shape_costs_about_the_same(network):
    rng = np.random.default_rng(0)
    shapes = [(1, 1), (1, 9000), (9000, 1, 3), (2, 3, 3), *np.exp(rng.uniform(0, 7.5, (12, 2))).astype(int)]
    for shape in shapes:
        maps = network(rng.integers(0, 256, shape, dtype=np.uint8))
        assert maps.dtype == np.float32 and maps.shape[2] == 3 and np.isfinite(maps).all()
        assert 0.5 < 4 * maps[..., 0].size / DEFAULT_PIXELS < 1.25


def test_pixels_sets_the_working_size():
    image = np.zeros((1080, 1920), np.uint8)
    assert size_of(Network(pixels=150_000)(image)) == (256, 144)
    assert size_of(Network(pixels=1)(image)) == (16, 16)


def test_threads_do_not_change_the_maps(network, scenes):
    image, _ = scenes[0]
    assert np.array_equal(Network(threads=2)(image), network(image))


@pytest.mark.parametrize("model", ["default", "base", "open"])
def test_a_shipped_model_fits_in_five_megabytes_and_states_its_input(model):
    content = read_model(model)
    assert len(content) <= 5_000_000
    stated = {each.key: each.value for each in onnx.load_from_string(content).metadata_props}
    assert stated == {"stride": "32", "input": "bgr"}


def test_the_open_model_reads_owners_too(scenes):
    assert share_right(Network(model="open"), scenes) > 0.85


def echo_model(path, shape=(1, "h", "w", 3), kind=onnx.TensorProto.UINT8, last="Identity", **stated):
    """A model whose maps are its input."""
    nodes = [
        onnx.helper.make_node("Cast", ["x"], ["y"], to=onnx.TensorProto.FLOAT),
        onnx.helper.make_node(last, ["y"], ["z"]),
    ]
    ends = [onnx.helper.make_tensor_value_info("x", kind, shape)], [onnx.ValueInfoProto(name="z")]
    graph = onnx.helper.make_graph(nodes, "echo", *ends)
    model = onnx.helper.make_model(graph, ir_version=8, opset_imports=OPERATORS)
    onnx.helper.set_model_props(model, stated)
    onnx.save(model, path)
    return path


def test_a_model_file_states_its_stride_and_input(tmp_path):
    blue = np.full((100, 200, 3), (255, 0, 0), np.uint8)
    maps = Network(10_000, model=echo_model(tmp_path / "rgb.onnx", stride="14", input="rgb"))(blue)
    assert size_of(maps) == (140, 70) and maps[0, 0] == pytest.approx([0, 0, 255])
    maps = Network(10_000, model=echo_model(tmp_path / "silent.onnx"))(blue)
    assert size_of(maps) == (128, 64) and maps[0, 0] == pytest.approx([255, 0, 0])
    assert size_of(Network(model=echo_model(tmp_path / "fixed.onnx", (1, 30, 50, 3)))(blue)) == (50, 30)


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [
        ({"stride": "0"}, "stride from 1"),
        ({"input": "cmyk"}, "an input of bgr"),
        ({"kind": onnx.TensorProto.FLOAT}, "one input, of uint8"),
        ({"shape": (1, 3, "h", "w")}, "fails on an image"),
        ({"shape": (1, "h", "w", 1), "input": "gray"}, "rows, columns, 3"),
        ({"last": "Log"}, "finite"),
        ({"last": "Unheard"}, "can be loaded"),
    ],
)
def test_an_unfit_model_is_refused_when_it_is_loaded(tmp_path, flaw, cause):
    with pytest.raises(InputError, match=cause):
        Labeler(model=echo_model(tmp_path / "unfit.onnx", **flaw))


def test_what_is_no_model_is_refused_in_one_line(scene_set, tmp_path):
    (tmp_path / "cut.onnx").write_bytes(read_model("default")[:100_000])
    for model in (tmp_path / "cut.onnx", tmp_path, "opne"):
        assert str(model) in refusal("run", scene_set / "images", "--model", model)
    assert "uses no network" in refusal("run", scene_set / "images", "--model", "default", "--preset", "classic")


def test_a_replaced_file_is_another_model(tmp_path):
    path, blue = tmp_path / "site.onnx", np.full((64, 64, 3), (255, 0, 0), np.uint8)
    assert Network(model=echo_model(path))(blue)[0, 0, 0] == 255
    pinned = {"cues.learned.fingerprint": sha256(path)}
    assert pickle.loads(pickle.dumps(Labeler(model=path, settings=pinned)))(blue).seq == 0
    assert Network(model=echo_model(path, input="rgb"))(blue)[0, 0, 0] == 0
    with pytest.raises(InputError, match="not the one"):
        Labeler(model=path, settings=pinned)


def test_a_recording_holds_the_model_s_fingerprint(scene_set, tmp_path):
    path, recording = tmp_path / "site: #1.onnx", tmp_path / "run.mcap"
    path.write_bytes(read_model("default"))
    chosen = "--model", path
    sfg("run", scene_set / "images" / "00000.jpg", *chosen, "--record", recording)
    assert sha256(path) in sfg("info", recording, "--config").stdout
    onnx.save(onnx.helper.make_model(onnx.load(path).graph, ir_version=8, opset_imports=OPERATORS), path)
    assert "cues.learned.fingerprint" in sfg("run", recording, *chosen).stderr


def test_a_config_that_pins_the_earlier_default_network_still_gets_it(scenes):
    pinned = {"cues.learned": {"model": "default", "fingerprint": hashlib.sha256(read_model("base")).hexdigest()}}
    labels, base, default = (Labeler(**how)(scenes[0][0]) for how in ({"settings": pinned}, {"model": "base"}, {}))
    assert labels.to_dict()["contours"] == base.to_dict()["contours"] != default.to_dict()["contours"]


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


HAS_CUDA = "CUDAExecutionProvider" in onnxruntime.get_available_providers()


@pytest.mark.skipif(HAS_CUDA, reason="onnxruntime-gpu is installed")
def test_missing_cuda_is_refused_by_name():
    with pytest.raises(InputError, match="onnxruntime-gpu"):
        Network(provider="cuda")


@pytest.mark.skipif(not HAS_CUDA, reason="needs onnxruntime-gpu and an NVIDIA GPU")
def test_cuda_agrees_with_the_cpu(network, scenes):
    image, _ = scenes[0]
    assert abs(Network(provider="cuda")(image) - network(image)).mean() < 0.15


def test_the_default_preset_starts_no_telemetry(scene_set, tmp_path):
    """ONNX Runtime's begins by writing a device id under the home folder."""
    unset = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_"))}
    sfg("run", scene_set / "images" / "00000.jpg", env=unset | {"HOME": str(tmp_path)})
    assert not list(tmp_path.rglob("*onnxruntime*"))
