"""The base of a leader's settings in a rig file."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from goodtake.rigs.driver_settings import DriverSettings
from goodtake.rigs.interface import Leader
from goodtake.rigs.wire.wiring import Wiring
from goodtake.rigs.zero_pose import ZeroPose
from goodtake.robots.embodiment import Embodiment, Joint


class LeaderSettings(DriverSettings):
    """One leader's settings in a rig file. A driver subclasses it, adds its keys, and builds its leader."""

    zero_pose: ClassVar[ZeroPose | None] = None
    """Set it for a leader arm whose encoders `rig calibrate` must zero. Its `read` then gives raw angles."""

    @property
    @abstractmethod
    def addresses(self) -> tuple[str, ...]:
        """The buses and ports that the leader uses. They are locked, so that no two recorders share one."""

    @property
    def has_torque(self) -> bool:
        """True if the leader reports its motors' torque. That torque is then recorded in each take."""
        return False

    def require_fit(self, joints: Sequence[Joint], embodiment: Embodiment) -> None:
        """Raise ValueError, with the reason, if this device cannot lead these joints of this robot."""

    @abstractmethod
    def leader(
        self, label: str, joints: Sequence[Joint], embodiment: Embodiment, rate_hz: float, wiring: Wiring
    ) -> Leader:
        """Return the leader of these joints. Open nothing.

        `label` names it in messages, as in "left leader". `rate_hz` is how often it will be read.
        A driver that opens its ports and reads the time through `wiring` also works on a twin.
        """
