"""Graphs across two hosts: network namespaces of the test's own, joined by one cable and to nothing else."""

import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from bus_support import PAPER, example_config, finish
from doc_examples import block, run
from fake_camera import write_clip
from support import ROOT, SFG, read_labels, sfg, wait_until
from watching import line_count

pytestmark = pytest.mark.usefixtures("compiled_kernels")

ROBOT, WORKSTATION = "10.77.0.1", "10.77.0.2"
CAMERA = """
import stream_servers, time
with stream_servers.MjpegServer(stream_servers.moving_disc(30, 96, 72)) as camera:
    print(camera.url)
    time.sleep(600)
"""
SLEEPER = "import sfg_stream, sys, time; s = sfg_stream.subscribe(sys.argv[1]); print(next(s).seq); time.sleep(600)"


def ip(command):
    subprocess.run(["ip", *command.split()], check=True, capture_output=True)


class Hosts:
    def __init__(self, folder, cleanup):
        self.folder, self._cleanup = folder, cleanup
        self._names = {address: f"sfg-{secrets.token_hex(4)}" for address in (ROBOT, WORKSTATION)}
        for name in self._names.values():
            ip(f"netns add {name}")
            cleanup.callback(ip, f"netns delete {name}")
        ip(f"-n {self._names[ROBOT]} link add cable type veth peer name cable netns {self._names[WORKSTATION]}")
        for address, name in self._names.items():
            for command in (f"address add {address}/30 dev cable", "link set cable up", "link set lo up"):
                ip(f"-n {name} {command}")

    def set_cable(self, state):
        ip(f"-n {self._names[ROBOT]} link set cable {state}")

    def cut_in_mid_run(self, ingest, out):
        """Cut the cable once labels reach `out`. The source stands still meanwhile, or it could finish first."""
        wait_until(lambda: line_count(out))
        ingest.suspend()
        self.set_cable("down")
        ingest.resume()

    def sfg(self, host, *arguments):
        return self._start(host, *SFG, *arguments)

    def python(self, host, code, *arguments):
        return self._start(host, sys.executable, "-uc", code, *arguments)

    def config(self, source, first_port=5600):
        """The example deployment, in a folder of its own."""
        (folder := self.folder / str(first_port)).mkdir()
        swap = {
            "robot.local:5600": f"{ROBOT}:{first_port}",
            "workstation.local:5604": f"{WORKSTATION}:{first_port + 4}",
        }
        path = example_config(
            "two-hosts", folder, swap | {"uri: 0": f"uri: '{source}'", ":5555": f":{first_port - 45}"}
        )
        return (*PAPER, "--config", path, f"--set=base_port={first_port}", f"--set=out={folder}/out"), folder / "out"

    def _start(self, host, *command):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": self.folder}
        environment = os.environ | {"PYTHONPATH": f"{ROOT}/tests:{ROOT}/tools"}
        process = psutil.Popen(
            ["ip", "netns", "exec", self._names[host], *map(str, command)], env=environment, **options
        )
        self._cleanup.callback(_stop, process)
        return process


def _stop(process):
    if process.poll() is None:
        process.kill()
    print(process.args[4:6], process.communicate()[1] if not process.stderr.closed else "")


@pytest.fixture
def hosts(tmp_path):
    if sys.platform != "linux" or os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("network namespaces need Linux, root and iproute2")
    with ExitStack() as cleanup:
        try:
            made = Hosts(tmp_path, cleanup)
        except subprocess.CalledProcessError as error:
            pytest.skip(f"network namespaces can't be made here: {error.stderr.decode().strip()}")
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
