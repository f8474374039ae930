"""Encodes and decodes the Damiao motors' CAN frames. It does no I/O."""

import struct
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from math import isfinite
from typing import NamedTuple

REPLY_ID_OFFSET = 0x10
"""What a motor adds to its own id to get the id of its replies, its "master id", on both robots."""
TIMEOUT_COUNT_S = 50e-6
"""The length of one count of the TIMEOUT register."""
MAX_KP, MAX_KD = 500.0, 5.0

_REGISTER_CAN_ID = 0x7FF
_READ, _WRITE, _SAVE, _REFRESH = 0x33, 0x55, 0xAA, 0xCC
_ORDER_PREFIX = b"\xff" * 7
_ENABLED = 1
_COOL_DOWN = "Let it cool, and rest the arm between takes"
_FAULTS = {  # By status code: the cause, and what to do about it.
    0x8: (
        "overvoltage",
        "Check the supply's voltage, and lower the arm more slowly: a braking motor feeds power back",
    ),
    0x9: (
        "undervoltage",
        "Check the emergency stop, and that the supply is on and strong enough for all motors at once",
    ),
    0xA: ("overcurrent", "Look for a collision or a jammed joint, and move less abruptly"),
    0xB: ("its driver is too hot", _COOL_DOWN),
    0xC: ("its coil is too hot", _COOL_DOWN),
    0xD: (
        "it heard no command for too long",
        "Find what interrupted the commands: a stopped program, a frozen computer or a lost link",
    ),
    0xE: ("overload", "Free the arm from what it pushes against, or lighten what it carries"),
}
_UNKNOWN_FAULT_ADVICE = "Look the code up in the motor's manual"


class CanFrame(NamedTuple):
    can_id: int
    data: bytes


class ControlMode(IntEnum):
    """The values of a motor's MODE register."""

    MIT = 1
    POS_VEL = 2
    VEL = 3
    POS_FORCE = 4


class MotorCommand(IntEnum):
    """The commands that switch a motor. The one that sets its zero is left out: zeros are kept in a file."""

    CLEAR_FAULT = 0xFB
    ENABLE = 0xFC
    DISABLE = 0xFD


class Register(IntEnum):
    """The numbers of the motor registers that goodtake reads or writes."""

    ACCELERATION = 4
    DECELERATION = 5
    TIMEOUT = 9
    MODE = 10
    POSITION_SCALE = 21
    VELOCITY_SCALE = 22
    TORQUE_SCALE = 23
    POSITION_P = 27
    POSITION_I = 28


class FieldRanges(NamedTuple):
    """The full scale of a frame's fields. They can be rewritten, so each motor is asked for its own."""

    position_rad: float
    velocity_rad_s: float
    torque_nm: float


@dataclass(slots=True)
class MotorState:
    """What a motor reports in each reply. It is not frozen, because that takes four times as long to make."""

    status: int
    position_rad: float
    velocity_rad_s: float
    torque_nm: float
    temperature_c: float

    @property
    def enabled(self) -> bool:
        return self.status == _ENABLED

    @property
    def fault(self) -> str | None:
        """Why the motor has tripped and what to do about it, with no full stop. None if it has not."""
        if self.status <= _ENABLED:
            return None
        cause, advice = _FAULTS.get(self.status, (f"unknown status {self.status:X}", _UNKNOWN_FAULT_ADVICE))
        return f"{cause}. {advice}"


def mit(
    motor: int,
    scales: FieldRanges,
    position_rad: float,
    velocity_rad_s: float,
    kp: float,
    kd: float,
    torque_nm: float,
) -> CanFrame:
    """Return an impedance command: a target, its gains and a feed-forward torque."""
    if not isfinite(position_rad + velocity_rad_s + kp + kd + torque_nm):
        _require_finite(position_rad, velocity_rad_s, kp, kd, torque_nm)
    most_rad, most_rad_s, most_nm = scales
    p = (position_rad + most_rad) / (2 * most_rad) * 0xFFFF
    v = (velocity_rad_s + most_rad_s) / (2 * most_rad_s) * 0xFFF
    stiffness, damping = kp / MAX_KP * 0xFFF, kd / MAX_KD * 0xFFF
    t = (torque_nm + most_nm) / (2 * most_nm) * 0xFFF
    # The position stops one step short of full scale, or a saturated frame would read as an order such as
    # "set zero". The clamps are written out, since a tick encodes 160 fields.
    bits = (
        (0 if p < 0 else 0xFFFE if p > 0xFFFE else int(p)) << 48
        | (0 if v < 0 else 0xFFF if v > 0xFFF else int(v)) << 36
        | (0 if stiffness < 0 else 0xFFF if stiffness > 0xFFF else int(stiffness)) << 24
        | (0 if damping < 0 else 0xFFF if damping > 0xFFF else int(damping)) << 12
        | (0 if t < 0 else 0xFFF if t > 0xFFF else int(t))
    )
    return CanFrame(motor, bits.to_bytes(8))


