"""The steps of "First power-on" in docs/safety.md, judged by where the twins' bodies end up.

The steps that kill a process are in test_real_time.py.
"""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from goodtake.base.errors import GoodtakeError
from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.rigs.calibration import Calibration
from goodtake.rigs.file_rig import FileRig
from goodtake.rigs.setup.arm_checks import check_arms
from goodtake.rigs.setup.zeroing import measure_zeros
from goodtake.rigs.stepped import SteppedRig
from goodtake.sim.emulators.damiao_motor import OFF
from goodtake.sim.settings import TABLE_Z_M
from goodtake.sim.sim_robot import SIDES, mujoco
from goodtake.sim.twin.bodies import PlantErrors
from goodtake.sim.twin.plant import TwinPlant
from goodtake.sim.twin.stepped import SteppedWiring
from testbed.stepped_twin import SteppedTwin, twin_file_rig
from testbed.twins import MAKES, RAISED_RAD, following, heights_m, lead
from tests.support.safety_manual import shows_step

pytestmark = pytest.mark.parametrize("make", MAKES)
TICK_S = 0.005
HEAVIER = PlantErrors(mass_scale=1.15, friction_scale=0.5)
LIFTS = {"dk1": (2, 1), "openarm": (1, -1)}
"""The joint, and its direction, that raises the left arm from rest."""
SWINGS = {"dk1": (0, 1), "openarm": (2, -1)}
"""The same for swinging the raised left arm outwards."""


@contextmanager
def at_rest(make, root, tables=""):
    """Both pairs in the zero pose, in which a DK1 lies folded and an OpenArm hangs. The followers are off."""
    plant = TwinPlant(MAKES[make], 0 * RAISED_RAD[make], HEAVIER)
    with open_station(SteppedTwin(plant, tables=tables), root) as station:
        station.advance(0.4)
        plant.leading_hands.hold_at(plant.followers.position_rad)  # A limp DK1's wrist has sunk to the table.
        station.advance(0.4)
        yield plant, station


def cut_the_power(plant):
    for motor in plant.follower_motors:
        motor.status, motor.silent = OFF, True


def one_joint(plant, at, angle_rad):
    return np.eye(len(plant.follower_motors))[at] * angle_rad


def arm_joints(plant):
    return np.array([not joint.is_gripper for joint in plant.followers.robot.embodiment.joints])


@shows_step("Bolt the bases down")
def test_raised_arms_land_on_what_lies_under_them_when_the_power_goes(make, tmp_path):
    with following(make, tmp_path) as (plant, station):
        assert (heights_m(plant) > TABLE_Z_M + 0.15).all()
        cut_the_power(plant)
        station.advance(1.5)
        assert (abs(heights_m(plant) - TABLE_Z_M) < 0.06).all()


@shows_step("With the followers at rest, press the power switch")
def test_the_power_switch_leaves_resting_arms_where_they_are_and_nothing_engages_them(make, tmp_path):
    with at_rest(make, tmp_path) as (plant, station):
        resting_rad = plant.followers.position_rad
        cut_the_power(plant)
        lead(plant, station, 0.2 * RAISED_RAD[make], 0.3)
        with pytest.raises(GoodtakeError, match="does not answer"):
            station.engage()
        station.advance(0.3)
        assert abs(plant.followers.position_rad - resting_rad)[arm_joints(plant)].max() < 0.05


class SteppedFileRig(FileRig, SteppedRig):
    def now_mono_ns(self):
        return self.wiring.now_mono_ns()

    def step(self):
        self.wiring.sleep(TICK_S)


class Calibrator:
    """The person who moves and poses each arm as `rig calibrate` asks."""

    def __init__(self, plant, wiring):
        self.plant, self.wiring = plant, wiring

    def say(self, text):
        if text.startswith("Move the"):
            self._pose(text, 0.4)

    def ask(self, text):
        if "OPEN under power" in text:
            self.plant.supporting_hands.is_holding[~arm_joints(self.plant)] = False
        else:
            self._pose(text, 0.0)
            self.wiring.sleep(0.5)

    def _pose(self, text, angle_rad):
        hands = self.plant.supporting_hands if "follower" in text else self.plant.leading_hands
        arm = next(index for index, side in enumerate(SIDES) if side in text)
        hands.target_rad[self.plant.followers.robot.embodiment.arms[arm].joints.start + 3] = angle_rad


