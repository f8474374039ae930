"""The keyboard moves a tool by exact steps, and nothing that is stale or impossible moves it."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.rigs.leaders.jog.interface import KeyAction
from goodtake.rigs.leaders.jog.settings import KeyboardSettings
from goodtake.sim.rig import SimRig
from goodtake.sim.settings import TABLE_Z_M
from testbed.jogging import DIRECTIONS, commanded_tools_m, jogged_twin, tap_keys


@pytest.fixture
def sim(tmp_path):
    rig = SimRig(cameras=False, other_leader=KeyboardSettings())
    with open_station(rig, tmp_path) as station:
        station.advance(0.02)
        station.engage()
        station.wait_for(ArmState.FOLLOW)
        yield rig, station


def hold_key(station, action, seconds):
    for _ in range(round(seconds * 30)):
        station.press_key(action)
        station.advance(1 / 30)


def hands_m(rig):
    return np.array([hand.position_m for hand in rig.sketch().hands])


def test_each_press_is_a_centimetre_in_the_physics_and_the_other_arm_stays(sim):
    rig, station = sim
    for action, direction in DIRECTIONS.items():
        before = hands_m(rig)
        tap_keys(station, action, 3)
        station.advance(0.3)
        np.testing.assert_allclose(
            hands_m(rig) - before, [np.multiply(direction, 0.03), (0, 0, 0)], atol=0.002
        )
    for action in (KeyAction.NEXT_ARM, KeyAction.FINE):
        station.press_key(action)
    before = hands_m(rig)
    tap_keys(station, KeyAction.UP, 5)
    np.testing.assert_allclose(hands_m(rig) - before, [(0, 0, 0), (0, 0, 0.01)], atol=0.001)


@pytest.mark.parametrize("make", ["openarm", "dk1"])
def test_the_hand_turns_tilts_and_rolls_about_its_tool(make, tmp_path):
    with jogged_twin(make, tmp_path, "keyboard") as (twin, station):
        for action in (KeyAction.TURN_LEFT, KeyAction.TILT_UP, KeyAction.ROLL_RIGHT):
            before, tool_m = twin.plant.followers.pinch(0).rotation, commanded_tools_m(station)
            tap_keys(station, action, 3)
            station.advance(0.3)
            turn = Rotation.from_matrix(twin.plant.followers.pinch(0).rotation @ before.T).as_rotvec(
                degrees=True
            )
            # The fingers point along the hand's -z, and close along its y, which is to the left.
            axis = {"turn_left": (0, 0, 1), "tilt_up": -before[:, 1], "roll_right": -before[:, 2]}[action]
            assert turn @ axis == pytest.approx(15, abs=3)
            np.testing.assert_allclose(commanded_tools_m(station), tool_m, atol=0.002)


def test_a_held_key_runs_on_little_and_a_delayed_burst_no_further(sim):
    _, station = sim
    start_m = commanded_tools_m(station)[0]
    hold_key(station, KeyAction.RIGHT, 0.8)
    released_m = commanded_tools_m(station)[0]
    station.advance(1)
    stopped_m = commanded_tools_m(station)[0]
    assert 0.08 < start_m[1] - released_m[1] < 0.15 * 0.8 and 0 < released_m[1] - stopped_m[1] < 0.025
    for _ in range(200):
        station.press_key(KeyAction.LEFT)
    station.advance(1)
    assert 0.02 < commanded_tools_m(station)[0, 1] - stopped_m[1] < 0.025


def test_nothing_that_is_pressed_before_or_during_a_hold_moves_the_arms_after_it(sim):
    rig, station = sim
    hold_key(station, KeyAction.UP, 0.3)
    station.hold()
    for action in (KeyAction.FORWARD, KeyAction.GRIP):
        tap_keys(station, action, 1)
    held_rad = np.array(station.status().arms.held_rad)
    station.engage()
    station.advance(1)
    assert station.status().arms.state is ArmState.FOLLOW
    np.testing.assert_allclose(rig.arms().target_rad, held_rad, atol=1e-9)


def test_the_tool_stops_above_the_table_without_sliding_and_leaves_it_at_the_first_press(sim):
    rig, station = sim
    start_m = commanded_tools_m(station)[0]
    hold_key(station, KeyAction.DOWN, 2.5)
    low_m = commanded_tools_m(station)[0]
    np.testing.assert_allclose(low_m[:2], start_m[:2], atol=0.003)
    assert 0.02 < hands_m(rig)[0, 2] - TABLE_Z_M < 0.035 and station.contacts()[0].force_n == 0
    station.advance(0.2)
    tap_keys(station, KeyAction.UP, 1)
    assert commanded_tools_m(station)[0, 2] - low_m[2] == pytest.approx(0.01, abs=0.002)


def test_a_turned_hand_that_has_crossed_the_middle_goes_down_with_its_shoulder_at_a_limit(sim):
    _, station = sim
    start_m, robot = commanded_tools_m(station)[0], station.info.embodiment
    for action, count in (("turn_left", 8), ("forward", 8), ("down", 8), ("right", 27), ("down", 5)):
        tap_keys(station, KeyAction(action), count)
    station.advance(0.3)
    assert robot.upper_rad[1] - station.status().arms.leader_rad[1] < 0.03
    np.testing.assert_allclose(commanded_tools_m(station)[0] - start_m, (0.08, -0.27, -0.13), atol=0.005)


def test_a_solve_that_fails_at_the_edge_of_reach_holds_the_arm_and_says_so(sim):
    _, station = sim
    hold_key(station, KeyAction.FORWARD, 3.5)
    arms = station.status().arms
    assert arms.warnings == ("The left hand cannot go further that way.",)
    hold_key(station, KeyAction.FORWARD, 0.5)
    robot, edge_m = station.info.embodiment, commanded_tools_m(station)[0]
    np.testing.assert_allclose(edge_m, robot.tools_m(np.array(arms.leader_rad))[0], atol=0.002)
    assert np.all((robot.lower_rad <= arms.leader_rad) & (arms.leader_rad <= robot.upper_rad))
    tap_keys(station, KeyAction.BACK, 8)
    assert edge_m[0] - commanded_tools_m(station)[0, 0] > 0.06
