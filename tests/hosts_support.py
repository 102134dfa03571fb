"""Two hosts: network namespaces of the test's own, joined by one cable and to nothing else."""

import os
import secrets
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress

import psutil
import pytest

from bus_support import PAPER, example_config
from support import ROOT, SFG, wait_until
from watching import line_count

ROBOT, WORKSTATION = "10.77.0.1", "10.77.0.2"


def ip(command):
    return subprocess.run(["ip", *command.split()], check=True, capture_output=True).stdout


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

    def processes(self, host):
        """All that was started on that host, and all that those started."""
        found = []
        for pid in ip(f"netns pids {self._names[host]}").split():
            with suppress(psutil.NoSuchProcess):
                found.append(psutil.Process(int(pid)))
        return found

    def power_off(self, host):
        """Everything stands still first, so that nothing can report the death of anything else."""
        for step in (psutil.Process.suspend, psutil.Process.kill):
            for process in self.processes(host):
                with suppress(psutil.NoSuchProcess):
                    step(process)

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


@contextmanager
def two_hosts(folder):
    if sys.platform != "linux" or os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("network namespaces need Linux, root and iproute2")
    with ExitStack() as cleanup:
        try:
            made = Hosts(folder, cleanup)
        except subprocess.CalledProcessError as error:
            pytest.skip(f"network namespaces can't be made here: {error.stderr.decode().strip()}")
        yield made
