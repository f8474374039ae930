"""The DK1 as a follower: its rig file, its default limits, its control law and the homing of its grippers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from goodtake.base.errors import GoodtakeError
from goodtake.base.toml_file import KeyMistakeError, key_spelling
from goodtake.rigs.composed_arms import CUT_THE_POWER
from goodtake.rigs.followers.damiao_arm import DamiaoArm
from goodtake.rigs.followers.dk1_impedance import GUARD_SHARE_OF_LIMIT, MAKERS_KD, MAKERS_KP, Dk1Impedance
from goodtake.rigs.interface import Follower
from goodtake.rigs.leaders.dk1 import Dk1LeaderSettings, GripFeedbackGain
from goodtake.rigs.limits import Limits
from goodtake.rigs.schema.arms import OneOrTwoArmsFile
from goodtake.rigs.schema.rig import FollowerSlot
from goodtake.rigs.wire import damiao
from goodtake.rigs.wire.can_transports import SerialAdapterTransport
from goodtake.rigs.wire.damiao import MAX_KD, MAX_KP, CanFrame, ControlMode, Register
from goodtake.rigs.wire.motor_bus import Motor
from goodtake.rigs.zero_pose import DK1_ZERO_POSE
from goodtake.robots import dk1
from goodtake.robots.embodiment import Embodiment, Joint
from goodtake.robots.kinematics import Floats

DK1_LIMITS = Limits(
    lower_rad=dk1.DRIVER_LOWER_RAD * 2,
    upper_rad=dk1.DRIVER_UPPER_RAD * 2,
    max_torque_nm=(9, 21, 14, 5, 5, 5, inf) * 2,
)
"""The default limits of two arms.

Each torque limit is a little above the arm's own weight plus 1 kg at full reach, and below the motor's peak.
"""

# The maker's tuning.
_SHOULDER_AND_ELBOW = {
    Register.MODE: ControlMode.POS_VEL,
    Register.ACCELERATION: 10.0,
    Register.DECELERATION: -10.0,
    Register.POSITION_P: 200.0,
    Register.POSITION_I: 10.0,
}
_WRIST: Mapping[Register, float] = {Register.MODE: ControlMode.POS_VEL}
_IMPEDANCE: Mapping[Register, float] = {Register.MODE: ControlMode.MIT}
_GRIPPER = {Register.MODE: ControlMode.POS_FORCE, Register.POSITION_P: 100.0}
_FULL_CURRENT_NM = 9.45
"""The gripper motor's torque at full current. Its force limit is sent as a share of that."""

_HOMING_RAD_S = 5.0
_HOMING_NM = 0.8
"""The torque above which an opening gripper is pushing on something."""
_HOMING_STOPPED_RAD_S = _HOMING_RAD_S / 5
"""A gripper that pushes and turns more slowly than this has met its end stop."""
_HOMING_TIMEOUT_S = 3.0
"""How long a gripper may turn without meeting its end stop. Its whole travel takes about 1 s."""
_HOMING_SILENCE_S = 0.5
"""The motor's time-out while it is homing."""

type _Six[T] = Annotated[tuple[T, ...], Field(min_length=6, max_length=6)]


def _mode_name(given: str) -> str:
    """Return a control mode as it is spelt here. The maker calls position control `pos_vel`."""
    return key_spelling(given).replace("pos_vel", "position")


