"""The live page in a real Chromium, through two shifts."""

import threading

import numpy as np
from playwright.sync_api import expect

from goodtake.shifts.assignment import assign
from goodtake.shifts.shift import open_shift
from goodtake.tui.palette import ACCENT
from goodtake.tui.shift.live_source import headless_source
from testbed.catalogue import add_campaign
from testbed.episodes import number_in
from testbed.ports import free_port
from testbed.reviewing import judge
from testbed.toy_rig import NumberedCamera, ToyRig
from tests.support.browser import wait
from tests.support.live_page import live_page

INSTRUCTION = "Lift <b>it</b> & <img src=x>"
_PIXELS = """() => [...document.querySelector("canvas").getContext("2d").getImageData(0, 0, 64, 48).data]"""


def test_it_shows_what_is_live_and_says_what_is_not(workspace, page):
    add_campaign(
        workspace,
        "tags",
        task={"instruction": INSTRUCTION, "steps": ["Reach", "Lift"]},
        grid={"object": ["cube"]},
    )
    head, wrist, port = NumberedCamera(), NumberedCamera("left_wrist"), free_port()
    word, pictures, requests = page.locator("#word"), page.locator("canvas:visible"), []
    page.on("request", lambda request: requests.append((request.method, request.url.split("/")[2])))
    with open_shift(workspace, assign(workspace, "tags", "junior-1"), ToyRig(head, wrist)) as shift:
        source = headless_source(shift)
        with live_page(workspace, "always_ask_key = true", port) as offered:
            page.goto(offered.link)
            expect(page.locator("#headline")).to_have_text("No rig is open.")
            offered.show(source)
            shift.next_scene()
            shift.engage()
            expect(word).to_have_text("READY")
            expect(word).to_have_css("color", "rgb({}, {}, {})".format(*bytes.fromhex(ACCENT[1:])))
            expect(page.locator("#instruction")).to_have_text(INSTRUCTION)
            expect(pictures).to_have_count(2)
            expect(page.get_by_role("alert")).to_contain_text("This window has the keyboard")
            rgba = np.array(page.evaluate(_PIXELS), np.uint8).reshape(48, 64, 4)
            assert number_in(rgba[..., :3]) == head.next - 1
            expect(page.locator(".answer:visible")).to_contain_text("No mark")
            page.get_by_label("Ghost").check()
            expect(page.locator(".answer:visible")).to_contain_text("No ghost")

            shift.start()
            shift.advance(0.3)
            shift.mark_step()
            expect(page.locator("#steps .now")).to_have_text("Lift")
            take = shift.stop().take
            judge(workspace, [take.id], "pass", "pass")
            shift.next_scene()
            wait(page, "document.querySelector('img:not([hidden])')?.naturalWidth === 64")

            wrist.lose(60)
            shift.advance(0.6)
            expect(page.locator(".problem:visible")).to_contain_text("left_wrist gives no pictures")
            expect(pictures).to_have_count(1)

            thawed, words = threading.Event(), source.words
            source.words = lambda status: thawed.wait() and words(status)
            expect(page.locator("#headline")).to_have_text("The station does not answer.")
            expect(pictures).to_have_count(0)
            thawed.set()
            expect(word).to_have_text("READY")

        expect(page.locator("#headline")).to_contain_text("The shift has ended")
        assert pictures.count() == 0 and INSTRUCTION not in page.inner_text("body")
        with live_page(workspace, "always_ask_key = true", port) as offered:
            offered.show(source)
            expect(word).to_have_text("READY")
            expect(pictures).to_have_count(1)
            page.goto("about:blank")
    assert set(requests) == {("GET", f"127.0.0.1:{port}")}
