"""Damiao's USB-CAN adapter, with one arm's motors behind it."""

import struct
from collections.abc import Sequence
from pathlib import Path

from goodtake.sim.emulators.damiao_motor import DamiaoMotor, answers
from goodtake.sim.emulators.serial_wire import SerialWire

_HEAD = bytes.fromhex("55AA1E03010000000A00000000")
_PACKET_BYTES = 30


class UsbCanAdapter(SerialWire):
    """Turns serial packets into CAN frames and back."""

    def __init__(self, path: Path | None, motors: Sequence[DamiaoMotor]) -> None:
        super().__init__(path)
        self.motors = motors
        self.broken_packets = 0
        """How many packets came cut short or mixed with another, which a real adapter might obey."""

    def answer(self) -> None:
        while (start := self.heard.find(_HEAD)) >= 0 and len(self.heard) >= start + _PACKET_BYTES:
            packet = bytes(self.heard[start : start + _PACKET_BYTES])
            del self.heard[: start + _PACKET_BYTES]
            self.broken_packets += start > 0 or _HEAD[:3] in packet[1:] or packet[29] != 0
            if packet[15:21] == bytes.fromhex("000000080000"):
                for can_id, data in answers(self.motors, packet[13] | packet[14] << 8, packet[21:29]):
                    self.unsent += struct.pack("<BBBI8sB", 0xAA, 0x11, 8, can_id, data, 0x55)
