"""The table "What stops the arms" in docs/safety.md, judged by where the twins' bodies end up.

The rows about the screen's process are in test_real_time.py.
"""

import threading
from contextlib import contextmanager

import numpy as np
import pytest

from goodtake.base.errors import RefusedError
from goodtake.collect.status import ArmState
from goodtake.evaluate.evaluations import plan_evaluation
from goodtake.evaluate.plan import TrialDesign
from goodtake.evaluate.running import load_policies, open_trials
from goodtake.rigs.stop_reasons import StopCause
from goodtake.sim.emulators.damiao_motor import OVERLOAD
from goodtake.sim.settings import TABLE_Z_M
from goodtake.sim.twin.operated import OperatedTwin
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.policy_server import TURNING_JOINT, LoopbackPolicyServer, TurningPolicy
from testbed.twins import MAKES, RAISED_RAD, following, heights_m, lead
from tests.support.safety_manual import shows_row

on_both = pytest.mark.parametrize("make", MAKES)
TICK_S = 0.005
ON_THE_WIRE_S = 2 * TICK_S
"""The manual counts from the reply that tells of the trouble, which the next tick asks for and reads."""
STILL_RAD = 0.02


def first_joints(plant, angle_rad):
    """A move of both arms' first joints, which takes neither near the table or the other."""
    change_rad = np.zeros(len(plant.follower_motors))
    change_rad[[0, len(change_rad) // 2]] = (
        -angle_rad if plant.make.has_motorised_leaders else angle_rad,
        angle_rad,
    )
    return change_rad


def stops(station, row, cause):
    station.advance(row.within_s + ON_THE_WIRE_S)
    arms = station.status().arms
    assert (arms.state, arms.cause) == (row.state, cause), arms.reason


def moved_while_led_on(plant, station, seconds=1.2):
    """How far each follower's joints go while the hands carry on, for longer than the motors' time-out."""
    before_rad, leaders_rad = plant.followers.position_rad, plant.leaders.position_rad
    lead(plant, station, first_joints(plant, 0.3), seconds)
    assert abs(plant.leaders.position_rad - leaders_rad).max() > 0.2
    return abs(plant.followers.position_rad - before_rad).reshape(2, -1).max(axis=1)


@shows_row("A leader gives NaN")
@on_both
def test_a_leader_that_jumps_moves_no_follower(make, row, tmp_path):
    """Neither make's wire can carry a NaN. tests/collect has leaders that give one."""
    with following(make, tmp_path) as (plant, station):
        before_rad = plant.followers.position_rad
        plant.leaders.data.qpos[1] -= 0.7
        stops(station, row, StopCause.LEADER_JUMPED)
        moved_while_led_on(plant, station)
        assert abs(plant.followers.position_rad - before_rad).max() < STILL_RAD


@shows_row("A leader is silent")
@on_both
def test_one_silent_leader_stops_both_followers(make, row, tmp_path):
    with following(make, tmp_path) as (plant, station):
        (plant.leader_motors or plant.leader_servos)[2].silent = True
        stops(station, row, StopCause.LEADER_FAILED)
        assert (moved_while_led_on(plant, station) < STILL_RAD).all()


@shows_row("A motor reaches 85")
@on_both
def test_a_warm_motor_only_warns_and_a_hot_one_holds_the_arms_up(make, row, tmp_path):
    with following(make, tmp_path) as (plant, station):
        plant.follower_motors[1].temperature_c = 84
        assert (moved_while_led_on(plant, station, 0.5) > 0.2).all()
        assert "84 °C" in station.status().arms.warnings[0]
        station.advance(0.2)
        plant.follower_motors[1].temperature_c = 85
        stops(station, row, StopCause.MOTOR_HOT)
        assert (moved_while_led_on(plant, station) < STILL_RAD).all()


@shows_row("A follower is blocked")
@on_both
def test_a_blocked_follower_stops_pushing_and_the_other_stops_too(make, row, tmp_path):
    with following(make, tmp_path, tables="[limits]\njoint_2 = { max_torque_nm = 12 }") as (plant, station):
        joints, obstacle = plant.followers.robot.embodiment.arms[0].joints, plant.supporting_hands
        obstacle.stiffness_nm_rad[joints], obstacle.weight_share = 400, 0.0
        obstacle.hold_at(plant.followers.position_rad[joints], joints)
        over_s, lifting = 0.0, -np.eye(len(plant.follower_motors))[1]
        while station.status().arms.state is ArmState.FOLLOW and over_s < 1:
            plant.leading_hands.target_rad = plant.leading_hands.target_rad + 0.5 * TICK_S * lifting
            station.advance(TICK_S)
            over_s += TICK_S * (abs(plant.follower_motors[1].torque_nm) > 12)
        assert station.status().arms.state == row.state
        assert over_s == pytest.approx(row.within_s, abs=2 * ON_THE_WIRE_S)
        pushed_nm = abs(obstacle.torque_nm[1])
        assert moved_while_led_on(plant, station)[1] < STILL_RAD
        assert abs(plant.follower_motors[1].torque_nm) < 12 and abs(obstacle.torque_nm[1]) < pushed_nm / 2


@shows_row("A policy sends no target")
def test_a_silent_policy_leaves_the_arms_at_its_last_target_and_not_with_the_leaders(row, tmp_path):
    with following("openarm", tmp_path) as (plant, station):
        target_rad = RAISED_RAD["openarm"] + first_joints(plant, 0.2)
        station.steer(RAISED_RAD["openarm"])
        station.engage()
        station.wait_for(ArmState.FOLLOW)
        station.steer(target_rad, 0.5)
        station.advance(row.within_s - 0.1)
        assert station.status().arms.state is ArmState.FOLLOW
        station.advance(0.1 + ON_THE_WIRE_S)
        assert (station.status().arms.state, station.status().arms.cause) == (row.state, "policy_failed")
        moved_while_led_on(plant, station)
        assert abs(plant.followers.position_rad - target_rad).max() < STILL_RAD


@shows_row("A policy's joint state or picture is stale")
def test_a_policy_does_not_drive_on_once_its_camera_has_stalled(row, tmp_path):
    rig, name = OperatedTwin(MAKES["dk1"], cameras={"head": (64, 48)}), "policies:turning"
    turning = first_joints(rig.plant, 0.01)
    with staffed_workspace(tmp_path) as workspace:
        add_campaign(workspace, task={"instruction": "Turn.", "simulation": "l1"})
        design = TrialDesign(trials=1, per_object=0, warm_ups=0)
        plan_evaluation(workspace, "first", "cubes", [name], "twin-dk1", design)
        policies = {name: lambda seen: seen["observation.state"] + np.outer(range(1, 61), turning)}
        with open_trials(workspace, "first", "lead-1", rig, policies) as run:
            run.next_scene()
            run.start()
            for _ in range(6):
                run.tick()
            rig.stalled_camera, stalled_at_rad = "head", rig.plant.followers.position_rad[0]
            run.run_to_end()
            assert run.state.suggested_exclusion and run.station.status().arms.state == row.state
            run.station.advance(1.2)
    # It turns by 0.3 rad/s, and had 1.8 s of its chunk left. A picture is one latency and frame old anyway.
    turned_s = (rig.plant.followers.position_rad[0] - stalled_at_rad) / 0.3
    assert 0.1 < turned_s < row.within_s + 0.1
    assert (heights_m(rig.plant) > TABLE_Z_M + 0.1).all()


@contextmanager
def driven_by_a_server(root, options=""):
    """Yield a trial in which a server turns a joint by 0.2 rad/s, with chunks that would last for 10 s."""
    rig = OperatedTwin(MAKES["dk1"], cameras=False)
    with staffed_workspace(root) as workspace, LoopbackPolicyServer(TurningPolicy(rows=300)) as server:
        add_campaign(workspace, task={"instruction": "Turn.", "simulation": "l1"})
        design = TrialDesign(trials=1, per_object=0, warm_ups=0)
        plan_evaluation(workspace, "first", "cubes", [server.url + options], "twin-dk1", design)
        with open_trials(workspace, "first", "lead-1", rig, load_policies(workspace, "first")) as run:
            run.next_scene()
            run.start()
            for _ in range(20):
                run.tick()
            yield run, rig.plant, server


def seconds_turned_until_held(run, plant, row):
    before_rad = plant.followers.position_rad[TURNING_JOINT]
    run.run_to_end()
    arms = run.station.status().arms
    assert (arms.state, run.state.suggested_exclusion) == (row.state, "the policy server failed")
    run.station.advance(0.5)
    assert (heights_m(plant) > TABLE_Z_M + 0.1).all()
    return (plant.followers.position_rad[TURNING_JOINT] - before_rad) / 0.2


@shows_row("A policy server closes")
def test_the_rest_of_a_chunk_is_not_played_once_its_server_is_gone(row, tmp_path):
    with driven_by_a_server(tmp_path, "#simulated_latency_ms=150") as (run, plant, server):
        server.connections[-1].close()
        for thread in threading.enumerate():  # The twin's clock must not outrun the news.
            if thread.name == "policy server":
                thread.join()
        assert abs(seconds_turned_until_held(run, plant, row)) < row.within_s


@shows_row("A policy server is late")
def test_a_frozen_server_drives_no_longer_than_the_limit_however_long_its_chunks(row, tmp_path):
    thawed = threading.Event()
    with driven_by_a_server(tmp_path) as (run, plant, server):
        server.policy = lambda seen: thawed.wait()
        try:
            assert 0 < seconds_turned_until_held(run, plant, row) < row.within_s
        finally:
            thawed.set()
        assert "was late" in run.state.early_end.reason


@shows_row("A motor reports a fault")
@on_both
def test_a_tripped_joint_falls_alone_and_does_not_spring_back_when_cleared(make, row, tmp_path):
    with following(make, tmp_path) as (plant, station):
        elbow, raised_m = plant.followers.robot.elbow[0], heights_m(plant)
        plant.follower_motors[elbow].trip(OVERLOAD)
        stops(station, row, StopCause.MOTOR_FAULT)
        assert moved_while_led_on(plant, station)[1] < STILL_RAD
        fallen_m = heights_m(plant)
        assert fallen_m[0] < raised_m[0] - 0.05
        with pytest.raises(RefusedError):
            station.engage()
        station.clear_fault()
        station.advance(0.5)
        assert plant.follower_motors[elbow].enabled and station.status().arms.state is ArmState.HOLD
        np.testing.assert_allclose(heights_m(plant), fallen_m, atol=0.03)


def only_the_left_arm_falls(plant, station):
    """It stays up until its motors' time-out of 1 s, and then lies on the table."""
    raised_m = heights_m(plant)
    assert (moved_while_led_on(plant, station, 0.7) < STILL_RAD).all()
    station.advance(1.5)
    assert heights_m(plant)[0] < TABLE_Z_M + 0.06
    assert heights_m(plant)[1] == pytest.approx(raised_m[1], abs=0.005)


@shows_row("A motor reports a fault")
@on_both
def test_a_failed_bus_drops_its_own_arm_and_the_other_holds(make, row, tmp_path):
    with following(make, tmp_path) as (plant, station):
        plant.wires["left-follower"].unplug()
        stops(station, row, StopCause.BUS_FAILED)
        only_the_left_arm_falls(plant, station)


@shows_row("A follower's serial adapter stalls")
def test_a_stalled_adapter_drops_its_own_arm_and_the_other_holds(row, tmp_path):
    with following("dk1", tmp_path) as (plant, station):
        plant.wires["left-follower"].stall()
        stops(station, row, StopCause.BUS_FAILED)
        only_the_left_arm_falls(plant, station)


@shows_row("A motor is silent")
@on_both
def test_a_lost_reply_stops_nothing_and_a_silent_motor_stops_both_arms(make, row, tmp_path):
    with following(make, tmp_path) as (plant, station):
        plant.follower_motors[0].lose_replies = 1
        assert (moved_while_led_on(plant, station, 0.5) > 0.2).all()
        assert station.status().arms.lost_replies == 1
        station.advance(0.2)
        plant.follower_motors[0].silent = True
        stops(station, row, StopCause.MOTOR_SILENT)
        assert (moved_while_led_on(plant, station, 0.7) < STILL_RAD).all()
        station.advance(0.5)
        assert [at for at, motor in enumerate(plant.follower_motors) if not motor.enabled] == [0]
