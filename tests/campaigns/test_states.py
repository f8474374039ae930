"""Pausing and closing a campaign, deactivating an operator, and what a running station makes of them."""

import pytest

from goodtake.base.errors import RefusedError
from goodtake.campaigns.states import set_campaign_state
from goodtake.catalog.campaigns import CampaignState
from goodtake.catalog.events import EventKind, list_events
from goodtake.catalog.workspace import Workspace
from goodtake.operators.activation import set_operator_active
from goodtake.shifts.assignment import assign
from goodtake.shifts.cell_leases import CellTakenError
from goodtake.shifts.unattended import scripted_takes
from testbed.amending import amend
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.episodes import make_dataset
from testbed.floor import TASK, configure, plan_floor, shift_at
from testbed.reviewing import close_lot, judged_takes
from testbed.servers import postgres  # noqa: F401
from tests.support.shifts import at_the_rig, bench, start_take, takes, verdict

BY = ("--by", "lead-1")
RECORD = ("record", "--campaign", "bowl", "--rig", "sim", "--headless", "--episodes", 1, "--operator")


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    with staffed_workspace(tmp_path / "lab") as workspace:
        add_campaign(workspace, "bowl", task=TASK, grid={"object": ["red cube"], "background": ["wood"]})
        monkeypatch.chdir(workspace.root)
        yield workspace


@pytest.mark.parametrize(
    ("verb", "state"), [("pause", "paused"), ("close", "closed"), ("archive", "archived")]
)
def test_only_an_open_campaign_takes_episodes_and_any_state_can_be_undone(
    workspace, goodtake, tmp_path, verb, state
):
    [key] = judged_takes(workspace, 1, campaign="bowl")
    assert "Only a lead" in goodtake("campaign", verb, "bowl", "--by", "senior-1").err
    assert goodtake("campaign", verb, "bowl", *BY, "--reason", "Gripper.", "--json").json["state"] == state
    assert f"already {state}" in goodtake("campaign", verb, "bowl", *BY).err
    for command in ((*RECORD, "junior-1"), ("import", make_dataset(tmp_path / "set"), "--campaign", "bowl")):
        assert f"'bowl' is {state}" in goodtake(*command).err
    assert ("bowl" in goodtake("campaign", "list").out) == (state != "archived")
    assert goodtake("campaign", "status", "bowl", "--json").json["projected_finish"] is None
    close_lot(workspace, "bowl")
    assert goodtake("review", "submit", key, "--reviewer", "lead-1", "--accept").status == 0

    goodtake("campaign", "resume", "bowl", *BY)
    assert assign(workspace, "bowl", "junior-1").campaign.state == "open"
    history = goodtake("campaign", "history", "bowl", "--json").json["history"]
    assert [(each["what"], each["details"]) for each in history[1:]] == [
        (state.capitalize(), ["Gripper."]),
        ("Resumed", []),
    ]


def test_a_deactivated_operator_keeps_their_history_and_may_do_nothing(workspace, goodtake):
    [key] = judged_takes(workspace, 1, campaign="bowl", operator="lead-2", gate1="flag")
    assert goodtake("operator", "deactivate", "lead-2", *BY, "--reason", "Left.").status == 0
    for command in (
        (*RECORD, "lead-2"),
        (*RECORD, "lead-2", "--practice"),
        ("review", "submit", key, "--reviewer", "lead-2", "--accept"),
        ("campaign", "pause", "bowl", "--by", "lead-2"),
        ("operator", "reactivate", "lead-2", "--by", "lead-2"),
        ("operator", "deactivate", "lead-1", "--by", "lead-2"),
    ):
        assert "lead-2 has been deactivated" in goodtake(*command).err
    assert "cannot deactivate themselves" in goodtake("operator", "deactivate", "lead-1", *BY).err
    assert "operator reactivate" in goodtake("operator", "add", "lead-2", "--tier", "lead").err
    card = goodtake("operator", "scorecard", "lead-2", "--json").json
    assert (card["active"], card["pending"]) == (False, 1)

    assert goodtake("operator", "reactivate", "lead-2", *BY, "--json").json["active"]
    assert goodtake("campaign", "pause", "bowl", "--by", "lead-2").status == 0
    with workspace.reading() as tx:
        [event] = list_events(tx, EventKind.OPERATOR_DEACTIVATED)
    assert (event.actor, event.detail) == ("lead-1", {"reason": "Left."})


def test_a_shift_finishes_its_take_and_sees_each_change_before_the_next(workspace):
    with shift_at(workspace, "junior-1") as shift:
        shift.next_scene()
        amend(workspace, "bowl", task={"instruction": "Drop it in the bowl"})
        shift.engage()
        with pytest.raises(CellTakenError):
            shift.start()
        shift.start()
        shift.advance(0.5)
        set_campaign_state(workspace, "bowl", CampaignState.CLOSED, "lead-1")
        assert shift.stop().take.task == "Drop it in the bowl"
        assert list(scripted_takes(shift, 1)) == [] and "closed" in shift.state.halted

        set_campaign_state(workspace, "bowl", CampaignState.OPEN, "lead-1")
        assert shift.next_scene() and not shift.state.halted
        set_operator_active(workspace, "junior-1", False, "lead-1")
        with pytest.raises(CellTakenError):
            shift.start()
        assert shift.scene is None and "deactivated" in shift.state.halted
    assert len(takes(workspace)) == 1


async def test_the_station_waits_through_a_pause_and_shows_the_amended_task(workspace):
    add_campaign(workspace)
    async with at_the_rig(workspace, bench()) as ui:
        await start_take(ui)
        set_campaign_state(workspace, "cubes", CampaignState.PAUSED, "lead-1")
        await ui.press("c")
        await verdict(ui)
        await ui.press("c")
        await ui.banner("WAIT")
        amend(workspace, task={"instruction": "Stack them."})
        set_campaign_state(workspace, "cubes", CampaignState.OPEN, "lead-1")
        await ui.press("c")
        await ui.banner("READY")
        await ui.until(lambda: ui.screen._spec.task.instruction == "Stack them.")
    assert [take.ending for take in takes(workspace)] == ["complete"]


def test_a_rig_that_goes_offline_keeps_to_the_last_plan_that_it_saw(tmp_path, postgres):  # noqa: F811
    root = configure(tmp_path / "rig", catalog={"url": postgres.new_database(), "retry_s": 0})
    plan_floor(root, operators=1, target=4, colours=["red"])
    with Workspace(root) as rig:
        with shift_at(rig, "lead-0") as shift:
            shift.next_scene()
            amend(rig, "bowl", "lead-0", customer="ACME", task={"length_s": [3, 40]})
            amend(rig, "bowl", "lead-0", target=9, grid={"object": ["red cube", "blue cube"]})
            shift.next_scene()
            with postgres.down():
                assert assign(rig, "bowl", "lead-0").campaign.spec.target == 9
        set_campaign_state(rig, "bowl", CampaignState.PAUSED, "lead-0")
        with pytest.raises(RefusedError, match="paused"):
            assign(rig, "bowl", "lead-0")
        with postgres.down(), pytest.raises(RefusedError, match="paused"):
            assign(rig, "bowl", "lead-0")
