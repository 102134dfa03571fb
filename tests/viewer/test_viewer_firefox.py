"""A smoke test in a stock Firefox, which Playwright can't drive, so it is spoken to in WebDriver BiDi."""

import asyncio
import itertools
import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import aiohttp
import psutil
import pytest

from browsing import viewing
from fake_camera import write_clip
from support import sfg

pytestmark = pytest.mark.skipif(not shutil.which("firefox-esr"), reason="firefox-esr is not on the PATH")

# With neither a proxy nor names to look up, the browser's own services reach nothing.
PREFERENCES = 'user_pref("network.proxy.type", 0);\nuser_pref("network.dns.disabled", true);\n'
ARROW_RIGHT = "\ue014"
IS_PAINTED = """new Set(picture.getContext("2d").getImageData(0, 0, picture.width, picture.height).data).size > 100"""


@contextmanager
def firefox(profile):
    """The address at which it takes commands."""
    (profile / "user.js").write_text(PREFERENCES)
    command = ["firefox-esr", "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True, env={"HOME": str(profile)}) as process:
        try:
            found = next(filter(None, (re.search(r"ws://\S+", line) for line in process.stderr)))
            yield f"{found[0]}/session"
        finally:
            process.kill()


async def visit(socket, address):
    numbers, faults = itertools.count(), []

    async def call(method, **params):
        await socket.send_json({"id": next(numbers), "method": method, "params": params})
        while (reply := await socket.receive_json())["type"] == "event":
            faults.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    async def holds(condition):
        while not (await call("script.evaluate", expression=condition, target=tab, awaitPromise=False))["result"][
            "value"
        ]:
            assert not faults
            await asyncio.sleep(0.1)

    async def press(key, part, text):
        strokes = [{"type": kind, "value": key} for kind in ("keyDown", "keyUp")]
        await call("input.performActions", **tab, actions=[{"type": "key", "id": "keys", "actions": strokes}])
        await holds(f"document.getElementById('{part}').innerText.includes({json.dumps(text)})")

    await call("session.new", capabilities={})
    await call("session.subscribe", events=["log.entryAdded"])
    tab = {"context": (await call("browsingContext.getTree"))["contexts"][0]["context"]}
    await call("browsingContext.navigate", **tab, url=address, wait="interactive")
    await holds("document.getElementById('frame').innerText.includes('frame 0')")
    await holds(IS_PAINTED)
    await press(ARROW_RIGHT, "frame", "frame 1 ")
    await press("r", "region", "likely to be partly hidden")
    await press("n", "sides", "across ÷ along")
    await holds("document.getElementById('back').focus() ?? true")
    await press(" ", "frame", "frame 9 ")
    assert not faults


def test_a_recording_is_shown_stepped_explained_and_played(compiled_kernels, tmp_path):
    clip, recording = write_clip(tmp_path / "clip.avi", 10, 320, 240), tmp_path / "run.mcap"
    sfg("run", clip, "--preset", "paper", "--regions", "--record", recording)
    (profile := tmp_path / "profile").mkdir()

    async def drive(remote, address):
        async with aiohttp.ClientSession() as session, session.ws_connect(remote) as socket:
            await asyncio.wait_for(visit(socket, address), 90)

    # In a thread, because Playwright keeps an event loop running in this one.
    with viewing("view", recording) as (_, address), firefox(profile) as remote, ThreadPoolExecutor() as pool:
        pool.submit(asyncio.run, drive(remote, address)).result()
