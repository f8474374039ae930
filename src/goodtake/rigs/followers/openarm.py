"""The OpenArm as a follower: its rig file, its default limits, and its impedance control."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, radians
from typing import Annotated, Self

from pydantic import Field, model_validator

from goodtake.base.toml_file import KeyMistakeError
from goodtake.rigs.followers.damiao_arm import DamiaoArm
from goodtake.rigs.followers.squeezing import GripSqueeze
from goodtake.rigs.leaders.ker import KerAddress, KerSettings
from goodtake.rigs.leaders.openarm import FeedbackGain, OpenArmLeaderSettings
from goodtake.rigs.leaders.settings import LeaderSettings
from goodtake.rigs.limits import FOLLOWING_ERROR_RAD, Limits
from goodtake.rigs.schema.arms import OneOrTwoArmsFile
from goodtake.rigs.schema.rig import FollowerSlot, LeaderSlot
from goodtake.rigs.wire import damiao
from goodtake.rigs.wire.can_transports import CanInterface, SocketCanTransport
from goodtake.rigs.wire.damiao import MAX_KD, MAX_KP, CanFrame, ControlMode, Register
from goodtake.rigs.wire.motor_bus import Motor
from goodtake.rigs.zero_pose import OPENARM_ZERO_POSE
from goodtake.robots import openarm
from goodtake.robots.embodiment import Embodiment
from goodtake.robots.gravity import GravityModel
from goodtake.robots.kinematics import Floats
from goodtake.robots.single_arm import single_arm

OPENARM_LIMITS = Limits(
    max_speed_rad_s=openarm.DRIVER_SPEED_RAD_S * 2,
    # The wrist is soft (10 Nm/rad), so its payload alone bends it by 24°.
    max_following_error_rad=(*[FOLLOWING_ERROR_RAD] * 4, *[radians(30)] * 3, inf) * 2,
    max_torque_nm=(25, 25, 14, 14, 5, 5, 5, inf) * 2,
)
"""The default limits of two arms.

Each torque limit is a little above the arm's own weight plus 2 kg at full reach, and below the motor's peak.
"""

type _Eight[T] = Annotated[tuple[T, ...], Field(min_length=8, max_length=8)]


class OpenArmFile(OneOrTwoArmsFile):
    """The rig file of an OpenArm v1 or v2, with both arms or one."""

    ker: KerAddress | None = None
    can_interface: CanInterface = "socketcan"
    kp: _Eight[Annotated[float, Field(gt=0, le=MAX_KP)]] = (70, 70, 70, 60, 10, 10, 10, 10)
    kd: _Eight[Annotated[float, Field(gt=0, le=MAX_KD)]] = (2.75, 2.5, 2, 2, 0.7, 0.6, 0.5, 0.2)
    gravity_share: float = Field(1.0, ge=0, le=1.3)
    grip_nm: float = Field(2.0, gt=0, le=5)
    powered_leaders: bool = False
    force_feedback: FeedbackGain = 0.0
    default_limits = OPENARM_LIMITS
    leader_keys = ("powered_leaders", "force_feedback")
    zero_pose = OPENARM_ZERO_POSE

    @property
    def embodiment(self) -> Embodiment:
        pair = openarm.OPENARM_V1 if self.robot == openarm.OPENARM_V1.name else openarm.OPENARM_V2
        return single_arm(pair, self.arm.side) if self.arm and self.arm.side else pair

    def _require_placement(self) -> None:
        super()._require_placement()
        if self.arm and not self.arm.side:
            raise KeyMistakeError('Say side = "left" or "right": their joints turn differently', "arm")

    def makers_leader(self, address: str) -> OpenArmLeaderSettings:
        if self.force_feedback and not self.powered_leaders:
            raise KeyMistakeError(
                "Only powered leaders can push back. Add powered_leaders = true", "force_feedback"
            )
        return OpenArmLeaderSettings(
            driver="openarm",
            bus=address,
            can_interface=self.can_interface,
            powered=self.powered_leaders,
            force_feedback=self.force_feedback,
        )

    @model_validator(mode="after")
    def _require_stable_leaders(self) -> Self:
        for slot in self.slots():
            if isinstance(slot, LeaderSlot) and isinstance(slot.settings, OpenArmLeaderSettings):
                slot.settings.require_stable(self.kp, self.control_rate_hz)
        return self

    def shared_leader(self) -> tuple[str, LeaderSettings] | None:
        if self.ker and self.leader:
            raise KeyMistakeError("Give either `ker` or [leader], not both", "ker")
        return ("ker", KerSettings(driver="ker", port=self.ker)) if self.ker else super().shared_leader()

    def make_follower(self, slot: FollowerSlot, zero_rad: Floats) -> DamiaoArm:
        arm = next(arm for arm in self.embodiment.arms if arm.joints.start == slot.span.start)
        weight = openarm.weight_of(self.embodiment, arm)
        controller = OpenArmController(
            self.kp, self.kd, weight, self.gravity_share, self.grip_nm, GripSqueeze(slot.joints[-1])
        )
        transport = SocketCanTransport(slot.addresses[0], self.can_interface, slot.wiring)
        return DamiaoArm(transport, slot.label, slot.joints, controller, zero_rad, self.motor_timeout_s)


@dataclass(frozen=True)
class OpenArmController:
    """Impedance control (the motors' MIT mode), with the arm's weight fed forward.

    The gripper's target is kept near its measured angle, so that it squeezes with at most `grip_nm`. Told
    to close fully, it squeezes with just that, however thin the thing between its fingers.
    """

    kp: Sequence[float]
    kd: Sequence[float]
    weight: GravityModel
    gravity_share: float
    grip_nm: float
    squeeze: GripSqueeze
    signs = (1,) * 8
    settings = ({Register.MODE: float(ControlMode.MIT)},) * 8

    def reset(self) -> None:
        self.squeeze.reset()

    def frames(self, motors: Sequence[Motor], motor_rad: Floats, joint_rad: Floats) -> list[CanFrame]:
        # The weight is that of the target, not of the measured pose, so that it feeds nothing back. The
        # target speed is zero because a motor keeps to its last frame when the next one is late.
        torques_nm = [*(self.gravity_share * self.weight.holding_torque_nm(joint_rad[:-1])).tolist(), 0.0]
        angles = motor_rad.tolist()
        grip_rad, reach_rad = motors[-1].state.position_rad, self.grip_nm / self.kp[-1]
        aimed_rad = angles[-1] + reach_rad * self.squeeze.share(joint_rad[-1])
        angles[-1] = min(max(aimed_rad, grip_rad - reach_rad), grip_rad + reach_rad)
        return [
            damiao.mit(motor.id, motor.scales, angle, 0.0, kp, kd, torque_nm)
            for motor, angle, kp, kd, torque_nm in zip(
                motors, angles, self.kp, self.kd, torques_nm, strict=True
            )
            if motor.scales
        ]
