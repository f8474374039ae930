"""Joint limits on position, speed, following error and torque, which can be narrower than the robot's own."""

from dataclasses import dataclass
from math import inf, radians

import numpy as np

from goodtake.base.errors import GoodtakeError
from goodtake.robots.embodiment import Embodiment
from goodtake.robots.kinematics import Floats

FOLLOWING_ERROR_RAD = radians(20)
"""The default following-error limit, well beyond a loaded joint's sag and a hobby servo's backlash."""


@dataclass(frozen=True)
class Limits:
    """Limits for a rig's followers, each with one value a joint in the embodiment's order.

    None leaves a limit at its default. Position and speed can only narrow the embodiment's. The guards on
    following error and torque ignore grippers, since a grip is a blocked joint that pushes.
    """

    lower_rad: tuple[float, ...] | None = None
    upper_rad: tuple[float, ...] | None = None
    max_speed_rad_s: tuple[float, ...] | None = None
    max_following_error_rad: tuple[float, ...] | None = None
    """How far a follower may stay from its command. The default is 20°."""
    max_torque_nm: tuple[float, ...] | None = None
    """The most that a motor may keep exerting, the arm's weight included. The default is no limit."""


class LimitsInForce:
    """A rig's limits as arrays [joints], with every default filled in. Infinity stands for no limit."""

    def __init__(self, embodiment: Embodiment, limits: Limits) -> None:
        joints = len(embodiment.joints)

        def filled(name: str, default: float) -> Floats:
            if (given := getattr(limits, name)) is None:
                return np.full(joints, default)
            if np.shape(given) != (joints,) or np.isnan(given).any():
                raise GoodtakeError(f"The rig's limit {name} needs a number for each of its {joints} joints.")
            return np.array(given, dtype=float)

        self.is_gripper = np.array([joint.is_gripper for joint in embodiment.joints])
        self.lower_rad = np.maximum(filled("lower_rad", -inf), embodiment.lower_rad)
        self.upper_rad = np.minimum(filled("upper_rad", inf), embodiment.upper_rad)
        self.max_speed_rad_s = np.minimum(filled("max_speed_rad_s", inf), embodiment.max_speed_rad_s)
        self.max_following_error_rad = filled("max_following_error_rad", FOLLOWING_ERROR_RAD)
        self.max_torque_nm = filled("max_torque_nm", inf)
        self.max_following_error_rad[self.is_gripper] = self.max_torque_nm[self.is_gripper] = inf
        if (self.lower_rad > self.upper_rad).any() or (self.max_speed_rad_s < 0).any():
            raise GoodtakeError(
                "The rig's limits give a joint a negative speed, or a range with nothing in it."
            )

    def margins_rad(self, position_rad: Floats) -> Floats:
        """Return how far each joint is from the nearer end of its range. A gripper's margin is infinite."""
        margins_rad = np.minimum(position_rad - self.lower_rad, self.upper_rad - position_rad)
        return np.where(self.is_gripper, inf, margins_rad)
