"""The page, in Chromium."""

import os
import pty
import re
import shutil
from contextlib import closing, contextmanager
from dataclasses import replace

import cv2
import numpy as np
import psutil
import pytest
import yaml
from playwright.sync_api import expect

import doc_examples
from browsing import address_in, shown_seq, viewing
from fake_camera import write_clip
from sfg_stream import Labeler, topics, wire
from sfg_stream.bus.outlet import Outlet
from sfg_stream.bus.transport import Transport
from sfg_stream.messages import Preview
from sfg_stream.messages.contours import ContourTable
from sfg_stream.messages.regions import OrderTable, RegionTable
from sfg_stream.vision.polylines import Polylines
from stream_servers import MjpegServer
from support import SFG, free_endpoint, free_port, wait_until

pytestmark = pytest.mark.usefixtures("compiled_kernels")

MARKUP = "<img src=x onerror=alert(1)>"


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
        advance=np.float32([0, -12, 0, 0]),
        cues={"anisotropy": np.float32([4, -4.39, 0.4, 4]), MARKUP: np.float32([0.6, 0.5, 0, 0.6])},
    )
    labels = replace(Labeler(preset="paper")(image), name=MARKUP, contours=table)
    return Preview(labels, cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 100])[1].tobytes(), (320, 240))


def known_regions():
    """A ring that covers the rest of the frame, hole included, and a level patch in the corner."""

    def box(x0, y0, x1, y1):
        return [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]

    ring, hole, corner = box(130, 40, 230, 200), box(190, 100, 220, 140), box(260, 180, 319, 239)
    regions = RegionTable(
        (320, 240),
        id=np.int64([7, 8, 9]),
        age=np.uint32([4, 0, 0]),
        layer=np.int32([0, 3, 3]),
        covered=np.float32([0.04, 0.9, 0.1]),
        area=np.int32([14800, 58400, 3600]),
        box=np.int32([[130, 40, 230, 200], [0, 0, 320, 240], [260, 180, 320, 240]]),
        rings=Polylines.of([ring, hole, box(0, 0, 319, 239), ring, hole, corner, corner], True),
        ring_offsets=np.int32([0, 2, 6, 7]),
    )
    order = OrderTable(*np.int64([[7, 9], [8, 8]]), *np.float32([[0.93, 0.6], [0.9, 0.25], [660, 120]]))
    return {"regions": regions, "order": order}


@contextmanager
def showing(page, preview):
    """The page with this preview on it, from a graph that has since gone silent."""
    endpoint, topic = free_endpoint(), topics.preview("camera")
    with viewing("view", endpoint) as (_, address):
        with closing(Transport()) as transport:
            outlet = Outlet(transport, endpoint, ["camera"], 0, ["camera"], lambda: False)
            page.goto(address)
            wait_until(lambda: outlet.serve() or outlet.wants(topic))
            outlet.offer(wire.encode(topic, preview, "run", 0))
            expect(page.locator("#count")).to_have_text("3 of 4")
        yield


