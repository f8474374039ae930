"""Inverse and forward kinematics of a simulated arm's grasp point, for the scripted operator."""

from dataclasses import dataclass
from math import cos, sin

import cv2
import numpy as np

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
_CONVERGED_STEP_RAD = 0.003


@dataclass(frozen=True)
class Pose:
    """A position and a rotation matrix, in the rig's frame."""

    position_m: Floats
    rotation: Floats

    def shifted(self, by_m: Floats | tuple[float, float, float]) -> "Pose":
        return Pose(self.position_m + by_m, self.rotation)

    def carried(self, start: "Pose", end: "Pose") -> "Pose":
        """Return where this pose goes if it is fixed to something that moves from `start` to `end`."""
        turn = end.rotation @ start.rotation.T
        return Pose(end.position_m + turn @ (self.position_m - start.position_m), turn @ self.rotation)

    @property
    def yaw_rad(self) -> float:
        """The angle of the pose's y axis from the rig's, which a hand's tilt does not change."""
        return float(np.arctan2(-self.rotation[0, 1], self.rotation[1, 1]))


def pointing(yaw_rad: float, tilt_rad: float = TILT_RAD) -> Floats:
    """Return the rotation of a hand that points down and towards `yaw_rad`, its fingers closing level."""
    tilt = np.array([[cos(tilt_rad), 0, -sin(tilt_rad)], [0, 1, 0], [sin(tilt_rad), 0, cos(tilt_rad)]])
    return np.asarray(about_z(yaw_rad) @ tilt)


def pinch_at(robot: SimRobot, arm: int, position_rad: Floats) -> Pose:
    """Return the pose of the point between the fingertips, by forward kinematics."""
    return _pinch(robot, *robot.embodiment.arms[arm].chain.frames(position_rad))


def _pinch(robot: SimRobot, origins_m: Floats, turns: Floats) -> Pose:
    rotation = turns[-1] @ robot.hand_rotation
    return Pose(origins_m[-2] + rotation @ robot.pinch_m + robot.origin_m, rotation)


def solve(robot: SimRobot, arm: int, goal: Pose, from_rad: Floats, posture_rad: Floats) -> Floats:
    """Return the joint angles, within limits, that come nearest to `goal` and otherwise to
    `posture_rad`.

    Levenberg-Marquardt, written out because an operator asks some forty times a take and SciPy's bounded
    solver would cost more than the physics.
    """
    joints = robot.embodiment.arms[arm].joints
    low, high = (
        robot.embodiment.lower_rad[joints] + _LIMIT_MARGIN_RAD,
        robot.embodiment.upper_rad[joints] - _LIMIT_MARGIN_RAD,
    )
    low[robot.elbow[0]] = robot.elbow[1]
    angles, damping = np.clip(from_rad, low, high), 1e-3
    error, jacobian = _linearised(robot, arm, goal, angles, posture_rad)
    for _ in range(_MAX_ITERATIONS):
        pull = jacobian.T @ error
        free = jacobian * ~(((angles <= low) & (pull < 0)) | ((angles >= high) & (pull > 0)))
        step = np.linalg.solve(free.T @ free + damping * np.eye(len(angles)), free.T @ error)
        tried = np.clip(angles + step, low, high)
        new_error, new_jacobian = _linearised(robot, arm, goal, tried, posture_rad)
        if new_error @ new_error < error @ error:
            angles, error, jacobian, damping = tried, new_error, new_jacobian, damping / 3
        else:
            damping = damping * 6 + 1e-4
        if np.abs(step).max() < _CONVERGED_STEP_RAD:
            break
    return angles


def _linearised(
    robot: SimRobot, arm: int, goal: Pose, angles: Floats, posture_rad: Floats
) -> tuple[Floats, Floats]:
    """Return the weighted errors of position, orientation and posture, and their Jacobian."""
    chain = robot.embodiment.arms[arm].chain
    origins, turns = chain.frames(angles)
    pinch, axes = _pinch(robot, origins, turns), (turns @ np.array(chain.axes)[..., None])[..., 0].T
    swept = chain.jacobian(origins, turns, pinch.position_m - robot.origin_m)
    weighted = _TURN_WEIGHTS_M[:, None] * goal.rotation.T
    turn = cv2.Rodrigues(goal.rotation @ pinch.rotation.T)[0][:, 0]
    error = [goal.position_m - pinch.position_m, weighted @ turn, _POSTURE_WEIGHT_M * (posture_rad - angles)]
    return np.concatenate(error), np.concatenate(
        [swept, weighted @ axes, _POSTURE_WEIGHT_M * np.eye(len(angles))]
    )
