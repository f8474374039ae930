"""Powered leaders on the OpenArm twin: their weight, their caps, and what they do in trouble."""

import numpy as np
import pytest

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.collect.incidents import parse_incident, waiting_files
from goodtake.collect.status import ArmState
from goodtake.rigs.leaders.compensation import MAX_TORQUE_NM
from goodtake.rigs.leaders.power import LeaderPower
from goodtake.rigs.rig_file import parse_rig_file
from goodtake.rigs.setup.weighing import stock_weights
from goodtake.rigs.stop_reasons import StopCause
from goodtake.shifts.confirmations import Question, question_before_following
from goodtake.sim.emulators.damiao_motor import OVERLOAD
from goodtake.sim.twin.bodies import PlantErrors
from testbed import powered_leaders as twin

REACHING_RAD = twin.both_arms((60, 10, 0, 30, 0, 0, 0))


def leaders_on(plant):
    return [motor.enabled for motor in plant.leader_motors]


def test_leaders_stay_limp_unless_the_file_asks_and_a_person_agrees(tmp_path):
    with twin.connected(tmp_path, settings="") as (plant, station):
        assert question_before_following(station.status().arms) is Question.ENGAGE
        with pytest.raises(RefusedError, match="no powered leaders"):
            station.power_leaders()
    with twin.connected(tmp_path) as (plant, station):
        assert question_before_following(station.status().arms) is Question.POWER_LEADERS
        twin.follow(plant, station)
        with pytest.raises(RefusedError, match="off or holding"):
            station.power_leaders()
        assert not any(leaders_on(plant))


@pytest.mark.parametrize(
    ("pose_rad", "options", "words"),
    [
        (twin.HANGING_RAD, {"leader_weights": {}}, "has not been weighed"),
        (REACHING_RAD, {}, "hang straight down"),
        (twin.HANGING_RAD, {"spoil": lambda plant: twin.shift_zero(plant, 0, 30)}, "joint_1 reads 30°"),
        (twin.both_arms([0] * 7) * 2, {"spoil": twin.swap_leaders}, "gripper reads -40°"),
    ],
)
def test_a_leader_whose_weight_is_in_doubt_is_not_powered(tmp_path, pose_rad, options, words):
    with twin.connected(tmp_path, **options) as (plant, station):
        twin.put_leaders_at(plant, pose_rad)
        with pytest.raises(GoodtakeError, match=words):
            station.power_leaders()
        assert not any(leaders_on(plant))


def test_a_leader_whose_zero_changes_stops_pushing_and_falls_slower_than_a_limp_one(tmp_path):
    with twin.connected(tmp_path, pose_rad=REACHING_RAD) as (plant, station):
        twin.power(plant, station)
        twin.shift_zero(plant, 8, -45)
        _, braked_m_s = twin.let_go(plant, station, 1.0)
        assert "joint_1 jumped" in station.status().arms.warnings[0]
        assert max(abs(motor.command.torque_nm) for motor in plant.leader_motors[8:]) < 0.03
    with twin.connected(tmp_path, pose_rad=REACHING_RAD) as (plant, station):
        assert braked_m_s < twin.let_go(plant, station, 0.6)[1] / 2


@pytest.mark.parametrize("motors", ["leader_motors", "follower_motors"])
def test_leaders_that_lose_power_while_the_followers_are_off_say_why_and_log_it(tmp_path, motors):
    with twin.connected(tmp_path) as (plant, station):
        twin.power(plant, station)
        getattr(plant, motors)[2].silent = True
        station.advance(0.2)
        getattr(plant, motors)[2].silent = False
        station.advance(0.5)
        arms = station.status().arms
        assert not arms.leader_power.carries_weight and "joint_3" in " ".join(arms.warnings)
    [path] = waiting_files(tmp_path)
    assert "joint_3" in parse_incident(path.read_bytes(), path).header.reason


def test_no_weight_however_wrong_takes_a_motor_past_its_cap(tmp_path):
    stock = stock_weights(twin.unweighed_rig(PlantErrors())[1])
    heavy = {
        bus: weight.model_copy(update={"links": tuple((5 * kg, at) for kg, at in weight.links)})
        for bus, weight in stock.items()
    }
    with twin.connected(tmp_path, leader_weights=heavy) as (plant, station):
        twin.put_leaders_at(plant, twin.HANGING_RAD)
        plant.leading_hands.stiffness_nm_rad *= 10
        station.power_leaders()
        station.advance(2.6)
        twin.move_hands(plant, station, REACHING_RAD, 3.0)
        shares = np.abs([motor.command.torque_nm for motor in plant.leader_motors]) / (MAX_TORQUE_NM * 2)
        assert shares[[0, 3, 8, 11]] == pytest.approx(1, abs=0.01) and shares.max() < 1.01


