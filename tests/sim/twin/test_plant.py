"""The twins' bodies and motors, driven by the real drivers and judged by where the bodies end up."""

import numpy as np
import pytest

from goodtake.base.errors import GoodtakeError
from goodtake.collect.status import ArmState
from goodtake.robots.conventions import conventions_of
from goodtake.sim.emulators.damiao_motor import LOST_COMMUNICATION
from goodtake.sim.settings import TABLE_Z_M
from goodtake.sim.twin.bodies import PlantErrors
from goodtake.sim.twin.plant import TwinPlant
from goodtake.sim.twin.stepped import SteppedWiring
from testbed.twins import MAKES, RAISED_RAD, following, heights_m, lead

on_both = pytest.mark.parametrize("make", MAKES)


@on_both
def test_the_bodies_have_the_models_kinematics_and_weight_times_the_error(make):
    robot = MAKES[make].bodies
    pose_rad = RAISED_RAD[make] + np.random.default_rng(0).uniform(-0.2, 0.2, len(robot.joints))
    world = TwinPlant(MAKES[make], pose_rad, PlantErrors(mass_scale=1.15)).followers
    for index, each in enumerate(conventions_of(robot.embodiment)):
        angles_rad = pose_rad[each.arm.joints]
        tool_m = each.arm.chain.points_m(angles_rad)[-1] + robot.origin_m
        assert np.linalg.norm(world.pinch(index).position_m - tool_m) < 0.016
        expected_nm = 1.15 * each.gravity.holding_torque_nm(angles_rad)
        np.testing.assert_allclose(world.bias_torque_nm[each.arm.joints], expected_nm, atol=0.06)


@on_both
def test_followers_follow_the_hands_and_fall_when_their_motors_time_out(make, tmp_path):
    with following(make, tmp_path) as (plant, station):
        lead(plant, station, 0.15 * np.sign(RAISED_RAD[make]), 0.6)
        station.advance(0.3)
        assert abs(plant.leaders.position_rad - RAISED_RAD[make]).max() > 0.14
        np.testing.assert_allclose(plant.followers.position_rad, plant.leaders.position_rad, atol=0.03)
        raised_m = heights_m(plant)
        plant.advance(0.9)  # The control loop sends nothing meanwhile.
        np.testing.assert_allclose(heights_m(plant), raised_m, atol=0.005)
        plant.advance(1.5)
        assert {motor.status for motor in plant.follower_motors} == {LOST_COMMUNICATION}
        assert (heights_m(plant) < TABLE_Z_M + 0.05).all() and (raised_m > TABLE_Z_M + 0.15).all()


def test_a_gripper_that_is_held_open_pushes_with_its_set_torque_and_no_more(tmp_path):
    with following("dk1", tmp_path, settings="grip_nm = 0.6") as (plant, station):
        plant.supporting_hands.is_holding[6] = True
        lead(plant, station, np.eye(14)[6] * 3, 0.4)
        station.advance(0.3)
        assert plant.followers.position_rad[6] < 1.3
        assert plant.follower_motors[6].torque_nm == pytest.approx(-0.6, abs=0.01)


def test_friction_holds_a_joint_against_a_smaller_torque_only():
    def turned_rad(torque_nm):
        plant = TwinPlant(MAKES["openarm"], np.zeros(16))
        plant.leading_hands.let_go()
        plant.leaders.data.qfrc_applied[2] = torque_nm  # About the hanging arm's own axis.
        plant.advance(1)
        return plant.leaders.position_rad[2]

    assert turned_rad(0.3) < 0.002 < 0.05 < turned_rad(0.5)


def test_a_slow_and_lossy_bus_loses_replies_and_the_arms_still_follow(tmp_path):
    with following("openarm", tmp_path) as (plant, station):
        for wire in plant.wires.values():
            wire.delay_s, wire.loss_share = 0.01, 0.05
        lead(plant, station, 0.1 * np.sign(RAISED_RAD["openarm"]), 1)
        arms = station.status().arms
        assert arms.state is ArmState.FOLLOW and 200 < arms.lost_replies < 450
        np.testing.assert_allclose(plant.followers.position_rad, plant.leaders.position_rad, atol=0.04)


def test_a_twins_wiring_leads_to_nothing_but_its_own_wires():
    wiring = SteppedWiring(TwinPlant(MAKES["dk1"], np.zeros(14)))
    with pytest.raises(OSError, match="no such bus"):
        wiring.open_can_bus("can0", "socketcan")
    with pytest.raises(GoodtakeError, match="no serial port"):
        wiring.serial_port("/dev/ttyACM0", 921_600)
