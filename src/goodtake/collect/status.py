"""What a station tells a screen about itself."""

from dataclasses import dataclass
from enum import StrEnum


class ArmState(StrEnum):
    OFF = "off"
    ALIGN = "align"
    RAMP = "ramp"
    FOLLOW = "follow"
    HOLD = "hold"
    PARK = "park"
    FAULT = "fault"


@dataclass(frozen=True)
class ArmsStatus:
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


@dataclass(frozen=True)
class CameraStatus:
    name: str
    fps: float
    """As measured."""
    problem: str | None


@dataclass(frozen=True)
class TakeStatus:
    id: str
    elapsed_s: float
    step: int
    """An index into the task's steps."""
    repeated_frames: int
    failure: str | None
    """Why recording has ceased, if it has. Stopping the take then seals it as interrupted."""


@dataclass(frozen=True)
class StationStatus:
    arms: ArmsStatus
    cameras: tuple[CameraStatus, ...]
    take: TakeStatus | None
    notices: tuple[str, ...]
