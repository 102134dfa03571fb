"""The page, in Chromium."""

import os
import pty
import re
import shutil
from dataclasses import replace

import cv2
import numpy as np
import psutil
import pytest
import yaml
from playwright.sync_api import expect

import doc_examples
from browsing import address_in, chromium, viewing
from fake_camera import write_clip
from sfg_stream import Labeler, topics, wire
from sfg_stream.bus.outlet import Outlet
from sfg_stream.bus.transport import Transport
from sfg_stream.messages import Preview
from sfg_stream.messages.contours import ContourTable
from sfg_stream.vision.polylines import Polylines
from stream_servers import MjpegServer
from support import SFG, free_endpoint, free_port, wait_until

pytestmark = pytest.mark.usefixtures("compiled_kernels")

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """Fails the test if a script raises, or if anything is fetched from elsewhere."""
    opened, faults = browser.new_page(viewport={"width": 1100, "height": 700}), []
    opened.on("pageerror", lambda error: faults.append(error))
    opened.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(sent.url))
    yield opened
    opened.close()
    assert not faults


def colour_at(page, x, y, width=320):
    """RGB on the canvas, at a place in the frame."""
    script = """([x, y, width]) => {
        const canvas = document.getElementById("picture"), zoom = canvas.width / width;
        return [...canvas.getContext("2d").getImageData((x + 0.5) * zoom, (y + 0.5) * zoom, 1, 1).data].slice(0, 3);
    }"""
    return np.array(page.evaluate(script, [x, y, width]))


def click_at(page, x, y, width=320):
    zoom = page.locator("#picture").bounding_box()["width"] / width
    page.locator("#picture").click(position={"x": (x + 0.5) * zoom, "y": (y + 0.5) * zoom})


def dot_colour(page):
    return page.evaluate("getComputedStyle(document.getElementById('state'), '::before').color")


def shown_seq(page):
    return int(re.search(r"frame (\d+)", page.locator("#frame").inner_text())[1])


def known_preview():
    """Four lines that run down the frame, so that their left is the screen's right, and stripes beside the second."""
    image = np.full((240, 320), 60, np.uint8)
    image[:, 104:120] = 60 + 50 * (np.arange(16) % 4 < 2)
    image[:, 121:140] = 60 + 50 * (np.arange(240) % 4 < 2)[:, None]
    p_left = np.float32([0.99, 0.02, 0.6, 0.99])
    table = ContourTable(
        **vars(Polylines.of([[(x, 20), (x, 220)] for x in (60, 120, 180, 240)])),
        id=np.uint32([10, 11, 12, 13]),
        age=np.uint32([0, 5, 0, 0]),
        figure=np.int8([1, -1, 1, 1]),
        p_left=p_left,
        p_occlusion=np.float32([0.9, 0.8, 0.9, 0.2]),
        cues={"anisotropy": np.float32([4, -4.39, 0.4, 4]), MARKUP: np.float32([0.6, 0.5, 0, 0.6])},
    )
    labels = replace(Labeler(preset="paper")(image), name=MARKUP, contours=table)
    return Preview(labels, cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 100])[1].tobytes(), (320, 240))


def test_the_page_draws_filters_and_explains_known_labels(page):
    endpoint, transport, topic = free_endpoint(), Transport(), topics.preview("camera")
    outlet = Outlet(transport, endpoint, ["camera"], 0, ["camera"], lambda: False)
    with viewing("view", endpoint) as (_, address):
        page.goto(address)
        wait_until(lambda: outlet.serve() or outlet.wants(topic))
        outlet.offer(wire.encode(topic, known_preview(), "run", 0))
        expect(page.locator("#count")).to_have_text("3 of 4")
        transport.close()
        expect(page.locator("#frame")).to_have_text(f"{MARKUP} · frame 0")

        def ribbons(x):
            """How much greener than the gray picture it is, on the screen's left and right of a line."""
            return [int(np.diff(colour_at(page, x + side, 100)[[2, 1]])[0]) > 80 for side in (-2, 2)]

        assert [ribbons(x) for x in (60, 120, 240)] == [[False, True], [True, False], [False, False]]
        assert colour_at(page, 61.2, 100)[1] > colour_at(page, 181.2, 100)[1] + 50, "surer should be lighter"
        page.get_by_label("Non-occlusions").check()
        assert ribbons(240) == [False, True]
        page.locator("#confidence").fill("70")
        expect(page.locator("#count")).to_have_text("3 of 4")
        assert np.ptp(colour_at(page, 181.2, 100)) < 5

        click_at(page, 122, 100)
        expect(page.locator("#contour-name")).to_have_text("Contour 11")
        expect(page.locator("#verdict")).to_contain_text(re.compile("98%.*80%"))
        expect(page.locator(".cue")).to_have_text(["anisotropy+4.39", f"{MARKUP}−0.50"])  # noqa: RUF001
        expect(page.locator(".side polyline")).to_have_count(4)
        front, behind = (float(text.split("=")[1]) for text in page.locator(".side p span").all_inner_texts())
        assert front > 10 and behind < 0.1
        expect(page.locator("#patch-note")).to_contain_text("at 50 of 50 places")
        assert page.locator("img").count() == 1, "only the logo"
        expect(page.locator("#state")).to_have_text("The graph doesn't answer")
        page.keyboard.press("Escape")
        expect(page.locator("#inspector")).to_be_hidden()


