"""One person gets from an empty folder to a delivery by running what each command says comes next."""

import re
import shlex
from pathlib import Path

from goodtake.campaigns.next_step import StepKind, next_step
from goodtake.catalog.operators import Tier
from goodtake.catalog.workspace import Workspace
from goodtake.operators.roster import add_operator
from goodtake.operators.solo import allows_own_takes
from goodtake.tui.dialogs import FormDialog
from goodtake.tui.launch import station_flow
from testbed.catalogue import add_campaign
from testbed.reviewing import judged_takes
from tests.support.terminal import terminal


def told(outcome):
    assert outcome.status == 0, outcome.err
    return shlex.split(re.search(r"(?:^  |then run: )goodtake (.*)", outcome.out, re.MULTILINE)[1])


def test_one_person_is_guided_from_an_empty_folder_to_a_delivery(tmp_path, monkeypatch, goodtake):
    monkeypatch.chdir(tmp_path)
    step = told(goodtake("init", "--solo", "lead 1"))
    step = told(goodtake(*told(goodtake(*step))))
    assert step == ["record", "--campaign", "bowl", "--operator", "lead 1", "--rig", "sim"]
    step = told(goodtake(*told(goodtake(*step, "--headless", "--episodes", 1))))
    assert step == ["review", "bowl", "--reviewer", "lead 1", "--web"]
    [waiting] = goodtake("review", "list", "bowl", "--json").json["queue"]
    step = told(goodtake("review", "submit", waiting["id"], "--reviewer", "lead 1", "--accept"))
    assert step == ["export", "bowl", "bowl-v1"] and "goodtake verify bowl-v1" in goodtake(*step).out
    assert "review their own takes, and 1 of the 1 reviews" in Path("bowl-v1/datasheet.html").read_text()
    assert told(goodtake("campaign", "status", "bowl"))[0] == "record"
    Path("bowl.toml").write_text(Path("bowl.toml").read_text().replace('"internal"', '"ACME"'))
    refused = goodtake("campaign", "amend", "bowl", "bowl.toml", "--by", "lead 1")
    assert "The customer cannot change" in refused.err
    goodtake("campaign", "close", "bowl", "--by", "lead 1")
    assert goodtake(*told(goodtake("campaign", "status", "bowl"))).out.startswith("'bowl' is archived")


def test_a_lone_lead_is_told_how_to_review_and_a_team_is_not_made_solo(tmp_path, monkeypatch, goodtake):
    monkeypatch.chdir(tmp_path)
    assert told(goodtake("init"))[:2] == ["operator", "add"]
    with Workspace(tmp_path) as workspace:
        with workspace.writing() as tx:
            add_operator(tx, "lead-1", Tier.LEAD)
        add_campaign(workspace)
        (tmp_path / "rigs/sim.toml").write_text("[keyboard]\n")  # The simulator cannot do this task.
        assert next_step(workspace, "cubes").kind is StepKind.SET_UP_RIG
        judged_takes(workspace, 1, "lead-1", gate1="flag")
        assert "goodtake init --solo lead-1" in next_step(workspace, "cubes").words
        assert "not a lab of one" in goodtake("init", "--solo", "lead-2").err
        assert goodtake("init", "--solo", "Lead-1").status == 0
        assert next_step(workspace, "cubes").kind is StepKind.REVIEW
    assert "# rig_per_hour" in (tmp_path / "goodtake.toml").read_text(), "the settings keep their comments"


async def test_the_first_steps_on_the_screen_offer_a_lab_of_one(tmp_path):
    async with terminal(station_flow(tmp_path)) as ui:
        await ui.until("Create a workspace press enter")
        await ui.press("enter")
        await ui.until("I work alone")
        await ui.press("s")
        await ui.until(FormDialog)
        await ui.type("lead-1")
        await ui.press("enter")
        await ui.until("Create a campaign press enter")
    with Workspace(tmp_path) as workspace:
        assert allows_own_takes(workspace)
