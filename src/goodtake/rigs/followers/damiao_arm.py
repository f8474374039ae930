"""The follower driver for one arm of Damiao CAN motors, which the DK1 and the OpenArm share."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Protocol

import numpy as np

from goodtake.base.errors import GoodtakeError
from goodtake.rigs.interface import BusFault, Follower, FollowerSample
from goodtake.rigs.wire import damiao, encoder_zero
from goodtake.rigs.wire.can_transports import CanTransport
from goodtake.rigs.wire.damiao import CanFrame, MotorCommand, Register
from goodtake.rigs.wire.motor_bus import Motor, MotorBus
from goodtake.robots.embodiment import Joint
from goodtake.robots.kinematics import Floats


class MotorController(Protocol):
    """A robot's control law: how a joint target becomes CAN frames for its motors."""

    @property
    def signs(self) -> Sequence[float]:
        """The direction of each motor: -1 if it turns against its joint, else 1."""

    @property
    def settings(self) -> Sequence[Mapping[Register, float]]:
        """The registers to write to each motor before it is switched on, its control mode among them."""

    def frames(self, motors: Sequence[Motor], motor_rad: Floats, joint_rad: Floats) -> list[CanFrame]:
        """Return the commands for one target, which is given both as motor and as joint angles."""

    def reset(self) -> None:
        """Forget earlier targets, because the gripper is about to be switched on where it stands."""