def position_velocity(motor: int, position_rad: float, max_speed_rad_s: float) -> CanFrame:
    """Return a command to go to a position, under a speed limit."""
    _require_finite(position_rad, max_speed_rad_s)
    return CanFrame(0x100 + motor, struct.pack("<ff", position_rad, max_speed_rad_s))


def velocity(motor: int, velocity_rad_s: float) -> CanFrame:
    """Return a command to turn at a speed."""
    _require_finite(velocity_rad_s)
    return CanFrame(0x200 + motor, struct.pack("<f4x", velocity_rad_s))


def position_force(motor: int, position_rad: float, max_speed_rad_s: float, current_share: float) -> CanFrame:
    """Return a command to go to a position, under limits on speed and on the share of full current."""
    _require_finite(position_rad, max_speed_rad_s, current_share)
    speed, current = (
        min(max(round(field), 0), 10_000) for field in (max_speed_rad_s * 100, current_share * 10_000)
    )
    return CanFrame(0x300 + motor, struct.pack("<fHH", position_rad, speed, current))


def order(motor: int, what: MotorCommand) -> CanFrame:
    """Return the frame that enables or disables a motor, or clears its fault."""
    return CanFrame(motor, _ORDER_PREFIX + bytes([what]))


@cache
def refresh(motor: int) -> CanFrame:
    """Return a request for a motor's state, which changes nothing."""
    return CanFrame(_REGISTER_CAN_ID, struct.pack("<HB5x", motor, _REFRESH))


def read_register(motor: int, register: Register) -> CanFrame:
    """Return a request for the value of a register."""
    return CanFrame(_REGISTER_CAN_ID, struct.pack("<HBB4x", motor, _READ, register))


def write_register(motor: int, register: Register, value: float) -> CanFrame:
    """Return a request to set a register. The value lasts until the power goes: nothing saves to flash."""
    layout = _layout(register)
    number = round(value) if layout == "I" else value
    return CanFrame(_REGISTER_CAN_ID, struct.pack(f"<HBB{layout}", motor, _WRITE, register, number))


def is_register_reply(motor: int, data: bytes) -> bool:
    """True if a reply holds a register's value, and not the motor's state.

    Byte 2 alone does not tell, being part of a state's position. With bytes 0 and 1, the only state that
    could be mistaken is that of a limp motor two whole turns from its zero.
    """
    return data[0] == motor and data[1] == 0 and data[2] in (_READ, _WRITE, _SAVE)


def register_value(data: bytes) -> float:
    """Return the value in a register request or reply."""
    return float(struct.unpack_from(f"<{_layout(data[3])}", data, 4)[0])


def reports_enabled(data: bytes) -> bool:
    """True if a state reply says that the motor is on."""
    return data[0] >> 4 == _ENABLED


def state(scales: FieldRanges, data: bytes) -> MotorState:
    """Decode a state reply."""
    bits = int.from_bytes(data[1:6])
    return MotorState(
        data[0] >> 4,
        ((bits >> 24) / 0xFFFF * 2 - 1) * scales.position_rad,
        ((bits >> 12 & 0xFFF) / 0xFFF * 2 - 1) * scales.velocity_rad_s,
        ((bits & 0xFFF) / 0xFFF * 2 - 1) * scales.torque_nm,
        max(data[6], data[7]),
    )


def _layout(register: int) -> str:
    return "I" if register in (Register.TIMEOUT, Register.MODE) else "f"


def _require_finite(*values: float) -> None:
    if not all(map(isfinite, values)):
        raise ValueError(f"A motor must never be sent {values}.")
