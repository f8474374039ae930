"""Locks a streaming RealSense's controls, and reads its factory calibration."""

from contextlib import suppress
from types import ModuleType
from typing import Any

import numpy as np

from goodtake.episodes.camera_setup import CameraSetup, ControlName, ControlReadback, Extrinsics, FactoryLens
from goodtake.rigs.cameras.controls import ControlRefusedError, DeviceControl, lock_controls
from goodtake.rigs.cameras.rotation import upright_extrinsics, upright_lens
from goodtake.rigs.cameras.section import CameraSection

_COLOUR_COUNTS_PER_MS, _DEPTH_COUNTS_PER_MS = 10, 1000
"""The unit of exposure by the kind of sensor. A D405 takes its colour with its depth sensor."""


class RealSenseControlPort:
    """The `ControlPort` of one sensor. librealsense refuses a value out of range, so it is clamped here."""

    def __init__(self, sensor: Any) -> None:
        self._sensor = sensor

    def get(self, key: Any) -> float | None:
        with suppress(RuntimeError):
            return float(self._sensor.get_option(key)) if self._sensor.supports(key) else None
        return None

    def set(self, key: Any, value: float) -> None:
        try:
            span = self._sensor.get_option_range(key)
            steps = round((value - span.min) / span.step) * span.step if span.step else value - span.min
            self._sensor.set_option(key, min(max(span.min + steps, span.min), span.max))
        except RuntimeError as error:
            raise ControlRefusedError(str(error)) from error


def set_up_realsense(rs: ModuleType, streaming: Any, section: CameraSection) -> CameraSetup:
    """Lock the colour picture's controls, and return them with the lenses of a started pipeline's profile."""
    colour = streaming.get_stream(rs.stream.color).as_video_stream_profile()
    depth = streaming.get_stream(rs.stream.depth).as_video_stream_profile() if section.depth else None
    sensor = next(
        each
        for each in streaming.get_device().query_sensors()
        if any(profile.stream_type() == rs.stream.color for profile in each.get_stream_profiles())
    )
    return CameraSetup(
        controls=lock_realsense_controls(rs, sensor, section),
        colour_lens=_lens(colour, section.rotate),
        depth_lens=_lens(depth, section.rotate) if depth else None,
        depth_to_colour=_extrinsics(depth, colour, section.rotate) if depth else None,
    )


def lock_realsense_controls(
    rs: ModuleType, sensor: Any, section: CameraSection
) -> dict[ControlName, ControlReadback]:
    """Lock the controls of the sensor that gives colour, and read them back."""
    gives_depth = any(each.stream_type() == rs.stream.depth for each in sensor.get_stream_profiles())
    counts_per_ms, option = _DEPTH_COUNTS_PER_MS if gives_depth else _COLOUR_COUNTS_PER_MS, rs.option
    controls: dict[ControlName, DeviceControl] = {
        "exposure_ms": DeviceControl(option.exposure, counts_per_ms, option.enable_auto_exposure),
        "gain": DeviceControl(option.gain),
        "white_balance_k": DeviceControl(option.white_balance, mode_key=option.enable_auto_white_balance),
    }
    return lock_controls(RealSenseControlPort(sensor), controls, section)


def _lens(profile: Any, clockwise_deg: int) -> FactoryLens | None:
    """Return a stream's lens, or None if the camera has no calibration at that size."""
    with suppress(RuntimeError):
        own = profile.get_intrinsics()
        lens = FactoryLens(
            fx=own.fx, fy=own.fy, cx=own.ppx, cy=own.ppy, distortion=tuple(own.coeffs), model=own.model.name
        )
        return upright_lens(lens, own.width, own.height, clockwise_deg) if own.fx > 0 else None
    return None


def _extrinsics(depth: Any, colour: Any, clockwise_deg: int) -> Extrinsics | None:
    with suppress(RuntimeError):
        own = depth.get_extrinsics_to(colour)
        by_rows = np.reshape(own.rotation, (3, 3), order="F")
        return upright_extrinsics(
            Extrinsics(rotation=by_rows.tolist(), translation_m=own.translation), clockwise_deg
        )
    return None
