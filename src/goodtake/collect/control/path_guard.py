"""Checks the poses of a planned move against the rig's workspace, the table and the other arms."""

import numpy as np

from goodtake.collect.control.link_distances import Frames, distances_to_keep
from goodtake.rigs.interface import RigInfo
from goodtake.robots.kinematics import Floats


class PathGuard:
    """Says whether a pose keeps the distances that every command must keep. It corrects nothing.

    What is too near, or outside the workspace, in `start_rad` may stay so. Each limit gives by `slack_m`.
    """

    def __init__(self, info: RigInfo, start_rad: Floats, slack_m: float) -> None:
        self._arms = arms = info.embodiment.arms
        workspace = info.workspace or info.embodiment.workspace
        self._kept = distances_to_keep(arms, workspace, info.keeps_arms_apart)
        frames = self._frames(start_rad)
        self._least_m = [np.minimum(each.least_m, each.measure(frames)) - slack_m for each in self._kept]
        low_m, high_m = (workspace.low_m, workspace.high_m) if workspace else (-np.inf, np.inf)
        self._tool_bounds_m = [
            (np.minimum(low_m, points_m[-1]) - slack_m, np.maximum(high_m, points_m[-1]) + slack_m)
            for points_m, _ in frames
        ]

    def obstacle_in(self, pose_rad: Floats) -> str | None:
        """Return what is wrong with a pose, as a clause, or None if it is clear."""
        frames = self._frames(pose_rad)
        for (points_m, _), (low_m, high_m) in zip(frames, self._tool_bounds_m, strict=True):
            if (points_m[-1] < low_m).any() or (points_m[-1] > high_m).any():
                return "the fingertips would leave the rig's bounds"
        for distances, least_m in zip(self._kept, self._least_m, strict=True):
            if (distances.measure(frames) < least_m).any():
                return distances.in_words
        return None

    def _frames(self, pose_rad: Floats) -> list[Frames]:
        return [arm.chain.frames(pose_rad[arm.joints]) for arm in self._arms]
