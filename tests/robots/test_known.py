import numpy as np
import pytest

from goodtake.robots.dk1 import DK1
from goodtake.robots.known import recognise
from goodtake.robots.openarm import OPENARM, OPENARM_V1, OPENARM_V2


def take(embodiment):
    """Each joint sweeps the middle of its range, in LeRobot's units."""
    share = np.linspace(0.2, 0.8, 100)[:, None]
    return embodiment.to_lerobot(embodiment.lower_rad + share * (embodiment.upper_rad - embodiment.lower_rad))


def named_as(embodiment, state):
    return recognise(embodiment.lerobot_type, embodiment.lerobot_names, state)


@pytest.mark.parametrize("embodiment", [OPENARM_V1, OPENARM_V2, DK1], ids=lambda e: e.name)
def test_a_robot_is_recognised_in_spite_of_spikes_and_nan(embodiment):
    state = take(embodiment)
    state[10], state[20], state[30, 3] = 9999, -9999, np.nan
    assert named_as(embodiment, state) is embodiment


def test_an_openarm_whose_left_gripper_never_opens_has_joints_but_no_kinematics():
    state = take(OPENARM_V2)
    state[:, 7] = -2
    assert named_as(OPENARM_V2, state) is OPENARM
    assert not OPENARM.arms


def test_the_same_names_in_other_units_are_no_known_robot():
    assert named_as(OPENARM_V2, np.radians(take(OPENARM_V2))) is None
    assert named_as(OPENARM_V2, take(OPENARM_V2) + 2048) is None
    assert named_as(DK1, np.degrees(take(DK1))) is None
    percent = take(DK1)
    percent[:, [6, 13]] *= 100
    assert named_as(DK1, percent) is None


def test_another_type_or_order_of_joints_is_no_known_robot():
    names, state = OPENARM_V2.lerobot_names, take(OPENARM_V2)
    assert recognise("so101_follower", names, state) is None
    assert recognise("bi_openarm_follower", names[8:] + names[:8], state) is None
    assert recognise("bi_openarm_follower", None, state) is None


@pytest.mark.parametrize(
    "state", [np.empty((0, 16)), np.full((5, 16), np.nan), np.ones((5, 48)), np.ones(16)]
)
def test_values_that_show_nothing_are_no_known_robot(state):
    assert named_as(OPENARM_V2, state) is None
