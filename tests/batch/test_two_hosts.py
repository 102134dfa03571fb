"""A batch on a Ray cluster of two hosts, which share a disk."""

import json
import secrets
import shutil
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from bus_support import PAPER
from fake_camera import write_clip
from hosts_support import ROBOT, WORKSTATION, two_hosts
from support import sfg, wait_until

pytestmark = pytest.mark.usefixtures("compiled_kernels")

HEAD, OTHER = WORKSTATION, ROBOT
ADDRESS = f"{HEAD}:6379"
# Only this process is told that there may be several hosts, and it is told its address, so that it probes for none.
RAY_START = """
import sys
from ray._private import ray_constants, services
from ray.scripts.scripts import start
ray_constants.ENABLE_RAY_CLUSTER = True
services.node_ip_address_from_perspective = lambda *_: sys.argv[1]
start(["--node-ip-address", *sys.argv[1:], "--num-cpus=1", "--num-gpus=0", "--object-store-memory=83886080"])
"""
# So that a host is given up in seconds.
IMPATIENT = {"health_check_period_ms": 500, "health_check_timeout_ms": 2000, "health_check_failure_threshold": 3}


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    # The path of one of Ray's sockets may have 107 bytes at most.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home, two_hosts(tmp_path) as hosts:
        # As in ray_session.py, these keep Ray from asking for metadata or probing for a route to the outside.
        Path(home, "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
        quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        for name, value in (quiet | {"HOME": home, "RAY_TMPDIR": home, "TMPDIR": home}).items():
            monkeypatch.setenv(name, value)
        for name in ("time", "timeout"):
            monkeypatch.setenv(f"RAY_grpc_client_keepalive_{name}_ms", "3000")
        monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        head = "--head", "--include-dashboard=false", f"--system-config={json.dumps(IMPATIENT)}"
        try:
            for host, options in ((HEAD, head), (OTHER, ["--address", ADDRESS])):
                assert hosts.python(host, RAY_START, host, *options).wait() == 0
            yield hosts
        finally:
            for host in (OTHER, HEAD):
                hosts.power_off(host)


def worker_in_mid_file(hosts, host):
    for process in hosts.processes(host):
        with suppress(psutil.Error, OSError):
            if any(file.path.endswith(".part") and file.position for file in process.open_files()):
                return process
    return None


def test_nothing_is_lost_when_a_host_is_shut_down_in_mid_file(cluster, tmp_path):
    first = write_clip(tmp_path / "0.avi", 300)
    clips = [first, *(shutil.copy(first, tmp_path / f"{number}.avi") for number in (1, 2))]
    batch = cluster.sfg(HEAD, "batch", *clips, "--out-dir", "labels", "--ray", ADDRESS, *PAPER)
    # A host that is told to go, as a cloud does, first signals its processes. Then its power is cut.
    worker = wait_until(lambda: batch.poll() is not None or worker_in_mid_file(cluster, OTHER), 120)
    worker.send_signal(signal.SIGTERM)
    wait_until(lambda: not worker.is_running())
    wait_until(lambda: batch.poll() is not None or worker_in_mid_file(cluster, OTHER))
    cluster.set_cable("down")
    cluster.power_off(OTHER)
    errors = batch.communicate()[1]
    assert batch.returncode == 0 and errors.endswith("sfg: 3 labelled\n"), errors
    sfg("run", first, *PAPER, "--out", tmp_path / "alone")
    results = {file.name: file.read_bytes() for file in (tmp_path / "labels").glob("[!.]*")}
    assert results == {f"{number}.jsonl": (tmp_path / "alone").read_bytes() for number in range(3)}
