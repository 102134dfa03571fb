"""Graphs across two hosts."""

import re
import signal
import time
from pathlib import Path

import pytest

from bus_support import PAPER, finish
from doc_examples import block, run
from fake_camera import write_clip
from hosts_support import ROBOT, WORKSTATION, two_hosts
from support import read_labels, sfg, wait_until
from watching import line_count

pytestmark = pytest.mark.usefixtures("compiled_kernels")

CAMERA = """
import fake_camera, stream_servers, time
with stream_servers.MjpegServer(fake_camera.moving_disc(30, 96, 72)) as camera:
    print(camera.url)
    time.sleep(600)
"""
SLEEPER = "import sfg_stream, sys, time; s = sfg_stream.subscribe(sys.argv[1]); print(next(s).seq); time.sleep(600)"


@pytest.fixture
def hosts(tmp_path):
    with two_hosts(tmp_path) as made:
        run(block("docs/hosts.md", "sh", containing="sfg keygen keys laptop"), "sh", tmp_path)
        yield made


def test_two_hosts_give_the_same_labels_across_a_short_cut(hosts, tmp_path):
    clip = write_clip(tmp_path / "clip.avi", 1000)
    config, out = hosts.config(clip)
    robot = hosts.sfg(ROBOT, "node", "ingest", *config)
    workstation = hosts.sfg(WORKSTATION, "run", *config, "--wait-for", 1)
    laptop = hosts.python(ROBOT, block("docs/hosts.md", "python", swap={"workstation.local": WORKSTATION}))
    hosts.cut_in_mid_run(robot, out)
    time.sleep(1)
    assert line_count(out) < 1000
    hosts.set_cable("up")
    assert [line.split()[0] for line in laptop.communicate()[0].splitlines()] == list(map(str, range(1000)))
    finish(robot)
    finish(workstation)
    sfg("run", clip, *PAPER, "--out", tmp_path / "one-host")
    assert out.read_bytes() == (tmp_path / "one-host").read_bytes()


def test_after_a_long_cut_live_labels_resume_and_a_file_fails_and_no_vanished_subscriber_is_awaited(hosts, tmp_path):
    """Three graphs share one cut, because it takes ten seconds to give a host up."""
    clip, camera = write_clip(tmp_path / "clip.avi", 1000, 160, 120), hosts.python(ROBOT, CAMERA)
    (live, live_out), (file, file_out) = hosts.config(camera.stdout.readline().strip()), hosts.config(clip, 5700)
    endpoint, held_out = f"tcp://{WORKSTATION}:5800", tmp_path / "held"
    outputs = ("--publish", endpoint, "--plaintext", "--wait-for", 1, "--out", held_out)
    held = hosts.sfg(WORKSTATION, "run", clip, *PAPER, *outputs)
    sleeper = hosts.python(ROBOT, SLEEPER, endpoint)
    live += ("--set=compression=jpeg",)
    live_nodes = hosts.sfg(ROBOT, "node", "ingest", *live), hosts.sfg(WORKSTATION, "run", *live)
    assert sleeper.stdout.readline() == "0\n"
    sleeper.suspend()
    wait_until(lambda: line_count(live_out))
    file_nodes = hosts.sfg(ROBOT, "node", "ingest", *file), hosts.sfg(WORKSTATION, "run", *file)

    hosts.cut_in_mid_run(file_nodes[0], file_out)
    assert held.poll() is None
    # Each host has two connections to the other, which are given up at about the same moment.
    for node, lost in zip(file_nodes, ("aggregator|contours", "ingest"), strict=True):
        assert re.search(f"lost the node '({lost})'|the node '({lost})' went away", finish(node, 1))
    written = [line["seq"] for line in read_labels(file_out)]
    assert written == list(range(len(written)))
    finish(held)
    assert line_count(held_out) == 1000

    before = line_count(live_out)
    hosts.set_cable("up")
    wait_until(lambda: line_count(live_out) > before + 10)
    live_nodes[0].send_signal(signal.SIGINT)
    for node in live_nodes:
        finish(node)


def test_a_host_with_the_wrong_key_says_so_and_gets_nothing(hosts, tmp_path):
    config, out = hosts.config(write_clip(tmp_path / "clip.avi", 5))
    sfg("keygen", tmp_path / "other")
    both = hosts.sfg(ROBOT, "node", "ingest", *config, "--keys=other/graph.key"), hosts.sfg(WORKSTATION, "run", *config)
    # Each connects to the other, and whichever finds out first leaves.
    (first, *_) = wait_until(lambda: [node for node in both if node.poll() is not None])
    (line,) = finish(first, 2).splitlines()
    assert "refused this key" in line
    assert not Path(out).exists()
