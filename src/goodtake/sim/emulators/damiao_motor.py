"""The firmware of a Damiao motor: the frames that it obeys and answers, its registers and its time-out.

It has no physics. Whatever moves its shaft reads `command`, and sets the position, velocity and torque.
"""

import struct
from collections.abc import Iterable
from dataclasses import dataclass

type CanMessage = tuple[int, bytes]
"""A frame's CAN id and data."""

SCALES = {"DM4310": (12.5, 30.0, 10.0), "DM4340": (12.5, 8.0, 28.0), "DM8009": (12.5, 45.0, 54.0)}
"""Each model's full scale of position, velocity and torque."""
MIT, POS_VEL, VEL, POS_FORCE = 1, 2, 3, 4
OFF, ON, OVERLOAD, LOST_COMMUNICATION = 0, 1, 0xE, 0xD
"""Some of the values of a motor's status."""
TIMEOUT, MODE = 9, 10
_REPLY_ID, _POSITION_SCALE, _VELOCITY_SCALE, _TORQUE_SCALE = 7, 21, 22, 23
_WHOLE_REGISTERS = {7, 8, 9, 10, 13, 14, 15, 16, 35, 36}
_REGISTER_ID, _REFRESH, _WRITE = 0x7FF, 0xCC, 0x55
_CLEAR, _ENABLE, _DISABLE, _ZERO = 0xFB, 0xFC, 0xFD, 0xFE
_TIMEOUT_COUNT_S = 50e-6
_FULL_CURRENT_NM = 9.45
"""A DM4310's torque at the full current of POS_FORCE, which only grippers use."""


@dataclass(frozen=True, slots=True)
class ShaftCommand:
    """A motor's latest command, with positions as its encoder counts them."""

    position_rad: float = 0.0
    velocity_rad_s: float = 0.0
    """The target in MIT and VEL, and the speed limit in POS_VEL and POS_FORCE."""
    kp: float = 0.0
    kd: float = 0.0
    torque_nm: float = 0.0
    """The feed-forward in MIT, and the torque limit in POS_FORCE."""


class DamiaoMotor:
    """One motor on a CAN bus. Angles are the shaft's. The encoder reads them plus `encoder_offset_rad`."""

    def __init__(self, can_id: int, model: str) -> None:
        self.id, self.model = can_id, model
        self.registers: dict[int, float] = {_REPLY_ID: can_id + 0x10, 8: can_id, TIMEOUT: 0, MODE: MIT}
        self.registers |= {14: 1, 35: 9, **dict(enumerate(SCALES[model], _POSITION_SCALE))}
        self.position_rad = self.velocity_rad_s = self.torque_nm = self.encoder_offset_rad = 0.0
        self.temperature_c = 35.0
        self.status = OFF
        self.command: ShaftCommand | None = None
        """The latest command in the present mode. A motor that is switched on wakes to it."""
        self.silent = self.stays_off = self.stays_on = False
        """Faults: it hears and says nothing, or ignores the order to switch on, or the one to switch off."""
        self.lose_replies = 0
        """How many of its next replies are lost."""
        self._unheard_s = 0.0

    @property
    def enabled(self) -> bool:
        return self.status == ON

    @property
    def mode(self) -> int:
        return int(self.registers[MODE])

    @property
    def timeout_s(self) -> float:
        return self.registers[TIMEOUT] * _TIMEOUT_COUNT_S

    def trip(self, status: int) -> None:
        """Switch off with a fault, which stays until it is cleared."""
        self.status = status

    def let_time_pass(self, seconds: float) -> None:
        """Run the time-out. Only commands feed it, which is the worst case of what the maker leaves open."""
        self._unheard_s += seconds
        if self.status == ON and 0 < self.timeout_s < self._unheard_s:
            self.status = LOST_COMMUNICATION

    def hear(self, can_id: int, data: bytes) -> bytes | None:
        """Obey a frame, and return the data of the answer, if there is one."""
        if self.silent:
            return None
        if can_id == _REGISTER_ID and struct.unpack_from("<H", data)[0] == self.id:
            reply = self._state() if data[2] == _REFRESH else self._use_register(data)
        elif can_id == self.id and data[:7] == b"\xff" * 7 and data[7] >= _CLEAR:
            self._obey_order(data[7])
            reply = self._state()
        elif can_id == (self.mode - 1) * 0x100 + self.id:
            self._take_command(data)
            reply = self._state()
        else:
            return None
        if self.lose_replies:
            self.lose_replies -= 1
            return None
        return reply

    def _take_command(self, data: bytes) -> None:
        scales = self.registers
        if self.mode == MIT:
            self.command = ShaftCommand(
                _from_code(data[0] << 8 | data[1], scales[_POSITION_SCALE], 16),
                _from_code(data[2] << 4 | data[3] >> 4, scales[_VELOCITY_SCALE], 12),
                ((data[3] & 15) << 8 | data[4]) / 4095 * 500,
                (data[5] << 4 | data[6] >> 4) / 4095 * 5,
                _from_code((data[6] & 15) << 8 | data[7], scales[_TORQUE_SCALE], 12),
            )
        elif self.mode == POS_FORCE:
            position, speed, current = struct.unpack("<fHH", data)
            self.command = ShaftCommand(position, speed / 100, torque_nm=current / 10_000 * _FULL_CURRENT_NM)
        elif self.mode == VEL:
            self.command = ShaftCommand(velocity_rad_s=struct.unpack_from("<f", data)[0])
        else:
            self.command = ShaftCommand(*struct.unpack("<ff", data))
        self._unheard_s = 0.0

    def _obey_order(self, code: int) -> None:
        if code == _ZERO:
            self.encoder_offset_rad = -self.position_rad
        elif code == _ENABLE and self.status == OFF and not self.stays_off:
            self.status, self._unheard_s = ON, 0.0
        elif (code == _DISABLE and self.enabled and not self.stays_on) or (
            code == _CLEAR and self.status > ON
        ):
            self.status = OFF

    def _use_register(self, data: bytes) -> bytes:
        operation, register = data[2], data[3]
        layout = "<I" if register in _WHOLE_REGISTERS else "<f"
        if operation == _WRITE:
            self.registers[register] = struct.unpack_from(layout, data, 4)[0]
            if register == MODE:
                self.command = None
        return data[:4] + struct.pack(layout, self.registers.get(register, 0))

    def _state(self) -> bytes:
        position = _to_code(self.position_rad + self.encoder_offset_rad, self.registers[_POSITION_SCALE], 16)
        velocity = _to_code(self.velocity_rad_s, self.registers[_VELOCITY_SCALE], 12)
        torque = _to_code(self.torque_nm, self.registers[_TORQUE_SCALE], 12)
        fields = (position << 24 | velocity << 12 | torque).to_bytes(5)
        return bytes([self.status << 4 | self.id, *fields, 30, int(self.temperature_c)])


def answers(motors: Iterable[DamiaoMotor], can_id: int, data: bytes) -> list[CanMessage]:
    """Return what a bus of motors says to one frame."""
    addressed = data[0] if can_id == _REGISTER_ID else can_id & 0xFF
    replies = ((motor, motor.hear(can_id, data)) for motor in motors if motor.id == addressed)
    return [(int(motor.registers[_REPLY_ID]), reply) for motor, reply in replies if reply]


def _from_code(code: int, limit: float, bits: int) -> float:
    return code / ((1 << bits) - 1) * 2 * limit - limit


def _to_code(value: float, limit: float, bits: int) -> int:
    return round((max(-limit, min(limit, value)) + limit) / (2 * limit) * ((1 << bits) - 1))
