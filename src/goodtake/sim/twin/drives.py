"""Joins emulated motors and servos to the MuJoCo joints that they turn."""

from collections.abc import Sequence
from math import pi, tau

import numpy as np

from goodtake.robots.dk1 import GRIPPER_TRAVEL_RAD, TRIGGER_NM_PER_MA
from goodtake.sim.emulators.damiao_motor import MIT, POS_FORCE, POS_VEL, DamiaoMotor
from goodtake.sim.emulators.dynamixel import Xl330
from goodtake.sim.twin.actuators import drive
from goodtake.sim.twin.makes import PEAK_TORQUE_NM
from goodtake.sim.world import PhysicsWorld

_SERVO_GAINS = {"DM4310": (120.0, 2.5), "DM4340": (600.0, 25.0), "DM8009": (600.0, 25.0)}
"""The stiffness and damping that stand for a motor's own position loop. The firmware's are not published."""
_GRIP_GAINS = (40.0, 1.2)
_INTEGRAL_1_S = 10.0
_VELOCITY_GAIN_NM_S = 0.5

_TICKS_PER_RAD = 4096 / tau
_TRIGGER_RELEASED_TICKS, _TRIGGER_TICKS_PER_RAD = 2280, 610 / GRIPPER_TRAVEL_RAD
_TRIGGER_STIFFNESS_NM_RAD = 0.5
_SERVOS_PER_ARM = 7


class DamiaoDrives:
    """Turns each motor's command into torque on its joint, and the joint's motion into its readings."""

    def __init__(self, motors: Sequence[DamiaoMotor], signs: Sequence[int], smoothing_s: float = 0.0) -> None:
        """`smoothing_s` is the time over which a position loop averages its setpoint's speed.

        In real time, commands fall between the steps unevenly, and the speed within one step is only noise.
        """
        self._smoothing_s, self._speeds_rad_s = smoothing_s, [0.0] * len(motors)
        self._motors, self._signs = motors, np.array(signs, dtype=float)
        self._block = slice(0, len(motors))
        self._setpoints_rad = [0.0] * len(motors)
        """Where each position loop has got to on its way to the target, as a shaft's angle."""
        self._integrals_nm = [0.0] * len(motors)

    def act(self, world: PhysicsWorld, seconds: float) -> None:
        """Set the torques for the next few milliseconds."""
        laws = [self._law(at, motor, seconds) for at, motor in enumerate(self._motors)]
        pull_nm, kp, kd, most_nm = np.array(laws).T
        drive(world, self._block, pull_nm * self._signs, kp, kd, most_nm)

    def sense(self, world: PhysicsWorld) -> None:
        measured = self._signs * [
            world.position_rad,
            world.velocity_rad_s,
            world.data.actuator_force[self._block],
        ]
        for motor, state in zip(self._motors, measured.T.tolist(), strict=True):
            motor.position_rad, motor.velocity_rad_s, motor.torque_nm = state

    def _law(self, at: int, motor: DamiaoMotor, seconds: float) -> tuple[float, float, float, float]:
        """Return the arguments of `drive` for one motor, in its shaft's direction."""
        motor.let_time_pass(seconds)
        if (command := motor.command) is None or not motor.enabled:
            self._setpoints_rad[at] = motor.position_rad
            self._integrals_nm[at] = self._speeds_rad_s[at] = 0.0
            return 0.0, 0.0, 0.0, 0.0
        peak_nm, target_rad = PEAK_TORQUE_NM[motor.model], command.position_rad - motor.encoder_offset_rad
        if motor.mode == MIT:
            pull_nm = command.kp * target_rad + command.kd * command.velocity_rad_s + command.torque_nm
            return pull_nm, command.kp, command.kd, peak_nm
        if motor.mode not in (POS_VEL, POS_FORCE):
            return _VELOCITY_GAIN_NM_S * command.velocity_rad_s, 0.0, _VELOCITY_GAIN_NM_S, peak_nm
        is_grip = motor.mode == POS_FORCE
        kp, kd = _GRIP_GAINS if is_grip else _SERVO_GAINS[motor.model]
        most_nm = min(peak_nm, command.torque_nm) if is_grip else peak_nm
        before_rad = self._setpoints_rad[at]
        step_rad = _within(target_rad - before_rad, abs(command.velocity_rad_s) * seconds)
        # A blocked motor's setpoint waits for it, as far ahead as its full torque needs.
        error_rad = _within(before_rad + step_rad - motor.position_rad, 2 * most_nm / kp)
        self._setpoints_rad[at] = setpoint_rad = motor.position_rad + error_rad
        if not is_grip:
            self._integrals_nm[at] = _within(
                self._integrals_nm[at] + _INTEGRAL_1_S * kp * error_rad * seconds, most_nm
            )
        moved_rad = setpoint_rad - before_rad + self._speeds_rad_s[at] * self._smoothing_s
        self._speeds_rad_s[at] = speed_rad_s = moved_rad / (seconds + self._smoothing_s)
        return kp * setpoint_rad + kd * speed_rad_s + self._integrals_nm[at], kp, kd, most_nm


class DynamixelDrives:
    """A DK1 leader's servos. The joints' stay limp, and the trigger's pulls towards its goal."""

    def __init__(self, servos: Sequence[Xl330]) -> None:
        self._servos = servos

    def act(self, world: PhysicsWorld, seconds: float) -> None:
        """Set the triggers' torques. The joint in MuJoCo is the gripper's motor, which turns further."""
        pull_nm, kp, most_nm = np.zeros((3, len(self._servos)))
        ratio = _TRIGGER_TICKS_PER_RAD / _TICKS_PER_RAD
        for at in range(_SERVOS_PER_ARM - 1, len(self._servos), _SERVOS_PER_ARM):
            if (servo := self._servos[at]).is_powered:
                kp[at] = _TRIGGER_STIFFNESS_NM_RAD * ratio**2
                pull_nm[at] = kp[at] * (_TRIGGER_RELEASED_TICKS - servo.goal_ticks) / _TRIGGER_TICKS_PER_RAD
                most_nm[at] = servo.most_current_ma * TRIGGER_NM_PER_MA * ratio
        drive(world, slice(0, len(self._servos)), pull_nm, kp, 0 * kp, most_nm)

    def sense(self, world: PhysicsWorld) -> None:
        for at, (servo, angle_rad) in enumerate(zip(self._servos, world.position_rad.tolist(), strict=True)):
            if at % _SERVOS_PER_ARM == _SERVOS_PER_ARM - 1:
                servo.put(_TRIGGER_RELEASED_TICKS - _TRIGGER_TICKS_PER_RAD * angle_rad)
            else:
                servo.put((angle_rad + pi) * _TICKS_PER_RAD)


def _within(value: float, limit: float) -> float:
    return max(-limit, min(limit, value))
