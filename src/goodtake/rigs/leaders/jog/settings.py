"""The rig file's settings of the keyboard, gamepad and VR leaders, and the tables that hold them."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from ipaddress import IPv4Address
from typing import TYPE_CHECKING, ClassVar, cast

from pydantic import Field

from goodtake.base.toml_file import Section
from goodtake.rigs.interface import Arms, RigInfo
from goodtake.rigs.leaders.jog.arms import JoggedArms
from goodtake.rigs.leaders.jog.motion import JogMotion, JogSetup
from goodtake.rigs.leaders.settings import LeaderSettings
from goodtake.rigs.wire.wiring import REAL_WIRING, Wiring
from goodtake.robots.embodiment import Embodiment, Joint

if TYPE_CHECKING:
    from goodtake.rigs.leaders.jog.leader import JogLeader

_RADIANS_PER_METRE = 6.0
"""A hand's top turning speed, for each metre a second of its top speed."""
_OPENARM_OPENING_PERCENT = 45.0
"""An OpenArm's default gripper opening. Fully open, its fingers are 20 cm apart and knock things over."""


class JogSettings(LeaderSettings):
    """The settings that the keyboard, gamepad and VR leaders have in common."""

    speed_cm_s: float = Field(15, ge=1, le=100)
    """The tool's top speed."""
    opening_percent: float | None = Field(None, ge=10, le=100)
    """How much of its travel a gripper opens."""

    lag_s: ClassVar[float]
    """The time constant with which a tool follows this kind of input."""

    @property
    def addresses(self) -> tuple[str, ...]:
        return ()

    def require_fit(self, joints: Sequence[Joint], embodiment: Embodiment) -> None:
        if not embodiment.arms:
            raise ValueError(
                f"The {self.driver} leader moves the tool by inverse kinematics, and this robot's kinematics "
                "are not known. They are for an OpenArm and a DK1"
            )
        if len(joints) != len(embodiment.joints):
            raise ValueError(f"The {self.driver} leader leads all the arms, so name it once, in [leader]")

    def leader(
        self, label: str, joints: Sequence[Joint], embodiment: Embodiment, rate_hz: float, wiring: Wiring
    ) -> "JogLeader":
        usual_percent = _OPENARM_OPENING_PERCENT if embodiment.name.startswith("openarm") else 100
        speed_m_s = self.speed_cm_s / 100
        motion = JogMotion(
            speed_m_s,
            speed_m_s * _RADIANS_PER_METRE,
            self.lag_s,
            (self.opening_percent or usual_percent) / 100,
        )
        return self._build(JogSetup(embodiment, motion, 1 / rate_hz, wiring))

    def in_place_of_leaders(self, arms: Arms, info: RigInfo, clock: Callable[[], int]) -> Arms:
        """Return arms that are not built from a rig file, with this leader in place of their own."""
        robot = info.embodiment
        leader = self.leader("leader", robot.joints, robot, info.control_rate_hz, REAL_WIRING)
        return cast(Arms, JoggedArms(arms, leader, clock))

    @abstractmethod
    def _build(self, setup: JogSetup) -> "JogLeader":
        """Return the leader. Its module is imported here, since the IK solver needs OpenCV."""


class KeyboardSettings(JogSettings):
    """The settings of the keyboard leader. It has no dead-man control, so its top speed is low."""

    driver: str = "keyboard"
    speed_cm_s: float = Field(15, ge=1, le=25)
    lag_s = 0.16

    def _build(self, setup: JogSetup) -> "JogLeader":
        from goodtake.rigs.leaders.jog.keyboard import KeyboardLeader

        return KeyboardLeader(setup)


class GamepadSettings(JogSettings):
    """The settings of the gamepad leader."""

    driver: str = "gamepad"
    device: str | None = Field(None, min_length=1)
    """Its event device. Without it, the only gamepad that is plugged in is used."""
    lag_s = 0.1

    def _build(self, setup: JogSetup) -> "JogLeader":
        from goodtake.rigs.leaders.jog.gamepad import GamepadLeader

        return GamepadLeader(setup, self.device)


class VrSettings(JogSettings):
    """The settings of the VR leader."""

    driver: str = "vr"
    headset: IPv4Address | None = None
    """The only address from which packets are taken. Without it, that is this computer's loopback."""
    port: int = Field(5006, ge=1024, le=65535)
    scale: float = Field(1.0, ge=0.1, le=2)
    """How far a tool moves for a metre of its controller's motion."""
    speed_cm_s: float = Field(50, ge=1, le=100)
    lag_s = 0.08

    def _build(self, setup: JogSetup) -> "JogLeader":
        from goodtake.rigs.leaders.jog.headset_link import HeadsetLink
        from goodtake.rigs.leaders.jog.vr import VrLeader

        return VrLeader(
            setup, HeadsetLink(str(self.headset) if self.headset else None, self.port), self.scale
        )


class JogTables(Section):
    """The tables of a rig file from which `--leader` takes its settings."""

    keyboard: KeyboardSettings | None = None
    gamepad: GamepadSettings | None = None
    vr: VrSettings | None = None

    def jog_settings(self, name: str) -> JogSettings:
        """Return the settings of the leader that `--leader` names: the file's, or else the defaults."""
        settings: JogSettings = getattr(self, name) or _DEFAULTS[name]()
        return settings.model_copy(update={"driver": name})


_DEFAULTS = {"keyboard": KeyboardSettings, "gamepad": GamepadSettings, "vr": VrSettings}
