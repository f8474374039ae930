"""The followers' control on the twins, whose masses are 15% off the model's and whose friction is 50% off."""

from dataclasses import replace

import numpy as np
import pytest

from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.rigs.followers.squeezing import GripSqueeze
from goodtake.rigs.stop_reasons import StopCause
from goodtake.robots.inverse_kinematics import Pose
from goodtake.sim.inverse_kinematics import pointing
from goodtake.sim.settings import TABLE_Z_M
from goodtake.sim.twin.plant import TwinPlant
from testbed.follower_trials import (
    HEAVY,
    IMPEDANCE,
    LIGHT,
    lead_gripper_to,
    lead_hands_to,
    lifted_sheet_m,
    swing_into_post,
)
from testbed.stepped_twin import SteppedTwin
from testbed.twins import MAKES, RAISED_RAD, following, heights_m, lead

on_both = pytest.mark.parametrize("make", MAKES)


def arms_touch(world):
    sides = [
        {
            side
            for side in ("left", "right")
            for geom in pair
            if side in world.model.body(world.model.geom_bodyid[geom]).name
        }
        for pair in world.data.contact.geom
    ]
    return any(len(each) == 2 for each in sides)


@pytest.mark.parametrize("errors", [HEAVY, LIGHT])
@on_both
def test_the_gripper_lifts_a_sheet_of_one_millimetre(make, errors, tmp_path):
    assert lifted_sheet_m(make, errors, tmp_path) > 0.045


def test_an_openarm_that_aims_only_at_closed_leaves_the_sheet(tmp_path, monkeypatch):
    monkeypatch.setattr(GripSqueeze, "share", lambda *_: 0.0)
    assert lifted_sheet_m("openarm", HEAVY, tmp_path) < 0.01


def test_the_squeeze_is_the_set_torque_and_waits_for_a_gripper_that_was_found_closed(tmp_path):
    with following("openarm", tmp_path, settings="grip_nm = 1.2") as (plant, station):
        lead_gripper_to(plant, station, 0)
        plant.leading_hands.target_rad[7] -= 0.1
        station.advance(0.3)
        assert plant.follower_motors[7].torque_nm == pytest.approx(-1.2, abs=0.05)
        plant.supporting_hands.hold_at(plant.followers.position_rad)
        station.release()
        station.advance(0.2)
        station.engage()
        station.advance(0.5)
        assert plant.follower_motors[7].enabled and abs(plant.follower_motors[7].torque_nm) < 0.2


@pytest.mark.parametrize("errors", [HEAVY, LIGHT])
def test_a_dk1_under_impedance_control_holds_its_weight_and_follows(errors, tmp_path):
    with following("dk1", tmp_path, errors, IMPEDANCE) as (plant, station):
        lead(plant, station, [0.3, 0.5, 0.4, -0.3, 0.3, 0.5, 0] * 2, 1)
        station.advance(0.5)
        assert station.status().arms.state is ArmState.FOLLOW
        apart_m = [
            plant.followers.pinch(arm).position_m - plant.leaders.pinch(arm).position_m for arm in (0, 1)
        ]
        assert np.linalg.norm(apart_m, axis=1).max() < 0.02


@pytest.mark.parametrize(("errors", "seconds"), [(HEAVY, 2), (LIGHT, 0.6)])
def test_a_blocked_dk1_stays_under_its_torque_limits_and_holds(errors, seconds, tmp_path):
    share, arms, push_nm = swing_into_post(IMPEDANCE, errors, seconds, tmp_path)
    assert 0.85 < share < 1 and push_nm < 3
    assert (arms.state, arms.cause) == (ArmState.HOLD, StopCause.SUSTAINED_TORQUE)


def test_under_position_control_it_goes_far_beyond_them(tmp_path):
    assert swing_into_post("", HEAVY, 2, tmp_path)[0] > 2


