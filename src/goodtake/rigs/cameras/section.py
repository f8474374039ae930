"""A rig file's `[cameras.NAME]` table."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from goodtake.base.toml_file import KeyMistakeError, Section
from goodtake.episodes.camera_setup import ControlSetting

_MOST_OF_A_CONTROL = 65_535
OPTIONAL_CAMERA_KEYS = ("intrinsics", "exposure_ms", "gain", "white_balance_k", "focus")
"""The keys that an episode's copy of the rig file leaves out unless they are set."""


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _digits(value: Any) -> Any:
    return str(value) if isinstance(value, int) else value


def _automatic_or_number(value: Any) -> Any:
    if _lower(value) in ("auto", "automatic"):
        return "auto"
    if value is None or (type(value) in (int, float) and 0 <= value <= _MOST_OF_A_CONTROL):
        return value
    raise ValueError(f'Give a number from 0 to {_MOST_OF_A_CONTROL:,}, or "auto"')


type _Control = Annotated[ControlSetting | None, BeforeValidator(_automatic_or_number)]


class IntrinsicsSection(Section):
    """A camera's lens in pixels, as OpenCV calibrates it on the recorded picture, after any `rotate`."""

    fx: float = Field(gt=0)
    fy: float = Field(gt=0)
    cx: float
    cy: float
    distortion: tuple[float, float, float, float, float] = (0, 0, 0, 0, 0)
    """k1, k2, p1, p2 and k3."""


class CameraSection(Section):
    """One camera's settings in a rig file: its driver, device, picture size, rate and controls."""

    driver: Annotated[Literal["realsense", "uvc"], BeforeValidator(_lower)]
    serial: Annotated[str | None, BeforeValidator(_digits)] = None
    path: str | None = None
    """A link under /dev/v4l, or a recording to play in the camera's place: a video, or a RealSense bag."""
    width: int = Field(640, ge=16, le=4096)
    height: int = Field(480, ge=16, le=4096)
    fps: int = Field(30, ge=1, le=240)
    depth: bool = False
    rotate: Literal[0, 90, 180, 270] = 0
    """How far to turn the picture clockwise, in degrees, after capture at `width` by `height`."""
    latency_ms: float = Field(0, ge=-100, le=1000)
    intrinsics: IntrinsicsSection | None = None
    exposure_ms: _Control = None
    """The exposure time. Like the controls below, it is left as the camera has it unless it is set."""
    gain: float | None = Field(None, ge=0, le=_MOST_OF_A_CONTROL)
    white_balance_k: _Control = None
    focus: _Control = None

    @property
    def plays_a_file(self) -> bool:
        """True if `path` names a recording and not a device."""
        return self.path is not None and Path(self.path).is_file()

    @model_validator(mode="after")
    def _names_one_camera(self) -> Self:
        if bool(self.serial) == bool(self.path):
            raise KeyMistakeError("Give either 'serial' or 'path'. `goodtake rig discover` lists both")
        if re.fullmatch(r"(/dev/video)?\d+", self.path or ""):
            raise KeyMistakeError(
                "Device numbers change at a reboot, and cameras then trade places. "
                "Use a path under /dev/v4l/by-path, or the serial",
                "path",
            )
        if self.driver == "realsense" and self.path and not self.path.endswith(".bag"):
            raise KeyMistakeError("A RealSense is found by 'serial'; 'path' is for a .bag file", "path")
        if self.depth and self.driver != "realsense":
            raise KeyMistakeError("Only a RealSense gives depth", "depth")
        return self

    @model_validator(mode="after")
    def _has_possible_controls(self) -> Self:
        if isinstance(self.exposure_ms, float) and not 0 < self.exposure_ms <= 1000 / self.fps:
            raise KeyMistakeError(
                f"At {self.fps} fps an exposure lies between 0 and {1000 / self.fps:.1f} ms", "exposure_ms"
            )
        if self.gain is not None and not isinstance(self.exposure_ms, float):
            raise KeyMistakeError("Automatic exposure changes the gain. Set 'exposure_ms' too", "gain")
        if self.focus is not None and self.driver == "realsense":
            raise KeyMistakeError("A RealSense has a fixed focus. Remove this line", "focus")
        return self
