"""The clutch of leader arms: after it is released, the followers follow the leaders' motion at an offset."""

from dataclasses import replace
from math import degrees, radians

import numpy as np
from numpy.typing import ArrayLike

from goodtake.base.errors import RefusedError
from goodtake.rigs.interface import LeaderSample
from goodtake.robots.embodiment import Embodiment
from goodtake.robots.kinematics import Floats

MAX_OFFSET_RAD = radians(30)
"""The largest offset of a joint. With more, a follower no longer moves the way that its leader looks to."""
_PICK_UP_SHARE = 0.03
"""How near a trigger must come to its gripper to take it over, as a share of the gripper's range."""


def widest_gap(embodiment: Embodiment, leader_rad: ArrayLike, follower_rad: ArrayLike) -> tuple[str, float]:
    """Return the arm joint at which leader and follower are furthest apart, and that angle in radians."""
    is_gripper = [joint.is_gripper for joint in embodiment.joints]
    gaps_rad = np.where(is_gripper, 0, np.abs(np.subtract(leader_rad, follower_rad)))
    return embodiment.joints[gaps_rad.argmax()].name, float(gaps_rad.max())


class LeaderOffset:
    """Shifts the leaders' samples so that the one at the clutch's release asks for the held pose.

    A gripper has no offset, since it must still open and close fully. It keeps its grip until its trigger
    has come to it. Raises RefusedError if a joint is too far from its follower.
    """

    def __init__(self, embodiment: Embodiment, leader_rad: Floats, held_rad: Floats) -> None:
        name, gap_rad = widest_gap(embodiment, leader_rad, held_rad)
        if gap_rad > MAX_OFFSET_RAD:
            raise RefusedError(
                f"Leader {name} is {degrees(gap_rad):.0f}° from its follower. "
                f"Bring it within {degrees(MAX_OFFSET_RAD):.0f}°."
            )
        self._joints, self._held_rad = embodiment.joints, held_rad.copy()
        self._is_waiting = np.array([joint.is_gripper for joint in embodiment.joints])
        self._side = np.sign(leader_rad - held_rad)
        self._pick_up_rad = _PICK_UP_SHARE * (embodiment.upper_rad - embodiment.lower_rad)
        # A trigger may stop short of a command that lies at, or past, the end of the gripper's range.
        self._meeting_rad = held_rad.clip(embodiment.lower_rad, embodiment.upper_rad)
        self.offset_rad: Floats = np.where(self._is_waiting, 0, held_rad - leader_rad)

    @property
    def warnings(self) -> tuple[str, ...]:
        """A sentence for the operator while any gripper waits for its trigger."""
        names = " and ".join(self._joints[at].name for at in np.flatnonzero(self._is_waiting))
        return (f"Work the trigger once, to take over {names}.",) if names else ()

    def shifted(self, leader: LeaderSample) -> LeaderSample:
        """Return the targets that a sample of the leaders stands for."""
        self._is_waiting &= ~(self._side * (leader.position_rad - self._meeting_rad) <= self._pick_up_rad)
        target_rad = np.where(self._is_waiting, self._held_rad, leader.position_rad + self.offset_rad)
        return replace(leader, position_rad=target_rad)
