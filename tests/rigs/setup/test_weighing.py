"""Weighing a powered leader, judged by MuJoCo's own gravity and by what a hand then carries."""

import numpy as np
import pytest

from goodtake.base.errors import GoodtakeError
from goodtake.rigs.calibration import read_calibration, write_calibration
from goodtake.rigs.setup import weighing
from goodtake.rigs.setup.calibrating import calibrate
from goodtake.rigs.setup.weight_fit import HeldPose, fit_links
from goodtake.robots import openarm
from goodtake.sim.twin.bodies import PlantErrors
from goodtake.sim.twin.makes import OPENARM_TWIN
from goodtake.sim.twin.plant import TwinPlant
from testbed import powered_leaders as twin

HEAVY = PlantErrors(mass_scale=1.15, friction_scale=0.5)
POSE_RAD = twin.both_arms((70, 10, -20, 20, -30, -20, 30))


def test_a_weighed_leader_stays_where_it_is_let_go_and_the_hand_carries_little(tmp_path, monkeypatch):
    plant, rig = twin.unweighed_rig(HEAVY)
    stock = weighing.stock_weights(rig)
    monkeypatch.setattr(weighing, "powered_slots", lambda rig: rig.leader_slots[1:])  # One is slow enough.
    write_calibration(tmp_path, rig.calibration)
    calibrate(rig, tmp_path, twin.Weigher(plant), ["leaders"])
    assert not any(motor.enabled or motor.timeout_s for motor in plant.leader_motors)
    weights = stock | read_calibration(tmp_path).leader_weights
    np.testing.assert_allclose(weights["right-leader"].friction_scales[:7], 0.45, atol=0.1)

    with twin.connected(tmp_path, HEAVY, leader_weights=weights, pose_rad=POSE_RAD) as (plant, station):
        weight_nm = np.linalg.norm(plant.leaders.bias_torque_nm[twin.RIGHT])
        twin.power(plant, station, 2.0)
        assert np.linalg.norm(plant.leading_hands.torque_nm[twin.RIGHT]) < weight_nm / 20
        before_m = twin.hand_points_m(plant)
        twin.let_go(plant, station, 1.0)
        unweighed_m, weighed_m = np.linalg.norm(twin.hand_points_m(plant) - before_m, axis=1)
        assert weighed_m < 0.002 and unweighed_m > 0.1


def test_a_leader_that_is_not_let_go_is_refused_and_switched_off():
    plant, rig = twin.unweighed_rig(HEAVY)
    plant.leading_hands.stiffness_nm_rad *= 10
    with pytest.raises(GoodtakeError, match="Did something hold it"):
        weighing.weigh_leaders(rig, twin.Weigher(plant, lets_go=False))
    assert not any(motor.enabled for motor in plant.leader_motors)


@pytest.mark.parametrize(
    ("wrong_deg", "scale", "words"), [(30, 1, "fit no OpenArm"), (0, 0.05, "not raised")]
)
def test_torques_that_do_not_show_the_weight_are_refused(wrong_deg, scale, words):
    plant, poses = TwinPlant(OPENARM_TWIN, POSE_RAD), []
    for pose_deg in twin.WEIGHING_POSES_DEG:
        twin.put_leaders_at(plant, pose_rad := scale * twin.both_arms(pose_deg))
        read_rad = pose_rad[twin.RIGHT] + np.radians(wrong_deg) * np.eye(7)[0]
        poses.append(HeldPose(read_rad, plant.leaders.bias_torque_nm[twin.RIGHT], np.zeros(7), np.zeros(7)))
    with pytest.raises(GoodtakeError, match=words):
        fit_links(openarm.weight_of(openarm.OPENARM_V2, openarm.OPENARM_V2.arms[1]), poses)
