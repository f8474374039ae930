"""A wired gamepad as a leader: it jogs one joint at a time while its dead-man button is held."""

import os
import struct
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from math import radians

import numpy as np
from pydantic import Field

from goodtake.base.errors import GoodtakeError
from goodtake.rigs.interface import Leader, LeaderSample
from goodtake.rigs.leaders.settings import LeaderSettings
from goodtake.rigs.wire.wiring import Wiring
from goodtake.robots.embodiment import Embodiment, Joint
from goodtake.robots.kinematics import Floats

_EVENT = struct.Struct("IhBB")
"""An event of Linux's joystick interface: time, value, kind and number."""
_BUTTON, _AXIS, _INITIAL_STATE = 0x01, 0x02, 0x80
_NEXT_JOINT, _PREVIOUS_JOINT, _DEAD_MAN = 0, 1, 4
"""The buttons A, B and the left bumper of an Xbox controller."""
_JOG_AXIS, _FULL_PUSH = 1, -32767
"""The left stick's vertical axis, and its value when pushed fully forward."""
_DEAD_ZONE = 0.15
"""The share of the stick's travel that is ignored, since a stick that is let go does not centre exactly."""
_MAX_STEP_S = 0.05
"""The most time that one read may jog for, so that a pause between reads does not become a jump."""


class JoystickSettings(LeaderSettings):
    """The rig file's settings for a gamepad."""

    device: str = Field(min_length=1)
    """A link under /dev/input/by-id whose name ends in `-joystick`, but not in `-event-joystick`."""
    speed_deg_s: float = Field(20, gt=0, le=60)

    @property
    def addresses(self) -> tuple[str, ...]:
        return (self.device,)

    def leader(
        self, label: str, joints: Sequence[Joint], embodiment: Embodiment, rate_hz: float, wiring: Wiring
    ) -> Leader:
        return JoystickLeader(self, joints)


class JoystickLeader(Leader):
    """Integrates the stick's deflection into a target for the selected joint."""

    def __init__(self, settings: JoystickSettings, joints: Sequence[Joint]) -> None:
        self.joints, self._settings = joints, settings
        self._lower_rad, self._upper_rad = np.array([(each.lower_rad, each.upper_rad) for each in joints]).T
        self._target_rad = np.zeros(len(joints)).clip(self._lower_rad, self._upper_rad)
        self._descriptor: int | None = None
        self._selected, self._push, self._is_dead_man_held = 0, 0.0, False
        self._read_mono_ns = 0

    def connect(self) -> None:
        try:
            self._descriptor = os.open(self._settings.device, os.O_RDONLY | os.O_NONBLOCK)
        except OSError as error:
            raise GoodtakeError(
                f"The gamepad at {self._settings.device} does not open: {error.strerror}. Plug it in."
            ) from error
        self._push, self._is_dead_man_held = 0.0, False

    def read(self) -> LeaderSample:
        self._take_events()
        if self._descriptor is None:
            return LeaderSample(self._read_mono_ns, self._target_rad, "The gamepad is unplugged.")
        # A gamepad sends only changes, so its state is fresh for as long as the device is there.
        now_ns = time.monotonic_ns()
        step_s, self._read_mono_ns = min((now_ns - self._read_mono_ns) / 1e9, _MAX_STEP_S), now_ns
        step_rad = np.zeros(len(self.joints))
        if self._is_dead_man_held and abs(self._push) > _DEAD_ZONE:
            step_rad[self._selected] = self._push * radians(self._settings.speed_deg_s) * step_s
        self._target_rad = (self._target_rad + step_rad).clip(self._lower_rad, self._upper_rad)
        return LeaderSample(now_ns, self._target_rad)

    def resume(self, start_rad: Floats, while_waiting: Callable[[], None]) -> None:
        """Start from where the followers stand, and reopen a gamepad that was plugged in again."""
        self._target_rad = start_rad
        if self._descriptor is None:
            with suppress(GoodtakeError):  # `read` goes on reporting that it is unplugged.
                self.connect()

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def _take_events(self) -> None:
        try:
            events = b"" if self._descriptor is None else os.read(self._descriptor, 256 * _EVENT.size)
        except BlockingIOError:
            return
        except OSError:
            events = b""
        if not events:
            self.close()
        for _, value, kind, number in _EVENT.iter_unpack(events):
            control = kind & ~_INITIAL_STATE, number
            if control == (_AXIS, _JOG_AXIS):
                self._push = value / _FULL_PUSH
            elif control == (_BUTTON, _DEAD_MAN):
                self._is_dead_man_held = bool(value)
            elif control in ((_BUTTON, _NEXT_JOINT), (_BUTTON, _PREVIOUS_JOINT)) and value:
                self._selected = (self._selected + (1 if number == _NEXT_JOINT else -1)) % len(self.joints)
