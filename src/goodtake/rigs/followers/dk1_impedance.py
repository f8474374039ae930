"""Impedance control for a DK1, with its weight fed forward and its torque capped."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from goodtake.rigs.wire import damiao
from goodtake.rigs.wire.damiao import CanFrame
from goodtake.rigs.wire.motor_bus import Motor
from goodtake.robots.gravity import GravityModel
from goodtake.robots.kinematics import Floats

MAKERS_KP, MAKERS_KD = (80, 70, 60, 20, 20, 10), (5, 5, 4, 1, 1, 1)
GUARD_SHARE_OF_LIMIT = 0.85
"""The share of a joint's torque limit above which it counts as blocked. It never reaches the limit itself."""
_CAP_SHARE_OF_LIMIT = 0.92
"""Leaves room for a joint that rebounds between two ticks."""
_CAP_TIMES_WEIGHT = 1.25
"""The least cap, so that a limit which is set too low does not drop the arm."""


@dataclass(frozen=True)
class Dk1Impedance:
    """Each arm joint is a spring and a damper in its motor's MIT mode."""

    kp: Sequence[float]
    kd: Sequence[float]
    weight: GravityModel
    gravity_share: float
    max_torque_nm: Floats

    def frames(self, motors: Sequence[Motor], motor_rad: Floats, joint_rad: Floats) -> list[CanFrame]:
        """Return the commands of the arm's joints. Each target is kept near enough to cap its torque.

        As on an OpenArm, the weight is that of the target, and the target speed is zero.
        """
        weight_nm = self.weight.holding_torque_nm(joint_rad)
        forward_nm, cap_nm = self.gravity_share * weight_nm, _CAP_SHARE_OF_LIMIT * self.max_torque_nm
        held_nm = _CAP_TIMES_WEIGHT * weight_nm
        measured_rad = np.array([motor.state.position_rad for motor in motors])
        targets_rad = motor_rad.clip(
            measured_rad + (np.minimum(-cap_nm, held_nm) - forward_nm) / self.kp,
            measured_rad + (np.maximum(cap_nm, held_nm) - forward_nm) / self.kp,
        )
        laws = zip(motors, targets_rad.tolist(), self.kp, self.kd, forward_nm.tolist(), strict=True)
        return [
            damiao.mit(motor.id, motor.scales, angle_rad, 0.0, kp, kd, torque_nm)
            for motor, angle_rad, kp, kd, torque_nm in laws
            if motor.scales
        ]
