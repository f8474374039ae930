"""The rig file of a robot whose arms each have their own bus: a table for each arm, limits and bounds."""

from abc import abstractmethod
from functools import partial
from math import degrees, radians
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainValidator,
    SerializeAsAny,
    TypeAdapter,
    field_validator,
    model_validator,
)

from goodtake.base.toml_file import KeyMistakeError, Section, key_spelling
from goodtake.rigs.bounds_section import BoundsSection
from goodtake.rigs.driver_settings import Address, parse_driver_settings
from goodtake.rigs.drivers import LEADERS
from goodtake.rigs.leaders.settings import LeaderSettings
from goodtake.rigs.limits import Limits, LimitsInForce
from goodtake.rigs.schema.limits import JointLimitsSection, narrowed
from goodtake.rigs.schema.rig import FollowerSlot, LeaderSlot, RigFile
from goodtake.robots.kinematics import Box

_MIN_MOTOR_TIMEOUT_S = 0.25
"""The shortest motor time-out that a rig file may set. A busy computer can pause for nearly this long."""
_ADDRESS: TypeAdapter[str] = TypeAdapter(Address)


def _parse_leader(given: Any) -> object:
    return (
        parse_driver_settings(LEADERS, given) if isinstance(given, dict) else _ADDRESS.validate_python(given)
    )


type _LeaderTable = Annotated[
    SerializeAsAny[LeaderSettings], BeforeValidator(partial(parse_driver_settings, LEADERS))
]
type _AddressOrLeaderTable = Annotated[str | LeaderSettings, PlainValidator(_parse_leader), SerializeAsAny()]


class ArmSection(Section):
    """One arm's table in a rig file, such as `[left]`."""

    follower: Address
    leader: _AddressOrLeaderTable | None = None
    """The address of the maker's own leader, or a table that names any leader driver."""
    rest_deg: tuple[float, ...] | None = None
    zero_pose_deg: tuple[float, ...] | None = None


