"""Estimates the torque that a follower's motors spend on whatever it touches or carries."""

import numpy as np

from goodtake.robots.conventions import conventions_of
from goodtake.robots.embodiment import Embodiment
from goodtake.robots.kinematics import Floats


class ExternalTorqueModel:
    """Takes the arms' own weight off their motors' torque. Friction and acceleration stay in the result."""

    def __init__(self, embodiment: Embodiment) -> None:
        self._arms = [(each.arm, each.gravity) for each in conventions_of(embodiment) if each.gravity]
        self.is_known = np.zeros(len(embodiment.joints), dtype=bool)
        """For each joint, whether it belongs to an arm whose masses are known, or is that arm's gripper."""
        for arm, _ in self._arms:
            self.is_known[arm.joints] = self.is_known[arm.gripper] = True

    def estimate_nm(self, position_rad: Floats, torque_nm: Floats) -> Floats:
        """Return the external torque [..., joints], for one sample or for many. It is NaN where not known.

        It has the motor's sign: positive where the joint pushes in its positive direction.
        """
        external_nm = np.where(self.is_known, torque_nm, np.nan)
        for arm, gravity in self._arms:
            external_nm[..., arm.joints] -= gravity.holding_torque_nm(position_rad[..., arm.joints])
        return external_nm
