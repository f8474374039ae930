"""`goodtake view` plays any dataset, and `convert` applies what was marked there."""

import threading
import time

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect
from starlette.routing import Route
from starlette.testclient import TestClient

from goodtake import check, open_dataset
from goodtake.datasets import browsing
from goodtake.web.dataset_app import make_dataset_app
from testbed.browsers import served
from testbed.episodes import frame_number, make_dataset, numbers_in
from tests.support.browser import expect_on_screen, wait

SETS = {
    "bi-so101-tape-v21": 3,
    "cr5-banana-v21": 1,
    "g1-bottle-v21": 1,
    "gr1-sim-v20": 1,
    "openarm-fixture": 4,
    "pusht-zarr": 0,
    "rebot-1ep-v30": 0,
    "xarm-dp-zarr": 3,
}


@pytest.mark.parametrize(("name", "cameras"), SETS.items())
def test_it_plays_every_real_dataset(name, cameras, real_data, page, tmp_path):
    with served("view", real_data / name, "--marks", tmp_path / "marks.json") as (_, link):
        page.goto(link)
        page.locator(".episodes a").first.click()
        expect(page.locator("#episode[data-ready] .traces").first).to_be_visible()
        expect(page.locator("video")).to_have_count(cameras)
        page.keyboard.press("Space")
        expect(page.locator(".position")).not_to_contain_text("frame 0 of")
        wait(
            page,
            "[...document.querySelectorAll('video')].every((each) => each.videoWidth && each.played.length)",
        )
        assert "cannot be played" not in page.locator(".cameras").inner_text()


def test_marks_made_in_the_browser_are_applied_by_convert(page, tmp_path, goodtake):
    source = make_dataset(tmp_path / "source", 4, rows=60)
    before = {path: path.read_bytes() for path in source.rglob("*") if path.is_file()}
    with served("view", source) as (_, link):
        page.goto(link)
        expect(page.get_by_role("link", name="passed")).to_be_visible()  # The page has loaded itself again.
        for index in (0, 3):
            page.get_by_label(f"Select Episode {index}").check()
        page.get_by_label("When converting").select_option("leave out")
        page.get_by_role("button", name="Apply").click()
        expect(page.locator("li.left-out")).to_have_count(2)
        page.get_by_role("link", name="Episode 1").click()
        expect(page.locator("#episode[data-ready]")).to_be_visible()
        for key in (*["ArrowRight"] * 5, "i", "Shift+ArrowRight", "o"):
            page.keyboard.press(key)
        expect_on_screen(page, [frame_number(1, 35)])
        page.locator("[name=instruction]").fill("Wave <b>{hello}</b>")
        page.locator("#save").click()
        expect(page.locator("#history")).to_contain_text("Kept frames 5 to 35.")
    done = goodtake("convert", source, tmp_path / "clean", "--json")
    assert (done.status, [each["index"] for each in done.json["skipped"]]) == (0, [0, 3])
    trimmed, untouched = map(open_dataset(tmp_path / "clean").episode, (0, 1))
    assert (trimmed.task, untouched.rows) == ("Wave <b>{hello}</b>", 60)
    assert numbers_in(trimmed.cameras["head"]) == [frame_number(1, row) for row in range(5, 36)]
    assert before == {path: path.read_bytes() for path in source.rglob("*") if path.is_file()}


def test_it_lists_before_the_checks_end_and_then_has_their_findings(real_data, tmp_path, monkeypatch):
    may_end, real_check = threading.Event(), browsing.check_dataset
    monkeypatch.setattr(browsing, "check_dataset", lambda *given: may_end.wait() and real_check(*given))
    browser = browsing.DatasetBrowser(open_dataset(real_data / "pusht-zarr"))
    client = TestClient(make_dataset_app(browser, tmp_path / "marks.json", "the-token", tmp_path))

    def listed(search):
        page = BeautifulSoup(client.get(f"/library?token=the-token&{search}").text, "html.parser")
        return [int(link["href"].rpartition("/")[2]) for link in page.select(".episodes a")]

    with browser.checking():
        assert listed("") == list(range(48)) and client.get("/progress").json()["is_checking"]
        may_end.set()
        while client.get("/progress").json()["is_checking"]:
            time.sleep(0.25)
    expected = check(real_data / "pusht-zarr")["episodes"]
    flagged = [each for each in expected if each["verdict"] == "flag"]
    assert listed("status=flag") == [each["index"] for each in flagged] != []
    page = BeautifulSoup(client.get(f"/library/{flagged[0]['index']}").text, "html.parser")
    assert all(finding["message"] in page.text for finding in flagged[0]["findings"])


def test_nothing_is_served_without_the_link(tmp_path):
    browser = browsing.DatasetBrowser(open_dataset(make_dataset(tmp_path / "source")))
    app = make_dataset_app(browser, tmp_path / "marks.json", "the-token", tmp_path)
    for route in (each for each in app.routes if isinstance(each, Route)):
        method = "POST" if "POST" in route.methods else "GET"
        assert TestClient(app).request(method, route.path_format.format(index=0, number=0)).status_code == 401