def test_live_sources_can_be_paused_rewound_and_switched(page, tmp_path):
    with MjpegServer(fps=10) as first, MjpegServer([np.zeros((100, 200, 3), np.uint8)], fps=10) as second:
        config = tmp_path / "graph.yaml"
        config.write_text(yaml.safe_dump({"sources": {"front": {"uri": first.url}, "rear": {"uri": second.url}}}))
        with viewing("run", "--config", config) as (process, address):
            page.goto(address)
            expect(page.locator("#count")).to_have_text(re.compile("^[1-9]"))
            expect(page.locator("#nodes tr", has_text="front_cues")).to_have_text(re.compile(r"front_cues[1-9]"))
            expect(page.locator("#headline")).to_contain_text("ms from frame to labels")
            start = shown_seq(page)
            wait_until(lambda: shown_seq(page) > start)

            page.get_by_label("Pause").click()
            expect(page.locator("#state")).to_have_text("Paused")
            paused, sent = shown_seq(page), len(first.sent)
            wait_until(lambda: len(first.sent) > sent + 8)
            assert shown_seq(page) == paused
            page.get_by_label("Previous frame").click()
            wait_until(lambda: shown_seq(page) < paused)
            page.get_by_label("Play").click()
            wait_until(lambda: shown_seq(page) > paused + 4)

            page.get_by_label("Source").select_option("rear")
            expect(page.locator("#count")).to_have_text("0 of 0")
            process.terminate()
            assert process.wait() == 0
            expect(page.locator("#state")).to_have_text("The viewer has stopped")


def test_a_source_that_has_ended_or_is_offline_shows_its_own_state_and_no_other_picture(page, tmp_path):
    (cut := write_clip(tmp_path / "cut.avi", 9)).write_bytes(cut.read_bytes()[: cut.stat().st_size * 3 // 4])
    state, picture, source = page.locator("#state"), page.locator("#picture"), page.get_by_label("Source")
    with MjpegServer(fps=10) as camera:
        uris = {"camera": camera.url, "whole": write_clip(tmp_path / "whole.avi", 2), "cut": cut}
        uris["silent"] = f"push://{free_port()}"
        with viewing("run", *(f"--set=sources.{name}.uri={uri}" for name, uri in uris.items())) as (_, address):
            page.goto(address)
            expect(page.locator("#problems")).to_contain_text("cut.avi")
            for name, text in (
                ("cut", "Ended, incomplete"),
                ("silent", "No frames from this source"),
                ("whole", "Finished"),
            ):
                source.select_option("camera")
                expect(state).to_have_text("Live")
                expect(picture).to_be_visible()
                green = dot_colour(page)
                source.select_option(name)
                expect(state).to_have_text(text)
                expect(picture).to_be_hidden()
                expect(page.locator("#frame")).to_have_text("")
                assert dot_colour(page) != green

            source.select_option("camera")
            expect(picture).to_be_visible()
            camera.freeze()
            expect(state).to_have_text("No frames from this source")
            assert dot_colour(page) != green


def test_the_documented_recording_can_be_scrubbed_stepped_and_played(page, scene_set, tmp_path):
    swap = {"clip.mp4": f"{scene_set / 'images'} --preset paper", "8765": free_port()}
    with doc_examples.started(doc_examples.block("docs/viewer.md", "sh", "--record", swap), "sh", tmp_path) as job:
        page.goto(address_in(job.stderr))
        frame = page.locator("#frame")
        expect(frame).to_have_text("00000.jpg · frame 0 · 0.00 s")
        page.locator("#timeline").fill("0.25")
        expect(frame).to_have_text("00007.jpg · frame 7 · 0.23 s")
        for key in ("ArrowRight", "ArrowLeft", "ArrowLeft", "ArrowLeft"):
            page.keyboard.press(key)
        expect(frame).to_contain_text("frame 5 ")
        page.keyboard.press("n")
        expect(page.locator(".cue")).to_contain_text(["anisotropy"])
        page.keyboard.press("Space")
        expect(frame).to_contain_text("frame 11 ")
        expect(page.get_by_label("Play")).to_be_visible()


def test_at_a_terminal_a_file_waits_for_the_page_and_stays_until_it_closes(page, scene_set, tmp_path):
    image = shutil.copy(scene_set / "images" / "00000.jpg", tmp_path / f"{MARKUP}.jpg")
    ours, theirs = pty.openpty()
    arguments = ["run", image, "--preset", "paper", "--view", "--set", "nodes.viewer.port=0"]
    with os.fdopen(ours) as terminal, psutil.Popen([*SFG, *arguments], stderr=theirs) as process:
        os.close(theirs)
        try:
            page.goto(address_in(terminal))
            expect(page.locator("#state")).to_have_text("Finished")
            expect(page.locator("#frame")).to_have_text(f"{MARKUP}.jpg · frame 0")
            page.keyboard.press("n")
            expect(page.locator(".side canvas")).to_have_count(2)
            page.goto("about:blank")
            assert process.wait(60) == 0
        finally:
            if process.poll() is None:
                process.kill()
