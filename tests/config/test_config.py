import math
from pathlib import Path

import msgspec.inspect
import numpy as np
import pytest

from sfg_stream import InputError, Labeler
from sfg_stream.config import (
    AggregatorConfig,
    ContoursConfig,
    CueConfig,
    NodeConfig,
    SamplerConfig,
    load_config,
    parse_setting,
)
from sfg_stream.config.effective import label_settings
from sfg_stream.config.plugins import prepare_cues
from sfg_stream.scenes import Scene

CLEAN = "preset: classic\nsampler:\n  spacing: 4\ncues:\n  anisotropy:\n    window: bartlett\n"


def load(tmp_path, content, **settings):
    (tmp_path / "graph.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(tmp_path / "graph.yaml", settings)


def test_single_keys_win_over_the_file_and_the_file_over_the_preset(tmp_path):
    config = load(tmp_path, CLEAN, **{"sampler.spacing": 6, "cues.shape": False})
    assert (config.preset, config.sampler.spacing) == ("classic", 6)
    assert list(config.cues) == ["anisotropy", "motion", "depth"]
    assert config.cues["anisotropy"].parameters == {"window": "bartlett"}
    assert config.cues["anisotropy"].weight == load_config(None, {"preset": "classic"}).cues["anisotropy"].weight


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("4", "'4'").encode(),
        CLEAN.replace("4", "4e0").encode(),
        CLEAN.replace("4", "4.00").encode(),
        CLEAN.replace("4", "4.").encode(),
        f"---\n{CLEAN}aggregator:\n".encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    assert load(tmp_path, saved) == load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("sampler:\n\tspacing: 4", "line 2.*indent with spaces"),
        ('out: "C:\\videos\\new.jsonl"', "single quotes"),
        ("out: a\nout: b", "line 2: 'out' is given twice"),
        ("- sampler", "should hold keys and values"),
        ("samplr: {}", "unknown key 'samplr'; did you mean 'sampler'"),
        ("cues: {motoin: false}", "unknown key 'cues.motoin'; did you mean 'motion'"),
        ("preset: papr", "did you mean 'paper'"),
        ("sampler: {spacing: -1}", "bad value for 'sampler.spacing'"),
        ("sampler: {spacing: .nan}", "bad value for 'sampler.spacing'"),
        ("aggregator: {span: 1e-40}", "bad value for 'aggregator.span'"),
        ("sampler: {spacing: 12:30}", "bad value for 'sampler.spacing'"),
        ("out: &loop [*loop, *loop]", "limit of a million values"),
        ("out: !!python/object/apply:os.getcwd []", "could not determine a constructor"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, content)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("cues.anisotropy.windw=bartlett", "unknown key 'cues.anisotropy.windw'; did you mean 'window'"),
        ("cues.anisotropy.wieght=1", "did you mean 'weight'"),
        ("cues.anisotropy.patch_size=big", "bad value for 'cues.anisotropy.patch_size'"),
        ("cues.motion.carries=nan", "bad value for 'cues.motion.carries'"),
        ("cues.shap=true", "unknown cue 'shap'; did you mean 'shape'"),
        ("contours.detector=cany", "did you mean 'canny'"),
    ],
)
def test_plugin_parameters_are_validated(setting, cause):
    with pytest.raises(InputError, match=cause):
        Labeler("paper", settings=dict([parse_setting(setting)]))


def test_a_source_is_switched_off_by_its_own_name_only(tmp_path):
    cameras = "sources: {front: a.mp4, rear: b.mp4}"
    assert list(load(tmp_path, cameras, **{"sources.rear": False}).sources) == ["front"]
    with pytest.raises(InputError, match="did you mean 'rear'"):
        load(tmp_path, cameras, **{"sources.raer": False})


@pytest.mark.parametrize(
    "name", ["0010", "2024_01_05", "2024-01-05", "12:30", "1.10", "007", "0", "2024", "1e5", "1.0", "-0", "0x1F"]
)
def test_a_name_that_looks_like_a_number_stays_a_name(tmp_path, name):
    assert load(tmp_path, f"source: {name}").sources["camera"].uri == name
    assert load(tmp_path, f"sources: {{front: {name}}}").sources["front"].uri == name
    assert load_config(None, dict([parse_setting(f"out={name}")])).out == name


def test_a_source_may_be_named_by_a_number(tmp_path):
    sources = load(
        tmp_path, "sources: {1: {uri: 0}, 007: 1, 2: c.mp4}", **{"sources.1.fps": 5, "sources.2": False}
    ).sources
    assert {name: (source.uri, source.fps) for name, source in sources.items()} == {"1": ("0", 5), "007": ("1", 30)}