class DamiaoArm(Follower):
    """One arm of Damiao motors on one bus, in joint angles.

    `zero_rad` is what the encoders read with every joint at 0. `timeout_s` is how long a motor may hear no
    command before it switches itself off, or 0 for ever.
    """

    def __init__(
        self,
        transport: CanTransport,
        label: str,
        joints: Sequence[Joint],
        controller: MotorController,
        zero_rad: Floats,
        timeout_s: float,
    ) -> None:
        self.bus = MotorBus(transport, label, [encoder_zero.short_name(joint) for joint in joints])
        self.joints = joints
        self._controller = controller
        self._signs = np.array(controller.signs, dtype=float)
        self._zero_rad = np.array(zero_rad, dtype=float)
        self._timeout_counts = round(timeout_s / damiao.TIMEOUT_COUNT_S)
        self._target_rad: Floats | None = None
        """None until the arm is switched on."""
        self._found_timeout_counts: dict[int, float] = {}
        """By motor id: the TIMEOUT that a motor had before this program's, until that has been put back."""
        self._found_off: list[Motor] = []
        """The motors that were off at the latest `check_ready`."""
        self._was_driving = self._ordered_on = False
        """Whether the arm had a target before the latest attempt to switch on, and whether that order was
        sent.
        """

    def connect(self, while_waiting: Callable[[], None]) -> None:
        self.bus.while_waiting = while_waiting
        self.bus.connect()
        self._zero_rad += encoder_zero.whole_turns_rad(self.joints, self.position_rad())

    def position_rad(self) -> Floats:
        """Return the joint angles that the motors last reported."""
        readings_rad = self._signs * [motor.state.position_rad for motor in self.bus.motors]
        return np.asarray(readings_rad - self._zero_rad)

    def read(self) -> FollowerSample:
        self.bus.poll()
        motors = self.bus.motors
        return FollowerSample(
            captured_mono_ns=np.array([motor.state_mono_ns for motor in motors], dtype=np.int64),
            position_rad=self.position_rad(),
            velocity_rad_s=self._signs * [motor.state.velocity_rad_s for motor in motors],
            torque_nm=self._signs * [motor.state.torque_nm for motor in motors],
            temperature_c=np.array([motor.state.temperature_c for motor in motors], dtype=float),
            faults={index: fault for index, motor in enumerate(motors) if (fault := self._fault(motor))},
            lost_replies=sum(motor.lost_replies for motor in motors),
            switched_on=tuple(index for index, motor in enumerate(motors) if motor.state.enabled),
        )

    def check_ready(self) -> None:
        """Refuse an arm with a tripped motor, a wrong zero, or a motor left on in another control mode."""
        self._was_driving, self._ordered_on = self._target_rad is not None, False
        self.bus.refresh()
        motors = self.bus.motors
        off = np.array([not motor.state.enabled for motor in motors])
        self._zero_rad += off * encoder_zero.whole_turns_rad(self.joints, self.position_rad())
        if tripped := next((motor for motor in motors if motor.state.fault), None):
            raise GoodtakeError(
                f"{self.bus.name(tripped)} has tripped: {tripped.state.fault}. "
                "Then clear the fault or switch the arm's power off and on."
            )
        if wrong := encoder_zero.implausible(self.joints, position_rad := self.position_rad()):
            reading = encoder_zero.wrong_zero_message(
                self.bus.label, self.joints[wrong[0]], position_rad[wrong[0]]
            )
            raise GoodtakeError(f"{reading} Its zero is wrong: run `goodtake rig calibrate`.")
        for motor, settings, mode in zip(
            motors, self._controller.settings, self.bus.read(Register.MODE), strict=True
        ):
            if motor.state.enabled and mode != settings[Register.MODE]:
                raise GoodtakeError(
                    f"{self.bus.name(motor)} was left on by another program, in another control mode. "
                    "Support the arm, and switch its power off and on."
                )
        self._found_off = [motor for motor in motors if not motor.state.enabled]

    def configure(self, motor: Motor, settings: Mapping[Register, float]) -> None:
        """Write these registers of one motor."""
        for register, value in settings.items():
            self.bus.write(motor, register, value)

    def set_timeout(self, motors: Sequence[Motor], counts: int | None = None) -> None:
        """Write TIMEOUT, by default the rig file's, and remember what each motor had at first."""
        for motor, found in zip(motors, self.bus.read(Register.TIMEOUT, motors), strict=True):
            self._found_timeout_counts.setdefault(motor.id, found)
            self.bus.write(motor, Register.TIMEOUT, self._timeout_counts if counts is None else counts)

    def switch_off(self, motors: Sequence[Motor]) -> None:
        """Switch the motors off, and then raise GoodtakeError naming those that did not confirm it.

        One that confirms gets its earlier TIMEOUT back, or a pause in another program's commands would drop
        the arm. One that does not confirm keeps ours, which is then all that can still switch it off.
        """
        unconfirmed = self.bus.switch_off(motors)
        for motor in motors:
            if motor not in unconfirmed and motor.id in self._found_timeout_counts:
                with suppress(GoodtakeError):  # It is off. The next switch-off tries again.
                    self.bus.write(motor, Register.TIMEOUT, self._found_timeout_counts[motor.id])
                    del self._found_timeout_counts[motor.id]
        if unconfirmed:
            raise GoodtakeError(f"{self.bus.describe(unconfirmed)} did not confirm switching off.")

    def enable(self) -> None:
        off = self._found_off
        for motor in off:
            self.configure(motor, self._controller.settings[motor.id - 1])
        self.bus.refresh()
        held_rad = self.position_rad()
        if self._target_rad is not None:
            held_rad = np.where([motor in off for motor in self.bus.motors], held_rad, self._target_rad)
            self._target_rad = held_rad
        if self.bus.motors[-1] in off:
            self._controller.reset()
        # A motor wakes to the last target that it was sent, so that has to be where it is.
        self._send(held_rad)
        self.set_timeout(off)
        self._ordered_on = True
        self.bus.switch_on(off)
        self._target_rad = held_rad
        self._send(held_rad)

    def finish_enable(self) -> None:
        """Give the timeout to the motors that were already on. Call it once every arm is enabled.

        No commands follow an attempt that fails, so an earlier timeout would drop an arm that was holding.
        """
        self.set_timeout([motor for motor in self.bus.motors if motor not in self._found_off])

    def undo_enable(self) -> None:
        if len(self._found_off) == len(self.joints) or not self._was_driving:
            self._target_rad = None
        try:
            self.switch_off(self._found_off)
        except GoodtakeError:
            if self._ordered_on:  # Otherwise a silent motor cannot be on.
                raise

    def command(self, position_rad: Floats) -> None:
        if self._target_rad is not None:
            self._target_rad = np.where(np.isfinite(position_rad), position_rad, self._target_rad)
            self.hold()

    def hold(self) -> None:
        if self._target_rad is not None:
            self._send(self._target_rad)

    def begin_disable(self) -> None:
        self._target_rad = None
        for motor in self.bus.motors:
            self.bus.send(motor, damiao.order(motor.id, MotorCommand.DISABLE))

    def disable(self) -> None:
        self._target_rad = None
        self.switch_off(self.bus.motors)

    def close(self) -> None:
        self.bus.close()

    def clear_faults(self) -> None:
        with suppress(GoodtakeError):
            self.bus.refresh()
            for motor in self.bus.motors:
                if motor.state.fault:
                    self.bus.send(motor, damiao.order(motor.id, MotorCommand.CLEAR_FAULT))
            self.bus.refresh()

    def _send(self, joint_rad: Floats) -> None:
        frames = self._controller.frames(
            self.bus.motors, (joint_rad + self._zero_rad) * self._signs, joint_rad
        )
        for motor, frame in zip(self.bus.motors, frames, strict=True):
            self.bus.send(motor, frame)

    def _fault(self, motor: Motor) -> str | None:
        if self.bus.failure:
            return BusFault(f"its {self.bus.failure}")
        if motor.state.fault:
            return f"the motor has tripped: {motor.state.fault}"
        if self._target_rad is not None and not motor.state.enabled:
            return "the motor has switched itself off, as after a loss of power"
        return None
