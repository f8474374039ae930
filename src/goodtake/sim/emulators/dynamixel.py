"""A DK1 leader's chain of seven XL330 servos, which speak Dynamixel's protocol 2.0."""

import struct
from collections import deque
from pathlib import Path

from goodtake.sim.emulators.serial_wire import SerialWire

_HEAD = bytes.fromhex("FFFFFD00")
_PING, _READ, _WRITE, _SYNC_READ, _SYNC_WRITE, _BROADCAST_ID = 0x01, 0x02, 0x03, 0x82, 0x83, 0xFE
_MODE, _CURRENT_LIMIT, _TORQUE, _GOAL_CURRENT, _GOAL_POSITION, _POSITION = 11, 38, 64, 102, 116, 132
_ACCESS_ERROR = 7
_WRITES_KEPT = 1000


class Xl330:
    """One servo's control table."""

    def __init__(self) -> None:
        self.table = bytearray(256)
        self.table[0:2], self.table[6], self.table[_MODE] = struct.pack("<H", 1190), 52, 3
        self.silent = False
        """A fault: it hears and says nothing."""
        self.writes: deque[tuple[int, int]] = deque(maxlen=_WRITES_KEPT)
        """The address and value of its latest writes."""
        self._goal_current_is_set = False

    @property
    def is_powered(self) -> bool:
        return bool(self.table[_TORQUE])

    @property
    def goal_ticks(self) -> int:
        return int(struct.unpack_from("<i", self.table, _GOAL_POSITION)[0])

    @property
    def most_current_ma(self) -> int:
        """The current that it may use to reach its goal. Without a goal current, that is the limit."""
        limit = struct.unpack_from("<H", self.table, _CURRENT_LIMIT)[0]
        goal = abs(struct.unpack_from("<h", self.table, _GOAL_CURRENT)[0])
        return int(min(goal, limit) if self._goal_current_is_set else limit)

    def put(self, ticks: float) -> None:
        """Set the position that it reports."""
        struct.pack_into("<i", self.table, _POSITION, round(ticks))

    def write(self, address: int, data: bytes) -> int:
        """Write to the table, and return the error code. The EEPROM is locked while the torque is on."""
        if address < _TORQUE and self.is_powered:
            return _ACCESS_ERROR
        self.table[address : address + len(data)] = data
        self.writes.append((address, int.from_bytes(data, "little")))
        if address in (_MODE, _GOAL_CURRENT):
            self._goal_current_is_set = address == _GOAL_CURRENT
        return 0


class DynamixelChain(SerialWire):
    """Answers ping, read, write, sync read and sync write."""

    def __init__(self, path: Path | None) -> None:
        super().__init__(path)
        self.servos = {number: Xl330() for number in range(1, 8)}

    def answer(self) -> None:
        while (start := self.heard.find(_HEAD)) >= 0 and len(self.heard) >= start + 7:
            stop = start + 7 + struct.unpack_from("<H", self.heard, start + 5)[0]
            if len(self.heard) < stop:
                return
            packet = bytes(self.heard[start:stop])
            del self.heard[:stop]
            if _crc16(packet[:-2]) == packet[-2:]:
                self._obey(packet[4], packet[7], packet[8:-2].replace(b"\xff\xff\xfd\xfd", b"\xff\xff\xfd"))

    def _obey(self, target: int, instruction: int, body: bytes) -> None:
        live = {number: servo for number, servo in self.servos.items() if not servo.silent}
        address, size = struct.unpack_from("<HH", body.ljust(4, b"\0"))
        if instruction == _SYNC_READ:
            for number in body[4:]:
                if number not in live:
                    break  # Each servo waits for the one before it.
                self._send_status(number, live[number].table[address : address + size])
        elif instruction == _SYNC_WRITE:
            for at in range(4, len(body), size + 1):
                if body[at] in live:
                    live[body[at]].write(address, body[at + 1 : at + 1 + size])
        for number, servo in live.items():
            if instruction == _PING and target in (number, _BROADCAST_ID):
                self._send_status(number, servo.table[0:2] + servo.table[6:7])
            elif instruction == _READ and target == number:
                self._send_status(number, servo.table[address : address + size])
            elif instruction == _WRITE and target == number:
                self._send_status(number, bytearray(), servo.write(address, body[2:]))

    def _send_status(self, number: int, data: bytearray, error: int = 0) -> None:
        body = (bytes([0x55, error]) + data).replace(b"\xff\xff\xfd", b"\xff\xff\xfd\xfd")
        packet = _HEAD + struct.pack("<BH", number, len(body) + 2) + body
        self.unsent += packet + _crc16(packet)


def _crc_of_byte(byte: int) -> int:
    crc = byte << 8
    for _ in range(8):
        crc = (crc << 1 ^ 0x8005 if crc & 0x8000 else crc << 1) & 0xFFFF
    return crc


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def _crc16(data: bytes) -> bytes:
    crc = 0
    for byte in data:
        crc = (crc << 8 & 0xFFFF) ^ _CRC_TABLE[crc >> 8 ^ byte]
    return struct.pack("<H", crc)
