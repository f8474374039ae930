"""A person's hands on a twin's arms: springs of finite stiffness that pull each joint to a target."""

import numpy as np
from numpy.typing import ArrayLike

from goodtake.robots.kinematics import Floats
from goodtake.sim.twin.actuators import drive
from goodtake.sim.world import PhysicsWorld

_DAMPING_S = 0.08
"""A hand's damping, as a share of its stiffness."""
_STRENGTH_RAD = 0.6
"""A hand gives way once it is this far from where it wants to be."""
_ALL = slice(None)


class HoldingHands:
    """Holds some of the joints of two arms. It acts on the joints, and not through a grip on one link."""

    def __init__(self, stiffness_nm_rad: ArrayLike, position_rad: Floats) -> None:
        self.stiffness_nm_rad: Floats = np.array(stiffness_nm_rad, dtype=float)
        self.target_rad: Floats = position_rad.copy()
        self.is_holding = np.ones(len(position_rad), dtype=bool)
        self.weight_share: float | Floats = 1.0
        """The share of the arms' weight that the person expects, and so carries without sagging."""
        self.torque_nm: Floats = np.zeros(len(position_rad))
        """What the hands last exerted on each joint."""
        self._block = slice(len(position_rad), 2 * len(position_rad))
        self._last_target_rad = position_rad.copy()

    def hold_at(self, position_rad: Floats, joints: slice = _ALL) -> None:
        """Take hold of some joints, and want them at rest at these angles."""
        self.target_rad = self.target_rad.copy()
        self.target_rad[joints] = self._last_target_rad[joints] = position_rad
        self.is_holding[joints] = True

    def let_go(self, joints: slice = _ALL) -> None:
        self.is_holding[joints] = False

    def act(self, world: PhysicsWorld, seconds: float) -> None:
        """Set the torques for the next few milliseconds. A target that has moved is expected to move on."""
        kp = self.stiffness_nm_rad * self.is_holding
        speed_rad_s, self._last_target_rad = (
            (self.target_rad - self._last_target_rad) / seconds,
            self.target_rad.copy(),
        )
        weight_nm = self.weight_share * self.is_holding * world.bias_torque_nm
        pull_nm = kp * (self.target_rad + _DAMPING_S * speed_rad_s) + weight_nm
        drive(world, self._block, pull_nm, kp, _DAMPING_S * kp, kp * _STRENGTH_RAD + abs(weight_nm))

    def sense(self, world: PhysicsWorld) -> None:
        self.torque_nm = world.data.actuator_force[self._block].copy()
