import re

import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route
from starlette.testclient import TestClient

from goodtake.catalog.operators import Tier, get_operator, update_operator
from goodtake.catalog.workspace import Workspace
from goodtake.operators.keys import issue_key, leads_needing_links, revoke_keys
from goodtake.review import reviewing
from goodtake.web.app import make_site
from goodtake.web.guard import SEAT_HEADER, AccessGuard, seat_of
from goodtake.web.sessions import SESSION_S, SessionStore
from testbed.reviewing import statuses
from tests.support.browser import shown, web_server

PAGE = {"accept": "text/html"}


@pytest.fixture
def site(workspace, tmp_path):
    return make_site(workspace, {"the-token": "lead-1"}, tmp_path)


def key_for(workspace, lead):
    with workspace.writing() as tx:
        return issue_key(tx, lead)[1]


def sign_in(client, key):
    return client.post("/sign-in", content=key, headers={SEAT_HEADER: "signing-in"})


def test_no_route_but_the_sign_in_page_answers_a_stranger(site, add_episodes):
    [key] = add_episodes(1)
    stranger, answers = TestClient(site, cookies={"goodtake-0": "made-up"}), {}
    for route in site.routes:
        path = re.sub(r"\{.*?\}", "0", route.path.replace("{id}", key))
        path += "/review.js" if isinstance(route, Mount) else ""
        for method in getattr(route, "methods", None) or ["GET"]:
            for headers in ({}, PAGE):
                response = stranger.request(method, path, headers=headers | {SEAT_HEADER: "signing-in"})
                answers[method, path] = response.status_code
                assert response.status_code == 401 or path == "/sign-in", (method, path)
                assert not any(secret in response.text for secret in ("lead-1", "cubes", key[:8]))
    assert answers["GET", "/sign-in"] == 200 and answers["GET", f"/episodes/{key}/cameras/0"] == 401


def test_the_first_page_leads_to_the_campaigns_and_leaves_no_secret_behind(site):
    response = TestClient(site).get("/?token=the-token", follow_redirects=False)
    assert (response.status_code, response.headers["location"]) == (303, "/campaigns")
    cookie = response.headers["set-cookie"].lower()
    assert "httponly" in cookie and not any(word in cookie for word in ("the-token", "max-age", "expires"))


@pytest.mark.parametrize("way_in", ["key", "link"])
@pytest.mark.parametrize("change", ["revoked", "junior", "deactivated"])
def test_access_ends_at_the_next_request(site, workspace, add_episodes, way_in, change):
    video = f"/episodes/{add_episodes(1, rows=5)[0]}/cameras/0"
    client, colleague, key = TestClient(site), TestClient(site), key_for(workspace, "lead-1")

    def enter():
        return (
            sign_in(client, key)
            if way_in == "key"
            else client.get("/?token=the-token", follow_redirects=False)
        )

    enter()
    sign_in(colleague, key_for(workspace, "lead-2"))
    assert client.get(video).status_code == 200
    with workspace.writing() as tx:
        if change == "revoked":
            revoke_keys(tx, "lead-1")
        else:
            columns = {"tier": Tier.JUNIOR} if change == "junior" else {"active": False}
            update_operator(tx, get_operator(tx, "lead-1").id, **columns)
    for refusal in (client.get(video), enter()):
        assert refusal.status_code == 401 and change in refusal.text
    assert colleague.get(video).status_code == 200


