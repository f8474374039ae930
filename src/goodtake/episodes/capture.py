"""The raw measurements of an episode that goodtake recorded: joints, frames and sensors at their
own times.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Nanoseconds = NDArray[np.int64]


@dataclass(frozen=True)
class JointLog:
    """The joint signals of every control tick, each [ticks, joints] in SI units."""

    tick_mono_ns: Nanoseconds
    """When each tick's command was sent."""
    measured_mono_ns: Nanoseconds
    """When each motor last answered, [ticks, joints]."""
    leader_rad: NDArray[np.float32]
    commanded_rad: NDArray[np.float32]
    position_rad: NDArray[np.float32]
    velocity_rad_s: NDArray[np.float32]
    torque_nm: NDArray[np.float32]
    leader_torque_nm: NDArray[np.float32] | None = None
    """What the leaders' motors exerted. None if the leaders were limp."""
    external_torque_nm: NDArray[np.float32] | None = None
    """The followers' torque less their own weight, as the control loop estimated it for the leaders.

    None if the leaders were limp. The same estimate can then be made from the other signals.
    """


@dataclass(frozen=True)
class FrameLog:
    """The timestamps of the frame that one camera gave to each row."""

    captured_mono_ns: Nanoseconds
    """When the frame was exposed, corrected for the camera's latency."""
    device_ns: Nanoseconds
    counter: NDArray[np.int64]
    repeated: NDArray[np.bool_]
    """True where no frame came in time, so that the one before stands in."""


@dataclass(frozen=True)
class SensorLog:
    """Every sample that one sensor gave during a take, at the sensor's own rate."""

    channels: tuple[str, ...]
    captured_mono_ns: Nanoseconds
    values: NDArray[np.float32]
    """The measurements, [samples, channels]."""


@dataclass(frozen=True)
class RigEvent:
    """Something that went wrong on the rig during the take."""

    kind: str
    """One of `hold`, `fault`, `camera_stall`, `encoder_stall`, `sensor_stall` and `disk_full`."""
    stream: str
    start_s: float
    end_s: float
    message: str


@dataclass(frozen=True)
class Capture:
    """Everything that was measured during a take, before it became rows. An imported episode has none."""

    control_rate_hz: float
    row_mono_ns: Nanoseconds
    """The time of each row, which all cameras share."""
    unix_minus_mono_ns: int
    """The wall-clock anchor: add it to any time here."""
    joints: JointLog
    frames: Mapping[str, FrameLog]
    events: tuple[RigEvent, ...] = ()
    sensors: Mapping[str, SensorLog] = field(default_factory=dict)
    start_scene: Mapping[str, Any] | None = None
    """What the check before the take saw on the table, such as the object's `position_cm`."""
