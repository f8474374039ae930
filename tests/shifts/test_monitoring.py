"""`rig monitor`: what it reads, and that it tells the motors nothing."""

import os

import numpy as np
import pytest

from goodtake.catalog.workspace import Workspace
from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.shifts.monitoring import monitored
from goodtake.sim.emulators.damiao_motor import DamiaoMotor
from goodtake.sim.twin.makes import DK1_TWIN, OPENARM_TWIN
from goodtake.sim.twin.operated import OperatedTwin
from testbed.toy_rig import LiveToyRig, follow

REGISTER_FRAME, READ_REGISTER, REPORT_STATE = 0x7FF, 0x33, 0xCC


@pytest.fixture
def workspace(tmp_path):
    with Workspace.create(tmp_path / "lab") as workspace:
        yield workspace


@pytest.mark.parametrize(
    ("make", "settings"), [(OPENARM_TWIN, "powered_leaders = true"), (DK1_TWIN, "grip_feedback = 0.5")]
)
def test_the_motors_hear_only_questions_and_a_silent_one_is_named(workspace, monkeypatch, make, settings):
    heard, hear = set(), DamiaoMotor.hear

    def overhear(motor, can_id, data):
        heard.add((can_id, data[2]))
        return hear(motor, can_id, data)

    monkeypatch.setattr(DamiaoMotor, "hear", overhear)
    twin = OperatedTwin(make, cameras=False, rig_settings=settings)
    motors = twin.plant.follower_motors
    motors[2].temperature_c = 74
    with monitored(workspace, twin) as read:
        healthy = read(0.2)
        assert not any(servo.is_powered for servo in twin.plant.leader_servos)
        true_deg = np.degrees(twin.plant.followers.position_rad)
        motors[1].silent = True
        broken = read(0.2)

    assert (REGISTER_FRAME, REPORT_STATE) in heard
    assert heard <= {(REGISTER_FRAME, READ_REGISTER), (REGISTER_FRAME, REPORT_STATE)}
    np.testing.assert_allclose([each.position_deg for each in healthy.joints], true_deg, atol=0.1)
    assert healthy.problems == [] and "left_joint_3 is at 7" in healthy.arms.warnings[0]
    assert "left_joint_2 does not answer" in broken.problems[0] and broken.arms.lost_replies > 0


def test_without_a_terminal_it_prints_one_reading(goodtake, workspace):
    reading = goodtake("rig", "monitor", "sim", "--workspace", workspace.root, "--json").json
    assert (reading["state"], reading["problems"], reading["recorder_pid"]) == ("off", [], None)
    assert [round(each["fps"]) for each in reading["cameras"]] == [30, 30, 30]
    assert reading["joints"][3]["joint"] == "left_joint_4" and reading["joints"][3]["temperature_c"] == 27


def test_a_lerobot_rig_is_not_connected_and_teleop_needs_a_terminal(goodtake, workspace):
    goodtake("rig", "new", "so", "--template", "lerobot", "--workspace", workspace.root)
    refused = goodtake("rig", "monitor", "so", "--workspace", workspace.root)
    assert refused.status == 2 and "must switch nothing on" in refused.err
    refused = goodtake("rig", "teleop", "sim", "--workspace", workspace.root)
    assert refused.status == 2 and "goodtake rig monitor sim" in refused.err


@pytest.mark.realtime
def test_beside_a_recorder_it_shows_the_arms_and_leaves_them_following(workspace):
    rig = LiveToyRig()
    with open_station(rig, workspace.root) as station:
        try:
            follow(station)
            with monitored(workspace, rig) as read:
                first, second = read(0), read(0.2)
            assert station.status().arms.state is ArmState.FOLLOW
        finally:
            station.release()
    assert (second.recorder_pid, second.arms.state) == (os.getpid(), ArmState.FOLLOW)
    assert first.joints[0].position_deg != second.joints[0].position_deg
