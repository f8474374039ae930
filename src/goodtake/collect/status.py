"""The status that a station (a rig in use) reports: its arms, cameras, sensors and recording in progress."""

from dataclasses import dataclass
from enum import StrEnum

from goodtake.rigs.leaders.jog.interface import JogStatus
from goodtake.rigs.leaders.power import LeaderPower
from goodtake.rigs.stop_reasons import StopCause, StopReason


class ArmState(StrEnum):
    """The states of the safety state machine. docs/safety.md says what the followers do in each."""

    OFF = "off"
    ALIGN = "align"
    RAMP = "ramp"
    FOLLOW = "follow"
    HOLD = "hold"
    PARK = "park"
    APPROACH = "approach"
    FAULT = "fault"


OPERATORS_HOLD = StopReason(StopCause.REQUESTED, "Held at the operator's request.")
PLANNED_HOLD = StopReason(StopCause.PLANNED, "The arms are holding.")
ARRIVED = StopReason(StopCause.PLANNED, "The arms are at the start pose.")
"""The hold that ends a move to a pose, if nothing stopped it on the way."""


@dataclass(frozen=True)
class StopEvent:
    """A hold or fault at the moment that it happened."""

    trouble: StopReason
    state: ArmState
    """The state that it left the arms in."""
    mono_ns: int


@dataclass(frozen=True)
class ArmsStatus:
    """The arms' safety state, joint readings and control rate at one moment."""

    state: ArmState
    reason: str
    """A sentence for the operator. While aligning, it says which joint to move."""
    since_mono_ns: int
    warnings: tuple[str, ...]
    leader_rad: tuple[float, ...]
    position_rad: tuple[float, ...]
    temperature_c: tuple[float, ...]
    lost_replies: int
    rate_hz: float
    cause: StopCause | None = None
    """Why the arms hold or have a fault. While they are off, what would keep them from being engaged."""
    joint: str | None = None
    leader_power: LeaderPower | None = None
    """What the leaders' motors do, or None if the rig file does not power them."""
    torque_nm: tuple[float, ...] = ()
    """Each follower motor's whole torque, or NaN where it reports none."""
    held_rad: tuple[float, ...] = ()
    """The pose that the followers are told to keep while they hold. In any other state, their position."""
    leader_offset_rad: tuple[float, ...] = ()
    """What is added to `leader_rad` since the clutch was released. Empty after an ordinary engage."""
    jog: JogStatus | None = None
    """The state of the keyboard, gamepad or VR leader, if the rig has one."""

    @property
    def has_arrived(self) -> bool:
        """True while the arms hold because a move to a pose has reached it."""
        return self.state is ArmState.HOLD and self.reason == ARRIVED.reason


@dataclass(frozen=True)
class ArmContact:
    """How hard one follower presses on something, or what it carries."""

    arm: str
    """Such as `left`. Empty on a rig with one arm."""
    force_n: float
    """The estimated force at the fingertips, or 0 if it cannot be told from free motion."""


@dataclass(frozen=True)
class CameraStatus:
    """Whether one camera is giving pictures."""

    name: str
    fps: float
    """The measured frame rate."""
    problem: str | None


@dataclass(frozen=True)
class SensorStatus:
    """Whether one sensor is giving samples."""

    name: str
    problem: str | None
    """A sentence for the operator, or None while it works."""


@dataclass(frozen=True)
class TakeStatus:
    """The progress of the take that is being recorded."""

    id: str
    elapsed_s: float
    step: int
    """The index of the task's step that the operator is at."""
    repeated_frames: int
    failure: str | None
    """Why recording has ceased, if it has. Stopping the take then seals it as interrupted."""
    rig_trouble: str | None = None
    """The rig's fault that has spoilt the take, if one has.

    Recording goes on, but however the take is stopped, it is sealed as interrupted and counts neither for the
    campaign nor against the operator.
    """


@dataclass(frozen=True)
class StationStatus:
    """Everything that a screen shows of a station at one moment."""

    arms: ArmsStatus
    cameras: tuple[CameraStatus, ...]
    take: TakeStatus | None
    notices: tuple[str, ...]
    """A sentence for each open take that could not be recovered when the station opened."""
    sensors: tuple[SensorStatus, ...] = ()
    """Each further sensor. Their problems are among `arms.warnings` too, which every screen shows."""
