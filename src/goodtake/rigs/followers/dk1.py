"""The DK1 as a follower: its rig file, its default limits, its control law and the homing of its grippers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import inf

from pydantic import Field

from goodtake.base.errors import GoodtakeError
from goodtake.base.toml_file import KeyMistakeError
from goodtake.rigs.composed_arms import CUT_THE_POWER
from goodtake.rigs.followers.damiao_arm import DamiaoArm
from goodtake.rigs.interface import Follower
from goodtake.rigs.leaders.dk1 import Dk1LeaderSettings
from goodtake.rigs.limits import Limits
from goodtake.rigs.schema.arms import OneOrTwoArmsFile
from goodtake.rigs.schema.rig import FollowerSlot
from goodtake.rigs.wire import damiao
from goodtake.rigs.wire.can_transports import SerialAdapterTransport
from goodtake.rigs.wire.damiao import CanFrame, ControlMode, Register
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


class Dk1File(OneOrTwoArmsFile):
    """The rig file of one DK1, or of two side by side."""

    arm_spacing_m: float | None = Field(None, ge=0.1, le=3)
    grip_nm: float = Field(1.0, gt=0, le=3)
    default_limits = DK1_LIMITS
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
        return Dk1LeaderSettings(driver="dk1", port=address)

    def make_follower(self, slot: FollowerSlot, zero_rad: Floats) -> DamiaoArm:
        transport, controller = (
            SerialAdapterTransport(slot.addresses[0], slot.wiring),
            Dk1Controller(slot.joints, self.grip_nm),
        )
        return DamiaoArm(transport, slot.label, slot.joints, controller, zero_rad, self.motor_timeout_s)

    def home_grippers(self, followers: Sequence[Follower], ask: Callable[[str], None]) -> list[float]:
        ask(
            "The gripper will now OPEN under power, to find its end stop. Keep clear of it."
            if self.arm
            else "Both grippers will now OPEN under power, to find their end stops. Keep clear of them."
        )
        return [home_gripper(follower) for follower in followers if isinstance(follower, DamiaoArm)]


@dataclass(frozen=True)
class Dk1Controller:
    """Position control in the motors themselves, which needs no gravity model. The grip has a force limit."""

    joints: Sequence[Joint]
    grip_nm: float
    signs = (1, 1, 1, 1, 1, 1, -1)
    settings = (*[_SHOULDER_AND_ELBOW] * 3, *[_WRIST] * 3, _GRIPPER)

    def frames(self, motors: Sequence[Motor], motor_rad: Floats, joint_rad: Floats) -> list[CanFrame]:
        return [
            damiao.position_force(motor.id, angle, joint.max_speed_rad_s, self.grip_nm / _FULL_CURRENT_NM)
            if joint.is_gripper
            else damiao.position_velocity(motor.id, angle, joint.max_speed_rad_s)
            for motor, joint, angle in zip(motors, self.joints, motor_rad.tolist(), strict=True)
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
