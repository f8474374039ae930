"""Limits that come from the robot, the task and the recorder's log."""

from dataclasses import replace

import numpy as np
import pytest

from goodtake.episodes.capture import Capture, FrameLog, JointLog, RigEvent
from goodtake.episodes.episode import ACTION, STATE, Column, Episode
from goodtake.qa.checks.signals import TaskLimits
from goodtake.robots.embodiment import Embodiment, Joint
from goodtake.robots.kinematics import Box
from goodtake.robots.openarm import OPENARM_V2
from testbed.checking import faults_in, judged, reaching

ROWS = 210
TIME_S = np.arange(ROWS) / 30
BULGE = np.exp(-(((TIME_S - 3.5) / 1.0) ** 2))


def sound_rad():
    return 0.1 * reaching(0, joints=16)[:ROWS] + [
        0,
        -0.3,
        0,
        1.3,
        0,
        0,
        0,
        0.5,
        0,
        0.3,
        0,
        1.3,
        0,
        0,
        0,
        -0.5,
    ]


def take(position_rad, leader_rad=None, events=(), repeated=None, late_ns=0):
    row_ns = (TIME_S * 1e9).astype(np.int64)
    leader_rad = position_rad if leader_rad is None else leader_rad
    velocity_rad_s, no_torque_nm = np.gradient(position_rad, TIME_S, axis=0), position_rad * np.nan
    measured_ns = np.broadcast_to(row_ns[:, None], position_rad.shape)
    joints = JointLog(row_ns, measured_ns, leader_rad, *[position_rad] * 2, velocity_rad_s, no_torque_nm)
    frames = FrameLog(
        row_ns + late_ns, row_ns, np.arange(ROWS), np.zeros(ROWS, bool) if repeated is None else repeated
    )
    column = Column(OPENARM_V2.to_lerobot(position_rad), OPENARM_V2.lerobot_names)
    episode = Episode(0, "Lift it.", 30.0, TIME_S, {STATE: column, ACTION: column}, embodiment=OPENARM_V2)
    return replace(episode, capture=Capture(30.0, row_ns, 0, joints, {"head": frames}, events))


def moved(joint, by_rad):
    position = sound_rad()
    position[:, joint] += by_rad
    return position


def test_a_sound_take_passes_with_every_model_check_run():
    result = judged(take(sound_rad()), task=TaskLimits((5, 10)))
    assert result.verdict == "pass"
    assert not {"velocity", "joint_limits", "workspace_bounds", "arm_clearance", "episode_length"} & set(
        result.not_run
    )


def test_velocity_is_held_to_the_robots_limit():
    lunge = 1.5 * np.clip((TIME_S - 3) / 0.3, 0, 1)
    finding = faults_in(judged(take(moved(8, lunge))))["velocity"]
    assert (finding.value, finding.limit) == (pytest.approx(5, abs=0.3), pytest.approx(3.3))
    assert "right_joint_1" in finding.message
    assert 2.9 < finding.start_s < finding.end_s < 3.4


def test_a_sharp_reversal_within_the_speed_limit_is_an_acceleration():
    zigzag = 2.9 * np.clip(0.3 - abs(TIME_S - 3), 0, None)
    assert list(faults_in(judged(take(moved(8, zigzag))))) == ["acceleration"]


def test_an_operator_who_outruns_the_capped_follower_shows_in_the_leader():
    episode = take(sound_rad(), leader_rad=moved(8, 1.5 * np.clip((TIME_S - 3) / 0.3, 0, 1)))
    assert faults_in(judged(episode))["velocity"].stream == "leader"


def test_a_joint_past_its_limit_is_named():
    position = moved(5, BULGE)
    finding = faults_in(judged(take(position)))["joint_limits"]
    assert "left_joint_6" in finding.message
    assert finding.value == pytest.approx(np.degrees(position[:, 5].max()) - 45, abs=0.1)


def test_the_tasks_bounds_replace_the_robots():
    position = sound_rad()
    furthest_m = OPENARM_V2.tools_m(position)[..., 0].max()
    narrow = TaskLimits(bounds=Box((-1, -1, -1), (furthest_m - 0.1, 1, 1)))
    assert faults_in(judged(take(position), task=narrow))["workspace_bounds"].value == pytest.approx(
        10, abs=0.1
    )


def test_crossed_arms_have_no_clearance():
    position = sound_rad()
    position[:, [1, 2, 9, 10]] += np.outer(BULGE, [0.4, 1.2, -0.4, -1.2])
    assert "arm_clearance" in faults_in(judged(take(position)))


@pytest.mark.parametrize(("length_s", "words"), [((9, 20), "too short"), ((2, 5), "too long")])
def test_length_is_held_to_the_tasks_range(length_s, words):
    assert words in faults_in(judged(take(sound_rad()), task=TaskLimits(length_s)))["episode_length"].message


def test_a_20_hz_camera_set_to_30_is_flagged():
    finding = faults_in(judged(take(sound_rad(), repeated=np.arange(ROWS) % 3 == 2)))["frame_rate"]
    assert (finding.stream, finding.value, finding.limit) == ("head", pytest.approx(20), 30)


@pytest.mark.parametrize(
    ("kind", "seconds", "verdict"),
    [("camera_stall", 0.5, "flag"), ("camera_stall", 0.1, "pass"), ("fault", 0, "flag")],
)
def test_trouble_on_the_rig_flags_the_take(kind, seconds, verdict):
    event = RigEvent(kind, "head", 2.0, 2.0 + seconds, "Something went wrong.")
    assert judged(take(sound_rad(), events=(event,))).verdict == verdict


def test_a_camera_out_of_step_is_skewed():
    assert "50 ms" in faults_in(judged(take(sound_rad(), late_ns=50_000_000)))["camera_skew"].message


def test_joint_7_of_a_known_arm_is_not_taken_for_a_gripper():
    """A gripper may shake and is let off. Joint 7 was, since it is the last of seven dimensions."""
    robot = Embodiment("arm", "arm", tuple(Joint(f"joint_{n}", -3, 3, 30, 1) for n in range(1, 8)))
    position = reaching(0, joints=7)[:ROWS]
    position[:, 6] += 0.05 * np.sin(2 * np.pi * 9 * TIME_S)
    column = Column(position, robot.lerobot_names)
    result = judged(Episode(0, "Wipe it.", 30.0, TIME_S, {STATE: column, ACTION: column}, embodiment=robot))
    assert faults_in(result)["tremor"].message.startswith("joint_7 shakes")
    assert "gripper_chatter" in result.not_run
