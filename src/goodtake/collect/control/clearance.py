"""Keeps the arms off each other, and their elbows and wrists off the table."""

import numpy as np

from goodtake.collect.control.link_distances import ArmToArm, Frames, LinkDistances, distances_to_keep
from goodtake.robots.embodiment import Embodiment
from goodtake.robots.kinematics import Box, Floats

_MARGIN_M = 0.0005
"""How far a correction aims beyond the least distance, so that linearisation error does not undo it."""
_MAX_CORRECTIONS = 4


class ClearanceGuard:
    """Takes out of each step of the command whatever would bring a link too near another, or the table.

    Only an arm that is moving towards the obstacle is corrected, so one arm never pushes the other. Links
    that start too near are not pushed apart, and cannot come nearer. The table is all that lies under the
    floor of `workspace`.
    """

    def __init__(
        self, embodiment: Embodiment, workspace: Box | None, keeps_apart: bool, pose_rad: Floats
    ) -> None:
        self.stopped_by: str | None = None
        """What the latest step was shortened for, as a clause."""
        self._arms = arms = embodiment.arms
        self._kept = distances_to_keep(arms, workspace, keeps_apart)
        self._least_m = [self._allowed_m(each, each.measure(self._frames(pose_rad))) for each in self._kept]
        # As in ToolBounds, the kinematics wait until the turns since the last look may have used up the room.
        self._reach_m = np.zeros(len(pose_rad))
        for arm in arms:
            self._reach_m[arm.joints] = arm.chain.reach_m
        self._checked_rad, self._room_m = pose_rad.copy(), 0.0

    def confine(self, before_rad: Floats, wanted_rad: Floats, low_rad: Floats, high_rad: Floats) -> Floats:
        """Return a clear pose near the wanted one, between low and high. `before_rad` must be such a pose."""
        pose_rad, self.stopped_by, involved = wanted_rad.copy(), None, set[int]()
        for _ in range(_MAX_CORRECTIONS):
            if (shortest := self._shortest(pose_rad)) is None:
                return pose_rad
            distances, place, short_m = shortest
            slopes, step_rad = distances.slopes(place), pose_rad - before_rad
            self.stopped_by, involved = distances.in_words, involved | slopes.keys()
            nearing_m = {
                at: max(-float(slope @ step_rad[self._arms[at].joints]), 0.0) for at, slope in slopes.items()
            }
            for at in filter(nearing_m.get, slopes):
                back_m = (short_m + _MARGIN_M) * nearing_m[at] / sum(nearing_m.values())
                pose_rad[self._arms[at].joints] += back_m * slopes[at] / (slopes[at] @ slopes[at])
            pose_rad = pose_rad.clip(low_rad, high_rad)
        for at in involved:
            pose_rad[self._arms[at].joints] = before_rad[self._arms[at].joints]
        return self.unless_too_near(before_rad, pose_rad)

    def unless_too_near(self, before_rad: Floats, pose_rad: Floats) -> Floats:
        """Return a pose if it is clear, or else its grippers with the arms as they were before."""
        return np.where(self._reach_m > 0, before_rad, pose_rad) if self._shortest(pose_rad) else pose_rad

    def arms_meet_in(self, pose_rad: Floats) -> bool:
        """True if two arms are too near each other in a pose, whatever their height above the table."""
        frames = self._frames(pose_rad)
        return any(
            (each.measure(frames) < least_m).any()
            for each, least_m in zip(self._kept, self._least_m, strict=True)
            if isinstance(each, ArmToArm)
        )

    def _shortest(self, pose_rad: Floats) -> tuple[LinkDistances, int, float] | None:
        """Return the distance that falls furthest short, and by how much. If none does, note the pose."""
        if not self._kept or self._reach_m @ np.abs(pose_rad - self._checked_rad) <= self._room_m:
            return None
        frames = self._frames(pose_rad)
        measured_m = [each.measure(frames) for each in self._kept]
        short_m = [least - own for least, own in zip(self._least_m, measured_m, strict=True)]
        worst = max(range(len(short_m)), key=lambda at: short_m[at].max())
        if short_m[worst].max() > 0:
            return self._kept[worst], int(short_m[worst].argmax()), float(short_m[worst].max())
        for each, least_m, own_m in zip(self._kept, self._least_m, measured_m, strict=True):
            np.maximum(least_m, self._allowed_m(each, own_m), out=least_m)
        self._checked_rad = pose_rad.copy()
        self._room_m = min((own - least).min() for least, own in zip(self._least_m, measured_m, strict=True))
        return None

    def _frames(self, pose_rad: Floats) -> list[Frames]:
        return [arm.chain.frames(pose_rad[arm.joints]) for arm in self._arms]

    @staticmethod
    def _allowed_m(distances: LinkDistances, present_m: Floats) -> Floats:
        return np.minimum(distances.least_m, present_m - 2 * _MARGIN_M)