class Dk1File(OneOrTwoArmsFile):
    """The rig file of one DK1, or of two side by side."""

    arm_spacing_m: float | None = Field(None, ge=0.1, le=3)
    grip_nm: float = Field(1.0, gt=0, le=3)
    control_mode: Annotated[Literal["position", "impedance"], BeforeValidator(_mode_name)] = "position"
    kp: _Six[Annotated[float, Field(gt=0, le=MAX_KP)]] = MAKERS_KP
    kd: _Six[Annotated[float, Field(gt=0, le=MAX_KD)]] = MAKERS_KD
    gravity_share: float = Field(1.0, ge=0, le=1.3)
    grip_feedback: GripFeedbackGain = 0.0
    default_limits = DK1_LIMITS
    leader_keys = ("grip_feedback",)
    zero_pose = DK1_ZERO_POSE

    @property
    def embodiment(self) -> Embodiment:
        return dk1.mounted_dk1(self.arm_spacing_m) if self.arm_spacing_m else dk1.SINGLE_DK1

    def _require_placement(self) -> None:
        super()._require_placement()
        if not self.arm and not self.arm_spacing_m:
            raise KeyMistakeError("'arm_spacing_m' is missing. Add it")
        if self.arm and self.arm_spacing_m:
            raise KeyMistakeError("A single arm has no spacing. Remove this line", "arm_spacing_m")
        if self.arm and self.arm.side:
            raise KeyMistakeError("A DK1 is the same on either side. Remove this line", "arm", "side")

    def makers_leader(self, address: str) -> Dk1LeaderSettings:
        return Dk1LeaderSettings(driver="dk1", port=address, grip_feedback=self.grip_feedback)

    @property
    def rig_limits(self) -> Limits:
        """The limits for the guards. Impedance control caps the torque, so its guard must trip sooner."""
        limits = super().rig_limits
        if self.control_mode == "position":
            return limits
        return replace(
            limits, max_torque_nm=tuple(GUARD_SHARE_OF_LIMIT * each for each in limits.max_torque_nm or ())
        )

    def make_follower(self, slot: FollowerSlot, zero_rad: Floats) -> DamiaoArm:
        impedance = None
        if self.control_mode == "impedance":
            arm = next(arm for arm in self.embodiment.arms if arm.joints.start == slot.span.start)
            limits_nm = np.array(super().rig_limits.max_torque_nm)[arm.joints]
            impedance = Dk1Impedance(self.kp, self.kd, dk1.weight_of(arm), self.gravity_share, limits_nm)
        transport = SerialAdapterTransport(slot.addresses[0], slot.wiring)
        controller = Dk1Controller(slot.joints, self.grip_nm, impedance)
        return DamiaoArm(transport, slot.label, slot.joints, controller, zero_rad, self.motor_timeout_s)

    @model_validator(mode="after")
    def _require_impedance_for_its_settings(self) -> Self:
        for key in ("kp", "kd", "gravity_share"):
            if key in self.model_fields_set and self.control_mode == "position":
                raise KeyMistakeError('This has an effect only with control_mode = "impedance"', key)
        return self

    def home_grippers(self, followers: Sequence[Follower], ask: Callable[[str], None]) -> list[float]:
        ask(
            "The gripper will now OPEN under power, to find its end stop. Keep clear of it."
            if self.arm
            else "Both grippers will now OPEN under power, to find their end stops. Keep clear of them."
        )
        return [home_gripper(follower) for follower in followers if isinstance(follower, DamiaoArm)]


@dataclass(frozen=True)
class Dk1Controller:
    """Position control in the motors themselves, or else impedance control. The grip has a force limit."""

    joints: Sequence[Joint]
    grip_nm: float
    impedance: Dk1Impedance | None = None
    signs = (1, 1, 1, 1, 1, 1, -1)

    @property
    def settings(self) -> Sequence[Mapping[Register, float]]:
        arm = [_IMPEDANCE] * 6 if self.impedance else [_SHOULDER_AND_ELBOW] * 3 + [_WRIST] * 3
        return (*arm, _GRIPPER)

    def reset(self) -> None:
        """Do nothing: no command depends on an earlier one."""

    def frames(self, motors: Sequence[Motor], motor_rad: Floats, joint_rad: Floats) -> list[CanFrame]:
        *arm, (gripper, joint, angle_rad) = zip(motors, self.joints, motor_rad.tolist(), strict=True)
        grip = damiao.position_force(
            gripper.id, angle_rad, joint.max_speed_rad_s, self.grip_nm / _FULL_CURRENT_NM
        )
        if self.impedance:
            return [*self.impedance.frames(motors[:-1], motor_rad[:-1], joint_rad[:-1]), grip]
        return [
            *(damiao.position_velocity(motor.id, angle, own.max_speed_rad_s) for motor, own, angle in arm),
            grip,
        ]


def home_gripper(arm: DamiaoArm, timeout_s: float = _HOMING_TIMEOUT_S) -> float:
    """Open the gripper against its end stop, and return its angle there.

    It ends with the motor switched off, or with an error that says that the motor may be on.
    """
    bus, motor = arm.bus, arm.bus.motors[-1]
    _switch_off(arm, motor)
    try:
        arm.configure(motor, {Register.MODE: ControlMode.VEL})
        # With a short timeout it also stops if this process dies while it is turning.
        arm.set_timeout([motor], round(_HOMING_SILENCE_S / damiao.TIMEOUT_COUNT_S))
        bus.send(motor, damiao.velocity(motor.id, 0))
        bus.switch_on([motor])
        deadline_ns = bus.wiring.now_mono_ns() + timeout_s * 1e9
        while bus.wiring.now_mono_ns() < deadline_ns:
            bus.send(motor, damiao.velocity(motor.id, _HOMING_RAD_S))
            bus.wiring.sleep(0.005)
            bus.refresh()
            if motor.state.fault:
                raise GoodtakeError(f"{bus.name(motor)} tripped while opening: {motor.state.fault}.")
            if motor.state.torque_nm > _HOMING_NM and abs(motor.state.velocity_rad_s) < _HOMING_STOPPED_RAD_S:
                return float(arm.position_rad()[-1])
        raise GoodtakeError(
            f"{bus.name(motor)} met no end stop in {timeout_s:g} s, and was switched off. "
            "Check that its gear is on the shaft and meshes with the fingers."
        )
    finally:
        bus.send(motor, damiao.velocity(motor.id, 0))
        _switch_off(arm, motor)


def _switch_off(arm: DamiaoArm, motor: Motor) -> None:
    try:
        arm.switch_off([motor])
    except GoodtakeError as error:
        raise GoodtakeError(f"{error} {CUT_THE_POWER}") from error
