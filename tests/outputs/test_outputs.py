"""No output may destroy an input, under any name, or unasked anything that can't be made again."""

import os
from pathlib import Path

import pytest

from sfg_stream.config import load_config
from sfg_stream.errors import InputError
from sfg_stream.runtime.outputs import claim_outputs
from support import ROOT

LIVE = "push://127.0.0.1:5556"
"""Never opened here."""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = "clip.mp4 clip-rear.mp4 mask.png mask-restart1.png shot-000002.png model.npz graph.yaml"
    for name in f"{names} images/0.png images/labels.jsonl edges/0.json bag/metadata.yaml bag/bag_0.db3".split():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("content")
    Path("rec.mcap").write_bytes((ROOT / "tests" / "data" / "recording-v1.mcap").read_bytes())
    Path("empty.mcap").touch()
    Path("soft").symlink_to("clip.mp4")
    Path("dangling.png").symlink_to("images/1.png")
    Path("linked").mkdir()
    Path("linked/0.png").symlink_to("../images/0.png")
    os.link("clip.mp4", "hard")
    os.link("bag/bag_0.db3", "hard-bag")
    os.link("images/0.png", "hard.png")


def check(settings):
    source = {} if "sources.front.uri" in settings else {"source.uri": "clip.mp4"}
    with claim_outputs(load_config(settings={"preset": "paper"} | source | settings), Path("graph.yaml")) as written:
        return list(map(str, written))


@pytest.mark.parametrize(
    "settings",
    [
        *({key: name} for key in ("out", "overlay", "record") for name in ("images/../clip.mp4", "soft", "hard")),
        {"out": "graph.yaml"},
        {"source.ignore_mask": "mask.png", "overlay": "mask.png"},
        {"source.edges": "edges", "out": "edges/0.json"},
        {"cues.svm.model": "model.npz", "out": "model.npz"},
        *({"source.uri": "bag", "record": name} for name in ("bag/bag_0.db3", "bag/metadata.yaml", "hard-bag")),
        *(
            {"source.uri": "images", "overlay": name}
            for name in ("images", "images/1.png", "hard.png", "dangling.png", "linked")
        ),
        {"source.uri": "linked", "overlay": "images"},
        {"source.uri": "images/0.png", "overlay": "images"},
        {"sources.front.uri": "clip-rear.mp4", "sources.rear.uri": "images", "overlay": "clip.mp4"},
        {"source.ignore_mask": "shot-000002.png", "overlay": "shot.png"},
    ],
    ids=str,
)
def test_an_input_is_safe_even_from_overwrite(settings):
    with pytest.raises(InputError, match=r"would write (over|into) the input"):
        check(settings | {"overwrite": True})


@pytest.mark.parametrize(
    "settings",
    [
        {"record": "rec.mcap"},
        {"record": "model.npz"},
        {"out": "rec.mcap"},
        {"out": "bag/bag_0.db3"},
        {"out": "model.npz"},
        {"out": "images/labels.jsonl"},
        *({"overlay": name} for name in ("clip-rear.mp4", "mask.png", "shot.png", "images", ".")),
        {"sources.front.uri": "images", "sources.rear.uri": "images", "overlay": "clip.mp4"},
        *({"source.uri": LIVE, key: "model.npz"} for key in ("out", "record")),
        {"source.uri": LIVE, "overlay": "clip.mp4"},
    ],
    ids=str,
)
def test_a_file_of_the_users_is_replaced_only_when_asked(settings):
    with pytest.raises(InputError, match="give --overwrite"):
        check(settings)
    check(settings | {"overwrite": True})


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"out": "new", "record": "images/../new"}, "are the same file"),
        ({"record": "nowhere/rec.mcap"}, "doesn't exist"),
        ({"record": "images"}, "is a folder"),
        ({"record": os.devnull}, "is a device"),
        *(({"overlay": name}, "should be a video") for name in ("out.pgm", "out.jfif", "out.txt")),
        ({"out": "x" * 300}, "too long"),
        ({"record": "-"}, "standard output"),
        ({"overlay": "-"}, "standard output"),
    ],
)
def test_an_output_that_cannot_work_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        check(settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"source.uri": "images", "out": "images/new.jsonl", "record": "images/rec.mcap"},
        {"source.uri": "bag", "out": "bag/labels.jsonl"},
        {"source.uri": "clip-rear.mp4", "overlay": "clip.mp4", "overwrite": True},
        {"source.uri": f"rtsp://camera/{'x' * 5000}", "record": "empty.mcap"},
        {"overlay": "edges", "out": os.devnull},
    ],
    ids=lambda settings: str(settings)[:60],
)
def test_harmless_outputs_pass(settings):
    check(settings)


def test_a_restart_takes_no_name_that_is_in_use():
    Path("rec-restart1.mcap").write_text("the user's")
    assert check({"source.uri": LIVE, "record": "rec.mcap"}) == ["rec-restart2.mcap"]
    assert check({"source.uri": LIVE, "record": "rec.mcap", "overwrite": True}) == ["rec.mcap"]


def test_the_output_of_a_node_on_another_host_is_left_to_that_host():
    assert check({"out": "nowhere/labels.jsonl", "nodes.writer.placement": "external"}) == []


@pytest.mark.parametrize(("key", "name"), [("out", "new"), ("overlay", "new"), ("overlay", "n.mp4"), ("record", "new")])
def test_a_claim_keeps_others_off_under_any_name_and_leaves_nothing(key, name):
    Path("here").symlink_to(".")
    before = sorted(Path().iterdir())
    with claim_outputs(load_config(settings={"preset": "paper", "source.uri": "clip.mp4", key: name})):
        with pytest.raises(InputError, match="another run is writing"):
            check({key: f"here/{name}", "overwrite": True})
        assert check({key: f"other-{name}"}) == [f"other-{name}"]
    assert check({key: name}) == [name]
    assert sorted(Path().iterdir()) == before
