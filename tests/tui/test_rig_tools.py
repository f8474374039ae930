"""The screens of `rig teleop` and `rig replay`, on a toy rig that counts as a real one."""

import numpy as np

from goodtake.collect.joint_readings import JointSnapshot
from goodtake.shifts.incident_log import find_incidents
from goodtake.shifts.rig_thread import RigThread
from goodtake.shifts.teleoperation import Teleoperation
from goodtake.tui.rig_tools.screen import joints_text
from goodtake.tui.rig_tools.teleop import TeleopScreen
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


def test_the_joints_of_one_arm_without_torques_are_shown_without_a_side():
    readings = [
        JointSnapshot("elbow", 10.4, -0.2, None, None),
        JointSnapshot("gripper", 5.0, 6.0, None, None),
    ]
    rows = [row.split() for row in joints_text(readings, 60).plain.splitlines()]
    assert rows[0] == ["elbow", "grip"]
    assert rows[2:] == [["follower", "°", "0", "6"], ["torque", "Nm", "-", "-"]]