def test_the_page_draws_filters_and_explains_known_labels(page):
    with showing(page, known_preview()):
        expect(page.locator("#frame")).to_have_text(f"{MARKUP} · frame 0")
        expect(page.get_by_label("Regions", exact=True)).to_be_hidden()
        expect(page.locator("#legend")).to_contain_text("Gray: no side decided")

        def ribbons(x):
            """How much greener than the gray picture it is, on the screen's left and right of a line."""
            return [int(np.diff(colour_at(page, x + side, 100)[[2, 1]])[0]) > 80 for side in (-2, 2)]

        assert [ribbons(x) for x in (60, 120, 240)] == [[False, True], [True, False], [False, False]]
        assert colour_at(page, 61.2, 100)[1] > colour_at(page, 181.2, 100)[1] + 50, "surer should be lighter"
        page.get_by_label("Non-occlusions").check()
        assert ribbons(240) == [False, False], "a non-occlusion has no side in front"
        dashes = [colour_at(page, 240, y)[0] > 100 for y in np.arange(100, 108, 0.5)]
        assert any(dashes) and not all(dashes)
        expect(page.get_by_text("Dashed: not an occlusion")).to_be_visible()

        click_at(page, 180, 100)
        expect(page.locator("#contour-name")).to_have_text("Contour 12")
        page.get_by_role("slider", name="Confidence").fill("70")
        expect(page.locator("#inspector")).to_be_hidden()
        expect(page.locator("#count")).to_have_text("3 of 4")
        assert np.ptp(colour_at(page, 181.2, 100)) < 5

        click_at(page, 122, 100)
        expect(page.locator("#contour-name")).to_have_text("Contour 11")
        expect(page.locator("#verdict")).to_contain_text(re.compile("98%.*80%"))
        expect(page.locator("#measures")).to_have_text("It is uncovering what lies behind, at 12 px a second.")
        expect(page.locator(".cue")).to_have_text(["anisotropy+4.39", f"{MARKUP}−0.50"])  # noqa: RUF001
        expect(page.locator(".side polyline")).to_have_count(4)
        front, behind = (float(text.split("=")[1]) for text in page.locator(".side p span").all_inner_texts())
        assert front > 10 and behind < 0.1
        expect(page.locator("#patch-note")).to_contain_text("at 50 of 50 places")
        assert page.locator("img").count() == 1, "only the logo"
        expect(page.locator("#state")).to_have_text("The graph doesn't answer")
        page.keyboard.press("Escape")
        expect(page.locator("#inspector")).to_be_hidden()


def test_regions_are_tinted_by_layer_and_say_what_they_cover(page):
    preview = known_preview()
    with showing(page, replace(preview, labels=replace(preview.labels, **known_regions()))):
        (front_red, _, front_blue), (hole_red, _, hole_blue) = colour_at(page, 160, 70), colour_at(page, 205, 120)
        assert front_red > front_blue + 50 and hole_blue > hole_red + 30
        lists = page.locator(".neighbours")

        click_at(page, 160, 70)
        expect(page.locator("#region")).to_contain_text(re.compile("Region 7.*Layer 0, and 4% likely", re.S))
        expect(lists).to_have_text(["Region 8 93% sure", "", ""])
        page.get_by_role("button", name="Region 8").click()
        expect(lists).to_have_text(["", "Region 7 93% sure", "Region 9 75% sure"])
        page.keyboard.press("r")
        expect(page.locator("#region-name")).to_have_text("Region 7")
        click_at(page, 205, 120)
        expect(page.locator("#region-name")).to_have_text("Region 8")
        click_at(page, 180, 70)
        expect(page.locator("#inspector")).to_be_visible()
        expect(page.locator("#region")).to_be_hidden()

        page.keyboard.press("r")
        page.get_by_label("Regions", exact=True).uncheck()
        expect(page.locator("#region")).to_be_hidden()
        assert np.ptp(colour_at(page, 160, 70)) < 5


def test_depth_is_shown_in_metres_where_there_is_any(page):
    preview, found = known_preview(), known_regions()
    depth, step = np.float32([[1.237, np.nan, 2, 2], [0.5, np.nan, 0, 0]])
    contours = replace(preview.labels.contours, depth=depth, step=step, xyz=np.full((8, 3), np.nan, np.float32))
    found["regions"] = replace(found["regions"], distance=np.float32([0.8, 3.5, np.nan]))
    with showing(page, replace(preview, labels=replace(preview.labels, contours=contours, **found))):
        click_at(page, 60, 100)
        expect(page.locator("#measures p")).to_have_text([re.compile("is 1.24 m away"), re.compile("step.* 0.50 m")])
        click_at(page, 120, 100)
        expect(page.locator("#measures p")).to_have_text([re.compile("uncovering")])
        click_at(page, 30, 100)
        expect(page.locator("#region-words")).to_contain_text("3.50 m away")
        expect(page.locator(".neighbours")).to_have_text(["", "Region 7 0.80 m · 93% sure", "Region 9 75% sure"])
    with showing(page, replace(preview, labels=replace(preview.labels, depth_missing=True))):
        expect(page.locator("#frame")).to_contain_text("frame 0 · no depth")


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
            before_the_outage = shown_seq(page)
            camera.resume()
            expect(state).to_have_text("Live")
            wait_until(lambda: shown_seq(page) > before_the_outage + 2)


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
