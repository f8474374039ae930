"""Finds encoder readings that are off by whole turns, or that show a wrong zero."""

from collections.abc import Sequence
from math import radians, tau

import numpy as np

from goodtake.robots.embodiment import Joint
from goodtake.robots.kinematics import Floats

_MAX_BEYOND_LIMIT_RAD = radians(20)
"""How far past a joint's limit a reading can be true. An arm cannot be pushed further."""


def plausible_range_rad(joint: Joint) -> tuple[float, float]:
    """Return the lowest and the highest reading of a joint that can be true."""
    return joint.lower_rad - _MAX_BEYOND_LIMIT_RAD, joint.upper_rad + _MAX_BEYOND_LIMIT_RAD


def implausible(joints: Sequence[Joint], position_rad: Floats) -> list[int]:
    """Return the indices of the joints that read so far past a limit that their zero must be wrong."""
    readings = enumerate(zip(map(plausible_range_rad, joints), position_rad, strict=True))
    return [index for index, ((low_rad, high_rad), angle) in readings if not low_rad <= angle <= high_rad]


def whole_turns_rad(joints: Sequence[Joint], position_rad: Floats) -> Floats:
    """Return the whole turns to subtract from each reading. An encoder forgets them when its power goes.

    Ask only when nothing is following: a joint must never be seen to jump by a turn.
    """
    turns_rad = np.zeros(len(joints))
    for index in implausible(joints, position_rad):
        middle_rad = (joints[index].lower_rad + joints[index].upper_rad) / 2
        turns_rad[index] = round((position_rad[index] - middle_rad) / tau) * tau
    return turns_rad


def wrong_zero_message(label: str, joint: Joint, angle_rad: float) -> str:
    """Return a sentence that says how far outside its range a joint reads."""
    return (
        f"The {label}'s {short_name(joint)} reads {np.degrees(angle_rad):.0f}°, outside its range of "
        f"{np.degrees(joint.lower_rad):.0f}° to {np.degrees(joint.upper_rad):.0f}°."
    )


def short_name(joint: Joint) -> str:
    """Return a joint's name without its side."""
    return joint.name.removeprefix("left_").removeprefix("right_")
