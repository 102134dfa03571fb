"""Playing, pausing and going back, in Chromium."""

import re
import time

import cv2
import pytest
from playwright.sync_api import expect

from browsing import shown_seq, viewing
from fake_camera import moving_disc, write_clip
from support import free_port, running, sfg, wait_until

pytestmark = pytest.mark.usefixtures("compiled_kernels")

PLAYBACK = "--set", "nodes.previews.playback=true"
LOG_FRAMES = """() => {
    const label = document.getElementById("frame-number");
    window.shown = [];
    new MutationObserver(() => shown.push(Number(label.textContent.match(/\\d+/)))).observe(label, { childList: true });
}"""


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clip") / "clip.avi", 900)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Two sources, whose frames have long names."""
    folder = tmp_path_factory.mktemp("frames")
    for index, picture in enumerate(moving_disc(20, 160, 120)):
        cv2.imwrite(str(folder / f"{'a-long-name-' * 12}{index:02}.png"), picture)
    path = tmp_path_factory.mktemp("recording") / f"{'a-long-title-' * 8}.mcap"
    sources = (f"--set=sources.{name}.uri={folder}" for name in ("front", "the_camera_at_the_rear"))
    sfg("run", *sources, "--preset", "paper", "--regions", "--record", path)
    return path


def expect_frame(page, seq):
    expect(page.locator("#frame")).to_contain_text(re.compile(rf"frame {seq}\b"))


def pause(page):
    page.get_by_label("Pause").click()
    return shown_seq(page)


def play_on(page, count=6):
    """The first frames that Play shows. The page is paused again afterwards."""
    page.evaluate(LOG_FRAMES) if page.evaluate("!window.shown") else page.evaluate("shown = []")
    page.get_by_label("Play").click()
    wait_until(lambda: page.evaluate("shown.length") >= count)
    pause(page)
    return page.evaluate("shown")[:count]


def test_a_played_file_loses_no_frame_to_a_pause_a_step_or_a_drag(page, clip):
    with viewing("run", clip, *PLAYBACK) as (_, address):
        page.goto(address)
        wait_until(lambda: shown_seq(page) >= 5)
        expect(page.locator("#state")).to_have_text("Running")
        pause(page)
        for _ in range(2):
            # Long enough for the viewer to stop asking, and for the graph to come to rest.
            time.sleep(1.5)
            paused = shown_seq(page)
            assert play_on(page, 20) == list(range(paused + 1, paused + 21))

        time.sleep(1.5)
        page.keyboard.press("End")
        time.sleep(0.5)
        paused = shown_seq(page)
        for _ in range(3):
            page.keyboard.press("ArrowRight")
        expect_frame(page, paused + 3)

        timeline = page.get_by_role("slider", name="Time")
        expect(timeline).to_have_attribute("max", "899")
        expect(timeline).to_have_value(str(paused + 3))
        timeline.fill("3")
        expect_frame(page, 3)
        assert play_on(page) == [4, 5, 6, 7, 8, 9]


def test_a_switch_of_source_and_a_reload_come_back_to_the_same_frame_of_a_played_file(page, clip):
    with viewing("run", f"--set=sources.a.uri={clip}", f"--set=sources.b.uri={clip}", *PLAYBACK) as (_, address):
        page.goto(address)
        wait_until(lambda: shown_seq(page) >= 5)
        paused, source = pause(page), page.get_by_label("Source")
        source.select_option("b")
        wait_until(lambda: shown_seq(page) >= paused + 40)
        source.select_option("a")
        expect_frame(page, paused)
        page.reload()
        expect_frame(page, paused)
        expect(page.locator("#state")).to_have_text("Paused")
        assert play_on(page, 30) == list(range(paused + 1, paused + 31))
        page.keyboard.press("Home")
        expect_frame(page, 0)


def test_a_file_waits_for_a_late_page_in_silence_from_any_process(page, clip):
    with viewing("run", clip, *PLAYBACK, "--set", "nodes.ingest.placement=process") as (process, address):
        time.sleep(12)
        page.goto(address)
        shown_seq(page)
        page.keyboard.press("Home")
        expect_frame(page, 0)
        process.terminate()
        assert "waiting" not in process.stderr.read()


def test_a_recording_keeps_its_moment_and_the_keys_work_after_any_control(page, recording):
    with viewing("view", recording) as (_, address):
        page.goto(address)
        expect_frame(page, 0)
        state, source = page.locator("#state"), page.get_by_label("Source")
        expect(state).to_have_text("Paused")
        expect(page.locator("#keys")).to_contain_text(re.compile("Space.*←.*N.*R.*Esc", re.S))
        page.get_by_role("slider", name="Time").fill("0.34")
        expect_frame(page, 10)
        source.select_option(index=1)
        expect_frame(page, 0)
        page.keyboard.press("ArrowRight")
        expect_frame(page, 1)
        page.reload()
        expect_frame(page, 1)
        expect(source).to_have_value("the_camera_at_the_rear")
        source.select_option("front")
        expect_frame(page, 10)

        confidence = page.get_by_role("slider", name="Confidence")
        for control in (confidence, source, page.get_by_label("Next frame"), page.locator("#regions")):
            for key in ("End", "ArrowLeft", "n", "Escape", "Home", "Space"):
                control.focus()
                page.keyboard.press(key)
                if key in ("n", "Escape"):
                    expect(page.locator("#inspector")).to_be_visible(visible=key == "n")
                else:
                    expect_frame(page, {"End": 19, "ArrowLeft": 18, "Home": 0, "Space": 19}[key])
        expect(confidence).to_have_value("50")
        expect(source).to_have_value("front")
        expect(page.locator("#regions")).to_be_checked()

        page.get_by_role("slider", name="Time").focus()
        page.keyboard.press("Tab")
        page.keyboard.press("ArrowRight")
        expect(confidence).to_have_value("51")


@pytest.mark.parametrize("width", [390, 1100])
def test_long_names_and_two_sources_fit(page, recording, width):
    page.set_viewport_size({"width": width, "height": 800})
    with viewing("view", recording) as (_, address):
        page.goto(address)
        expect(page.locator("#frame-number")).to_have_text("· frame 0 · 0.00 s")
        assert page.evaluate("document.documentElement.scrollWidth") == width
        for part in ("#frame-number", "#state", "#source"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
        assert page.locator("#timeline").bounding_box()["width"] > 250


def test_a_stopped_server_gets_a_message_that_clears_and_the_page_goes_on_when_it_is_back(page, recording):
    port = free_port()
    with running("view", recording, "--port", port) as process:
        assert "viewer at" in process.stderr.readline()
        page.goto(f"http://127.0.0.1:{port}/")
        expect_frame(page, 0)
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("alert")).to_contain_text("server has stopped")
    expect(page.locator("#state")).to_have_text("The viewer has stopped")
    with running("view", recording, "--port", port):
        expect(page.locator("#state")).to_have_text("Paused")
        page.keyboard.press("ArrowRight")
        expect_frame(page, 1)
        expect(page.locator("#alert")).to_be_hidden()
