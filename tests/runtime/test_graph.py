"""From a config to nodes, and what a plugin's node can declare and subscribe to."""

import os
import subprocess
from dataclasses import make_dataclass

import pytest

from bus_support import PAPER, TOPIC, finish
from fake_camera import moving_disc, write_clip
from sfg_stream import SfgError, subscribe, topics, wire
from sfg_stream.config import load_config
from sfg_stream.errors import InputError
from sfg_stream.runtime.graph import STAGES, Graph
from stream_servers import MjpegServer
from support import free_endpoint, free_ports, running, sfg

ONE = {"a": "a.mp4"}
TWO = ONE | {"b": "b.mp4"}

OWN_MESSAGES = """
from dataclasses import dataclass
import numpy as np
from sfg_stream import topics
from sfg_stream.runtime.node import Node

@dataclass
class Brightness:
    seq: int
    image: np.ndarray
    by_row: dict[int, float]

BRIGHTNESS = topics.declare("brightness", Brightness)

class Meter(Node):
    inputs, outputs = (topics.FRAMES,), (BRIGHTNESS,)

    def receive(self, frame):
        message = Brightness(frame.header.seq, frame.image.astype(float), {3: frame.image[3].mean()})
        self.context.publish(frame.header.source, BRIGHTNESS, message)

class Display(Node):
    inputs = (BRIGHTNESS,)

    def receive(self, message):
        print(type(message).__name__, message.seq, message.image.shape, message.image[3].mean() == message.by_row[3])
"""
WATCHDOG = """
from sfg_stream import topics
from sfg_stream.runtime.node import Node

class Watchdog(Node):
    inputs = (topics.DIAGNOSTICS,)

    def receive(self, report):
        if report.frames:
            print(report.node, flush=True)
"""


def nodes_of(sources, settings):
    return Graph(load_config({"preset": "paper", "sources": sources}, settings)).nodes


def test_a_sources_own_section_is_laid_over_the_shared_one():
    shared = {"overlay": "out.mp4", "nodes.overlay.min_occlusion": 0.9, "nodes.overlay.placement": "process"}
    nodes = nodes_of(TWO, shared | {"nodes.a_overlay.placement": "thread", "nodes.b_overlay.legend": False})
    found = [
        [nodes[f"{source}_overlay"].settings[key] for key in ("placement", "min_occlusion", "legend")]
        for source in "ab"
    ]
    assert found == [["thread", 0.9, True], ["process", 0.9, False]]


def test_a_single_sources_own_section_counts():
    assert nodes_of(ONE, {"nodes.a_cues.placement": "process"})["cues"].placement == "process"


def test_a_node_that_is_switched_off_does_not_run():
    nodes = nodes_of(TWO, {"out": "out", "overlay": "out.mp4", "nodes.writer": False, "nodes.a_overlay": False})
    assert [name for name, node in nodes.items() if node.kind not in STAGES] == ["b_overlay"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"nodes.a_cues.nonsense": 1}, "nodes.a_cues.nonsense"),
        ({"nodes.overlay.nonsense": 1}, "nodes.overlay.nonsense"),
        ({"nodes.a_writer.placement": "process"}, "write nodes.writer"),
        ({"nodes.cues": False}, "nodes.cues can't be switched off"),
        ({"nodes.a_ingest": False}, "nodes.a_ingest can't be switched off"),
        ({"view": True, "nodes.previews": False}, "'viewer' subscribes to"),
    ],
)
def test_a_section_that_could_have_no_effect_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        nodes_of(ONE, settings)


@pytest.mark.usefixtures("compiled_kernels")
def test_a_plugins_own_message_crosses_processes_under_a_long_tmpdir(install_plugin, tmp_path):
    install_plugin(OWN_MESSAGES, nodes={"meter": "Meter", "display": "Display"})
    (long := tmp_path / ("x" * 100)).mkdir()
    options = "--set=nodes.meter.placement=process", "--set=nodes.display=true"
    run = sfg("run", write_clip(tmp_path / "clip.avi", 3), *PAPER, *options, env=os.environ | {"TMPDIR": str(long)})
    assert run.stdout.splitlines() == [f"Brightness {seq} (72, 96, 3) True" for seq in range(3)]


def test_a_message_that_could_not_travel_is_named():
    with pytest.raises(ValueError, match="field named 'type'"):
        topics.declare("things", make_dataclass("Thing", ["type"]))
    with pytest.raises(ValueError, match="already carries Frame"):
        topics.declare("frames", make_dataclass("Thing", []))
    with pytest.raises(SfgError, match=r"Thing .* topics\.declare"):
        wire.encode(TOPIC, make_dataclass("Thing", [])(), "run", 0)


@pytest.mark.usefixtures("compiled_kernels")
def test_a_node_can_follow_the_diagnostics_until_the_run_ends(install_plugin):
    install_plugin(WATCHDOG, nodes={"watchdog": "Watchdog"})
    with (
        MjpegServer(moving_disc(30, 96, 72)) as camera,
        running("run", camera.url, *PAPER, "--set=nodes.watchdog=true", stdout=subprocess.PIPE) as run,
    ):
        unheard = set(STAGES)
        while unheard:
            unheard.discard(next(run.stdout).strip())
        run.terminate()
        finish(run)


@pytest.mark.usefixtures("compiled_kernels")
def test_a_gateway_that_is_started_alone_brings_the_previews_node(tmp_path):
    endpoint, clip = free_endpoint(), write_clip(tmp_path / "clip.avi", 3)
    settings = {"source.uri": clip, "publish": endpoint, "wait_for": 1, "base_port": free_ports()}
    shared = (*PAPER, "--set=nodes.gateway.placement=external", *(f"--set={k}={v}" for k, v in settings.items()))
    with running("node", "gateway", *shared) as gateway, running("run", *shared) as rest:
        assert [labels.seq for labels in subscribe(endpoint, timeout=60)] == [0, 1, 2]
        finish(rest)
        assert "gateway handled 3 frames" in finish(gateway)
