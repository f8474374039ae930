"""Locks a camera's exposure, gain, white balance and focus as its rig file asks, and reads them back."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

from goodtake.episodes.camera_setup import ControlName, ControlReadback, ControlSetting
from goodtake.rigs.cameras.section import CameraSection


class ControlRefusedError(Exception):
    """A camera would not take a control's value. The message is the driver's reason."""


class ControlPort(Protocol):
    """A driver's access to one open camera's controls, by that driver's keys."""

    def get(self, key: Any) -> float | None:
        """Return a control's value, or None if the camera has no such control."""

    def set(self, key: Any, value: float) -> None:
        """Set a control to the nearest value that it can have. Raises ControlRefusedError."""


@dataclass(frozen=True)
class DeviceControl:
    """Where a driver finds one control, and the switch of its automatic mode if it has one."""

    key: Any
    counts_per_unit: float = 1.0
    """How many of the device's counts make one of the rig file's units."""
    mode_key: Any = None
    manual_modes: tuple[int, ...] = (0,)
    automatic_modes: tuple[int, ...] = (1,)
    """The switch's values, tried in turn. A camera need not offer them all."""


def lock_controls(
    port: ControlPort, controls: Mapping[ControlName, DeviceControl], section: CameraSection
) -> dict[ControlName, ControlReadback]:
    """Set the controls that the rig file names, and then read back all that the camera has.

    A refusal is reported and not raised: a picture with the wrong exposure is better than none.
    """
    asked: dict[ControlName, ControlSetting | None] = {name: getattr(section, name) for name in controls}
    refusals = {}
    for name, control in controls.items():
        try:
            if (setting := asked[name]) is not None:
                _set(port, control, setting)
        except ControlRefusedError as error:
            refusals[name] = str(error)
    # Only now, since setting one control can change another.
    readbacks = {
        name: ControlReadback(asked=asked[name], got=_get(port, control), refusal=refusals.get(name))
        for name, control in controls.items()
    }
    return {name: each for name, each in readbacks.items() if (each.asked, each.got) != (None, None)}


def _set(port: ControlPort, control: DeviceControl, setting: ControlSetting) -> None:
    """Set a control's mode and then its value, which a camera would ignore while automatic."""
    if setting == "auto" or (control.mode_key is not None and port.get(control.mode_key) is not None):
        _set_mode(
            port, control.mode_key, control.automatic_modes if setting == "auto" else control.manual_modes
        )
    if setting != "auto":
        port.set(control.key, setting * control.counts_per_unit)


def _set_mode(port: ControlPort, key: Any, modes: tuple[int, ...]) -> None:
    for mode in modes[:-1]:
        with suppress(ControlRefusedError):
            port.set(key, mode)
            return
    port.set(key, modes[-1])


def _get(port: ControlPort, control: DeviceControl) -> ControlSetting | None:
    if control.mode_key is not None and port.get(control.mode_key) in control.automatic_modes:
        return "auto"
    counts = port.get(control.key)
    return None if counts is None else round(counts / control.counts_per_unit, 4)
