"""The screens of `rig teleop` and `rig replay`, on a toy rig that counts as a real one."""

import os
import sys
from unittest.mock import Mock

import numpy as np
import pytest

from goodtake.cli import prompted
from goodtake.collect.joint_readings import JointSnapshot
from goodtake.shifts.incident_log import find_incidents
from goodtake.shifts.replaying import EpisodeReplay
from goodtake.shifts.rig_thread import RigThread
from goodtake.shifts.teleoperation import Teleoperation
from goodtake.tui.rig_tools.replay import ReplayScreen
from goodtake.tui.rig_tools.screen import joints_text
from goodtake.tui.rig_tools.teleop import TeleopScreen
from testbed.replays import waved_take
from testbed.toy_rig import START_RAD
from tests.support.shifts import bench, takes
from tests.support.terminal import showing


async def test_teleoperation_asks_before_each_move_holds_at_once_and_records_nothing(workspace):
    rig = bench(leaders=START_RAD)
    rig_thread = RigThread(Teleoperation(workspace, rig))
    rig_thread.speed = 8
    async with showing(TeleopScreen, rig_thread) as ui:
        await ui.banner("ARMS OFF")
        await ui.press("c")
        await ui.banner("ENGAGE?")
        assert not rig.toy.enabled
        await ui.press("b")
        await ui.banner("LIVE")
        rig.toy.leaders = START_RAD + np.radians(10) * (np.arange(16) == 3)
        await ui.until("left follower ° -17 -11 0 84")

        await ui.press("a")
        await ui.banner("HOLD")
        await ui.press("escape")
        await ui.until("Park the arms before you leave?")
        await ui.press("b")
        await ui.ended()
    assert not rig.toy.enabled
    np.testing.assert_allclose(rig.toy.position_rad, START_RAD, atol=1e-6)
    assert not takes(workspace) and not list(workspace.root.glob("episodes/*"))
    assert [each.cause for each in find_incidents(workspace)] == ["requested"]


async def test_a_replay_asks_first_and_any_pedal_holds_it(workspace):
    rig, source = bench(), waved_take(workspace, seconds=20)
    replay = EpisodeReplay(workspace, source, rig)
    async with showing(ReplayScreen, RigThread(replay)) as ui:
        await ui.banner("READY")
        await ui.press("c", "c")
        await ui.banner("READY")
        await ui.press("c")
        await ui.banner("REPLAY?")
        assert not rig.toy.enabled
        await ui.press("b")
        await ui.until(lambda: replay.state.played_s > 0.3 and ui.screen.banner.content.word == "REPLAY")
        await ui.press("c")
        await ui.banner("STOPPED")
        await ui.press("c")
        await ui.until("Park the arms before you leave?")
        await ui.press("b")
        await ui.ended()
    report = replay.report()
    assert report.stopped_by == "Held at the operator's request." and not rig.toy.enabled
    assert 0 < report.rows_played < source.episode.rows


@pytest.mark.parametrize("answers", ["", "q", "\n\n"])
def test_by_prompts_a_real_rig_replays_only_after_an_enter(workspace, monkeypatch, answers):
    rig, (reading, writing) = bench(), os.pipe()
    replay, left = EpisodeReplay(workspace, waved_take(workspace, seconds=0.3), rig), list(answers)

    def answer(question, **_):
        if "Enter" in question:
            os.write(writing, f"{left.pop(0).strip()}\n".encode() if left else b"\x04")

    monkeypatch.setattr("goodtake.cli.prompts.click", Mock(echo=answer))
    with os.fdopen(reading) as stdin, os.fdopen(writing, "w"), replay.open():
        monkeypatch.setattr(sys, "stdin", stdin)
        replay.next_scene()
        prompted.prompted_replay(replay)
    assert (bool(rig.toy.commands), rig.toy.enabled) == (answers == "\n\n", False)
    assert (replay.report() is not None) == (answers == "\n\n")


def test_the_joints_of_one_arm_without_torques_are_shown_without_a_side():
    readings = [
        JointSnapshot("elbow", 10.4, -0.2, None, None),
        JointSnapshot("gripper", 5.0, 6.0, None, None),
    ]
    rows = [row.split() for row in joints_text(readings, 60).plain.splitlines()]
    assert rows[0] == ["elbow", "grip"]
    assert rows[2:] == [["follower", "°", "0", "6"], ["torque", "Nm", "-", "-"]]
