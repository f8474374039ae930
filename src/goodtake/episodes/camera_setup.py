"""What a camera said of itself when it was opened: its controls and its lenses. Each episode keeps it."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

type ControlName = Literal["exposure_ms", "gain", "white_balance_k", "focus"]
type ControlSetting = float | Literal["auto"]


class ControlReadback(BaseModel):
    """One control as the rig file asked for it, and as the camera then reported it."""

    model_config = ConfigDict(frozen=True)

    asked: ControlSetting | None = None
    """The rig file's value, or None if it leaves the control as it is."""
    got: ControlSetting | None = None
    """The value that was read back, or None if the camera has no such control."""
    refusal: str | None = None
    """The error with which the camera refused what was asked."""


class FactoryLens(BaseModel):
    """A stream's intrinsics in pixels of the recorded picture, whose first pixel's centre is at (0, 0)."""

    model_config = ConfigDict(frozen=True)

    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...]
    """The five coefficients of `model`. A Brown-Conrady model's are k1, k2, p1, p2 and k3."""
    model: str
    """The name of the distortion model in librealsense, such as `brown_conrady`."""


class Extrinsics(BaseModel):
    """Takes a point from one stream's frame to another's: `rotation @ point + translation_m`.

    Each frame has x to the right of the recorded picture, y down and z forward.
    """

    model_config = ConfigDict(frozen=True)

    rotation: tuple[tuple[float, ...], ...]
    """The rotation matrix, as three rows."""
    translation_m: tuple[float, ...]


class CameraSetup(BaseModel):
    """A camera's controls as they were read back, and its factory calibration if it has one."""

    model_config = ConfigDict(frozen=True)

    controls: dict[ControlName, ControlReadback] = {}
    colour_lens: FactoryLens | None = None
    depth_lens: FactoryLens | None = None
    depth_to_colour: Extrinsics | None = None
