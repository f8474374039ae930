"""An OpenArm leader whose motors carry its weight once a person has agreed, and damp on any fault."""

from collections.abc import Callable, Sequence
from math import degrees, radians

import numpy as np

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.rigs.calibration import LeaderWeight
from goodtake.rigs.followers.damiao_arm import DamiaoArm
from goodtake.rigs.health import HOT_C, WARM_C
from goodtake.rigs.interface import Leader, LeaderSample
from goodtake.rigs.leaders.compensation import MAX_SPEED_RAD_S, LeaderCompensation
from goodtake.rigs.leaders.power import LeaderMotors, LeaderPower
from goodtake.rigs.stop_reasons import StopCause, StopReason
from goodtake.rigs.wire import encoder_zero
from goodtake.rigs.wire.can_transports import CanTransport
from goodtake.robots.embodiment import Joint
from goodtake.robots.kinematics import Floats, KinematicChain

MOTOR_TIMEOUT_S = 0.5
"""How long a leader's motor keeps its last torque without a command. No rig file can lengthen it."""
RISE_S, SINK_S = 2.0, 3.0
"""How long the motors take to take the leader's weight, and to give it back."""
_FREEING_S = 0.5
"""How long the damping takes to go once the weight is carried."""
_MAX_TRAVEL_WHILE_RISING_RAD = radians(15)
_JUMP_RAD = 0.3
"""How much further than its top speed allows a joint may seem to move in a tick, as after lost replies."""
_PLUMB_JOINTS = (0, 1, 3)
"""The shoulder's two joints and the elbow, which gravity pulls to zero."""
_MAX_OUT_OF_PLUMB_RAD = radians(12)
"""How far from zero friction and a cable may leave them."""
_CONTACT_DAMPING_S = 0.5
"""How long the damping for a contact outlasts it, so that it also covers bouncing."""
_LONGEST_TICK_S = 0.05
"""A tick that comes later than this changes the torque no more than one that comes then."""
_STILL_RAD_S, _STILL_S = 0.05, 0.3
_LONGEST_SINKING_S = 10.0
"""A damped leader that still moves after this long is in someone's hand."""
_WRONG_MODEL = "If nobody moved it, its zero is wrong or its plug is swapped: run `goodtake rig calibrate`."


