"""Running the command and looking at its viewer in Chromium, for the tools beside this."""

import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Page, sync_playwright

VIEW = ("--view", "--set", "nodes.viewer.port=0")


@contextmanager
def started(*arguments: object, env: dict[str, str] | None = None) -> Iterator["subprocess.Popen[str]"]:
    """`sfg` in the background."""
    command = [sys.executable, "-m", "sfg_stream", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=env) as run:
        try:
            yield run
        finally:
            run.terminate()


def stderr_at_exit(run: "subprocess.Popen[str]") -> str:
    said = run.communicate()[1]
    if run.returncode:
        sys.exit(said)
    return said


def rate_of(run: "subprocess.Popen[str]") -> float:
    """The frames per second in the closing summary, which leave start-up out."""
    return float(re.findall(r"at ([\d.]+) fps", stderr_at_exit(run))[-1])


def run_rate(*arguments: object) -> float:
    with started("run", *arguments) as run:
        return rate_of(run)


def seconds_for(*arguments: object) -> float:
    start = time.perf_counter()
    with started(*arguments) as run:
        stderr_at_exit(run)
    return time.perf_counter() - start


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def free_endpoint() -> str:
    return f"tcp://127.0.0.1:{free_port()}"


def address_of(run: "subprocess.Popen[str]") -> str:
    for line in run.stderr or ():
        if "viewer at" in line:
            return line.split()[-1]
        print(line, end="", file=sys.stderr)
    sys.exit(run.wait())


@contextmanager
def open_page() -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1340, "height": 730})
        page.set_default_timeout(120_000)
        yield page


def viewed_rate(*arguments: object) -> float:
    """With the page open from the start. Chromium draws without a GPU here, on the same cores."""
    with open_page() as page, started("run", *arguments, *VIEW) as run:
        page.goto(address_of(run))
        return rate_of(run)
