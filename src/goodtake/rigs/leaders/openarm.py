"""A second OpenArm as a leader. It stays limp unless the rig file asks for it to be powered."""

from collections.abc import Sequence
from math import floor
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from goodtake.base.toml_file import KeyMistakeError
from goodtake.rigs.driver_settings import Address
from goodtake.rigs.interface import Leader, LeaderSample
from goodtake.rigs.leaders.compensation import MAX_FELT_KP
from goodtake.rigs.leaders.settings import LeaderSettings
from goodtake.rigs.wire.can_transports import CanInterface, CanTransport, SocketCanTransport
from goodtake.rigs.wire.encoder_zero import short_name
from goodtake.rigs.wire.motor_bus import MotorBus
from goodtake.rigs.wire.wiring import Wiring
from goodtake.rigs.zero_pose import OPENARM_ZERO_POSE
from goodtake.robots import openarm
from goodtake.robots.embodiment import Arm, Embodiment, Joint

_MOTORS = 8
_MIN_POWERED_RATE_HZ = 100
MAX_FEEDBACK_GAIN = 0.5
"""The most that the leaders' damping keeps stable, with followers of the default stiffness."""

type FeedbackGain = Annotated[float, Field(ge=0, le=MAX_FEEDBACK_GAIN)]


def arm_led_by(joints: Sequence[Joint], embodiment: Embodiment) -> Arm:
    """Return the arm whose joints these are."""
    return next(arm for arm in embodiment.arms if embodiment.joints[arm.joints.start] == joints[0])


class OpenArmLeaderSettings(LeaderSettings):
    """The settings of an OpenArm leader: its CAN bus, and python-can's name for the adapter."""

    bus: Address
    can_interface: CanInterface = "socketcan"
    powered: bool = False
    force_feedback: FeedbackGain = 0.0
    """The share of the follower's external torque that the leader exerts."""
    zero_pose = OPENARM_ZERO_POSE

    @property
    def has_torque(self) -> bool:
        return self.powered

    @property
    def addresses(self) -> tuple[str, ...]:
        return (self.bus,)

    def require_fit(self, joints: Sequence[Joint], embodiment: Embodiment) -> None:
        if len(joints) != _MOTORS:
            raise ValueError(f"An OpenArm leader leads one arm of {_MOTORS} joints, not {len(joints)} joints")
        if self.powered and embodiment.name not in (openarm.OPENARM_V1.name, openarm.OPENARM_V2.name):
            raise ValueError("A leader can be powered only if it leads an OpenArm of its own version")

    def require_stable(self, follower_kp: Sequence[float], rate_hz: float) -> None:
        """Raise KeyMistakeError if a powered leader could oscillate with these followers at this rate."""
        if self.powered and rate_hz < _MIN_POWERED_RATE_HZ:
            raise KeyMistakeError(
                f"Powered leaders need {_MIN_POWERED_RATE_HZ} Hz or more", "control_rate_hz"
            )
        most = min(stiffness / kp for stiffness, kp in zip(MAX_FELT_KP, follower_kp[:-1], strict=True))
        if self.force_feedback > most:
            raise KeyMistakeError(
                f"With followers this stiff, force_feedback may be {floor(most * 100) / 100:g} at most", "kp"
            )

    def leader(
        self, label: str, joints: Sequence[Joint], embodiment: Embodiment, rate_hz: float, wiring: Wiring
    ) -> Leader:
        """Return the limp leader. A rig powers it only once it is zeroed: see `rigs.powered_leader`."""
        return OpenArmLeader(self.transport(wiring), label, joints)

    def transport(self, wiring: Wiring) -> CanTransport:
        """Return its bus, not yet opened."""
        return SocketCanTransport(self.bus, self.can_interface, wiring)

    @model_validator(mode="after")
    def _require_power_for_feedback(self) -> Self:
        if self.force_feedback and not self.powered:
            raise KeyMistakeError("Only a powered leader can push back. Add powered = true", "force_feedback")
        return self


class OpenArmLeader(Leader):
    """Reads an OpenArm's encoders over CAN. It never switches a motor on, and never writes a zero."""

    def __init__(self, transport: CanTransport, label: str, joints: Sequence[Joint]) -> None:
        self.joints = joints
        self._bus = MotorBus(transport, label, [short_name(joint) for joint in joints])

    def connect(self) -> None:
        self._bus.connect()

    def read(self) -> LeaderSample:
        bus = self._bus
        bus.poll()
        captured_mono_ns, problem = bus.silence()
        position_rad = np.array([motor.state.position_rad for motor in bus.motors])
        return LeaderSample(captured_mono_ns, position_rad, problem)

    def close(self) -> None:
        self._bus.close()