class PoweredOpenArmLeader(LeaderMotors, Leader):
    """An OpenArm leader with gravity and friction compensation. It is limp until `power_on`.

    `weight` is None if the leader has not been weighed, and it then refuses to be powered. `feedback_gain` is
    the share of its follower's external torque that it exerts. With `must_hang` it is powered only while it
    reads as hanging. It then needs no torque, and gravity itself has confirmed its zeros.
    """

    def __init__(
        self,
        transport: CanTransport,
        label: str,
        joints: Sequence[Joint],
        zero_rad: Floats,
        chain: KinematicChain,
        weight: LeaderWeight | None,
        feedback_gain: float,
        must_hang: bool,
    ) -> None:
        self.joints, self.feedback_gain = joints, feedback_gain
        self._law = LeaderCompensation(chain, weight)
        self._is_weighed, self._must_hang = weight is not None, must_hang
        self._arm = DamiaoArm(transport, label, joints, self._law, zero_rad, MOTOR_TIMEOUT_S)
        self._bus, self._now_mono_ns = self._arm.bus, transport.wiring.now_mono_ns
        self._position_rad: Floats = np.zeros(len(joints))
        self._powered_at_rad: Floats = self._position_rad
        self._ranges_rad = [encoder_zero.plausible_range_rad(joint) for joint in joints]
        self._driven_at_rad: list[float] = []
        self._silence: str | None = None
        self._driven_mono_ns = self._moved_mono_ns = self._lowered_mono_ns = 0

    def connect(self) -> None:
        self._arm.connect(lambda: None)

    def read(self) -> LeaderSample:
        bus = self._bus
        bus.poll()
        self._position_rad, (captured_mono_ns, self._silence) = self._arm.position_rad(), bus.silence()
        states = [motor.state for motor in bus.motors]
        warnings = tuple(
            f"{bus.name(motor)} is at {motor.state.temperature_c:.0f} °C, and gives up its weight at "
            f"{HOT_C:.0f}. Let the leader hang for a while."
            for motor in bus.motors
            if motor.state.temperature_c >= WARM_C
        )
        if self.power is LeaderPower.OFF and any(state.enabled for state in states):
            warnings += (f"The {bus.label} was left switched on.",)
        torque_nm = np.array([state.torque_nm for state in states])
        return LeaderSample(captured_mono_ns, self._position_rad, self._silence, warnings, torque_nm)

    def feel(self, external_nm: Floats) -> None:
        if self.power is LeaderPower.ON:
            self._law.feel(external_nm, self.feedback_gain, self._bus.motors)

    def close(self) -> None:
        self._arm.close()

    @property
    def is_at_rest(self) -> bool:
        now_ns = self._now_mono_ns()
        return self.power is LeaderPower.DAMPED and (
            now_ns - self._moved_mono_ns > _STILL_S * 1e9
            or now_ns - self._lowered_mono_ns > _LONGEST_SINKING_S * 1e9
        )

    def power_on(self, while_waiting: Callable[[], None]) -> None:
        if self.power.carries_weight:
            return
        if not self._is_weighed:
            raise RefusedError(
                f"The {self._bus.label} has not been weighed since it was zeroed. "
                "Run `goodtake rig calibrate --only leaders`."
            )
        if hot := self._overheating():
            raise RefusedError(hot.reason)
        self._bus.while_waiting = while_waiting
        self._arm.clear_faults()
        self._arm.check_ready()
        if self._must_hang:
            self._require_hanging()
        try:
            self._arm.enable()
            self._arm.finish_enable()
        except Exception:
            try:
                self._arm.undo_enable()
            except GoodtakeError:
                self.power = LeaderPower.DAMPED  # A motor may be on, so it must be switched off later.
                raise
            raise
        self._position_rad = self._powered_at_rad = self._arm.position_rad()
        self._driven_at_rad = self._position_rad.tolist()
        self.power, self._driven_mono_ns, self._silence = LeaderPower.RISING, self._now_mono_ns(), None

    def drive(self) -> StopReason | None:
        if self.power is LeaderPower.OFF:
            return None
        now_ns, law = self._now_mono_ns(), self._law
        tick_s, self._driven_mono_ns = (now_ns - self._driven_mono_ns) / 1e9, now_ns
        seconds = min(tick_s, _LONGEST_TICK_S)
        was_carrying, trouble = self.power.carries_weight, None
        if self.power is not LeaderPower.DAMPED and (trouble := self._reason_to_drop(tick_s)):
            self.lower()
            law.support_share = 0.0
        elif was_carrying and (trouble := self._motor_fault() or self._overheating()):
            self.lower()
        if self.power is LeaderPower.RISING:
            law.support_share = min(law.support_share + seconds / RISE_S, 1.0)
            if law.support_share == 1:
                law.damping_share = max(law.damping_share - seconds / _FREEING_S, 0.0)
            if law.damping_share == 0:
                self.power = LeaderPower.ON
        elif self.power is LeaderPower.ON:
            law.contact_share = max(law.contact_share - seconds / _CONTACT_DAMPING_S, 0.0)
        else:
            law.support_share = max(law.support_share - seconds / SINK_S, 0.0)
            self.power = LeaderPower.SINKING if law.support_share else LeaderPower.DAMPED
            if any(abs(motor.state.velocity_rad_s) > _STILL_RAD_S for motor in self._bus.motors):
                self._moved_mono_ns = now_ns
        self._arm.command(self._position_rad)
        return trouble if was_carrying else None

    def hold(self) -> None:
        self._arm.hold()

    def lower(self) -> None:
        if self.power.carries_weight:
            self.power, law = LeaderPower.SINKING, self._law
            law.damping_share, law.contact_share, law.feedback_nm = 1.0, 0.0, [0.0] * len(self.joints)
            self._moved_mono_ns = self._lowered_mono_ns = self._now_mono_ns()

    def power_off(self) -> None:
        self.lower()
        self.power, self._law.support_share = LeaderPower.OFF, 0.0
        self._arm.disable()

    def _require_hanging(self) -> None:
        position_rad = self._arm.position_rad()
        for at in _PLUMB_JOINTS:
            if abs(position_rad[at]) > _MAX_OUT_OF_PLUMB_RAD:
                raise RefusedError(
                    f"{self._bus.name(self._bus.motors[at])} reads {degrees(position_rad[at]):.0f}°. Let the "
                    "leader hang straight down. If it does, its zero is wrong: run `goodtake rig calibrate`."
                )

    def _reason_to_drop(self, seconds: float) -> StopReason | None:
        """Return why the computed weight cannot be trusted, so that none of it may be applied any longer."""
        before_rad, self._driven_at_rad = self._driven_at_rad, self._position_rad.tolist()
        if self._silence:
            return StopReason(StopCause.LEADER_FAILED, self._silence)
        for at, (motor, angle_rad) in enumerate(
            zip(self._bus.motors, self._position_rad.tolist(), strict=True)
        ):
            (low_rad, high_rad), speed_rad_s = self._ranges_rad[at], abs(motor.state.velocity_rad_s)
            if not low_rad <= angle_rad <= high_rad:
                reading = encoder_zero.wrong_zero_message(self._bus.label, self.joints[at], angle_rad)
                return self._trouble(at, f"{reading} Run `goodtake rig calibrate`.")
            if abs(angle_rad - before_rad[at]) > _JUMP_RAD + MAX_SPEED_RAD_S[at] * seconds:
                return self._trouble(
                    at, f"{self._bus.name(motor)} jumped. {_WRONG_MODEL}", StopCause.LEADER_JUMPED
                )
            if speed_rad_s > MAX_SPEED_RAD_S[at]:
                what = f"{self._bus.name(motor)} turned at {degrees(speed_rad_s):.0f}°/s, which is too fast."
                return self._trouble(at, f"{what} {_WRONG_MODEL}", StopCause.LEADER_JUMPED)
        if self.power is LeaderPower.RISING:
            travel_rad = np.abs(self._position_rad - self._powered_at_rad)[:-1]
            if travel_rad[at := int(travel_rad.argmax())] > _MAX_TRAVEL_WHILE_RISING_RAD:
                what = f"{self._bus.name(self._bus.motors[at])} moved while it took its weight."
                return self._trouble(at, f"{what} {_WRONG_MODEL}")
        return None

    def _motor_fault(self) -> StopReason | None:
        for at, motor in enumerate(self._bus.motors):
            if not motor.state.enabled:
                what = f"has tripped: {motor.state.fault}" if motor.state.fault else "has switched itself off"
                return self._trouble(at, f"{self._bus.name(motor)} {what}.")
        return None

    def _overheating(self) -> StopReason | None:
        for at, motor in enumerate(self._bus.motors):
            if (temperature_c := motor.state.temperature_c) >= HOT_C:
                return self._trouble(
                    at, f"{self._bus.name(motor)} is at {temperature_c:.0f} °C. Let it cool."
                )
        return None

    def _trouble(self, at: int, reason: str, cause: StopCause = StopCause.LEADER_FAILED) -> StopReason:
        return StopReason(cause, reason, self.joints[at].name)
