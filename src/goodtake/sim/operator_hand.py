"""Moves one simulated leader arm as a person's hand would, in overlapping minimum-jerk strokes."""

from dataclasses import dataclass

import numpy as np

from goodtake.robots.inverse_kinematics import Pose
from goodtake.robots.kinematics import Floats
from goodtake.sim.arm_model import OPENARM_BODIES
from goodtake.sim.inverse_kinematics import pinch_at, solve
from goodtake.sim.sim_robot import SimRobot

_PEAK_OVER_MEAN_SPEED = 1.875
_CALM_SHARE_OF_LIMIT = 0.55
_SAG_M = 0.008


@dataclass(frozen=True, slots=True)
class _Stroke:
    start_s: float
    duration_s: float
    change_rad: Floats


class OperatorHand:
    """The joint trajectory of one leader arm, as the sum of the strokes that are under way."""

    def __init__(self, arm: int, robot: SimRobot = OPENARM_BODIES) -> None:
        self.arm, self.robot = arm, robot
        self.side = 1 - 2 * arm
        self.joints = robot.arm_span(arm)
        self.start_rad = robot.start_rad[self.joints]
        self.posture_rad = robot.posture_rad
        self.exact = False
        """Whether to keep the tilt that is asked for, even at some cost in comfort."""
        self.goal_rad = self.start_rad.copy()
        """The joint angles once every stroke has ended."""
        self._mirror = robot.mirror if arm else 1
        self._settled_rad = self.goal_rad.copy()
        self._strokes: list[_Stroke] = []
        self._now_s = 0.0

    @property
    def goal(self) -> Pose:
        """The grasp point's pose once every stroke has ended."""
        return pinch_at(self.robot, self.arm, self.goal_rad[:-1])

    @property
    def busy_s(self) -> float:
        """The time until the last stroke ends."""
        return max(
            (stroke.start_s + stroke.duration_s - self._now_s for stroke in self._strokes), default=0.0
        )

    @property
    def is_heading_to_start(self) -> bool:
        return bool(np.allclose(self.goal_rad, self.start_rad))

    def rest_at(self, position_rad: Floats) -> None:
        """Jump to these angles, and cancel all strokes."""
        self.goal_rad, self._settled_rad, self._strokes = position_rad, position_rad, []

    def advance_to(self, now_s: float) -> Floats:
        """Move the clock on, and return the joint angles at that time."""
        self._now_s = now_s
        position = self._settled_rad
        for stroke in tuple(self._strokes):
            share = (now_s - stroke.start_s) / stroke.duration_s
            if share >= 1:
                self._settled_rad = self._settled_rad + stroke.change_rad
                self._strokes = [other for other in self._strokes if other is not stroke]
                position = position + stroke.change_rad
            elif share > 0:
                position = position + stroke.change_rad * (share**3 * (10 - 15 * share + 6 * share**2))
        return np.asarray(position)

    def angles_for(self, pose: Pose) -> Floats:
        """Return the joint angles that reach a pose, with the gripper left as it is."""
        angles = solve(self.robot, self.arm, pose, self.goal_rad[:-1], self.posture_rad * self._mirror)
        for _ in range(2 * self.exact):
            angles = solve(self.robot, self.arm, pose, angles, angles)
        return np.append(angles, self.goal_rad[-1])

    def move(self, pose: Pose, duration_s: float, after_s: float = 0.0) -> float:
        """Begin a stroke to a pose, and return how long it lasts."""
        from_rad, from_z_m = self.goal_rad, self.goal.position_m[2]
        duration_s = self.turn_to(self.angles_for(pose), duration_s, after_s)
        # Joints that turn evenly swing the hand low on a long way, so it is raised and lowered again.
        halfway_rad = (from_rad + self.goal_rad)[:-1] / 2
        halfway = pinch_at(self.robot, self.arm, halfway_rad)
        if (sag_m := (from_z_m + pose.position_m[2]) / 2 - halfway.position_m[2]) > _SAG_M:
            raised_rad = solve(self.robot, self.arm, halfway.shifted((0, 0, sag_m)), halfway_rad, halfway_rad)
            lift_rad = np.append(raised_rad - halfway_rad, 0.0)
            self._strokes.append(_Stroke(self._now_s + after_s, 0.6 * duration_s, lift_rad))
            self._strokes.append(
                _Stroke(self._now_s + after_s + 0.4 * duration_s, 0.6 * duration_s, -lift_rad)
            )
        return duration_s

    def grip(self, opening_rad: float, duration_s: float, after_s: float = 0.0) -> float:
        """Begin a stroke of the gripper alone, and return how long it lasts."""
        return self.turn_to(
            np.append(self.goal_rad[:-1], self.robot.gripper_rad(self.arm, opening_rad)), duration_s, after_s
        )

    def turn_to(self, goal_rad: Floats, duration_s: float, after_s: float = 0.0) -> float:
        """Begin a stroke to joint angles, slowed if it would near the speed limits, and return how long it
        lasts.
        """
        duration_s = max(duration_s, self._at_limit_s(goal_rad) / _CALM_SHARE_OF_LIMIT)
        return self._begin(goal_rad, duration_s, after_s)

    def lunge_to(self, goal_rad: Floats, share_of_limit: float) -> float:
        """Begin a stroke whose fastest joint peaks at this share of its speed limit."""
        return self._begin(goal_rad, max(self._at_limit_s(goal_rad) / share_of_limit, 0.12), 0.0)

    def _at_limit_s(self, goal_rad: Floats) -> float:
        limits = self.robot.embodiment.max_speed_rad_s[self.joints]
        return _PEAK_OVER_MEAN_SPEED * float(np.max(np.abs(goal_rad - self.goal_rad) / limits))

    def _begin(self, goal_rad: Floats, duration_s: float, after_s: float) -> float:
        self._strokes.append(_Stroke(self._now_s + after_s, duration_s, goal_rad - self.goal_rad))
        self.goal_rad = goal_rad
        return duration_s