@shows_step("Run `goodtake rig calibrate`")
def test_calibration_makes_arms_with_offset_encoders_take_the_same_pose(make, tmp_path):
    plant = TwinPlant(MAKES[make], 0 * RAISED_RAD[make])
    plant.supporting_hands.hold_at(0 * RAISED_RAD[make])
    for motor in plant.follower_motors:
        motor.encoder_offset_rad = 0.3
    wiring = SteppedWiring(plant)
    rig = SteppedFileRig("twin", twin_file_rig("twin", plant.make, wiring).file, Calibration(), wiring)
    with open_station(rig, tmp_path) as station, pytest.raises(GoodtakeError, match="never been zeroed"):
        station.engage()
    rig = replace(rig, calibration=Calibration(zeros=measure_zeros(rig, Calibrator(plant, wiring))))
    assert [result for result in check_arms(rig)[0] if result.status != "ok"] == []
    with open_station(rig, tmp_path) as station:
        station.engage()
        plant.supporting_hands.let_go()
        station.wait_for(ArmState.FOLLOW)
        station.advance(0.3)
    np.testing.assert_allclose(plant.followers.position_rad, plant.leaders.position_rad, atol=0.05)


@shows_step("With the followers still off, move each joint")
def test_a_pair_that_is_moved_by_hand_shows_its_true_angles_and_nothing_switches_on(make, tmp_path):
    plant = TwinPlant(MAKES[make], RAISED_RAD[make])
    pose_rad = RAISED_RAD[make] + np.linspace(0.05, 0.2, len(RAISED_RAD[make]))
    with open_station(SteppedTwin(plant), tmp_path) as station:
        plant.supporting_hands.hold_at(pose_rad)
        plant.leading_hands.hold_at(pose_rad)
        station.advance(0.8)
        arms = station.status().arms
    assert (plant.followers.position_rad - RAISED_RAD[make] > 0.02).all()
    np.testing.assert_allclose(arms.position_rad, plant.followers.position_rad, atol=0.005)
    np.testing.assert_allclose(arms.leader_rad, plant.leaders.position_rad, atol=0.01)
    assert not any(motor.enabled for motor in (*plant.follower_motors, *plant.leader_motors))


@shows_step("Set tight bounds")
def test_followers_wait_until_the_leaders_are_in_their_pose(make, tmp_path):
    with at_rest(make, tmp_path) as (plant, station):
        at, sign = LIFTS[make]
        lead(plant, station, one_joint(plant, at, sign * 0.9), 0.4)
        resting_rad = plant.followers.position_rad
        station.engage()
        station.advance(0.5)
        assert f"left_joint_{at + 1}" in station.status().arms.reason
        assert abs(plant.followers.position_rad - resting_rad).max() < 0.02
        lead(plant, station, one_joint(plant, at, sign * -0.7), 0.4)
        station.wait_for(ArmState.FOLLOW)
        station.advance(0.2)
        assert plant.followers.position_rad[at] == pytest.approx(sign * 0.2, abs=0.04)


@shows_step("With one person at the switch, engage")
def test_engaging_moves_nothing(make, tmp_path):
    with at_rest(make, tmp_path) as (plant, station):
        resting_rad = plant.followers.position_rad
        station.engage()
        for _ in range(20):
            station.advance(0.05)
            assert abs(plant.followers.position_rad - resting_rad)[arm_joints(plant)].max() < 0.02
        assert station.status().arms.state is ArmState.FOLLOW
        assert all(motor.enabled for motor in plant.follower_motors)