@pytest.mark.parametrize(
    ("strike", "state", "cause"),
    [
        (lambda plant: plant.follower_motors[3].trip(OVERLOAD), ArmState.FAULT, StopCause.MOTOR_FAULT),
        (lambda plant: plant.leader_motors[5].trip(OVERLOAD), ArmState.HOLD, StopCause.LEADER_FAILED),
        (lambda plant: plant.wires["left-leader"].unplug(), ArmState.HOLD, StopCause.LEADER_FAILED),
        (
            lambda plant: setattr(plant.leader_motors[0], "temperature_c", 90),
            ArmState.HOLD,
            StopCause.LEADER_FAILED,
        ),
    ],
)
def test_any_fault_stops_the_followers_and_lets_the_leaders_sink_slowly(tmp_path, strike, state, cause):
    with twin.connected(tmp_path) as (plant, station):
        twin.power(plant, station)
        twin.follow(plant, station)
        plant.leading_hands.let_go()
        strike(plant)
        speeds_rad_s = twin.leader_speeds_rad_s(plant, station, 1.5)
        arms = station.status().arms
        assert (arms.state, arms.cause, arms.leader_power) == (state, cause, LeaderPower.SINKING)
        assert 0.05 < speeds_rad_s.max() < 0.8 and plant.leader_motors[8].command.kd == pytest.approx(
            5, abs=0.01
        )
        # An unplugged leader's own time-out has switched it off.
        assert any(leaders_on(plant)[:8]) == plant.wires["left-leader"].is_plugged


def test_a_leader_that_is_flung_gives_up_and_is_powered_again_only_when_asked(tmp_path):
    with twin.connected(tmp_path) as (plant, station):
        twin.power(plant, station)
        twin.move_hands(plant, station, REACHING_RAD, 0.2)
        arms = station.status().arms
        assert not arms.leader_power.carries_weight and "too fast" in arms.warnings[0]
        assert question_before_following(arms) is Question.POWER_LEADERS and station.incidents_written == 1
        plant.leader_motors[2].trip(OVERLOAD)
        twin.power(plant, station)
        assert all(leaders_on(plant)) and not station.status().arms.warnings


def test_a_hold_keeps_the_weight_off_and_a_release_lowers_the_leaders_before_they_switch_off(tmp_path):
    with twin.connected(tmp_path) as (plant, station):
        twin.power(plant, station)
        twin.follow(plant, station)
        station.hold()
        assert twin.let_go(plant, station, 0.5)[0] < 0.001
        plant.supporting_hands.hold_at(plant.followers.position_rad)
        plant.leader_motors[9].stays_on = True
        station.release()
        assert twin.let_go(plant, station, 3.0)[1] < 0.5 and all(leaders_on(plant))
        plant.leading_hands.weight_share = 1.0
        plant.leading_hands.hold_at(plant.leaders.position_rad)
        station.advance(1.5)
        arms = station.status().arms
        assert arms.cause is StopCause.SWITCH_OFF_FAILED and "right leader's joint_2" in arms.reason
        assert [motor.timeout_s for motor in plant.leader_motors] == [0] * 9 + [0.5] + [0] * 6
        station.release()
        assert station.status().arms.state is ArmState.OFF and not any(leaders_on(plant))


@pytest.mark.parametrize(
    ("lines", "leader", "words"),
    [
        ("force_feedback = 0.3", '"b"', "Add powered_leaders = true"),
        ("powered_leaders = true\nforce_feedback = 0.9", '"b"', "force_feedback"),
        ("powered_leaders = true\ncontrol_rate_hz = 50", '"b"', "100 Hz"),
        (f"powered_leaders = true\nforce_feedback = 0.5\nkp = {[70] * 8}", '"b"', "0.07 at most"),
        ("powered_leaders = true", '{ driver = "openarm", bus = "b" }', "takes its settings there"),
        ("", '{ driver = "openarm", bus = "b", force_feedback = 0.2 }', "Add powered = true"),
    ],
)
def test_a_rig_file_that_could_not_work_is_refused(lines, leader, words):
    text = f'robot = "openarm-v2"\n{lines}\n[arm]\nside = "left"\nfollower = "a"\nleader = {leader}'
    with pytest.raises(GoodtakeError, match=words):
        parse_rig_file(text, "bench.toml")
