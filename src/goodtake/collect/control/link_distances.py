"""The distances from an arm's links to another arm and to the table, and how the joints change them."""

from collections.abc import Sequence
from itertools import combinations
from typing import Protocol

import numpy as np

from goodtake.robots.embodiment import Arm
from goodtake.robots.kinematics import Box, Floats
from goodtake.robots.link_segments import LinkSegments, closest_points

type Frames = tuple[Floats, Floats]
"""What `KinematicChain.frames` returns for one arm."""

_FIRST_MOVING_POINT = 2
"""A chain's points before this one stay at its base."""


class LinkDistances(Protocol):
    """Some distances that must all stay above a least one."""

    least_m: float
    in_words: str
    """What happens if one does not, as a clause."""

    def measure(self, frames: Sequence[Frames]) -> Floats:
        """Return the distances, given every arm's frames."""

    def slopes(self, place: int) -> dict[int, Floats]:
        """Return by arm the gradient over its joints of one of the distances that were measured last."""


class ArmToArm:
    """The distances between the centre lines of two arms' links. A hand is about 11 cm thick."""

    least_m, in_words = 0.115, "the arms would touch each other"

    def __init__(self, arms: Sequence[Arm], first: int, second: int) -> None:
        self._arms = {at: arms[at] for at in (first, second)}
        self._segments = [LinkSegments(arm.chain) for arm in self._arms.values()]

    def measure(self, frames: Sequence[Frames]) -> Floats:
        self._frames = frames
        first_m, second_m = (
            each.ends @ frames[at][0] for at, each in zip(self._arms, self._segments, strict=True)
        )
        self._nearest_m = closest_points(first_m, second_m)
        return np.ravel(np.sqrt(np.square(self._nearest_m[0] - self._nearest_m[1]).sum(axis=-1)))

    def slopes(self, place: int) -> dict[int, Floats]:
        links = divmod(place, len(self._segments[1].joints))
        points_m = [each[links] for each in self._nearest_m]
        away = (points_m[0] - points_m[1]) / max(float(np.linalg.norm(points_m[0] - points_m[1])), 1e-9)
        return {
            at: _slope(
                arm, self._frames[at], self._segments[own].joints[links[own]], points_m[own], sign * away
            )
            for own, ((at, arm), sign) in enumerate(zip(self._arms.items(), (1, -1), strict=True))
        }


class ArmToTable:
    """The distances from an arm's joints to what lies under a box's floor. Inside that they are negative."""

    least_m = 0.03

    def __init__(self, arms: Sequence[Arm], at: int, workspace: Box) -> None:
        self._at, self._arm = at, arms[at]
        self._low_m = np.array(workspace.low_m)
        self._high_m = np.array([*workspace.high_m[:2], workspace.low_m[2]])
        whose = f"the {self._arm.name} arm's" if len(arms) > 1 else "the"
        self.in_words = f"{whose} elbow or wrist would touch the table"

    def measure(self, frames: Sequence[Frames]) -> Floats:
        self._frames = frames[self._at]
        joints_m = self._frames[0][_FIRST_MOVING_POINT:-1]
        self._away_m = joints_m - joints_m.clip(self._low_m, self._high_m)
        self._is_beside = self._away_m[:, :2].any(axis=1)
        self._away_m[self._is_beside, 2] = self._away_m[self._is_beside, 2].clip(0)
        return np.where(self._is_beside, np.sqrt(np.square(self._away_m).sum(axis=1)), self._away_m[:, 2])

    def slopes(self, place: int) -> dict[int, Floats]:
        away = self._away_m[place] if self._is_beside[place] else np.array([0.0, 0.0, 1.0])
        joint = place + _FIRST_MOVING_POINT
        slope = _slope(self._arm, self._frames, joint, self._frames[0][joint], away / np.linalg.norm(away))
        return {self._at: slope}


def distances_to_keep(arms: Sequence[Arm], workspace: Box | None, keeps_apart: bool) -> list[LinkDistances]:
    """Return the clearances to guard: from each arm to the table, and between the arms if `keeps_apart`."""
    pairs = combinations(range(len(arms)), 2) if keeps_apart else ()
    kept: list[LinkDistances] = [ArmToArm(arms, *pair) for pair in pairs]
    return kept + [ArmToTable(arms, at, workspace) for at in range(len(arms)) if workspace]


def _slope(arm: Arm, frames: Frames, last_joint: int, point_m: Floats, direction: Floats) -> Floats:
    """Return how fast each joint moves a point along a direction. Joints after `last_joint` do not."""
    slope = direction @ arm.chain.jacobian(*frames, point_m)
    slope[last_joint + 1 :] = 0
    return slope
