"""A rig's calibration file: encoder zeros, leaders' weights, camera latencies, views and the table's plane.

`rig calibrate` writes it in a folder beside the rig file, and every episode keeps a copy.
"""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    ValidationError,
    model_serializer,
)

from goodtake.base.atomic_writes import write_atomically
from goodtake.base.errors import DamagedError, require_version
from goodtake.rigs.cameras.interface import CameraInfo
from goodtake.robots.kinematics import Vector
from goodtake.tabletop.plane import TablePlane

FORMAT_VERSION = 1
_FILE = "calibration.json"


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class EncoderZeros(_Record):
    """What each encoder reads when its joint is at zero. Nothing is written to the motors."""

    measured_at: AwareDatetime
    robot: str
    devices: tuple[str, ...]
    """The buses and ports as the rig file named them, since zeros belong to one set of arms."""
    followers_rad: tuple[float, ...]
    leaders_rad: tuple[float, ...]


class LeaderWeight(_Record):
    """A powered leader's masses and friction, as it measured them while it held itself up."""

    measured_at: AwareDatetime
    zero_rad: tuple[float, ...]
    """The zeros with which it was weighed. With any others it must be weighed again."""
    links: tuple[tuple[float, Vector], ...] = Field(min_length=7, max_length=7)
    """Each link's mass in kg and its centre in metres, as in a `GravityModel`."""
    friction_scales: tuple[Annotated[float, Field(ge=0, le=3)], ...] = Field(min_length=8, max_length=8)
    """Each joint's friction, as a share of the maker's figures."""


class CameraLatency(_Record):
    """One camera's measured delay from exposure to arrival."""

    measured_at: AwareDatetime
    latency_ms: float
    fit: float
    """The share of the picture's motion that the joints explained."""
    mode: str
    """The picture size and frame rate at which it was measured, since latency depends on both."""


class ReferenceView(_Record):
    """When and in which pose a camera's reference picture was taken. The picture itself is NAME.png."""

    measured_at: AwareDatetime
    position_rad: tuple[float, ...]
    """Where the followers were, since some cameras ride on them."""


class TableCalibration(_Record):
    """The table's plane in one fixed camera, from the markers of the printed mat."""

    measured_at: AwareDatetime
    plane: TablePlane


class Calibration(_Record):
    """Everything that `rig calibrate` has measured on one rig. Cameras are keyed by name."""

    format_version: int = FORMAT_VERSION
    zeros: EncoderZeros | None = None
    latencies: dict[str, CameraLatency] = {}
    views: dict[str, ReferenceView] = {}
    table: TableCalibration | None = None
    leader_weights: dict[str, LeaderWeight] = {}
    """By each powered leader's bus."""

    @model_serializer(mode="wrap")
    def _without_unused_weights(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in serialize(self).items() if value or key != "leader_weights"}

    def latency_ms(self, camera: CameraInfo) -> float | None:
        """Return a camera's latency, or None unless it was measured at its present size and rate."""
        latency = self.latencies.get(camera.name)
        return latency.latency_ms if latency and latency.mode == camera_mode(camera) else None


def camera_mode(camera: CameraInfo) -> str:
    """Return a camera's picture size and frame rate as text."""
    return f"{camera.width}x{camera.height} at {camera.fps} fps"


def read_calibration(folder: Path) -> Calibration:
    """Read the calibration in a folder. It is empty if the rig has never been calibrated."""
    path = folder / _FILE
    try:
        content = json.loads(path.read_bytes())
        require_version(content["format_version"], FORMAT_VERSION, path)
        return Calibration.model_validate(content)
    except (FileNotFoundError, NotADirectoryError):
        return Calibration()
    except (ValidationError, ValueError, KeyError, TypeError) as error:
        raise DamagedError(f"{path} is damaged. Delete it and run `goodtake rig calibrate`.") from error


def write_calibration(folder: Path, calibration: Calibration) -> None:
    """Replace the calibration in a folder, atomically."""
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / _FILE, calibration.model_dump_json(indent=1))
