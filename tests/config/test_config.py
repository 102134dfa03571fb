from pathlib import Path

import pytest

from sfg_stream import InputError, Labeler
from sfg_stream.config import NodeConfig, load_config, parse_setting
from sfg_stream.scenes import Scene

CLEAN = "preset: classic\nsampler:\n  spacing: 4\ncues:\n  anisotropy:\n    window: bartlett\n"


def load(tmp_path, content, **settings):
    (tmp_path / "graph.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(tmp_path / "graph.yaml", settings)


def test_single_keys_win_over_the_file_and_the_file_over_the_preset(tmp_path):
    config = load(tmp_path, CLEAN, **{"sampler.spacing": 6, "cues.shape": False})
    assert (config.preset, config.sampler.spacing) == ("classic", 6)
    assert list(config.cues) == ["anisotropy", "motion"]
    assert config.cues["anisotropy"].parameters == {"window": "bartlett"}
    assert config.cues["anisotropy"].weight == load_config(None, {"preset": "classic"}).cues["anisotropy"].weight


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("4", "'4'").encode(),
        CLEAN.replace("4", "4e0").encode(),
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


@pytest.mark.parametrize("name", ["0010", "2024_01_05", "2024-01-05", "12:30", "1.10"])
def test_a_name_that_looks_like_a_number_stays_a_name(tmp_path, name):
    assert load(tmp_path, f"source: {name}").sources["camera"].uri == name
    assert load(tmp_path, f"sources: {{front: {name}}}").sources["front"].uri == name
    assert parse_setting(f"out={name}") == ("out", name)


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
    assert (config.sampler.smoothing, list(config.cues)) == (0.5, ["anisotropy", "motion"])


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
