"""The settings that every rig file has, and what each follower driver's subclass must provide."""

import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, ConfigDict, Field, SerializeAsAny, field_validator, model_validator

from goodtake.base.toml_file import KeyMistakeError, Section
from goodtake.rigs.cameras.section import OPTIONAL_CAMERA_KEYS, CameraSection
from goodtake.rigs.drivers import FOLLOWERS
from goodtake.rigs.interface import Follower
from goodtake.rigs.leaders.jog.settings import JogTables
from goodtake.rigs.leaders.settings import LeaderSettings
from goodtake.rigs.limits import Limits
from goodtake.rigs.pedals import PedalsSection
from goodtake.rigs.sensors.added import parse_sensor_settings
from goodtake.rigs.sensors.interface import STREAM_NAME
from goodtake.rigs.sensors.settings import SensorSettings
from goodtake.rigs.wire.wiring import REAL_WIRING, Wiring
from goodtake.rigs.zero_pose import ZeroPose
from goodtake.robots.embodiment import Embodiment, Joint
from goodtake.robots.kinematics import Box, Floats

FORMAT_VERSION = 1


def _robot_name(name: object) -> str:
    """Return the name in FOLLOWERS that a person meant, whatever its case, spaces and punctuation."""

    def letters(text: object) -> str:
        return re.sub(r"^trlc|\.0$|[\W_v]", "", str(text).strip().lower())

    for robot in FOLLOWERS:
        if letters(name) == letters(robot):
            return robot
    if letters(name) == "openarm":
        raise ValueError('say "openarm-v1" or "openarm-v2": their wrists and left grippers turn differently')
    raise ValueError(f"{name!r} is not one of {', '.join(FOLLOWERS)}")


type RobotName = Annotated[str, BeforeValidator(_robot_name)]
type _SensorTable = Annotated[SerializeAsAny[SensorSettings], BeforeValidator(parse_sensor_settings)]


@dataclass(frozen=True)
class DeviceSlot:
    """The place of one leader or follower in a rig: its name, its joints and its ports."""

    label: str
    """Its name in messages, such as "left follower"."""
    keys: tuple[str, ...]
    """The nested keys at which the rig file describes it."""
    span: slice
    """Where its joints lie among the embodiment's."""
    joints: tuple[Joint, ...]
    addresses: tuple[str, ...]
    wiring: Wiring = field(default=REAL_WIRING, kw_only=True)
    """How its driver reaches those addresses."""


@dataclass(frozen=True)
class FollowerSlot(DeviceSlot):
    """A follower's place in a rig."""

    jig_pose_deg: tuple[float, ...] | None = None
    """The pose in which it is zeroed, if the rig file gives one. Otherwise every joint is then at 0."""


@dataclass(frozen=True)
class LeaderSlot(DeviceSlot):
    """A leader's place in a rig, with the settings of its driver."""

    settings: LeaderSettings


class VersionedSection(Section):
    """A rig file's format version alone, so that a newer file is refused before anything else is read."""

    model_config = ConfigDict(extra="ignore")

    format_version: int = FORMAT_VERSION


class RigFile(JogTables, VersionedSection):
    """A whole rig file. Each follower driver subclasses it, adds its keys, and builds its followers.

    Most drivers subclass `ArmsFile`, which has the tables for arms, limits and bounds already.
    """

    model_config = ConfigDict(extra="forbid")

    robot: RobotName
    control_rate_hz: float = Field(200, ge=20, le=1000)
    fps: int = Field(30, ge=1, le=120)
    cameras: dict[str, CameraSection] = Field({}, max_length=32)
    pedals: PedalsSection | None = None
    sensors: dict[str, _SensorTable] = Field({}, max_length=32)

    zero_pose: ClassVar[ZeroPose | None] = None
    """Set it if `rig calibrate` must zero the followers' encoders. They cannot be switched on until then."""

    @property
    @abstractmethod
    def embodiment(self) -> Embodiment:
        """The robot's joints, their ranges and, if known, its kinematics."""

    @abstractmethod
    def slots(self) -> list[FollowerSlot | LeaderSlot]:
        """Return every follower and leader. Those of each kind come in the order of their joints."""

    @abstractmethod
    def make_follower(self, slot: FollowerSlot, zero_rad: Floats) -> Follower:
        """Return one follower. Open nothing. `zero_rad` is what its encoders read with every joint at 0."""

    @property
    def rig_limits(self) -> Limits:
        """The limits that the followers are kept within, beyond the embodiment's."""
        return Limits()

    @property
    def rest_rad(self) -> tuple[float, ...] | None:
        """The pose in which parking ends, if the file gives one."""
        return None

    @property
    def workspace(self) -> Box | None:
        """The box that the tools must stay inside, if the file gives one."""
        return None

    @property
    def keeps_arms_apart(self) -> bool:
        return True

    def home_grippers(self, followers: Sequence[Follower], ask: Callable[[str], None]) -> list[float]:
        """Return each follower's gripper zero, if `zero_pose` leaves the grippers out.

        Call `ask` before anything moves. By default nothing does, and the motors' own zeros are kept.
        """
        return [0.0] * len(followers)

    def as_recorded(self) -> dict[str, Any]:
        """Return the settings as JSON, to be kept with each episode. Unused optional tables are left out."""
        unstated = {
            name: {key for key in OPTIONAL_CAMERA_KEYS if getattr(each, key) is None}
            for name, each in self.cameras.items()
        }
        settings = self.model_dump(mode="json", exclude={"cameras": unstated})
        optional = ("sensors", "leader", *JogTables.model_fields)
        return {key: value for key, value in settings.items() if value or key not in optional}

    @field_validator("cameras", "sensors")
    @classmethod
    def _require_plain_names(cls, devices: dict[str, Any]) -> dict[str, Any]:
        for name in devices:
            if not STREAM_NAME.fullmatch(name):
                raise KeyMistakeError(
                    f"A name here is letters, digits and _, such as left_wrist: {name!r}", name
                )
        return devices

    @field_validator("cameras")
    @classmethod
    def _require_distinct_cameras(cls, cameras: dict[str, CameraSection]) -> dict[str, CameraSection]:
        owners: dict[object, str] = {}
        for name, camera in cameras.items():
            if (owner := owners.setdefault((camera.serial, camera.path), name)) != name:
                raise KeyMistakeError(f"'{name}' is the same camera as '{owner}'", name)
        return cameras

    def _require_placement(self) -> None:
        """Raise KeyMistakeError unless the file says which arms there are, and where they stand."""

    @model_validator(mode="after")
    def _require_leaders_fit(self) -> Self:
        self._require_placement()
        for slot in self.slots():
            if isinstance(slot, LeaderSlot):
                try:
                    slot.settings.require_fit(slot.joints, self.embodiment)
                except ValueError as error:
                    raise KeyMistakeError(str(error), *slot.keys) from error
                if (driver := slot.settings.driver) in JogTables.model_fields and getattr(self, driver):
                    raise KeyMistakeError(
                        "This is the rig's own leader, so its settings go in [leader]", driver
                    )
        return self
