"""What the tests share: the real command, free ports, and the optional public data."""

import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
SFG = [str(Path(sys.executable).with_name("sfg"))]

needs_data = pytest.mark.skipif(
    not DATA.is_dir(), reason=f"this test on real photos needs the public data sets in {DATA}"
)


def sfg(*arguments, status=0, **options):
    """Run the command to its end, and check its exit status."""
    result = subprocess.run([*SFG, *map(str, arguments)], capture_output=True, text=True, **options)
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result


def refusal(*arguments, **options):
    """The one line with which the command refuses bad input."""
    (line,) = sfg(*arguments, status=2, **options).stderr.splitlines()
    return line


@contextmanager
def running(*arguments, **options):
    """The command in the background. Whatever is left of it is killed afterwards."""
    process = psutil.Popen([*SFG, *map(str, arguments)], stderr=subprocess.PIPE, text=True, **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            process.kill()
        process.wait()


def _unused_ports(block=100):
    """Each comes once, to one test process: holding a block's first port claims the rest of it.

    They lie below those that the system hands out, any of which another test could get before ours is listened on.
    """
    with ExitStack() as claims:
        for first in range(20_000, 32_000, block):
            with suppress(OSError):
                claims.enter_context(socket.socket()).bind(("127.0.0.1", first))
                yield from filter(_is_free, range(first + 1, first + block))


def _is_free(port):
    with suppress(OSError), socket.socket() as probe:
        probe.bind(("127.0.0.1", port))
        return True
    return False


_PORTS = _unused_ports()


def free_port():
    return next(_PORTS)


def free_ports(count=16):
    """The first of so many free ports in a row."""
    while (ports := list(islice(_PORTS, count)))[-1] - ports[0] >= count:
        pass
    return ports[0]


def free_endpoint():
    return f"tcp://127.0.0.1:{free_port()}"


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def read_labels(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]
