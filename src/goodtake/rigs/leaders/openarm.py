"""A second OpenArm as a leader. It stays limp: its motors are only asked where they are."""

from collections.abc import Sequence

import numpy as np

from goodtake.rigs.driver_settings import Address
from goodtake.rigs.interface import Leader, LeaderSample
from goodtake.rigs.leaders.settings import LeaderSettings
from goodtake.rigs.wire.can_transports import STALE_NS, CanInterface, CanTransport, SocketCanTransport
from goodtake.rigs.wire.encoder_zero import short_name
from goodtake.rigs.wire.motor_bus import MotorBus
from goodtake.rigs.wire.wiring import Wiring
from goodtake.rigs.zero_pose import OPENARM_ZERO_POSE
from goodtake.robots.embodiment import Embodiment, Joint

_MOTORS = 8


class OpenArmLeaderSettings(LeaderSettings):
    """The settings of an OpenArm leader: its CAN bus, and python-can's name for the adapter."""

    bus: Address
    can_interface: CanInterface = "socketcan"
    zero_pose = OPENARM_ZERO_POSE

    @property
    def addresses(self) -> tuple[str, ...]:
        return (self.bus,)

    def require_fit(self, joints: Sequence[Joint], embodiment: Embodiment) -> None:
        if len(joints) != _MOTORS:
            raise ValueError(f"An OpenArm leader leads one arm of {_MOTORS} joints, not {len(joints)} joints")

    def leader(
        self, label: str, joints: Sequence[Joint], embodiment: Embodiment, rate_hz: float, wiring: Wiring
    ) -> Leader:
        return OpenArmLeader(SocketCanTransport(self.bus, self.can_interface, wiring), label, joints)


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
        oldest = min(bus.motors, key=lambda motor: motor.state_mono_ns)
        problem = None
        if bus.wiring.now_mono_ns() - oldest.state_mono_ns > STALE_NS:
            cause = bus.failure or f"{oldest.name} (id {oldest.id}) gave no answer"
            problem = f"The {bus.label}'s {cause}."
        position_rad = np.array([motor.state.position_rad for motor in bus.motors])
        return LeaderSample(oldest.state_mono_ns, position_rad, problem)

    def close(self) -> None:
        self._bus.close()
