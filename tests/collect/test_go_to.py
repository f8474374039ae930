"""The slow move to a pose: its path, judged by MuJoCo's bodies, and what stops or refuses it."""

from dataclasses import replace

import numpy as np
import pytest

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.collect.control.approach import JointPath
from goodtake.collect.control.loop import ArmRequest
from goodtake.collect.control.server import _detail_of
from goodtake.collect.path_planning import plan_path
from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.episodes.episode import Ending
from goodtake.rigs.interface import RigInfo
from goodtake.rigs.limits import Limits
from goodtake.rigs.rig_file import load_rig
from goodtake.rigs.stop_reasons import StopCause
from goodtake.robots.openarm import OPENARM_V2
from goodtake.sim.settings import TABLE_Z_M
from testbed import twins
from testbed.toy_rig import PROVENANCE, START_RAD, ToyRig
from testbed.workstation import Workstation
from tests.support.control_bench import Bench, moved

INFO = RigInfo("bench", OPENARM_V2)


def fingertips_on_the_way(plant, station, pose_rad):
    station.go_to(pose_rad)
    path_m = []
    while station.status().arms.state is ArmState.APPROACH:
        station.advance(0.05)
        path_m.append(plant.followers.pinch(0).position_m.copy())
    assert station.status().arms.has_arrived, station.status().arms.reason
    return np.array(path_m)


def test_low_fingertips_rise_before_they_move_sideways(tmp_path):
    low_rad = twins.RAISED_RAD["dk1"].copy()
    low_rad[1:4] = 1.3, 0.75, -0.6
    aside_rad = low_rad + 0.3 * (np.arange(14) == 0)
    with twins.following("dk1", tmp_path) as (plant, station):
        twins.lead(plant, station, low_rad - plant.leading_hands.target_rad, 0.6)
        station.advance(0.2)
        table_m = plant.followers.robot.origin_m[2]
        assert plant.followers.pinch(0).position_m[2] - table_m < 0.06, "The straight way would drag."
        path_m = fingertips_on_the_way(plant, station, aside_rad)
        assert np.abs(plant.followers.position_rad - aside_rad).max() < 0.05
    from_ends_m = np.linalg.norm(path_m[:, None, :2] - path_m[[0, -1], :2], axis=-1).min(axis=1)
    assert path_m[from_ends_m > 0.02, 2].min() - table_m > 0.09
    assert path_m[:, 2].min() > min(path_m[[0, -1], 2]) - 0.01


def test_hanging_arms_rise_before_they_reach_over_a_table_that_the_rig_does_not_know():
    waypoints_rad = np.array(plan_path(INFO, 0 * START_RAD, START_RAD).waypoints_rad)
    tools_m = OPENARM_V2.tools_m(np.linspace(waypoints_rad[:-1], waypoints_rad[1:], 30))[..., 0, :]
    assert tools_m[tools_m[..., 0] > 0.03][:, 2].min() > TABLE_Z_M + 0.05


def test_arms_that_would_meet_take_turns():
    # The hands change places in the middle: one comes in as the other goes out.
    inward, outward = np.array([-0.6, 0, 0.75, 1.4, 0, 0, 0, 0]), np.array([-0.6, 0, -0.6, 1.4, 0, 0, 0, 0])
    mirror = np.array([-1, -1, -1, 1, -1, -1, -1, -1])
    start_rad, goal_rad = np.r_[inward, outward * mirror], np.r_[outward, inward * mirror]
    waypoints_rad = np.array(plan_path(INFO, start_rad, goal_rad).waypoints_rad)
    tools_m = OPENARM_V2.tools_m(np.linspace(waypoints_rad[:-1], waypoints_rad[1:], 30))
    assert np.linalg.norm(tools_m[..., 0, :] - tools_m[..., 1, :], axis=-1).min() > 0.1
    with pytest.raises(RefusedError, match="In that pose the arms would touch each other"):
        plan_path(INFO, start_rad, np.r_[inward, inward * mirror])


@pytest.mark.parametrize(
    ("info", "goal_rad", "reason"),
    [
        (INFO, START_RAD[:8], "16 finite joint positions"),
        (INFO, moved(2, np.nan), "16 finite joint positions"),
        (INFO, moved(3, 2.0), "left_joint_4 at 189°, outside its range of 0° to 140°"),
        (replace(INFO, limits=Limits(max_speed_rad_s=(0.0,) * 16)), moved(2, 0.1), "limits lock it"),
        (replace(INFO, embodiment=replace(OPENARM_V2, arms=())), moved(2, 0.5), "left_joint_3 is 29° away"),
    ],
)
def test_a_pose_with_no_safe_path_is_refused_with_the_reason(info, goal_rad, reason):
    with pytest.raises(RefusedError, match=reason):
        plan_path(info, START_RAD, goal_rad)


