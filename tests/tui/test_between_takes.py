"""What the recording screen offers between takes, worked by its pedals at 80x24."""

import re
from dataclasses import replace

import numpy as np

from goodtake.campaigns.problem_reports import open_problems
from goodtake.catalog.operators import get_operator
from goodtake.collect.status import ArmState
from goodtake.qa.findings import Finding, GateResult, Verdict
from goodtake.tui.screens.campaign import CampaignScreen
from goodtake.tui.shift.summary import SummaryScreen
from testbed.catalogue import add_campaign
from testbed.toy_rig import START_RAD
from tests.support.control_bench import moved
from tests.support.shifts import at_the_rig, bench, choose, start_pose_deg, start_take, takes, verdict
from tests.support.terminal import showing


async def test_the_start_pose_is_one_pedal_and_a_yes_and_the_clutch_keeps_it(workspace):
    pose_rad = moved(4, 0.4)
    add_campaign(
        workspace, "posed", task={"instruction": "Wave.", "start_pose_deg": start_pose_deg(pose_rad)}
    )
    rig = bench(leaders=START_RAD, control_rate_hz=50)
    async with at_the_rig(workspace, rig, "posed") as ui:
        await ui.press("c")
        await ui.banner("MOVE?")
        await ui.press("a", "b", "a")
        await ui.banner("HOLD")
        assert (rig.toy.position_rad == START_RAD).all()
        await ui.press("o", "b")
        await ui.banner("AT START")
        rig.toy.leaders = moved(4, -0.3)
        await ui.press("c")
        await ui.until("Bring left_joint_5 nearer")
        await ui.press("b")
        assert ui.screen.banner.content.word == "CLUTCH"
        rig.toy.leaders = START_RAD
        await ui.until("They will follow")
        await ui.press("b")
        assert (await ui.banner("READY")).pedals[2].label == "Start"
        np.testing.assert_allclose(rig.toy.position_rad, pose_rad)


async def test_a_countdown_playback_a_break_and_a_report_are_all_done_by_foot(workspace):
    rig = bench(leaders=START_RAD, control_rate_hz=50)
    async with at_the_rig(workspace, rig) as ui:
        await choose(ui, "Count down")
        ui.screen.rig_thread.speed = 0.01
        await ui.press("c")
        await ui.banner("GO IN 3")
        await ui.press("a")
        ui.screen.rig_thread.speed = 8
        await ui.banner("HOLD")
        await choose(ui, "Stop counting down")
        await ui.press("c", "b")
        await ui.banner("READY")
        await start_take(ui)
        await ui.press("d")
        await ui.banner("DISCARDED")
        await ui.press("c")
        await ui.banner("READY")

        await choose(ui, "Watch take")
        await ui.until(lambda: ui.screen.player and ui.screen.player.frames)
        assert ui.screen.player.episode.rows == round(takes(workspace)[0].duration_s * 30)
        await ui.press("a")
        await ui.banner("HOLD")
        assert ui.screen.player is None
        await ui.press("v")
        await ui.banner("PLAYBACK")
        rig.toy.faults[2] = "it is overloaded"
        await ui.banner("FAULT")
        await ui.press("c", "b")
        await ui.banner("HOLD")

        await choose(ui, "Report…")
        await choose(ui, "Gripper")
        await ui.until("Reported.")
        await choose(ui, "Take a break")
        await ui.banner("BREAK")
        await choose(ui, "Park…")
        await ui.press("b")
        await ui.until("The arms are off.")
        await ui.press("c")
        await ui.banner("ARMS OFF")
        shift = ui.screen.cycle
        await choose(ui, "End shift")
        await ui.ended()
    assert "This shift: 1 discarded." in ui.app.exit_messages
    assert open_problems(workspace)[0].report.episode_id == takes(workspace)[0].id
    async with showing(SummaryScreen, shift) as ui:
        await ui.until("Problems reported 1")
        assert "Breaks 1," in ui.words()


async def test_a_typed_report_holds_the_arms_and_a_lead_closes_it_on_the_dashboard(workspace):
    async with at_the_rig(workspace, bench(control_rate_hz=50)) as ui:
        station = ui.screen.cycle.station
        await ui.press("r")
        await ui.until("What is it with?")
        await ui.until(lambda: station.status().arms.state is ArmState.HOLD)
        await ui.press("enter")
        await ui.type("[b]loose")
        await ui.press("enter")
        await ui.until("Reported.")
    with workspace.reading() as tx:
        lead = get_operator(tx, "lead-1")
    async with showing(CampaignScreen, workspace, "cubes", lead) as ui:
        await ui.until("1 open, which o lists")
        await ui.press("o")
        await ui.until("Follower: [b]loose")
        await ui.press("enter")
        await ui.until("What was done?")
        await ui.press("enter")
        await ui.until("there are none")
    assert not open_problems(workspace)


async def test_the_playback_plots_the_joints_as_the_campaigns_settings_read_them(workspace):
    settings = workspace.root / "goodtake.toml"
    settings.write_text(
        settings.read_text() + '\n[joints.campaigns.cubes]\ngrippers = ["left_joint_4.pos"]\n'
    )
    async with at_the_rig(workspace, bench()) as ui:
        await start_take(ui)
        await ui.press("c")
        await verdict(ui)
        await ui.press("v")
        await ui.until("speed")
        assert (
            re.search(r"joint_\d|gripper", ui.words().split("speed")[-1])[0] == "joint_4"
        )  # Grippers come first.


async def test_the_playback_gives_long_findings_whole_and_counts_those_without_room(workspace):
    messages = [f"Fault {number}: {'a long account of it ' * 5}ends here." for number in range(1, 6)]
    findings = tuple(Finding("idle", Verdict.FLAG, message) for message in messages)
    async with at_the_rig(workspace, bench()) as ui:
        await start_take(ui)
        await ui.press("c")
        await verdict(ui)
        shift = ui.screen.cycle
        flagged = replace(shift.state.outcomes[-1], results=(GateResult(1, Verdict.FLAG, findings=findings),))
        ui.screen.rig_thread.send(
            lambda _: setattr(shift, "state", replace(shift.state, outcomes=(flagged,)))
        )
        await ui.until(lambda: shift.state.outcomes[-1] is flagged)
        await ui.press("v")
        await ui.until("And 3 more")
        assert messages[0] in ui.words() and messages[1] in ui.words()
        await ui.press("c")
        await ui.until(lambda: "Fault 2" not in ui.words())
