import csv
import tarfile
from datetime import date, datetime

import pytest

from goodtake.campaigns.period_report import period_report
from goodtake.catalog.campaign_totals import Funnel, campaign_funnel
from goodtake.catalog.operators import OperatorTotals, Tier, operator_totals
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import Ending, EpisodeKind
from goodtake.operators.roster import add_operator
from goodtake.review import reviewing
from goodtake.review.decisions import Decision
from testbed.amending import amend
from testbed.catalogue import add_campaign, add_take, staffed_workspace
from testbed.floor import configure
from testbed.reviewing import close_lot, judged_takes, review_all, waiting
from testbed.servers import postgres  # noqa: F401
from tests.support.stored import FIXTURES

ODD = '=SUM(1,"<b>{{x}}")'
TOTALS = ("recorded", "accepted", "rejected", "pending", "cost", "cost_per_accepted")


def on(day, hour=12, minute=0):
    """A take of six minutes."""
    return {"started_at": datetime(2026, 3, day, hour, minute).astimezone(), "rows": 30 * 360}


@pytest.fixture
def workspace(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if getattr(request, "param", "") == "postgresql":
        configure(tmp_path, catalog={"url": request.getfixturevalue("postgres").new_database()})
    with staffed_workspace(tmp_path) as workspace:
        add_campaign(workspace)
        yield workspace


@pytest.fixture
def month(workspace):
    configure(workspace.root, costs={"rig_per_hour": 10, "operator_per_hour": 20}, review={"audit_share": 0})
    add_campaign(workspace, "other")
    with workspace.writing() as tx:
        add_operator(tx, ODD, Tier.JUNIOR, hourly_rate=50)
        add_take(tx, ending=Ending.DISCARDED, **on(1))
        add_take(tx, kind=EpisodeKind.PRACTICE, **on(1))
    judged_takes(workspace, 3, **on(1, 0))
    judged_takes(workspace, 2, ODD, rig="+left", **on(2, 23, 59))
    judged_takes(workspace, 2, ODD, gate1="reject", **on(3, 0))
    [bad] = judged_takes(workspace, 1, gate2="flag", **on(3))
    close_lot(workspace)
    review_all(workspace, bad=[bad])
    reviewing.overrule(workspace, bad, "lead-2", Decision(False, "privacy", "A face."))
    judged_takes(workspace, 1, **on(4))
    judged_takes(workspace, 1, campaign="other", gate2="reject", **on(4))


def require_agreement(goodtake, name):
    found = goodtake("report", "--campaign", name, "--json").json
    status = goodtake("campaign", "status", name, "--json").json
    assert [found[key] or 0 for key in TOTALS] == pytest.approx(
        [status[key] or 0 for key in TOTALS], abs=1e-4
    )
    assert found["hours"] == pytest.approx(status["work_hours"], abs=1e-5)
    assert sum(cause["takes"] for cause in found["causes"]) == found["rejected"]
    for group in ("operators", "rigs"):
        for key in ("accepted", "rejected", "hours"):
            assert sum(row[key] for row in found[group]) == pytest.approx(found[key])
    return found


@pytest.mark.parametrize("workspace", ["sqlite", "postgresql"], indirect=True)
def test_totals_agree_with_the_status_and_with_a_count_by_hand(workspace, month, goodtake):
    found = require_agreement(goodtake, "cubes")
    assert [found[key] for key in TOTALS] == pytest.approx([9, 5, 3, 1, 42, 42 / 5])
    assert [tuple(cause.values()) for cause in found["causes"]] == [
        ("planted", "gate", 2),
        ("privacy", "lead", 1),
    ]
    assert {row["name"]: row["cost"] for row in found["operators"]} == pytest.approx(
        {ODD: 24, "junior-1": 18}
    )
    with workspace.reading() as tx:
        assert campaign_funnel(tx, 1) == Funnel(9, 7, 7, 5, 0)
        assert operator_totals(tx, 1) == OperatorTotals(3, 2, 1, abandoned=1, practice=1, work_s=7 * 360)

    two_days = goodtake("report", "--from", "2026-03-01", "--to", "2026-03-02", "--json").json
    assert (two_days["accepted"], two_days["rejected"]) == (5, 0)
    assert period_report(workspace, date(2026, 3, 3), date.max).total.rejected == 4
    assert "no takes" in goodtake("report", "--to", "0001-01-01").out
    assert "Swap" in goodtake("report", "--from", "2026-03-02", "--to", "2026-03-01").err


def test_names_stay_text_in_the_page_and_the_csv(workspace, month, goodtake, tmp_path):
    assert ODD in goodtake("report", "--html", "r.html", "--csv", "r.csv").out
    assert "&lt;b&gt;{{x}}" in (page := (tmp_path / "r.html").read_text()) and "<b>{{" not in page
    with (tmp_path / "r.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {row["name"]: row for row in csv.DictReader(file)}
    assert rows.keys() == {"", f"'{ODD}", "junior-1", "'+left", "bench", "cubes", "other"}
    assert (rows[f"'{ODD}"]["rejected_by_gate:planted"], rows[""]["cost"]) == ("2", "45.0000")


def test_it_does_not_tell_which_takes_wait_for_a_blind_check(workspace, goodtake):
    configure(workspace.root, review={"audit_share": 1})
    judged_takes(workspace, 1, "senior-1", gate1="reject")
    judged_takes(workspace, 4)
    before = goodtake("report", "--json").json
    close_lot(workspace)
    assert len(waiting(workspace)) == 2 and goodtake("report", "--json").json == before
    assert before["cost"] is None and not any("pending" in row for row in before["operators"])


def test_one_reject_beside_many_pending_takes_alarms_nobody(workspace, goodtake):
    judged_takes(workspace, 24)
    judged_takes(workspace, 1, gate1="reject")
    assert "4% so far (1 of 25), with 24 still pending" in goodtake("campaign", "status", "cubes").out
    assert "too early: 24 of 25 pending" in goodtake("operator", "scorecard", "junior-1").out
    close_lot(workspace)
    review_all(workspace)
    assert goodtake("campaign", "status", "cubes", "--json").json["notices"] == []

    for _ in range(12):
        judged_takes(workspace, 1, gate1="reject")
        judged_takes(workspace, 1)
    assert goodtake("operator", "scorecard", "junior-1", "--json").json["trend"] == "steady"
    judged_takes(workspace, 30, gate1="reject")
    assert "15-25% is usual" in goodtake("campaign", "status", "cubes").out


def test_a_format_1_workspace_is_reported_amended_and_closed(tmp_path, monkeypatch, goodtake):
    with tarfile.open(FIXTURES / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path / "workspace")
    assert set(goodtake("campaign", "list", "--json").json["states"].values()) == {"open"}
    before = [require_agreement(goodtake, name) for name in ("recorded", "imported")]
    cells = goodtake("campaign", "cells", "recorded", "--json").json["cells"]
    with Workspace(tmp_path / "workspace") as workspace:
        assert amend(workspace, "recorded", target=500, task={"length_s": [0.5, 90]}).applied
    assert goodtake("campaign", "close", "recorded", "--by", "lead-1").status == 0
    assert goodtake("qa", "run", "recorded").status == 0
    after = goodtake("campaign", "cells", "recorded", "--json").json["cells"]
    kept = ("number", "values", "accepted", "failures")
    assert [[cell[key] for key in kept] for cell in after[: len(cells)]] == [
        [cell[key] for key in kept] for cell in cells
    ]
    assert (
        before[0]["accepted"]
        and [require_agreement(goodtake, name) for name in ("recorded", "imported")] == before
    )
    assert goodtake("doctor", "--json").json["damaged"] == []