LOOSE_CUE = """
import dataclasses, numpy

class Loose:
    def __init__(self, anything=None, table: dict = {"a": 1}, sizes=[1, 2], name: str = "", names: list[str] = []):
        self.given = dict(anything=anything, table=table, sizes=sizes, name=name, names=names)

    def __call__(self, samples):
        print(self.given, flush=True)
        return numpy.zeros(len(samples))

@dataclasses.dataclass
class Listed:
    sizes: list[int] = dataclasses.field(default_factory=lambda: [3])

    def __call__(self, samples): ...
"""


@pytest.mark.parametrize(
    ("key", "written", "expected"),
    [
        ("anything", "5", 5),
        ("anything", "-3", -3),
        ("anything", "1e-3", 0.001),
        ("anything", "0.50", 0.5),
        ("anything", "010", "010"),
        ("anything", "12:30", "12:30"),
        ("table", "{a: 5, b: '5', 3: [1e5]}", {"a": 5, "b": "5", 3: [100000.0]}),
        ("sizes", "[4, 2.5]", [4, 2.5]),
        ("name", "5", "5"),
        ("name", "1.10", "1.10"),
        ("names", "[007, 1e5, 3, a]", ["007", "1e5", "3", "a"]),
    ],
)
def test_a_plugin_gets_numbers_unless_it_asks_for_text(install_plugin, tmp_path, key, written, expected):
    install_plugin(LOOSE_CUE, cues={"loose": "Loose"})
    from_file = load(tmp_path, f"preset: paper\ncues:\n  loose:\n    {key}: {written}")
    from_option = load_config(None, dict(map(parse_setting, ("preset=paper", f"cues.loose.{key}={written}"))))
    for config in (from_file, from_option):
        given = prepare_cues(config)["loose"]().given[key]
        assert (repr(given), type(given)) == (repr(expected), type(expected))


def test_a_list_or_a_dict_may_be_a_default(install_plugin):
    install_plugin(LOOSE_CUE, cues={"loose": "Loose", "listed": "Listed"})
    cues = label_settings(load_config({"preset": "paper", "cues": {"loose": True, "listed": True}}))["cues"]
    assert (cues["loose"]["sizes"], cues["loose"]["table"], cues["listed"]["sizes"]) == ([1, 2], {"a": 1}, [3])


def extremes(kind):
    """The least and the greatest value that each number of a section may have."""
    for field in msgspec.inspect.type_info(kind).fields:
        if isinstance(number := field.type, msgspec.inspect.FloatType | msgspec.inspect.IntType):
            yield field.name, number.ge if number.gt is None else math.nextafter(number.gt, math.inf)
            yield field.name, number.le if number.lt is None else math.nextafter(number.lt, -math.inf)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("section", "kind"),
    [
        ("contours", ContoursConfig),
        ("sampler", SamplerConfig),
        ("cues.anisotropy", CueConfig),
        ("aggregator", AggregatorConfig),
    ],
)
def test_every_number_at_its_bounds_gives_finite_labels(section, kind):
    images = [Scene(0).render(index, 160, 120).image for index in range(2)]
    for key, value in extremes(kind):
        assert value is not None, f"{section}.{key} has no bound"
        labeler = Labeler("paper", settings={f"{section}.{key}": value})
        for image in images:
            contours = labeler(image).contours
            assert len(contours) and np.isfinite([contours.p_left, *contours.cues.values()]).all(), (key, value)


def test_a_setting_is_taken_as_typed():
    texts = (
        "out=run #1.jsonl",
        "overlay=~/drawn",
        "sampler.smoothing=.5",
        "cues.shape=off",
        "cues.anisotropy.band=[2, 6]",
    )
    config = Labeler("classic", settings=dict(map(parse_setting, texts))).config
    assert (config.out, config.overlay) == ("run #1.jsonl", str(Path.home() / "drawn"))
    assert (config.sampler.smoothing, list(config.cues)) == (0.5, ["anisotropy", "motion", "depth"])


def test_the_networks_parameters_reach_it_from_either_section():
    image = Scene(0).render(0, 320, 240).image
    by_cue, by_detector, plain = (
        Labeler(settings=settings)(image).to_dict()
        for settings in ({"cues.learned.pixels": 30_000}, {"contours.pixels": 30_000}, {})
    )
    assert by_cue == by_detector != plain


def test_a_misspelt_node_cannot_be_switched_off(tmp_path):
    own = "nodes: {second: {kind: writer}}"
    off = NodeConfig(enabled=False)
    assert load(tmp_path, own, **{"nodes.second": False, "nodes.viewer": False}).nodes == {"second": off, "viewer": off}
    cameras = "sources: {front: a.mp4, rear: b.mp4}"
    assert load(tmp_path, cameras, **{"nodes.rear_overlay": False}).nodes == {"rear_overlay": off}
    with pytest.raises(InputError, match="did you mean 'second'"):
        load(tmp_path, own, **{"nodes.secnod": False})
