"""Turns requested shifts and turns of one tool into smooth joint targets, by IK on every control tick."""

from math import inf

import numpy as np

from goodtake.rigs.leaders.jog.motion import JogMotion, SmoothedTravel
from goodtake.robots.embodiment import Arm, Embodiment
from goodtake.robots.inverse_kinematics import HandFrame, IkSolver, Pose, rotation_matrix, rotation_vector
from goodtake.robots.kinematics import Box, Floats

_TURN_WEIGHTS_M, _POSTURE_WEIGHT_M = np.full(3, 0.02), 0.002
"""The IK weights of orientation and posture. They are low, so that the tool's position comes first."""
_LIMIT_MARGIN_RAD = 0.02
_MAX_POSITION_ERROR_M = 0.005
"""The largest position error of an IK solution that is still accepted."""
_BOX_MARGIN_M = 0.002
_MAX_TURN_ERROR_RAD = 0.3
"""How far a hand's orientation may lag its target before commands to turn it further are ignored."""
_GRIP_STROKE_S = 0.6
"""How long a gripper takes from open to closed."""
_BLOCKED_NOTICE_S = 1.5


class JoggedArm:
    """One arm's joint targets, which follow a tool pose that a person shifts and turns.

    Nothing moves unless `nudge` or `grip` has asked for it, and `rest_at` forgets whatever is left to do.
    """

    def __init__(self, embodiment: Embodiment, arm: Arm, motion: JogMotion) -> None:
        self.arm, self._hand = arm, HandFrame.of_tool(arm.chain)
        self._lower_rad = embodiment.lower_rad[arm.joints] + _LIMIT_MARGIN_RAD
        self._upper_rad = embodiment.upper_rad[arm.joints] - _LIMIT_MARGIN_RAD
        gripper = embodiment.joints[arm.gripper]
        self._closed_rad = closed_rad = gripper.closed_rad or 0.0
        widest_rad = max(gripper.lower_rad, gripper.upper_rad, key=lambda end: abs(end - closed_rad))
        self._stroke_rad = motion.opening_share * (widest_rad - closed_rad)
        self._shift = SmoothedTravel(motion.speed_m_s, motion.lag_s)
        self._turn = SmoothedTravel(motion.turn_rad_s, motion.lag_s)
        self._since_failed_s, self.travel_rad = inf, 0.0
        self.rest_at(np.zeros(len(embodiment.joints)))

    @property
    def is_out_of_reach(self) -> bool:
        """True if a solve has just failed, so that the arm stays where it was."""
        return self._since_failed_s < _BLOCKED_NOTICE_S

    @property
    def gripper_rad(self) -> float:
        return float(self._closed_rad + self.opening * self._stroke_rad)

    def turn_about_own_axes(self, angles_rad: Floats) -> Floats:
        """Return a small turn to the left, tilt upwards and roll to the right as one rotation vector.

        The turn is about the vertical, the tilt about the level line along which the fingers close, and the
        roll about the direction in which they point.
        """
        if not angles_rad.any():
            return angles_rad
        pose = self._hand.pose(self.joints_rad)
        along = pose.rotation @ self.arm.chain.tool_m
        axes = [(0, 0, 1), (np.sin(pose.yaw_rad), -np.cos(pose.yaw_rad), 0), along / np.linalg.norm(along)]
        return np.asarray(angles_rad @ np.array(axes))

    def rest_at(self, position_rad: Floats) -> None:
        """Stand still at this pose of the whole robot."""
        self.joints_rad = self._posture_rad = position_rad[self.arm.joints]
        self.opening = self.wanted_opening = (
            position_rad[self.arm.gripper] - self._closed_rad
        ) / self._stroke_rad
        """How far the gripper is open, from 0 to 1, and how far it is to be."""
        self._target: Pose | None = None
        self.stop()

    def stop(self) -> None:
        """Drop all motion that was asked for and has not happened yet."""
        self._shift.stop()
        self._turn.stop()
        self.wanted_opening = self.opening

    def nudge(self, shift_m: Floats, turn_rad: Floats) -> None:
        """Ask for a further shift of the tool and a turn about it, both in the rig's frame."""
        self._shift.add(shift_m)
        self._turn.add(turn_rad)

    def grip(self, opening: float) -> None:
        """Ask for a gripper opening, from 0 (closed) to 1."""
        self.wanted_opening = opening

    def advance(self, command_rad: Floats, tool_box: Box | None, period_s: float) -> None:
        """Take one tick's step from the robot's latest command."""
        self._since_failed_s += period_s
        most = period_s / _GRIP_STROKE_S
        self.opening += min(max(self.wanted_opening - self.opening, -most), most)
        if (command_rad[self.arm.joints] != self.joints_rad).any():
            self._give_way_to(command_rad[self.arm.joints])
        if self._shift.is_moving or self._turn.is_moving:
            self._move(self._shift.step(period_s), self._turn.step(period_s), tool_box)

    def _give_way_to(self, command_rad: Floats) -> None:
        """Go on from a command that a safety limit has cut short, and stop pushing against that limit."""
        moved_m = self._hand.pose(command_rad).position_m - self._hand.pose(self.joints_rad).position_m
        self.joints_rad = command_rad
        self._shift.drop_against(moved_m)
        if self._target:
            self._target = self._target.shifted(moved_m)

    def _within(self, box: Box, tool_m: Floats, shift_m: Floats) -> Floats:
        """Return a shift without the part that would take the tool out of a box.

        The safety rules would stop it there too, but by turning joints, which slides it sideways.
        """
        room_below_m = np.minimum(np.add(box.low_m, _BOX_MARGIN_M) - tool_m, 0)
        room_above_m = np.maximum(np.subtract(box.high_m, _BOX_MARGIN_M) - tool_m, 0)
        allowed_m = shift_m.clip(room_below_m, room_above_m)
        self._shift.drop_against(allowed_m - shift_m)
        return allowed_m

    def _move(self, shift_m: Floats, turn_rad: Floats, tool_box: Box | None) -> None:
        here = self._hand.pose(self.joints_rad)
        before = self._target or here
        if tool_box:
            shift_m = self._within(tool_box, here.position_m, shift_m)
        behind_rad = rotation_vector(before.rotation @ here.rotation.T)
        if np.linalg.norm(behind_rad) > _MAX_TURN_ERROR_RAD and behind_rad @ turn_rad > 0:
            self._turn.stop()
            turn_rad, self._since_failed_s = np.zeros(3), 0.0
        target = Pose(before.position_m + shift_m, rotation_matrix(turn_rad) @ before.rotation)
        joints_rad, error_m = self._solve(target)
        if error_m <= _MAX_POSITION_ERROR_M:
            self.travel_rad += float(np.abs(joints_rad - self.joints_rad).sum())
            self.joints_rad, self._target = joints_rad, target
        else:
            self._shift.stop()
            self._turn.stop()
            self._since_failed_s = 0.0

    def _solve(self, target: Pose) -> tuple[Floats, float]:
        """Return the joint angles one solver step nearer to a target, and the tool's distance from it."""
        now_rad = self.joints_rad
        # A joint that is past the margin already may stay there, or the first step would pull it in.
        ranges = [(np.minimum(self._lower_rad, now_rad), np.maximum(self._upper_rad, now_rad))]
        lower_rad, upper_rad = ranges[0]
        if (is_at_limit := (now_rad <= lower_rad) | (now_rad >= upper_rad)).any():
            # A step that counts on such a joint is cut short. One that leaves it out may then do better.
            ranges.append(
                (np.where(is_at_limit, now_rad, lower_rad), np.where(is_at_limit, now_rad, upper_rad))
            )
        results = []
        for limits_rad in ranges:
            solver = IkSolver(self._hand, *limits_rad, _TURN_WEIGHTS_M, _POSTURE_WEIGHT_M)
            joints_rad = solver.solve(target, now_rad, self._posture_rad, max_iterations=1)
            error_m = np.linalg.norm(self._hand.pose(joints_rad).position_m - target.position_m)
            results.append((joints_rad, float(error_m)))
        return min(results, key=lambda result: result[1])
