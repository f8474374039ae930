import numpy as np
import pytest

from goodtake.robots.openarm import OPENARM_V2
from goodtake.sim.arms import SimArms
from goodtake.sim.inverse_kinematics import START_RAD, pinch_at
from goodtake.sim.scene import Scene
from goodtake.sim.settings import SimSettings
from goodtake.sim.sim_robot import mujoco
from goodtake.sim.world import PhysicsWorld


def enabled_arms(**settings):
    arms = SimArms(PhysicsWorld(Scene(), SimSettings(**settings), START_RAD), SimSettings(**settings))
    arms.enable()
    return arms


def follow(arms, targets):
    samples = []
    for target in targets:
        arms.command(target)
        arms.tick(target)
        samples.append(arms.read_followers())
    return samples


def test_our_kinematics_agree_with_the_makers_model():
    for pose in np.random.default_rng(0).uniform(OPENARM_V2.lower_rad, OPENARM_V2.upper_rad, (5, 16)):
        world = PhysicsWorld(Scene(), SimSettings(), pose)
        for index, arm in enumerate(OPENARM_V2.arms):
            ours, theirs = pinch_at(world.robot, index, pose[arm.joints]), world.pinch(index)
            np.testing.assert_allclose(ours.position_m, theirs.position_m, atol=1e-6)
            np.testing.assert_allclose(ours.rotation, theirs.rotation, atol=1e-6)


def test_readings_lie_on_the_motors_steps_and_torque_bears_the_arms_weight():
    arms = enabled_arms()
    samples = follow(arms, [START_RAD] * 200)[100:]
    codes = (np.array([sample.position_rad for sample in samples]) + 12.5) / 25 * 65535
    np.testing.assert_allclose(codes, codes.round(), atol=1e-6)
    assert (np.ptp(codes, axis=0) >= 0.99).all()

    model, data = arms.world.model, arms.world.data
    mujoco.mj_forward(model, data)
    upper_arm = model.body("openarm_left_link1").id
    weight_nm = 9.81 * model.body_subtreemass[upper_arm] * data.subtree_com[upper_arm, 0]
    assert -np.mean([sample.torque_nm[0] for sample in samples]) == pytest.approx(weight_nm, abs=0.25)


def test_followers_lag_and_more_so_with_a_longer_delay():
    def lag_ms(**settings):
        sway = 0.15 * (1 - np.cos(np.arange(500) / 200 * 2 * np.pi * 0.6))
        samples = follow(enabled_arms(**settings), START_RAD + np.outer(sway, np.eye(16)[3]))
        elbow = np.array([sample.position_rad[3] for sample in samples]) - START_RAD[3]
        return 5 * np.argmin([np.abs(elbow[ticks:][:400] - sway[:400]).mean() for ticks in range(40)])

    usual_ms = lag_ms()
    assert 20 <= usual_ms <= 60
    assert lag_ms(command_delay_s=0.06) - usual_ms == pytest.approx(50, abs=5)


def test_followers_that_are_off_ignore_commands():
    arms = enabled_arms()
    arms.disable()
    np.testing.assert_allclose(follow(arms, [START_RAD + 0.2] * 50)[-1].position_rad, START_RAD, atol=0.002)
