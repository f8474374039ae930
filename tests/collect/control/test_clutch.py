"""The clutch of leader arms: what its release moves, and when its offset ends."""

import numpy as np
import pytest

from goodtake.base.errors import RefusedError
from goodtake.collect.control.loop import ArmRequest
from goodtake.collect.status import PLANNED_HOLD, ArmState
from testbed import powered_leaders
from testbed.toy_rig import START_RAD
from tests.support.control_bench import Bench, moved


def clutched(leaders_rad):
    bench = Bench().following()
    bench.loop.request(ArmRequest.HOLD, PLANNED_HOLD)
    bench.sweep(leaders_rad, 0.1)
    return bench


def test_a_release_moves_nothing_and_the_followers_then_make_the_leaders_motion():
    bench = clutched(moved(3, 0.4))
    bench.loop.request(ArmRequest.RELEASE_CLUTCH)
    arms = bench.run(0.2)
    assert (arms.state, arms.leader_offset_rad[3]) == (ArmState.FOLLOW, pytest.approx(-0.4))
    assert np.abs(np.array(bench.arms.commands) - START_RAD).max() < 1e-9
    bench.sweep(moved(3, 0.5), 0.1)
    np.testing.assert_allclose(bench.arms.position_rad, moved(3, 0.1))

    bench.loop.request(ArmRequest.HOLD)
    bench.loop.request(ArmRequest.ENGAGE)
    assert bench.run(1.5).leader_offset_rad == ()
    np.testing.assert_allclose(bench.arms.position_rad, moved(3, 0.5))


def test_a_gripper_keeps_its_grip_until_its_trigger_comes_to_it():
    bench = clutched(moved(7, 0.25))
    bench.loop.request(ArmRequest.RELEASE_CLUTCH)
    assert bench.sweep(moved(7, 0.1), 0.2).warnings == ("Work the trigger once, to take over left_gripper.",)
    assert bench.arms.position_rad[7] == START_RAD[7]
    assert bench.sweep(moved(7, -0.3), 0.2).warnings == ()
    bench.sweep(moved(7, 0.25), 0.2)
    assert bench.arms.position_rad[7] == pytest.approx(START_RAD[7] + 0.25)


def test_a_release_is_refused_with_a_leader_too_far_or_silent_or_the_arms_off():
    bench = clutched(moved(3, 0.6))
    with pytest.raises(RefusedError, match="left_joint_4 is 34° from its follower"):
        bench.loop.request(ArmRequest.RELEASE_CLUTCH)
    bench.sweep(START_RAD, 0.1)
    bench.arms.leaders_silent = True
    assert bench.run(0.2).state is ArmState.HOLD
    with pytest.raises(RefusedError, match="eader"):
        bench.loop.request(ArmRequest.RELEASE_CLUTCH)
    with pytest.raises(RefusedError, match="only while the arms hold"):
        Bench().loop.request(ArmRequest.RELEASE_CLUTCH)


def test_a_leader_that_jumps_after_a_release_still_holds_the_arms():
    bench = clutched(moved(3, 0.4))
    bench.loop.request(ArmRequest.RELEASE_CLUTCH)
    bench.run(0.1)
    bench.arms.leaders = moved(3, -0.3)
    assert bench.run(0.05).cause == "leader_jumped"


def test_powered_leaders_with_feedback_are_clutched_without_a_jolt_at_either_end(tmp_path):
    settings = f"{powered_leaders.POWERED}\nforce_feedback = 0.3"
    with powered_leaders.connected(tmp_path, settings=settings) as (plant, station):
        powered_leaders.power(plant, station)
        powered_leaders.follow(plant, station)
        station.advance(0.3)
        station.hold(PLANNED_HOLD)
        held_rad, elbow_rad = plant.followers.position_rad, 0.3 * (np.arange(16) == 3)
        powered_leaders.move_hands(plant, station, plant.leading_hands.target_rad - elbow_rad, 0.6)
        station.advance(0.3)
        station.release_clutch()
        travel_m, _ = powered_leaders.let_go(plant, station, 1.0)
        arms = station.status().arms
        assert (arms.state, arms.leader_offset_rad[3]) == (ArmState.FOLLOW, pytest.approx(0.3, abs=0.03))
        assert travel_m < 0.01 and np.abs(plant.followers.position_rad - held_rad).max() < 0.02