def test_keys_are_issued_listed_and_revoked_and_never_stored(site, workspace, goodtake, monkeypatch):
    monkeypatch.chdir(workspace.root)
    laptop = goodtake("web", "key", "issue", "lead-1", "--json").json
    tablet = goodtake("web", "key", "issue", "LEAD-1", "--note", "tablet", "--json").json
    assert "Only a lead" in goodtake("web", "key", "issue", "junior-1").err
    assert "no key 2" in goodtake("web", "key", "revoke", "lead-2", 2).err
    assert goodtake("web", "key", "revoke", "lead-1", tablet["id"], "--json").json == {"revoked": [2]}
    listed = goodtake("web", "key", "list", "--json").json["keys"]
    assert [(each["note"], bool(each["revoked_at"])) for each in listed] == [("", False), ("tablet", True)]
    assert "tablet" in goodtake("web", "key", "list").out

    client = TestClient(site)
    assert [sign_in(client, key).status_code for key in (tablet["key"], "", b"\xff")] == [401] * 3
    assert sign_in(client, f" {laptop['key'].upper().replace('-', ' ')}\n").status_code == 200
    stored = b"".join(path.read_bytes() for path in workspace.root.rglob("*") if path.is_file())
    assert not any(form.encode() in stored for form in (laptop["key"], laptop["key"].replace("-", "")))


def test_signing_out_ends_the_session_and_gives_back_its_episodes(site, workspace, add_episodes):
    add_episodes(1, rows=5)
    client = TestClient(site, headers={SEAT_HEADER: seat_of(workspace.root, "lead-1")})
    sign_in(client, key_for(workspace, "lead-1"))
    copy = TestClient(site, cookies=dict(client.cookies))
    assert client.post("/claim", json={}).json()["ids"] and copy.get("/review").status_code == 200
    client.post("/sign-out")
    assert copy.get("/review").status_code == 401
    assert [item.claimed_by for item in reviewing.queue(workspace, None)] == [None]


def test_a_session_does_not_last_overnight(workspace):
    now_s = 0
    sessions = SessionStore(workspace, lambda: now_s)
    session = sessions.open_with_key(key_for(workspace, "lead-2"))
    assert sessions.lead_of(session) == "lead-2"
    now_s = SESSION_S
    assert sessions.lead_of(session) is None


def test_a_newcomer_is_shown_the_way_in(workspace, goodtake, tmp_path):
    Workspace.create(tmp_path / "empty").close()
    assert "operator add NAME --tier lead" in goodtake("web", "--workspace", tmp_path / "empty").err
    with workspace.writing() as tx:
        assert leads_needing_links(tx) == ["lead-1", "lead-2"]
        issue_key(tx, "lead-2")
        assert leads_needing_links(tx) == []


def test_a_single_link_guards_an_application_without_a_workspace():
    app = Starlette(
        routes=[Route("/", lambda request: JSONResponse([request.state.lead, request.state.seat]))],
        middleware=[Middleware(AccessGuard, token="the-token", seat="viewer")],
    )
    client = TestClient(app)
    assert [client.get(path).status_code for path in ("/", "/?token=é", "/?token=the-token")] == [
        401,
        401,
        200,
    ]
    assert client.get("/").json() == [None, "viewer"]


def test_two_leads_share_one_tablet(workspace, add_episodes, page):
    add_episodes(3)
    with web_server(workspace, lead=None) as (_, link):
        assert "?token=" in link
        address, keys = (
            link.partition("/?")[0],
            {lead: key_for(workspace, lead) for lead in ("lead-1", "lead-2")},
        )
        page.goto(f"{address}/review?campaign=cubes")
        for typed in ("wrong", keys["lead-1"]):
            page.get_by_label("Your key").fill(typed)
            page.keyboard.press("Enter")
            expect(page.locator("body")).to_contain_text(
                "not a key" if typed == "wrong" else "Signed in as lead-1"
            )
        key = shown(page)
        assert page.url == f"{address}/review?campaign=cubes"

        other = page.context.new_page()
        other.goto(f"{address}/sign-in#key={keys['lead-2']}")
        expect(other.locator("#top")).to_contain_text("Signed in as lead-2")
        assert keys["lead-2"] not in other.url
        page.keyboard.press("a")
        expect(page.locator("#trouble")).to_contain_text("Someone else has signed in")
        assert statuses(workspace, [key]) == ["pending"]

        other.get_by_role("button", name="Sign out").click()
        other.get_by_label("Your key").fill(keys["lead-1"])
        other.keyboard.press("Enter")
        expect(page.locator("#outcome")).to_contain_text("Accepted")
        assert reviewing.view(workspace, key, "lead-1").review.reviewer == "lead-1"
