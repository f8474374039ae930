"""Reads a Linux input event device (evdev), such as a gamepad or foot pedals."""

import errno
import fcntl
import os
import struct
from typing import NamedTuple

EV_SYN, EV_KEY, EV_ABS = 0, 1, 3
SYN_DROPPED = 3
"""The code of the EV_SYN event that says that the kernel's queue overflowed, and events were lost."""
_EVENT, _AXIS_INFO, _DEVICE_ID = struct.Struct("llHHi"), struct.Struct("6i"), struct.Struct("4H")
_EVIOCGRAB, _EVIOCGID, _EVIOCGABS = 0x40044590, 0x80084502, 0x80184540
_BUS_BLUETOOTH = 5
_EVENTS_A_READ = 256


class InputEvent(NamedTuple):
    """One event of an input device, with the names of the kernel's `input_event`."""

    time_s: float
    type: int
    code: int
    value: int


class InputDevice:
    """An open event device that never blocks. Trouble is an OSError."""

    def __init__(self, path: str) -> None:
        self._descriptor, self._pending = os.open(path, os.O_RDONLY | os.O_NONBLOCK), b""

    def fileno(self) -> int:
        return self._descriptor

    def grab(self) -> None:
        """Keep the device's events from every other program, for as long as it is open."""
        fcntl.ioctl(self._descriptor, _EVIOCGRAB, 1)

    @property
    def is_bluetooth(self) -> bool:
        bus, *_ = _DEVICE_ID.unpack(fcntl.ioctl(self._descriptor, _EVIOCGID, bytes(_DEVICE_ID.size)))
        return bool(bus == _BUS_BLUETOOTH)

    def axis_range(self, code: int) -> tuple[int, int]:
        """Return the least and the greatest value of an axis. Both are 0 if the device lacks it."""
        info = fcntl.ioctl(self._descriptor, _EVIOCGABS + code, bytes(_AXIS_INFO.size))
        _, least, greatest, *_ = _AXIS_INFO.unpack(info)
        return least, greatest

    def read(self) -> list[InputEvent]:
        """Return the events that have arrived. Raises OSError once the device is unplugged."""
        try:
            chunk = os.read(self._descriptor, _EVENTS_A_READ * _EVENT.size)
        except BlockingIOError:
            return []
        if not chunk:
            raise OSError(errno.ENODEV, os.strerror(errno.ENODEV))
        data = self._pending + chunk
        whole = len(data) - len(data) % _EVENT.size
        self._pending = data[whole:]
        return [
            InputEvent(seconds + microseconds / 1e6, *rest)
            for seconds, microseconds, *rest in _EVENT.iter_unpack(data[:whole])
        ]

    def close(self) -> None:
        os.close(self._descriptor)


def advice_on_opening(error: OSError, otherwise: str) -> str:
    """Return what to try when an event device does not open: joining its group, or else `otherwise`."""
    if error.errno == errno.EACCES:
        return "Run `sudo usermod -aG input $USER` and sign in again."
    return otherwise
