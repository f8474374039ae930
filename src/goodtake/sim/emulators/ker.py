"""The serial firmware of Enactic's KER leader."""

import struct
from functools import reduce
from operator import xor
from pathlib import Path

from goodtake.sim.emulators.serial_wire import SerialWire

_FIELDS = ((b"timestamp", 0, 1), (b"seq", 0, 1), (b"angles", 5, 16), (b"errors", 6, 16))
_PING, _STANDBY, _STREAM, _ZERO = range(4)
_FRAMES_BEFORE_WRAP = 20
_FRAME_US = 4000


class KerDevice(SerialWire):
    """A KER whose clock and frame counter start just short of their 32-bit wrap."""

    def __init__(self, path: Path | None) -> None:
        super().__init__(path)
        self.angles_deg, self.errors = [0.0] * 16, [False] * 16
        self.streaming = self.silent = self.zeroed = False
        self.frames = 0
        self.dead: dict[int, float] = {}
        """A fault, by channel: the angle that the firmware repeats for an encoder that has died."""

    def answer(self) -> None:
        for command in b"" if self.silent else self.heard:
            if command == _PING:
                self.unsent += b"\xa5\x50" + struct.pack("16s16s12sB", b"1.0", b"KER", b"2026-01-01", 4)
                self.unsent += b"".join(struct.pack("16sBB", *field) for field in _FIELDS)
            self.streaming = {_PING: False, _STANDBY: False, _STREAM: True}.get(command, self.streaming)
            self.zeroed |= command == _ZERO
        self.heard.clear()

    def emit(self) -> None:
        """Send one frame of angles, if it is streaming."""
        if self.streaming and not self.silent:
            self.frames += 1
            count = self.frames - _FRAMES_BEFORE_WRAP
            angles_deg = [self.dead.get(channel, angle) for channel, angle in enumerate(self.angles_deg)]
            body = struct.pack(
                "<II16f16?", count * _FRAME_US % 2**32, count % 2**32, *angles_deg, *self.errors
            )
            self.unsent += b"\xa5\x5a" + body + bytes([reduce(xor, body)])