@shows_step("Move one joint at a time")
def test_each_joint_moves_alone_and_a_wall_of_the_bounds_stops_the_tool(make, tmp_path):
    start_m = MAKES[make].bodies.embodiment.tools_m(RAISED_RAD[make])[0]
    wall_m = start_m[1] + 0.08
    bounds = f"[bounds_cm]\nx = [-60, 80]\ny = [-80, {100 * wall_m}]\nz = [-60, 80]"
    with following(make, tmp_path, tables=bounds) as (plant, station):
        for at in range(len(plant.follower_motors) // 2 - 1):
            before_rad = plant.followers.position_rad
            lead(plant, station, change_rad := one_joint(plant, at, 0.12), 0.25)
            station.advance(0.15)
            np.testing.assert_allclose(plant.followers.position_rad - before_rad, change_rad, atol=0.05)
        lead(plant, station, 0.7 * one_joint(plant, *SWINGS[make]), 0.8)
        station.advance(0.2)
        assert plant.leaders.pinch(0).position_m[1] > wall_m + 0.05
        assert plant.followers.pinch(0).position_m[1] == pytest.approx(wall_m, abs=0.015)


@shows_step("Move one joint at a time")
def test_an_arm_that_is_led_into_foam_holds_and_stops_pressing(make, tmp_path):
    at, sign = SWINGS[make]
    limits = f"[limits]\njoint_{at + 1} = {{ max_torque_nm = 4 }}"
    with following(make, tmp_path, tables=limits) as (plant, station):
        world, forces_n = plant.followers, []
        foam_m, hand = world.pinch(0).position_m[1] + 0.01, world.model.body(world.robot.hands[0]).id
        for _ in range(round(1.8 / TICK_S)):
            plant.leading_hands.target_rad = plant.leading_hands.target_rad + one_joint(
                plant, at, sign * 0.3 * TICK_S
            )
            tip_m = world.pinch(0).position_m
            forces_n.append(1500 * max(tip_m[1] - foam_m, 0))
            world.data.qfrc_applied[:] = 0
            force_n, torque_nm = np.array([0, -forces_n[-1], 0]), np.zeros(3)
            mujoco.mj_applyFT(
                world.model, world.data, force_n, torque_nm, tip_m, hand, world.data.qfrc_applied
            )
            station.advance(TICK_S)
        assert station.status().arms.state is ArmState.HOLD
        assert max(forces_n) > 5 and forces_n[-1] < max(forces_n) / 3


@shows_step("Raise an arm a hand's width")
def test_a_pulled_leader_cable_holds_both_arms_until_it_is_back_and_they_are_engaged(make, tmp_path):
    with following(make, tmp_path) as (plant, station):
        held_rad, both = plant.followers.position_rad, one_joint(plant, 4, 0.3) + one_joint(plant, -3, 0.3)
        plant.wires["right-leader"].unplug()
        station.advance(0.11)
        lead(plant, station, both, 1.2)
        plant.wires["right-leader"].plug()
        station.advance(0.7)
        assert abs(plant.followers.position_rad - held_rad).max() < 0.02
        station.engage()
        station.wait_for(ArmState.FOLLOW)
        station.advance(0.2)
        np.testing.assert_allclose(plant.followers.position_rad, held_rad + both, atol=0.04)


@shows_step("Park, and see")
def test_parked_arms_are_resting_when_they_switch_off(make, tmp_path):
    with at_rest(make, tmp_path) as (plant, station):
        resting_m = heights_m(plant)
        station.engage()
        station.wait_for(ArmState.FOLLOW)
        lead(plant, station, 0.4 * one_joint(plant, *LIFTS[make]), 0.6)
        assert heights_m(plant)[0] > resting_m[0] + 0.03
        station.park()
        station.advance(0.5)  # At 0.4 rad/s they are half way.
        assert all(motor.enabled for motor in plant.follower_motors)
        assert 0.18 < abs(plant.followers.position_rad[LIFTS[make][0]]) < 0.3
        station.wait_for(ArmState.OFF)
        assert not any(motor.enabled for motor in plant.follower_motors)
        switched_off_m = heights_m(plant)
        station.advance(0.7)
        np.testing.assert_allclose([switched_off_m, heights_m(plant)], [resting_m] * 2, atol=0.01)
