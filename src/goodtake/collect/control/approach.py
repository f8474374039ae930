"""Steps the followers' command slowly along a planned path in joint space."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from goodtake.base.errors import RefusedError
from goodtake.collect.control.path_guard import PathGuard
from goodtake.rigs.interface import RigInfo
from goodtake.rigs.limits import LimitsInForce
from goodtake.robots.kinematics import Floats

SLOW_RAD_S = 0.4
"""The top speed of every move that no leader leads, slow enough for a person to react."""
_GRIPPER_TRAVEL_S = 2.0
"""How long a gripper takes for its whole range."""
_MAX_START_ERROR_RAD = 0.02
"""How far the arms may be from where a path was planned to begin."""
_SLACK_M = 0.005
"""The tolerance on clearances while moving. It exceeds the planner's, which only samples the path."""


@dataclass(frozen=True)
class JointPath:
    """Poses [joints] that are joined by straight lines in joint space. The first is where the arms are."""

    waypoints_rad: tuple[tuple[float, ...], ...]


class Approach:
    """One move along a path. Raises RefusedError if the path does not begin at the present command."""

    def __init__(self, info: RigInfo, limits: LimitsInForce, path: JointPath, command_rad: Floats) -> None:
        waypoints_rad = np.array(path.waypoints_rad, dtype=float)
        moved_rad = np.abs(waypoints_rad[0] - command_rad)[~limits.is_gripper]
        if not np.isfinite(waypoints_rad).all() or (moved_rad > _MAX_START_ERROR_RAD).any():
            raise RefusedError("The arms moved while their path was being planned. Try again.")
        lower_rad, upper_rad = np.fmin(limits.lower_rad, command_rad), np.fmax(limits.upper_rad, command_rad)
        ahead_rad = waypoints_rad[1:].clip(lower_rad, upper_rad)
        self._ahead_rad = deque(np.where(limits.max_speed_rad_s > 0, ahead_rad, command_rad))
        gripper_rad_s = (info.embodiment.upper_rad - info.embodiment.lower_rad) / _GRIPPER_TRAVEL_S
        slow_rad_s = np.where(limits.is_gripper, gripper_rad_s, SLOW_RAD_S)
        self._speed_rad_s = np.minimum(limits.max_speed_rad_s, slow_rad_s)
        self.guard = PathGuard(info, command_rad, _SLACK_M)

    @property
    def is_done(self) -> bool:
        """True once the command has reached the path's end."""
        return not self._ahead_rad

    def next_rad(self, command_rad: Floats, tick_s: float) -> Floats:
        """Return the command one tick further on. All joints reach each waypoint together."""
        remaining_rad = self._ahead_rad[0] - command_rad
        moves = remaining_rad != 0
        time_s = np.max(np.abs(remaining_rad[moves]) / self._speed_rad_s[moves], initial=0)
        if time_s <= tick_s:
            return np.asarray(self._ahead_rad.popleft())
        return np.asarray(command_rad + remaining_rad * (tick_s / time_s))
