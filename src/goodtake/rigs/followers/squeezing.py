"""Aims an OpenArm's gripper past closed, so that it holds a thin thing as firmly as a thick one."""

from math import copysign, radians

from goodtake.robots.embodiment import Joint

_BEGINS_RAD, _FULL_RAD = radians(3), radians(1)
"""The openings between which the squeeze rises to its full force. A leader's closed gripper may read 1°."""


class GripSqueeze:
    """Works out how far past its target a gripper is aimed. A spring that stops at closed has no force there.

    A gripper that is switched on closed does not squeeze until it has been opened, since it must only stay
    where it was found.
    """

    def __init__(self, gripper: Joint) -> None:
        self._closed_rad = gripper.closed_rad or 0.0
        self._opening = copysign(1, (gripper.lower_rad + gripper.upper_rad) / 2 - self._closed_rad)
        self._has_opened = False

    def reset(self) -> None:
        """Note that the gripper is about to be switched on."""
        self._has_opened = False

    def share(self, target_rad: float) -> float:
        """Return the share of its full force to add at this target, signed in the direction of closing."""
        opening_rad = (target_rad - self._closed_rad) * self._opening
        self._has_opened |= opening_rad >= _BEGINS_RAD
        share = min(max((_BEGINS_RAD - opening_rad) / (_BEGINS_RAD - _FULL_RAD), 0.0), 1.0)
        return -self._opening * share * self._has_opened
