"""A gamepad as a leader. Its sticks set a tool's velocity while that arm's bumper is held."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from goodtake.base.errors import GoodtakeError
from goodtake.rigs.leaders.jog.leader import JogLeader
from goodtake.rigs.leaders.jog.motion import JogSetup
from goodtake.rigs.wire.input_events import (
    EV_ABS,
    EV_KEY,
    EV_SYN,
    SYN_DROPPED,
    InputDevice,
    InputEvent,
    advice_on_opening,
)

GAMEPADS_FOLDER = Path("/dev/input/by-id")
# The codes of the kernel's gamepad specification, which its drivers follow for every make.
_ABS_X, _ABS_Y, _ABS_RX, _ABS_RY, _ABS_HAT0X, _ABS_HAT0Y = 0x00, 0x01, 0x03, 0x04, 0x10, 0x11
_BTN_SOUTH, _BTN_EAST, _BTN_TL, _BTN_TR = 0x130, 0x131, 0x136, 0x137
_STICKS = (_ABS_X, _ABS_Y, _ABS_RX, _ABS_RY)
_AXES = (_ABS_Y, _ABS_X, _ABS_RY, _ABS_RX, _ABS_HAT0Y, _ABS_HAT0X)
"""The axes that move the tool forward, left and up, and that turn, tilt and roll it."""
_SIGNS = np.array([-1, -1, -1, -1, -1, 1])
"""The signs from those axes to the tool's motion. The kernel counts rightwards and towards the person."""
_DEAD_MAN = (_BTN_TL, _BTN_TR)
_DEAD_ZONE = 0.15
"""The share of a stick's travel that is ignored, since a stick that is let go does not centre exactly."""
_FINE_SHARE = 0.25
_LONGEST_SILENCE_S = 2.0
"""A gamepad reports only changes, so one that has frozen looks like a stick that is held steady. After this
long without any event, the tool stops until the next one."""


class GamepadLeader(JogLeader):
    """Moves each arm whose bumper is held. Letting go stops it at once, so the bumper is also the clutch."""

    def __init__(self, setup: JogSetup, path: str | None) -> None:
        super().__init__(setup)
        self._path = path
        self._device: InputDevice | None = None
        self._ranges: dict[int, tuple[int, int]] = {}
        self._deflection = dict.fromkeys(_AXES, 0.0)
        self._held_sides: set[int] = set()
        self._silent_s = 0.0

    def connect(self) -> None:
        path = self._path or _only_gamepad()
        try:
            self._device = device = InputDevice(path)
            self._ranges = _axis_ranges(device, path)
            device.grab()  # So that one gamepad never moves two rigs.
        except OSError as error:
            self.close()
            usual = "Plug it in, close any program that has it, or correct its `device` in the rig file."
            advice = advice_on_opening(error, usual)
            raise GoodtakeError(f"The gamepad at {path} does not open: {error.strerror}. {advice}") from error
        except GoodtakeError:
            self.close()
            raise

    def reconnect(self) -> None:
        if self._device is None:
            with suppress(GoodtakeError):  # `read` goes on reporting that it is unplugged.
                self.connect()

    def close(self) -> None:
        device, self._device = self._device, None
        self._forget_controls()
        if device is not None:
            device.close()

    def _take_input(self) -> str | None:
        try:
            events = self._device.read() if self._device else []
        except OSError:
            self.close()
        if self._device is None:
            return "The gamepad is unplugged. Plug it in, and engage again."
        self._silent_s = 0.0 if events else self._silent_s + self._period_s
        for event in events:
            self._handle(event)
        if not self._is_following:  # A bumper that is held through a hold must be pressed anew.
            self._held_sides.clear()
        share = (_FINE_SHARE if self._is_fine else 1.0) * (self._silent_s < _LONGEST_SILENCE_S)
        travel = share * self._period_s * _SIGNS * [self._deflection[axis] for axis in _AXES]
        for arm in (self._arms[index] for index in self._driving()):
            turn_rad = arm.turn_about_own_axes(travel[3:] * self._motion.turn_rad_s)
            arm.nudge(travel[:3] * self._motion.speed_m_s, turn_rad)
        return None

    def _driving(self) -> Sequence[int]:
        return sorted({self._arm_on(side) for side in self._held_sides})

    def _handle(self, event: InputEvent) -> None:
        if event.type == EV_ABS and event.code in self._ranges:
            least, greatest = self._ranges[event.code]
            push = min(max(2 * (event.value - least) / (greatest - least) - 1, -1), 1)
            # Squared, so that the first half of the stick's travel is for slow and exact moves.
            self._deflection[event.code] = (
                np.sign(push) * (max(abs(push) - _DEAD_ZONE, 0) / (1 - _DEAD_ZONE)) ** 2
            )
        elif (event.type, event.code) == (EV_SYN, SYN_DROPPED):
            self._forget_controls()
        elif event.type == EV_KEY and event.code in _DEAD_MAN:
            side = _DEAD_MAN.index(event.code)
            if event.value == 1 and self._is_following:
                self._held_sides.add(side)
            elif event.value == 0:
                self._held_sides.discard(side)
                self._arms[self._arm_on(side)].stop()
        elif (event.type, event.code, event.value) == (EV_KEY, _BTN_SOUTH, 1):
            for index in self._driving():
                self._toggle_gripper(self._arms[index])
        elif (event.type, event.code, event.value) == (EV_KEY, _BTN_EAST, 1):
            self._is_fine = not self._is_fine

    def _forget_controls(self) -> None:
        """Take every control as released, since its true state is no longer known."""
        self._deflection = dict.fromkeys(_AXES, 0.0)
        self._held_sides.clear()
        for arm in self._arms:
            arm.stop()


def _only_gamepad() -> str:
    found = sorted(map(str, GAMEPADS_FOLDER.glob("*-event-joystick")))
    if not found:
        raise GoodtakeError(f"There is no gamepad under {GAMEPADS_FOLDER}. Plug one in by USB.")
    if len(found) > 1:
        raise GoodtakeError(
            f"There are several gamepads: {', '.join(found)}. "
            "Name one as `device` under [gamepad] in the rig file."
        )
    return found[0]


def _axis_ranges(device: InputDevice, path: str) -> dict[int, tuple[int, int]]:
    """Return the range of each axis that the device has. Raises GoodtakeError if it cannot lead arms."""
    unfit = (
        f"{path} is not the event device of a gamepad with two sticks. "
        "Its name should end in -event-joystick."
    )
    try:
        is_bluetooth, ranges = device.is_bluetooth, {axis: device.axis_range(axis) for axis in _AXES}
    except OSError as error:
        raise GoodtakeError(unfit) from error
    ranges = {axis: (least, greatest) for axis, (least, greatest) in ranges.items() if least < greatest}
    if not ranges.keys() >= set(_STICKS):
        raise GoodtakeError(unfit)
    if is_bluetooth:
        raise GoodtakeError(
            f"The gamepad at {path} is on Bluetooth, which takes seconds to notice a lost link, while the "
            "arm would keep moving. Plug it in by USB."
        )
    return ranges
