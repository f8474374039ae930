"""The pages of campaigns, operators and the report."""

from html import unescape

import pytest
from playwright.sync_api import expect
from starlette.testclient import TestClient

from goodtake.campaigns.campaign import campaign_for_imports
from goodtake.campaigns.forecast import campaign_forecast
from goodtake.campaigns.problem_reports import ProblemReport, report_problem
from goodtake.campaigns.states import set_campaign_state
from goodtake.catalog.campaigns import CampaignState
from goodtake.catalog.operators import Tier
from goodtake.operators.roster import add_operator
from goodtake.web.app import make_app
from goodtake.web.guard import SEAT_HEADER, seat_of
from testbed.amending import amend
from testbed.catalogue import add_campaign
from testbed.reviewing import close_lot, judged_takes, review_all

ODD = '=<i>"{{x}}&'
_IS_FOCUSED = "element => element === document.activeElement"


@pytest.fixture
def client(workspace, tmp_path):
    client = TestClient(make_app(workspace, None, "lead-1", "the-token", tmp_path))
    client.get("/?token=the-token").raise_for_status()
    client.headers[SEAT_HEADER] = seat_of(workspace.root, "lead-1")
    return client


def test_odd_names_stay_text_on_every_page_and_in_its_links(workspace, client):
    with workspace.writing() as tx:
        add_operator(tx, ODD, Tier.JUNIOR)
    add_campaign(workspace, ODD, grid={ODD: [ODD, "a=b"]}, task={"instruction": ODD})
    judged_takes(workspace, 4, ODD, "reject", campaign=ODD, cell={ODD: ODD}, rig=ODD)
    amend(workspace, ODD, task={"instruction": f"</textarea>{ODD}"})
    client.post("/campaigns/2/state", json={"state": "paused", "reason": ODD}).raise_for_status()
    pages = {path: client.get(path) for path in ("/campaigns", "/campaigns/2", "/operators", "/report")}
    for path, response in pages.items():
        assert ODD in unescape(response.text) and '<i>"' not in response.text, path
    assert client.get("/campaigns/2/amend").text.count("</textarea>") == 1
    quoted = "%3D%3Ci%3E%22%7B%7Bx%7D%7D%26"
    assert f"/library?campaign={quoted}&cell={quoted}%3Da%3Db" in unescape(pages["/campaigns/2"].text)
    assert f"/library?rig={quoted}" in pages["/report"].text
    assert "'=<i>" in client.get("/report.csv").text

    retired = client.post("/campaigns/2/cells", json={"cell": 1, "decision": "retire", "reason": ""})
    assert retired.json() == {"message": "Cell 1 is retired."}
    assert "Retired cell 1" in client.get("/campaigns/2").text


def test_campaigns_without_a_grid_archived_ones_and_wrong_addresses(workspace, client):
    set_campaign_state(workspace, "cubes", CampaignState.ARCHIVED, "lead-1")
    listed = client.get("/campaigns").text
    assert "goodtake campaign new" in listed and "Archived (1)" in listed
    add_campaign(workspace, "anywhere", grid={})
    with workspace.writing() as tx:
        campaign_for_imports(tx, "theirs")
    expected = {
        **dict.fromkeys(
            ("/campaigns", "/campaigns/2", "/campaigns/3", "/campaigns/1?down=no&across=object"), 200
        ),
        **dict.fromkeys(("/campaigns/4", f"/campaigns/{10**30}"), 404),
        **dict.fromkeys(
            ("/report?from=soon", "/report?campaign=none", "/report?from=2026-02-02&to=2026-02-01"), 400
        ),
        "/campaigns/3/amend": 409,
    }
    assert {path: client.get(path).status_code for path in expected} == expected
    assert client.post("/campaigns/1/state", json={"state": "gone"}).status_code == 400
    assert "themselves" in client.post("/operators/active", json={"name": "lead-1", "active": False}).text


@pytest.mark.parametrize("by", ["keyboard", "pointer"])
def test_a_lead_runs_a_campaign(workspace, page, start, by):
    judged_takes(workspace, 2, cell=campaign_forecast(workspace, "cubes").cells[0].values)
    close_lot(workspace)
    review_all(workspace)

    def choose(role, name):
        target = page.get_by_role(role, name=name, exact=True).first
        target.wait_for()
        page.wait_for_load_state()  # A form does nothing until its page's script has loaded.
        if by == "pointer":
            return target.click()
        for _ in range(100):
            if target.evaluate(_IS_FOCUSED):
                return page.keyboard.press("Enter")
            page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {name}.")

    page.set_viewport_size(
        {"width": 1366, "height": 768} if by == "keyboard" else {"width": 820, "height": 1180}
    )
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(start()[1])
    choose("link", "Campaigns")
    expect(page.locator(".next")).to_contain_text("goodtake export cubes")
    choose("link", "cubes")
    expect(page.get_by_role("link", name="cube, left: 2 of 4 accepted")).to_have_attribute(
        "href", "/library?campaign=cubes&cell=object%3Dcube&cell=position%3Dleft"
    )
    expect(page.locator("#funnel b")).to_have_text(["2", "2", "2", "2", "0"])
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    choose("button", "Pause")
    expect(page.locator("#state h2")).to_have_text("This campaign is paused")

    choose("link", "Amend")
    page.fill("#file", page.input_value("#file").replace("target = 24", "target = 36"))
    choose("button", "Preview the changes")
    expect(page.locator("#preview")).to_contain_text("Moves the quota of 12 cells")
    amend(workspace, by="lead-2", target=30)
    choose("button", "Apply this amendment")
    expect(page.locator("#preview")).to_contain_text("changed since the preview")
    choose("button", "Preview the changes")
    expect(page.locator("#preview")).to_contain_text("30 becomes 36")
    choose("button", "Apply this amendment")
    expect(page.locator("#history li").first).to_contain_text("by lead-1")
    assert campaign_forecast(workspace, "cubes").target == 36

    choose("link", "Operators")
    choose("button", "Deactivate junior-1")
    expect(page.get_by_role("button", name="Reactivate junior-1")).to_be_visible()
    choose("link", "Report")
    choose("link", "Last month")
    expect(page.get_by_text("No takes began in this period.")).to_be_visible()
    choose("link", "All time")
    with page.expect_download() as download:
        choose("link", "Download CSV")
    assert "operator,junior-1,2,0" in download.value.path().read_text()


def test_an_operators_problem_is_shown_as_text_until_a_lead_closes_it(workspace, client):
    report_problem(
        workspace, ProblemReport(about="camera", note=ODD, operator="junior-1", rig="bench", campaign="cubes")
    )
    for path in ("/campaigns", "/campaigns/1"):
        assert f"looks wrong: {ODD}" in unescape(text := client.get(path).text) and '<i>"' not in text
    assert client.post("/problems/close", json={"number": "1"}).json() == {"message": "Problem 1 is closed."}
    assert "Reported by operators" not in client.get("/campaigns/1").text