class ArmsFile(RigFile):
    """The rig file of one arm, or of several with the same number of joints.

    A subclass declares an `ArmSection` field for each arm, in the order of the embodiment's joints.
    """

    bounds_cm: BoundsSection | None = None
    motor_timeout_s: float = Field(1.0, ge=0, le=60)
    """The driver must give this to its motors. If they have no time-out, redeclare it as `Literal[0] = 0`."""
    limits: dict[str, JointLimitsSection] = Field({}, max_length=64)
    leader: _LeaderTable | None = None
    """One leader for all the arms, in place of one for each."""

    default_limits: ClassVar[Limits]
    """The robot's limits, which `[limits]` can only narrow. A single arm has those of the first."""
    leader_keys: ClassVar[tuple[str, ...]] = ()
    """The keys that `makers_leader` passes on, and that therefore reach no leader with a table of its own."""

    @abstractmethod
    def makers_leader(self, address: str) -> LeaderSettings:
        """Return the settings of the leader that is meant when an arm's `leader` is only an address."""

    def shared_leader(self) -> tuple[str, LeaderSettings] | None:
        """Return the key and the settings of the one leader of all the arms, if the file names one."""
        return None if self.leader is None else ("leader", self.leader)

    def slots(self) -> list[FollowerSlot | LeaderSlot]:
        arms, joints, shared = self._arms(), self.embodiment.joints, self.shared_leader()
        width = len(joints) // len(arms)
        slots: list[FollowerSlot | LeaderSlot] = []
        for index, (name, arm) in enumerate(arms.items()):
            side, span = f"{name} " if len(arms) > 1 else "", slice(index * width, (index + 1) * width)
            place = span, joints[span]
            slots.append(
                FollowerSlot(
                    f"{side}follower", (name, "follower"), *place, (arm.follower,), arm.zero_pose_deg
                )
            )
            if arm.leader and shared:
                message = f"Give either `{shared[0]}` or a leader for each side, not both"
                raise KeyMistakeError(message, name, "leader")
            if arm.leader:
                leader = self.makers_leader(arm.leader) if isinstance(arm.leader, str) else arm.leader
                slots.append(LeaderSlot(f"{side}leader", (name, "leader"), *place, leader.addresses, leader))
            elif not shared:
                raise KeyMistakeError(f"'{name}.leader' is missing. Add it", name)
        if shared:
            key, leader = shared
            slots.append(
                LeaderSlot("leader", (key,), slice(0, len(joints)), joints, leader.addresses, leader)
            )
        return slots

    @property
    def rig_limits(self) -> Limits:
        return narrowed(self.embodiment, self._own_default_limits, self.limits)

    @property
    def rest_rad(self) -> tuple[float, ...] | None:
        return tuple(radians(angle) for arm in self._arms().values() for angle in arm.rest_deg or ()) or None

    @property
    def workspace(self) -> Box | None:
        return self.bounds_cm.box if self.bounds_cm else None

    @property
    def _own_default_limits(self) -> Limits:
        joints = len(self.embodiment.joints)
        return Limits(**{name: each and each[:joints] for name, each in vars(self.default_limits).items()})

    def _arms(self) -> dict[str, ArmSection]:
        return {name: value for name, value in self if isinstance(value, ArmSection)}

    @field_validator("limits", mode="before")
    @classmethod
    def _require_joint_keys(cls, limits: Any) -> Any:
        for key, section in limits.items() if isinstance(limits, dict) else ():
            if not isinstance(section, dict):
                example = "all = { max_speed_deg_s = 90 } or joint_2 = { max_torque_nm = 15 }"
                if key_spelling(key) in cls.model_fields:
                    raise KeyMistakeError(f"'{key}' belongs at the top of the file, above every [table]", key)
                raise KeyMistakeError(f"Each line of [limits] names its joints first, as in {example}", key)
        return limits

    @field_validator("motor_timeout_s")
    @classmethod
    def _require_safe_timeout(cls, timeout_s: float) -> float:
        if 0 < timeout_s < _MIN_MOTOR_TIMEOUT_S:
            raise ValueError(
                f"under {_MIN_MOTOR_TIMEOUT_S} s, a busy computer would drop the arms. "
                "Give more, or 0 for never"
            )
        return timeout_s

    @model_validator(mode="after")
    def _require_distinct_addresses(self) -> Self:
        owners: dict[str, tuple[str, ...]] = {}
        for slot in self.slots():
            for address in slot.addresses:
                device = str(Path(address).resolve()) if address.startswith("/") else address
                if (owner := owners.setdefault(device, slot.keys)) != slot.keys:
                    message = f"{address} is already the {' '.join(owner)}: each arm has its own"
                    raise KeyMistakeError(message, *slot.keys)
        return self

    @model_validator(mode="after")
    def _require_leader_keys_used(self) -> Self:
        for key in self.leader_keys:
            if getattr(self, key) and not all(isinstance(arm.leader, str) for arm in self._arms().values()):
                raise KeyMistakeError(
                    f'{key} is for the maker\'s leaders, given as leader = "ADDRESS". '
                    "A leader with a table takes its settings there, and a KER has no motors",
                    key,
                )
        return self

    @model_validator(mode="after")
    def _require_valid_poses(self) -> Self:
        """Refuse a pose of the wrong length, and a rest pose that parking would leave a range to reach."""
        default, narrow = (
            LimitsInForce(self.embodiment, limits) for limits in (self._own_default_limits, self.rig_limits)
        )
        arms = self._arms()
        for slot in (slot for slot in self.slots() if isinstance(slot, FollowerSlot)):
            arm = arms[name := slot.keys[0]]
            if self.rest_rad and not arm.rest_deg:
                raise KeyMistakeError("Give rest_deg for both arms, or for neither", name)
            for key, pose_deg in (("rest_deg", arm.rest_deg), ("zero_pose_deg", arm.zero_pose_deg)):
                if pose_deg is not None and len(pose_deg) != len(slot.joints):
                    raise KeyMistakeError(
                        f"{key} needs {len(slot.joints)} angles, the gripper's last", name, key
                    )
            for at, angle_rad in enumerate(map(radians, arm.rest_deg or ()), slot.span.start):
                joint, outside = self.embodiment.joints[at], f"{degrees(angle_rad):g}° is outside the range"
                if not joint.lower_rad <= angle_rad <= joint.upper_rad:
                    raise KeyMistakeError(f"{outside} of {joint.name}", name, "rest_deg")
                within = [each.lower_rad[at] <= angle_rad <= each.upper_rad[at] for each in (default, narrow)]
                if within == [True, False]:
                    raise KeyMistakeError(f"{outside} that [limits] gives {joint.name}", name, "rest_deg")
        return self


class SingleArmSection(ArmSection):
    """The table `[arm]` of a rig with one arm."""

    side: Annotated[Literal["left", "right"] | None, BeforeValidator(key_spelling)] = None
    """Which of a pair it is built as, for a make whose arms mirror each other."""


class _ArmTables(RigFile):
    """The arms' tables. They have a class of their own to come first in an episode's copy of the file."""

    left: ArmSection | None = None
    right: ArmSection | None = None
    arm: SingleArmSection | None = None


class OneOrTwoArmsFile(ArmsFile, _ArmTables):
    """The rig file of two arms, `[left]` and `[right]`, or of one, `[arm]`."""

    let_arms_touch: bool = False

    @property
    def keeps_arms_apart(self) -> bool:
        return not self.let_arms_touch

    def as_recorded(self) -> dict[str, Any]:
        unused = ("left", "right") if self.arm else ("arm",)
        return {key: value for key, value in super().as_recorded().items() if key not in unused}

    def _require_placement(self) -> None:
        """Refuse a file with one side alone, which may well have lost the other by mistake."""
        if self.arm and (self.left or self.right):
            raise KeyMistakeError("Give either [arm] for one arm, or [left] and [right] for two", "arm")
        for side, table in (("left", self.left), ("right", self.right)):
            if not self.arm and not table:
                raise KeyMistakeError(f"'{side}' is missing. Add it, or call a single arm's table [arm]")