def test_a_torque_limit_below_its_own_weight_does_not_drop_a_dk1(tmp_path):
    with following("dk1", tmp_path, HEAVY, IMPEDANCE) as (plant, _):
        raised_m = heights_m(plant)
    limits = "[limits]\njoint_3 = { max_torque_nm = 2 }"
    with following("dk1", tmp_path, HEAVY, IMPEDANCE, limits) as (plant, station):
        station.advance(1.5)
        assert station.status().arms.cause is StopCause.SUSTAINED_TORQUE
        assert (heights_m(plant) > raised_m - 0.04).all()


def swing_left_into_right(make, root, settings=""):
    """Return whether they touched, how far the right hand moved, and the operator's warnings."""
    with following(make, root, HEAVY, settings) as (plant, station):
        middle = Pose(np.array([0.28, -0.04, TABLE_Z_M + 0.13]), pointing(0.3))
        for gripper in (arm.gripper for arm in plant.followers.robot.embodiment.arms):
            plant.leading_hands.target_rad[gripper] = plant.followers.robot.embodiment.joints[
                gripper
            ].closed_rad
        lead_hands_to(plant, station, {1: middle}, 1)
        station.advance(0.3)
        right_m, touched = plant.followers.pinch(1).position_m, False
        for y_m in (0.12, 0.06, 0.03, 0.0, -0.03, -0.06, -0.08):
            lead_hands_to(
                plant,
                station,
                {0: Pose(np.array([0.28, y_m, TABLE_Z_M + 0.13]), pointing(0.0))},
                0.6 if y_m == 0.12 else 0.15,
            )
            touched |= arms_touch(plant.followers)
        pushed_m = np.linalg.norm(plant.followers.pinch(1).position_m - right_m)
        return touched, pushed_m, " ".join(station.status().arms.warnings)


@on_both
def test_one_arm_stops_short_of_the_other_and_does_not_push_it(make, tmp_path):
    touched, pushed_m, warnings = swing_left_into_right(make, tmp_path)
    assert not touched and pushed_m < 0.002 and "the arms would touch each other" in warnings
    assert swing_left_into_right(make, tmp_path, "let_arms_touch = true")[0]


def test_a_dk1s_wrist_stays_above_the_table_although_its_fingertips_would_allow_it_lower(tmp_path):
    with following("dk1", tmp_path, HEAVY) as (plant, station):
        for pose_rad, seconds in (
            ([0, 2.2, 1.7, 1.5], 1.4),
            ([0, 2.85, 1.9, 1.5], 0.8),
        ):  # The fingers point up.
            lead(plant, station, np.pad(pose_rad - plant.leading_hands.target_rad[:4], (0, 10)), seconds)
        station.advance(0.2)
        wrist_m = [
            world.data.body("dk1_left_link4").xpos[2] - TABLE_Z_M
            for world in (plant.leaders, plant.followers)
        ]
        assert wrist_m[0] < 0.015 and wrist_m[1] == pytest.approx(0.03, abs=0.005)
        assert "elbow or wrist would touch the table" in " ".join(station.status().arms.warnings)


def test_parking_stops_before_the_arms_meet(tmp_path):
    plant = TwinPlant(MAKES["dk1"], RAISED_RAD["dk1"])
    plant.supporting_hands.hold_at(RAISED_RAD["dk1"])
    rig = SteppedTwin(plant)
    rig.info = replace(
        rig.info, rest_rad=tuple(np.radians([-85, 110, 70, 0, 0, 0, 0, 25, 57, 57, -29, 0, 0, 0]))
    )
    with open_station(rig, tmp_path) as station:
        station.engage()
        plant.supporting_hands.let_go()
        station.park()
        station.advance(3.8)
        arms = station.status().arms
        assert arms.state is ArmState.HOLD and "would touch each other on their way" in arms.reason
        assert not arms_touch(plant.followers) and plant.followers.position_rad[0] < -0.3
