"""The library's routes, asked without a browser."""

import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
from bs4 import BeautifulSoup
from PIL import Image
from starlette.testclient import TestClient

from goodtake.admin.purging import purge
from goodtake.episodes.episode import Column
from goodtake.qa.findings import Finding, Verdict
from goodtake.web.app import make_site
from goodtake.web.guard import SEAT_HEADER, seat_of
from testbed.catalogue import add_take
from testbed.deliveries import accept, seal
from testbed.episodes import frame_number, make_episode, number_in
from testbed.reviewing import close_lot, judge, skip_gate_2


@pytest.fixture
def client(workspace, tmp_path):
    client = TestClient(make_site(workspace, {"the-token": "lead-1"}, tmp_path))
    client.get("/?token=the-token").raise_for_status()
    client.headers[SEAT_HEADER] = seat_of(workspace.root, "lead-1")
    return client


def soup(client, address):
    return BeautifulSoup(client.get(address).text, "html.parser")


def listed(page):
    return [link["href"].rpartition("/")[2] for link in page.select(".episodes a")]


def test_pages_follow_each_other_and_all_that_match_can_be_labelled(client, workspace):
    with workspace.writing() as tx:
        ids = [add_take(tx, operator=("junior-1", "senior-1")[at % 10 == 0]).id for at in range(60)]
    theirs = [key for at, key in enumerate(ids) if at % 10]
    first = soup(client, "/library?operator=junior-1&sort=oldest")
    second = soup(client, first.select_one("[rel=next]")["href"])
    assert listed(first) + listed(second) == theirs and not second.select("[rel=next]")
    assert second.select_one(".results h2").text == "Episodes 49 to 54 of 54"
    chosen = {"search": "operator=junior-1&page=2", "instruction": "Wave"}
    assert "54 episodes match now, not 53" in client.post("/library/labels", json=chosen | {"count": 53}).text
    assert client.post("/library/labels", json=chosen | {"count": 54}).json()["changed"] == 54
    assert len(listed(soup(client, "/library?text=tray"))) == 6


@pytest.mark.parametrize(
    "search", ["operator=<b>x", "min_score=7", "sort=up", "since=soon", "cell=x", "rig=%00"]
)
def test_a_wrong_search_keeps_its_form_and_says_why(client, search):
    page = soup(client, f"/library?text=kept&{search}")
    assert page.select_one("[role=alert]:not([hidden])").text and not page.select(
        "#content b:-soup-contains(x)"
    )
    assert page.select_one("[name=text]")["value"] == "kept"


def test_nothing_of_a_blind_episode_is_in_its_card_or_page(client, workspace, add_episodes):
    [key] = add_episodes(1, gate1="reject", gate2="pass")
    close_lot(workspace)
    for part in (soup(client, "/library").select_one(".episodes"), soup(client, f"/library/{key}").article):
        assert "spot check" in part.text
        for curve in part.select(".progress-lane polygon"):  # It passes through every number.
            curve.decompose()
        assert not any(
            word in str(part) for word in ("junior-1", "0.37", "planted", "Something is wrong", "rejected")
        )
    assert client.post(f"/library/{key}/reveal", json={}).status_code == 409


def test_a_thumbnail_shows_the_start_until_the_episode_is_purged(client, workspace, add_episodes):
    [key] = add_episodes(1)
    picture = Image.open(io.BytesIO(client.get(f"/library/{key}/thumbnail").content))
    assert number_in(np.asarray(picture)) == frame_number(0, 9)
    purge(workspace, key, "lead-1", "A bystander")
    assert "Purged" in client.get(f"/library/{key}/thumbnail").text
    page = soup(client, f"/library/{key}")
    assert "A bystander" in page.select_one("#history").text and not page.select("video, #labels")


def test_an_episode_whose_files_are_away_keeps_its_page_and_gets_its_thumbnail_back(
    client, workspace, add_episodes, tmp_path
):
    [key] = add_episodes(1)
    shutil.move(workspace.local_folder(key), tmp_path / "away")
    assert "Cannot be read" in client.get(f"/library/{key}/thumbnail").text
    assert "Something is wrong." in soup(client, f"/library/{key}").article.text
    shutil.move(tmp_path / "away", workspace.local_folder(key))
    assert client.get(f"/library/{key}/thumbnail").headers["content-type"] == "image/jpeg"


def test_a_page_shows_torque_and_no_score_where_gate_2_did_not_run(client, workspace):
    episode = make_episode()
    episode.columns["observation.effort"] = Column(np.ones((30, 2), np.float32), ("elbow", "wrist"))
    [key] = accept(workspace, [seal(workspace, episode)])
    skip_gate_2(workspace, key)
    page = soup(client, f"/library/{key}")
    assert [each.text for each in page.select("details")[1].select(".names span")] == ["elbow", "wrist"]
    assert "Gate 2 did not run: too few episodes" in page.article.text and "0.50" not in page.article.text


@pytest.mark.parametrize("true_fps", [15, 30, 60])
def test_a_finding_is_shaded_at_its_rows_whatever_the_true_rate(client, workspace, true_fps):
    """The checks put rows 30 to 45 at 1 to 1.5 s, since the declared rate is 30 Hz."""
    key = seal(workspace, replace(make_episode(rows=61), time_s=np.arange(61) / true_fps))
    judge(workspace, [key], "flag", findings=[Finding("jump", Verdict.FLAG, "It jumps.", None, 1.0, 1.5)])
    for address in (f"/library/{key}", f"/episodes/{key}"):
        page = soup(client, address)
        assert page.select_one(".traces .span")["style"].startswith("left: 50.00%; width: 25.00%")
        assert page.article["data-moments"] == "[30]"
