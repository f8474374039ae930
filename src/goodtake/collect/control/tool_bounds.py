"""Keeps each arm's tool point inside a box, by sliding it along the wall that it meets."""

import numpy as np

from goodtake.robots.embodiment import Embodiment
from goodtake.robots.kinematics import Box, Floats

_MARGIN_M = 0.0005
"""How far inside a wall a correction aims, so that linearisation error does not leave the tool outside."""
_MAX_CORRECTIONS = 3
"""The most damped least-squares steps in a tick. If they fail, the arm keeps its last pose."""
_DAMPING_M2 = 1e-4
"""The damping of those steps, which bounds them near a singularity."""


def overlap(*boxes: Box | None) -> Box | None:
    """Return the intersection of the boxes that are not None, or None if all are."""
    if not (given := [box for box in boxes if box is not None]):
        return None
    low = np.max([box.low_m for box in given], axis=0).tolist()
    high = np.min([box.high_m for box in given], axis=0).tolist()
    return Box((low[0], low[1], low[2]), (high[0], high[1], high[2]))


class ToolBounds:
    """Corrects commands so that each tool stays inside a box.

    A tool that starts outside the box is not pulled in. It only cannot go further out.
    """

    def __init__(self, embodiment: Embodiment, box: Box, pose_rad: Floats) -> None:
        self._arms = embodiment.arms
        self._box = box
        tools = embodiment.tools_m(pose_rad)
        self._low_m = np.minimum(box.low_m, tools - 2 * _MARGIN_M)
        self._high_m = np.maximum(box.high_m, tools + 2 * _MARGIN_M)
        # Kinematics cost more than the rest of a tick. No joint moves its tool by more than its reach
        # times its turn, so they can wait until the turns since the last look may have used up the room.
        self._checked_rad = pose_rad.copy()
        self._clearance_m = np.zeros(len(self._arms))
        self._reach_m = np.zeros((len(self._arms), len(pose_rad)))
        for reach, arm in zip(self._reach_m, self._arms, strict=True):
            reach[arm.joints] = arm.chain.reach_m

    def confine(self, before_rad: Floats, wanted_rad: Floats, low_rad: Floats, high_rad: Floats) -> Floats:
        """Return a pose near the wanted one, between low and high, whose tools are inside.

        `before_rad` must be such a pose.
        """
        pose = wanted_rad.copy()
        for index in np.flatnonzero(self._reach_m @ np.abs(pose - self._checked_rad) > self._clearance_m):
            arm = self._arms[index]
            inside = self._slide(int(index), pose[arm.joints], low_rad[arm.joints], high_rad[arm.joints])
            pose[arm.joints] = before_rad[arm.joints] if inside is None else inside
        return pose

    def _slide(self, index: int, pose_rad: Floats, low_rad: Floats, high_rad: Floats) -> Floats | None:
        arm, low_m, high_m = self._arms[index], self._low_m[index], self._high_m[index]
        for _ in range(_MAX_CORRECTIONS + 1):
            points, turns = arm.chain.frames(pose_rad)
            tool = points[-1]
            outside = (tool < low_m) | (tool > high_m)
            if not outside.any():
                self._note(index, pose_rad, tool)
                return pose_rad
            excess = (tool - np.clip(tool, low_m + _MARGIN_M, high_m - _MARGIN_M))[outside]
            slope = arm.chain.jacobian(points, turns, tool)[outside]
            turn = slope.T @ np.linalg.solve(slope @ slope.T + _DAMPING_M2 * np.eye(len(slope)), excess)
            pose_rad = np.clip(pose_rad - turn, low_rad, high_rad)
        return None

    def _note(self, index: int, pose_rad: Floats, tool_m: Floats) -> None:
        low_m, high_m = self._low_m[index], self._high_m[index]
        np.maximum(low_m, np.minimum(self._box.low_m, tool_m - 2 * _MARGIN_M), out=low_m)
        np.minimum(high_m, np.maximum(self._box.high_m, tool_m + 2 * _MARGIN_M), out=high_m)
        self._checked_rad[self._arms[index].joints] = pose_rad
        self._clearance_m[index] = min((tool_m - low_m).min(), (high_m - tool_m).min())
