import io

import av
import pytest
from starlette.testclient import TestClient

from goodtake.admin.purging import purge
from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.review import reviewing
from goodtake.web.app import make_app
from goodtake.web.guard import SEAT_HEADER, seat_of
from goodtake.web.server import serve
from testbed.episodes import number_in
from testbed.floor import configure
from testbed.reviewing import REJECT, close_lot, skip_gate_2, statuses


@pytest.fixture
def stranger(workspace, tmp_path):
    return TestClient(make_app(workspace, None, "lead-1", "the-token", tmp_path))


@pytest.fixture
def client(stranger, workspace):
    stranger.get("/?token=the-token").raise_for_status()
    stranger.headers[SEAT_HEADER] = seat_of(workspace.root, "lead-1")
    return stranger


def frames_of(response):
    with av.open(io.BytesIO(response.content)) as container:
        return [number_in(frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def test_nothing_is_served_without_the_token(stranger, add_episodes):
    [key] = add_episodes(1)
    paths = ["/", "/?token=wrong", "/?token=é", "/static/review.js", f"/episodes/{key}/cameras/0"]
    assert {stranger.get(path).status_code for path in paths} == {401}
    assert stranger.post("/decide", json={"id": key, "accepted": True}).status_code == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://testserver:9"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
        {SEAT_HEADER: ""},
        {SEAT_HEADER: seat_of("another workspace", "lead-1")},
    ],
)
def test_only_its_own_page_may_decide(client, workspace, add_episodes, headers):
    [key] = add_episodes(1)
    decision = {"id": key, "accepted": True}
    assert client.post("/decide", json=decision, headers=headers).status_code == 403
    assert statuses(workspace, [key]) == ["pending"]
    assert client.post("/decide", json=decision, headers={"origin": "http://testserver"}).status_code == 200
    assert statuses(workspace, [key]) == ["accepted"]


def test_only_the_workspaces_episodes_are_served(client, add_episodes):
    [key] = add_episodes(1)
    assert frames_of(client.get(f"/episodes/{key}/cameras/0")) == list(range(60))
    assert client.get(f"/episodes/{key}/cameras/0", headers={"range": "bytes=0-9"}).status_code == 206
    for path in ("/episodes/goodtake.toml", f"/episodes/{key}/cameras/1", "/static/%2e%2e/app.py"):
        assert client.get(path).status_code in (404, 409)


def test_a_browser_without_the_codec_gets_the_same_frames(client, add_episodes):
    [key] = add_episodes(1)
    assert frames_of(client.get(f"/episodes/{key}/cameras/0?h264")) == list(range(60))


def test_a_sampled_episode_is_blind_until_it_is_decided(client, workspace, add_episodes):
    add_episodes(2, gate2="pass")
    close_lot(workspace)
    [key] = client.post("/claim", json={}).json()["ids"]
    before = client.get(f"/episodes/{key}").text
    assert ">score<" not in before and "junior-1" not in before
    after = client.post("/decide", json={"id": key, "accepted": True}).json()["html"]
    assert "Score 0.37" in after and "junior-1" in after


def test_a_damaged_episode_can_still_be_rejected(client, workspace, add_episodes):
    no_rows, no_video = add_episodes(2)
    (workspace.episode_folder(no_rows) / "rows.npz").write_bytes(b"")
    (workspace.episode_folder(no_video) / "camera0.mp4").write_bytes(b"")
    assert "cannot be read" in client.get(f"/episodes/{no_rows}").text
    assert "cannot be decoded" in client.get(f"/episodes/{no_video}/cameras/0").text
    client.post("/decide", json={"id": no_rows, "accepted": False, "reason": "camera"})
    assert statuses(workspace, [no_rows]) == ["rejected"]


def test_the_joints_are_plotted_as_the_settings_say_to_read_them(client, workspace, add_episodes):
    [key] = add_episodes(1)
    with_targets = client.get(f"/episodes/{key}").text
    configure(workspace.root, joints={"actions": "velocities"})
    assert len(client.get(f"/episodes/{key}").text) < len(with_targets), "velocities are no targets to draw"


def test_bad_requests_get_a_sentence(client, add_episodes):
    [key] = add_episodes(1)
    assert client.post("/decide", content=b"{").status_code == 400
    assert client.post("/decide", json={"id": key, "accepted": True, "note": "x" * 2**20}).status_code == 413
    assert (
        "needs a note" in client.post("/decide", json={"id": key, "accepted": False, "reason": "other"}).text
    )


def test_a_stale_decision_is_answered_and_not_saved_unless_it_says_nothing_of_its_state(
    client, workspace, add_episodes
):
    [key] = add_episodes(1)
    assert 'data-seen="0"' in client.get(f"/episodes/{key}").text
    reviewing.submit(workspace, key, "lead-1", REJECT)
    answer = client.post("/decide", json={"id": key, "accepted": True, "seen": 0}).json()
    assert (answer["saved"], answer["stale"], statuses(workspace, [key])) == (False, True, ["rejected"])
    assert client.post("/decide", json={"id": key, "accepted": True}).json()["saved"]
    assert client.post("/undo", json={}).json()["id"] == key


def test_a_purged_episode_is_neither_played_nor_decided(client, workspace, add_episodes):
    [key] = add_episodes(1)
    assert client.get(f"/episodes/{key}/cameras/0").status_code == 200
    purge(workspace, key, "lead-2", "A visitor")
    assert client.get(f"/episodes/{key}/cameras/0").status_code == 409
    assert "<video" not in client.get(f"/episodes/{key}").text
    answer = client.post("/decide", json={"id": key, "accepted": True, "seen": 0}).json()
    assert not answer["saved"] and not answer["stale"] and "lead-2 purged it" in answer["message"]


def test_a_gate_that_did_not_run_shows_no_verdict_and_no_score(client, workspace, add_episodes):
    [key] = add_episodes(1, gate1="flag")
    skip_gate_2(workspace, key)
    before = client.get(f"/episodes/{key}").text
    assert "gate 2 did not run" in before and ">score<" not in before
    after = client.post("/decide", json={"id": key, "accepted": True}).json()["html"]
    assert "Gate 1: flag." in after and "Gate 2 did not run: too few episodes." in after
    assert "Gate 2: pass" not in after and "Score" not in after


def test_a_page_that_cannot_be_shown_is_still_a_page(client):
    for path, status, words in (
        ("/review?campaign=<i>", 409, "&lt;i&gt;"),
        ("/nowhere", 404, "No such page"),
    ):
        response = client.get(path, headers={"accept": "text/html"})
        assert response.status_code == status and words in response.text and "<nav" in response.text
        assert "<nav" not in client.get(path).text


def test_a_link_from_another_site_opens_a_page_but_no_video(client, add_episodes):
    [key] = add_episodes(1)
    outside = {"sec-fetch-site": "cross-site"}
    assert client.get("/review", headers=outside | {"sec-fetch-dest": "document"}).status_code == 200
    video = client.get(f"/episodes/{key}/cameras/0", headers=outside | {"sec-fetch-dest": "video"})
    assert video.status_code == 403


def test_it_does_not_start_for_a_junior_or_an_unknown_campaign(workspace):
    with pytest.raises(RefusedError):
        serve(workspace, None, "junior-1", announce=pytest.fail)
    with pytest.raises(GoodtakeError, match="spheres"):
        serve(workspace, "spheres", "lead-1", announce=pytest.fail)
