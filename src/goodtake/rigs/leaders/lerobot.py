"""Any LeRobot teleoperator that gives joint positions, as a leader."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import ConfigDict, model_validator

from goodtake.rigs.interface import Leader, LeaderSample
from goodtake.rigs.leaders.settings import LeaderSettings
from goodtake.rigs.wire.lerobot_device import (
    LeRobotPoller,
    lerobot_ports,
    make_lerobot_device,
    require_lerobot_settings,
)
from goodtake.rigs.wire.wiring import Wiring
from goodtake.robots.embodiment import Embodiment, Joint


class LeRobotLeaderSettings(LeaderSettings):
    """The settings of a LeRobot teleoperator. Every key but `driver` is passed on to LeRobot."""

    model_config = ConfigDict(extra="allow")

    @property
    def addresses(self) -> tuple[str, ...]:
        return lerobot_ports(self.model_extra or {})

    def leader(
        self, label: str, joints: Sequence[Joint], embodiment: Embodiment, rate_hz: float, wiring: Wiring
    ) -> Leader:
        return LeRobotLeader(make_lerobot_device("leader", self.model_extra or {}), label, joints, rate_hz)

    @model_validator(mode="after")
    def _require_type(self) -> Self:
        require_lerobot_settings(self.model_extra or {})
        return self


class LeRobotLeader(Leader):
    """Reads a teleoperator whose action has `NAME.pos` for each joint, in LeRobot's unit for that joint."""

    def __init__(self, teleoperator: Any, label: str, joints: Sequence[Joint], rate_hz: float) -> None:
        self.joints, self._period_s = joints, 1 / rate_hz
        self._poller = LeRobotPoller(label, teleoperator, teleoperator.get_action, joints)

    def connect(self) -> None:
        self._poller.connect(self._period_s)

    def read(self) -> LeaderSample:
        reading = self._poller.reading
        return LeaderSample(reading.captured_mono_ns, reading.position_rad, self._poller.lasting_failure())

    def close(self) -> None:
        self._poller.close()
