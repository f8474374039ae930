"""Force and grip feedback on the twins: what the hand feels, when it fades, and what a take keeps of it."""

import numpy as np
import pyarrow.parquet as pq
import pytest

from goodtake.base.errors import RefusedError
from goodtake.campaigns.registration import register
from goodtake.collect.status import ArmState
from goodtake.delivery.delivering import deliver
from goodtake.delivery.order import DeliveryOrder
from goodtake.episodes.episode import Ending
from goodtake.episodes.manifest import read_manifest
from goodtake.episodes.sealed import open_episode
from goodtake.robots.external_torque import ExternalTorqueModel
from goodtake.sim.twin.bodies import PlantErrors
from testbed import powered_leaders as twin
from testbed import twins
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.deliveries import accept
from testbed.toy_rig import PROVENANCE

FEEDBACK = f"{twin.POWERED}\nforce_feedback = 0.5"


def press(plant, station):
    twin.power(plant, station)
    twin.follow(plant, station)
    twin.touch_table(plant, station)
    twin.lower_hand(plant, station, 0.01, 0.2)
    station.advance(0.6)


def felt_nm(plant):
    """The most that a motor of the right leader is told to exert beyond its weight."""
    sent_nm = [motor.command.torque_nm for motor in plant.leader_motors[twin.RIGHT]]
    return np.abs(sent_nm - plant.leaders.bias_torque_nm[twin.RIGHT]).max()


def test_a_press_is_felt_upwards_and_in_proportion_and_nothing_rings_on_bad_buses(tmp_path):
    with twin.connected(tmp_path, PlantErrors(friction_scale=0.7), FEEDBACK) as (plant, station):
        press(plant, station)
        twin.spoil_wires(plant)
        forces_n = []
        for _ in range(3):
            twin.lower_hand(plant, station, 0.008, 0.2)
            station.advance(0.5)
            forces_n.append((twin.table_force_n(plant), twin.felt_force_n(plant)))
        assert 0.3 < np.polyfit(*np.transpose(forces_n), 1)[0] < 0.6 and np.min(forces_n) > 3
        for disturb in (lambda: twin.knock(plant, station), plant.leading_hands.let_go):
            disturb()
            first, _, last = twin.leader_speeds_rad_s(plant, station, 1.5).reshape(3, -1).max(axis=1)
            assert last < first / 5
        assert (station.status().arms.state, station.status().arms.warnings) == (ArmState.FOLLOW, ())


def test_feedback_fades_when_late_or_shaken_and_is_off_under_a_policy(tmp_path):
    with twin.connected(tmp_path, settings=FEEDBACK) as (plant, station):
        press(plant, station)
        assert felt_nm(plant) > 0.5
        plant.leader_motors[8].lose_replies = 12
        station.advance(0.3)
        assert "runs late" in station.status().arms.warnings[0] and felt_nm(plant) < 0.2
        station.advance(2.0)
        assert not station.status().arms.warnings and felt_nm(plant) > 0.5

        pose_rad = plant.leading_hands.target_rad.copy()
        for sign in (1, -1) * 4:
            twin.move_hands(plant, station, pose_rad + sign * 0.1 * np.eye(16)[4], 0.12)
        station.advance(0.2)
        assert "left_joint_5 oscillates" in station.status().arms.warnings[0] and felt_nm(plant) < 0.2

        station.steer(pose_rad)
        station.engage()
        for _ in range(9):
            station.steer(pose_rad)
            station.advance(0.5)
        assert station.status().arms.state is ArmState.FOLLOW
        assert twin.table_force_n(plant) > 10 and felt_nm(plant) < 0.2


def test_powered_leaders_feed_nothing_back_unless_asked_and_their_takes_keep_both_torques(tmp_path):
    with staffed_workspace(tmp_path / "workspace") as workspace:
        add_campaign(workspace)
        with twin.connected(workspace.root) as (plant, station):
            press(plant, station)
            assert twin.table_force_n(plant) > 10 and felt_nm(plant) < 0.2
            station.start_take(PROVENANCE.model_copy(update={"campaign": "cubes"}))
            station.advance(0.3)
            folder = station.stop_take(Ending.COMPLETE)
            motors_nm = [motor.torque_nm for motor in plant.leader_motors]
        episode, manifest = open_episode(folder), read_manifest(folder)
        log = episode.capture.joints
        np.testing.assert_allclose(log.leader_torque_nm[-1], motors_nm, atol=0.05)
        again_nm = ExternalTorqueModel(episode.embodiment).estimate_nm(log.position_rad, log.torque_nm)
        np.testing.assert_allclose(log.external_torque_nm, again_nm, atol=1e-4)
        assert manifest.format_version == 3

        with workspace.writing() as tx:
            key = register(tx, manifest).id
        accept(workspace, [key])
        order = DeliveryOrder(campaigns=("cubes",), extras=("leader-torque", "joint-log"))
        delivery = deliver(workspace, order, tmp_path / "out").path
    for file, column in (
        ("data/*/*.parquet", "signal.leader_torque"),
        ("joints.parquet", "leader_torque_nm"),
    ):
        values = pq.read_table(next(delivery.rglob(file)))[column].to_pylist()
        np.testing.assert_allclose(values[-1], motors_nm, atol=0.05)


def test_a_take_with_limp_leaders_keeps_the_first_format(tmp_path):
    from goodtake.datasets.reshaping.signals import leader_torque

    with twins.following("dk1", tmp_path) as (plant, station):
        station.start_take(PROVENANCE)
        station.advance(0.1)
        folder = station.stop_take(Ending.COMPLETE)
    assert read_manifest(folder).format_version == 1 and plant.leader_servos[6].most_current_ma == 100
    with pytest.raises(RefusedError, match="powered leaders or grip feedback"):
        leader_torque(open_episode(folder), None)


def test_the_dk1s_trigger_stiffens_while_its_gripper_squeezes(tmp_path):
    with twins.following("dk1", tmp_path, settings="grip_feedback = 1") as (plant, station):
        left, right = plant.leader_servos[6], plant.leader_servos[13]
        station.advance(1.0)
        assert right.most_current_ma <= 115
        light_nm = plant.leading_hands.torque_nm[13]
        plant.supporting_hands.hold_at(plant.followers.position_rad[13:], slice(13, 14))  # An object.
        twins.lead(plant, station, 1.5 * np.eye(14)[13], 0.3)
        station.advance(0.8)
        assert left.most_current_ma <= 115 and 280 <= right.most_current_ma <= 300
        assert plant.leading_hands.torque_nm[13] > 2 * light_nm > 0
        station.hold()
        station.advance(0.6)
        assert right.most_current_ma == 100