def test_the_move_is_slow_needs_no_leader_opens_first_closes_last_and_logs_no_incident(tmp_path):
    rig, goal_rad = ToyRig(leaders=START_RAD), moved(3, 0.2)
    goal_rad[[7, 15]] = 0.7, -0.1
    rig.toy.leaders_silent = True
    with open_station(rig, tmp_path) as station:
        station.advance(0.2)
        station.go_to(goal_rad)
        station.wait_for(ArmState.HOLD)
        assert (station.status().arms.cause, station.incidents_written) == (StopCause.PLANNED, 0)
    commands = np.array(rig.toy.commands)
    np.testing.assert_allclose(commands[-1], goal_rad)
    steps_rad = np.abs(np.diff(commands, axis=0))
    assert np.delete(steps_rad, [7, 15], axis=1).max() / 0.005 <= 0.4 + 1e-6
    opening, turning, closing = (np.flatnonzero(steps_rad[:, joint]) for joint in (7, 3, 15))
    assert opening.max() < turning.min() < turning.max() < closing.min()


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        (lambda rig, station: station.hold(), StopCause.REQUESTED),
        (lambda rig, station: setattr(rig.toy, "blocked", True), StopCause.FOLLOWING_ERROR),
        (lambda rig, station: rig.toy.temperature_c.fill(90), StopCause.MOTOR_HOT),
    ],
)
def test_a_hold_or_a_guard_stops_the_move(tmp_path, trouble, cause):
    with open_station(rig := ToyRig(leaders=START_RAD), tmp_path) as station:
        station.go_to(moved(3, 0.8))
        station.advance(0.2)
        trouble(rig, station)
        station.advance(3)
        arms = station.status().arms
        assert (arms.state, arms.cause, arms.has_arrived) == (ArmState.HOLD, cause, False)
        assert np.abs(rig.toy.position_rad - START_RAD).max() < 0.1


def test_waiting_for_a_move_that_falls_short_raises_and_a_take_refuses_one(tmp_path):
    with open_station(rig := ToyRig(leaders=START_RAD), tmp_path) as station:
        station.engage()
        station.wait_for(ArmState.FOLLOW)
        station.start_take(PROVENANCE)
        with pytest.raises(RefusedError, match="Stop it first"):
            station.go_to(START_RAD)
        station.stop_take(Ending.DISCARDED)
        rig.toy.blocked = True
        station.go_to(moved(4, 0.25))
        with pytest.raises(GoodtakeError, match="left_joint_5 did not reach"):
            station.wait_for(ArmState.HOLD)


def test_the_control_loop_trusts_no_path():
    bench = Bench().following()
    bench.loop.request(ArmRequest.HOLD)
    with pytest.raises(RefusedError, match="moved while their path was being planned"):
        bench.loop.request(ArmRequest.GO_TO, JointPath((tuple(moved(3, 0.3)), tuple(START_RAD))))
    crossed_rad = moved(2, 1.5) + moved(10, -1.5) - START_RAD
    sent = {"waypoints_rad": [START_RAD.tolist(), crossed_rad.tolist()]}
    bench.loop.request(ArmRequest.GO_TO, _detail_of(ArmRequest.GO_TO, sent))
    arms = bench.run(4)
    assert arms.cause is StopCause.POSE_NOT_REACHED
    assert "the arms would touch each other" in arms.reason


@pytest.mark.realtime
def test_the_control_process_goes_to_a_pose_and_the_clutch_leaves_the_motors_there(tmp_path):
    with Workstation("dk1", tmp_path) as dk1, open_station(load_rig(dk1.rig_file), tmp_path) as station:
        goal_rad = dk1.start_rad + 0.2 * np.eye(14)[0]
        try:
            station.go_to(goal_rad)
            station.wait_for(ArmState.HOLD)
            station.release_clutch()
            station.wait_for(ArmState.FOLLOW)
            station.advance(0.3)
            assert dk1.position_rad[0] == pytest.approx(goal_rad[0], abs=0.02)
            assert station.status().arms.leader_offset_rad[0] == pytest.approx(0.2, abs=0.02)
        finally:
            station.release()
