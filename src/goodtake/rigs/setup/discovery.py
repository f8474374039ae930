"""Finds the arms, leaders and pedals that are plugged in. Devices are only identified, never switched on."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from goodtake.base.errors import GoodtakeError, import_extra
from goodtake.rigs.interface import RigInfo
from goodtake.rigs.leaders.dk1 import Dk1Leader
from goodtake.rigs.leaders.ker import USB
from goodtake.rigs.lock import in_use
from goodtake.rigs.wire import damiao
from goodtake.rigs.wire.can_transports import (
    CanQueueFullError,
    CanTransport,
    SerialAdapterTransport,
    SocketCanTransport,
)
from goodtake.rigs.wire.serial_port import port_open_error
from goodtake.rigs.wire.sysfs import read_attribute
from goodtake.robots.dk1 import DK1
from goodtake.robots.openarm import OPENARM

DK1_FOLLOWER, DK1_LEADER, OPENARM_ARM, KER, PEDALS, UNKNOWN = (
    "DK1 follower",
    "DK1 leader",
    "OpenArm",
    "KER",
    "pedals",
    "unknown",
)
_CAN_TYPE, _CAN_FD_MTU = "280", "72"
_KER_VENDOR, _KER_PRODUCT = "303a", "4002"
_DK1_MOTORS, _OPENARM_MOTORS = 7, 8
_KER_BAUD = 2_000_000
_REPLY_TIMEOUT_S = 0.3
"""How long a device gets to identify itself."""


@dataclass(frozen=True)
class FoundDevice:
    """A bus or port, what kind of device answered on it, and anything that is wrong with it."""

    kind: str
    address: str
    note: str = ""


@dataclass(frozen=True)
class HostSystem:
    """Where to look for devices: the root of the file system, and python-can's name for the CAN adapters."""

    root: Path = Path("/")
    can_interface: str = "socketcan"


def find_devices(machine: HostSystem) -> list[FoundDevice]:
    """Return what is on each CAN bus and USB serial port, and any KER and pedals."""
    return [
        *_can_buses(machine),
        *_serial_ports(machine.root),
        *_usb_kers(machine.root),
        *_pedals(machine.root),
    ]


def _can_buses(machine: HostSystem) -> Iterator[FoundDevice]:
    for folder in sorted((machine.root / "sys/class/net").glob("*")):
        if read_attribute(folder / "type") != _CAN_TYPE:
            continue
        name = folder.name
        if read_attribute(folder / "operstate") == "down" or read_attribute(folder / "mtu") != _CAN_FD_MTU:
            timing = "bitrate 1000000 sample-point 0.75 dbitrate 5000000 dsample-point 0.75 dsjw 2"
            link = f"sudo ip link set {name}"
            up = f"{link} down && {link} up type can {timing} fd on restart-ms 100"
            yield FoundDevice(UNKNOWN, name, f"It is not up as CAN-FD. Run: {up}")
        elif busy := _busy(name):
            yield busy
        else:
            yield _damiao_arm(SocketCanTransport(name, machine.can_interface), OPENARM_ARM, _OPENARM_MOTORS)


def _serial_ports(root: Path) -> Iterator[FoundDevice]:
    # Newer systems list each port twice, once with "usbv2" in its name.
    ports = {path.resolve(): path for path in sorted((root / "dev/serial/by-path").glob("*"), reverse=True)}
    for device, path in sorted(ports.items(), key=lambda item: item[1]):
        usb = (root / "sys/class/tty" / device.name / "device").resolve()
        yield _busy(str(path)) or _serial_device(
            str(path), read_attribute(usb.parent / "idVendor") == _KER_VENDOR
        )


def _serial_device(port: str, made_like_a_ker: bool) -> FoundDevice:
    # A KER must be ruled out first: the other two greetings contain the byte that overwrites its zeros.
    try:
        if _answers_as_ker(port):
            return FoundDevice(KER, port)
    except GoodtakeError as error:
        return FoundDevice(UNKNOWN, port, str(error))
    if made_like_a_ker:
        return FoundDevice(
            UNKNOWN, port, "It may be a KER that is not answering, so it was asked nothing else."
        )
    with suppress(GoodtakeError), closing(Dk1Leader(port, "leader", DK1.joints[:_DK1_MOTORS])) as leader:
        leader.connect()
        return FoundDevice(DK1_LEADER, port)
    return _damiao_arm(SerialAdapterTransport(port), DK1_FOLLOWER, _DK1_MOTORS)


def _answers_as_ker(port: str) -> bool:
    ker = import_extra("openarm_ker.ker_stream", "hardware")
    try:
        with import_extra("serial", "hardware").Serial(
            port, _KER_BAUD, timeout=_REPLY_TIMEOUT_S, write_timeout=_REPLY_TIMEOUT_S, exclusive=True
        ) as line:
            line.write(ker.CMD_PING)
            heard = line.read_until(ker.HEADER_PING, 1 << 16)
    except OSError as error:
        raise port_open_error(port, error) from error
    return ker.HEADER_PING in heard or ker.HEADER_STREAM in heard


def _damiao_arm(transport: CanTransport, kind: str, motors: int) -> FoundDevice:
    ids, replies = range(1, motors + 1), dict[int, int]()
    try:
        with closing(transport):
            transport.open()
            for motor in ids:
                transport.send(damiao.refresh(motor))
            deadline_s = time.monotonic() + _REPLY_TIMEOUT_S
            while len(replies) < motors and time.monotonic() < deadline_s:
                time.sleep(0.005)
                replies |= {
                    data[0] & 0x0F: can_id for can_id, data in transport.receive() if data[0] & 0x0F in ids
                }
    except CanQueueFullError as error:
        return FoundDevice(UNKNOWN, transport.address, f"Nothing answers. {error.ADVICE}.")
    except (GoodtakeError, OSError) as error:
        return FoundDevice(UNKNOWN, transport.address, str(error))
    if not replies:
        return FoundDevice(
            UNKNOWN, transport.address, "Nothing answers. If it is an arm, check its power and cables."
        )
    notes = [f"Motor {motor} does not answer." for motor in ids if motor not in replies]
    notes += [
        f"Motor {motor} has the master id {can_id:#x}: set it to {motor + damiao.REPLY_ID_OFFSET:#x}."
        for motor, can_id in replies.items()
        if can_id != motor + damiao.REPLY_ID_OFFSET
    ]
    return FoundDevice(kind, transport.address, " ".join(notes))


def _usb_kers(root: Path) -> Iterator[FoundDevice]:
    for folder in sorted((root / "sys/bus/usb/devices").glob("*")):
        if (read_attribute(folder / "idVendor"), read_attribute(folder / "idProduct")) == (
            _KER_VENDOR,
            _KER_PRODUCT,
        ):
            yield FoundDevice(KER, USB)


def _pedals(root: Path) -> Iterator[FoundDevice]:
    for path in sorted((root / "dev/input/by-id").glob("*-event-kbd")):
        if any(word in path.name.lower() for word in ("foot", "pedal")):
            yield FoundDevice(PEDALS, str(path))


def _busy(address: str) -> FoundDevice | None:
    if in_use(RigInfo(address, OPENARM, devices=(address,))):
        return FoundDevice(UNKNOWN, address, "Another goodtake is using it, so it was left alone.")
    return None
