"""Which episodes may be replayed, and as what targets."""

from dataclasses import replace

import numpy as np
import pytest

from goodtake.base.errors import RefusedError
from goodtake.collect.replay.targets import replay_targets
from goodtake.datasets.formats.registry import open_dataset
from goodtake.episodes.episode import ACTION, STATE, Column, Episode
from goodtake.robots.dk1 import mounted_dk1
from goodtake.robots.known import recognise
from goodtake.robots.openarm import OPENARM_V1, OPENARM_V2
from testbed.toy_rig import waving

TIME_S = np.arange(120) / 30
ACTION_DEG = np.degrees([waving(time_s + 0.1) for time_s in TIME_S])
STATE_DEG = np.degrees([waving(time_s) for time_s in TIME_S])


def imported(state=STATE_DEG, action=ACTION_DEG, time_s=TIME_S):
    """As a reader gives it, with the robot recognised only if that is certain."""
    names, robot_type = OPENARM_V2.lerobot_names, OPENARM_V2.lerobot_type
    columns = {STATE: Column(state, names), ACTION: Column(action, names)}
    robot = recognise(robot_type, names, state)
    return Episode(0, "Wave.", 30, time_s, columns, robot_type=robot_type, embodiment=robot)


def test_an_import_is_replayed_in_radians_and_a_gap_in_its_rows_takes_its_time():
    kept = np.r_[0:60, 63:120]
    targets = replay_targets(imported(STATE_DEG[kept], ACTION_DEG[kept], TIME_S[kept]), OPENARM_V2, "It")
    assert targets.rate_hz == 30
    np.testing.assert_allclose(targets.target_rad, np.radians(ACTION_DEG), atol=0.002)


def changed(values, index, value):
    values = values.copy()
    values[index] = value
    return values


@pytest.mark.parametrize(
    ("episode", "robot", "why"),
    [
        (imported(), mounted_dk1(0.6), "another robot, bi_openarm_follower"),
        (imported(), OPENARM_V1, "another robot, openarm-v2"),
        (replace(imported(), robot_type=None), OPENARM_V2, "which it does not name"),
        (
            imported(*(changed(each, np.s_[:, 7], 0) for each in (STATE_DEG, ACTION_DEG))),
            OPENARM_V2,
            "version",
        ),
        (imported(STATE_DEG / 100, ACTION_DEG / 100), OPENARM_V2, "unit of left_joint_1"),
        (imported(np.radians(STATE_DEG), np.radians(ACTION_DEG)), OPENARM_V2, "left_joint_1 in rad"),
        (imported(action=np.radians(ACTION_DEG)), OPENARM_V2, "not targets|unknown kind"),
        (imported(action=np.gradient(STATE_DEG, axis=0)), OPENARM_V2, "are changes"),
        (imported(action=30 * np.gradient(STATE_DEG, axis=0)), OPENARM_V2, "are velocities"),
        (imported(action=changed(ACTION_DEG, (50, 2), np.nan)), OPENARM_V2, "lacks some of its actions"),
        (imported(action=changed(ACTION_DEG, (50, 3), 200)), OPENARM_V2, "left_joint_4 60° past its range"),
        (imported(time_s=changed(TIME_S, 50, 0)), OPENARM_V2, "do not rise"),
    ],
)
def test_whatever_is_not_surely_this_robots_targets_is_refused(episode, robot, why):
    with pytest.raises(RefusedError, match=why):
        replay_targets(episode, robot, "It")


@pytest.mark.parametrize(
    ("name", "why"), [("cr5-banana-v21", "only joint targets"), ("bi-so101-tape-v21", "another robot")]
)
def test_other_peoples_episodes_are_refused(real_data, name, why):
    with pytest.raises(RefusedError, match=why):
        replay_targets(open_dataset(real_data / name).episode(0), OPENARM_V2, "It")
