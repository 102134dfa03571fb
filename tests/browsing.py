"""The viewer in a real browser."""

import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from support import running

expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("the viewer's page is tested in Chromium, which is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def shown_seq(page):
    expect(page.locator("#frame")).to_contain_text("frame")
    return int(re.search(r"frame (\d+)", page.locator("#frame").text_content())[1])


def address_in(lines):
    """The page's address, once the command has printed it."""
    said = []
    for line in lines:
        if found := re.search(r"viewer at (http://\S+)", line):
            return found[1]
        said.append(line)
    raise AssertionError("".join(said))


@contextmanager
def viewing(command, *arguments, **options):
    """`sfg view`, or `sfg run --view`, in the background: the process and its page's address."""
    port = ("--port", 0) if command == "view" else ("--preset", "paper", "--view", "--set", "nodes.viewer.port=0")
    with running(command, *arguments, *port, **options) as process:
        yield process, address_in(process.stderr)
