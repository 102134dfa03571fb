"""Running a graph and looking at its viewer in Chromium, for the tools beside this."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Page, sync_playwright

VIEW = ("--view", "--set", "nodes.viewer.port=0")


@contextmanager
def started(*arguments: str) -> Iterator["subprocess.Popen[str]"]:
    """`sfg run` in the background."""
    with subprocess.Popen(
        [sys.executable, "-m", "sfg_stream", "run", *arguments], stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            yield run
        finally:
            run.terminate()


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
