"""Inverse and forward kinematics of a simulated arm's grasp point, for the scripted operator."""

from math import cos, sin

import numpy as np

from goodtake.robots.inverse_kinematics import HandFrame, IkSolver, Pose
from goodtake.robots.kinematics import Floats
from goodtake.sim.sim_robot import SimRobot
from goodtake.sim.solids import about_z

MIRROR = np.array([-1, -1, -1, 1, -1, -1, -1, -1])
"""The signs that turn an OpenArm's left angles, gripper last, into the right arm's."""
_LEFT_START_RAD = np.array([0.42, -0.52, -0.3, 1.95, -0.3, -0.5, -0.45, 0.3])
START_RAD = np.concatenate([_LEFT_START_RAD, _LEFT_START_RAD * MIRROR])
"""An OpenArm's start pose, with both hands raised beside the work and the grippers half open."""
TILT_RAD = 0.62
"""How far from straight down a hand points when it grasps."""

_LIMIT_MARGIN_RAD = 0.04
_TURN_WEIGHTS_M = np.array([0.2, 0.04, 0.2])
"""The weights of orientation errors about the hand's axes. The fingers close along y, which matters least."""
_POSTURE_WEIGHT_M = 0.012
_MAX_ITERATIONS = 40


def pointing(yaw_rad: float, tilt_rad: float = TILT_RAD) -> Floats:
    """Return the rotation of a hand that points down and towards `yaw_rad`, its fingers closing level."""
    tilt = np.array([[cos(tilt_rad), 0, -sin(tilt_rad)], [0, 1, 0], [sin(tilt_rad), 0, cos(tilt_rad)]])
    return np.asarray(about_z(yaw_rad) @ tilt)


def pinch_at(robot: SimRobot, arm: int, position_rad: Floats) -> Pose:
    """Return the pose of the point between the fingertips, by forward kinematics."""
    return _pinch_frame(robot, arm).pose(position_rad)


def _pinch_frame(robot: SimRobot, arm: int) -> HandFrame:
    return HandFrame(robot.embodiment.arms[arm].chain, robot.hand_rotation, robot.pinch_m, robot.origin_m)


def solve(robot: SimRobot, arm: int, goal: Pose, from_rad: Floats, posture_rad: Floats) -> Floats:
    """Return the joint angles, within limits, that come nearest to `goal` and otherwise to `posture_rad`."""
    joints = robot.embodiment.arms[arm].joints
    low, high = (
        robot.embodiment.lower_rad[joints] + _LIMIT_MARGIN_RAD,
        robot.embodiment.upper_rad[joints] - _LIMIT_MARGIN_RAD,
    )
    low[robot.elbow[0]] = robot.elbow[1]
    solver = IkSolver(_pinch_frame(robot, arm), low, high, _TURN_WEIGHTS_M, _POSTURE_WEIGHT_M)
    return solver.solve(goal, from_rad, posture_rad, _MAX_ITERATIONS)
