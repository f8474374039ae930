"""Sends CAN frames to Damiao motors, through SocketCAN or through Damiao's USB-CAN adapter.

Neither transport waits, and trouble on the wire is an OSError.
"""

import errno
import socket
import struct
from contextlib import suppress
from typing import Annotated, Any, Protocol

from pydantic import BeforeValidator, Field

from goodtake.base.errors import GoodtakeError, import_extra
from goodtake.rigs.wire.damiao import CanFrame
from goodtake.rigs.wire.serial_port import REOPEN_EVERY_NS
from goodtake.rigs.wire.wiring import REAL_WIRING, Wiring

STALE_NS = 100_000_000
"""How long a device may be silent before its driver reports a problem."""

_FD_FRAME, _FRAME_START = struct.Struct("=IBB2x64s"), struct.Struct("=IB3x8s")
"""Linux's `canfd_frame`, and the part of it that a classic frame has too."""
_FD_FLAGS = 0x01 | 0x04
"""CANFD_BRS, which sends the data at the faster bit rate, and CANFD_FDF."""
_MAX_STANDARD_ID = 0x7FF
_NO_WAIT = int(getattr(socket, "MSG_DONTWAIT", 0))
"""Windows has no such flag, and no SocketCAN either."""
_ADAPTER_BAUD = 921_600
_ADAPTER_HEAD = bytes.fromhex("55 AA 1E 03 01 00 00 00 0A 00 00 00 00")
_ADAPTER_REPLY_BYTES = 16
_MAX_FRAMES_PER_READ = 256
"""The most frames taken in at once, so that a flooded bus cannot stall the control loop."""


type CanInterface = Annotated[
    str,
    Field(pattern=r"^[a-z0-9_-]+$"),
    BeforeValidator(lambda name: name.lower() if isinstance(name, str) else name),
]
"""python-can's name for a kind of adapter, such as `socketcan`, as a rig file gives it in any case."""


class CanQueueFullError(OSError):
    """The kernel's transmit queue is full. A frame leaves it only when a powered device acknowledges it."""

    ADVICE = "Check the arm's power and its emergency stop, and then its CAN cable"

    def __init__(self) -> None:
        super().__init__(errno.ENOBUFS, "nothing acknowledges its frames")


class CanTransport(Protocol):
    """A connection to one CAN bus that never blocks."""

    @property
    def address(self) -> str: ...

    @property
    def wiring(self) -> Wiring: ...

    def open(self) -> None: ...

    def send(self, frame: CanFrame) -> None: ...

    def receive(self) -> list[CanFrame]:
        """Return the frames that have arrived since the last call."""

    def recover(self) -> None:
        """Try to reopen the link.

        Called on every tick while it fails: a replugged adapter is a new device.
        """

    def close(self) -> None: ...


class SocketCanTransport:
    """A CAN-FD bus, opened through python-can.

    A SocketCAN bus's frames go straight to its socket: python-can's messages would take most of a tick.
    """

    def __init__(self, channel: str, interface: str, wiring: Wiring = REAL_WIRING) -> None:
        self.address, self.wiring = channel, wiring
        self._interface = interface
        self._can = import_extra("can", "hardware")
        self._bus: Any = None
        self._socket: socket.socket | None = None
        self._reopened_mono_ns = 0

    def open(self) -> None:
        try:
            self._bus = self.wiring.open_can_bus(self.address, self._interface)
        except self._can.CanInterfaceNotImplementedError as error:
            raise GoodtakeError(
                f"python-can cannot use the interface {self._interface!r}: {error}. "
                "Correct can_interface in the rig file; on Linux it is usually socketcan."
            ) from error
        except (OSError, self._can.CanError) as error:
            raise GoodtakeError(
                f"CAN bus {self.address} does not open: {error}. Plug in its adapter; "
                "`goodtake rig discover` lists the buses, and says how to bring one up."
            ) from error
        if isinstance(self._bus, import_extra("can.interfaces.socketcan", "hardware").SocketcanBus):
            self._socket = self._bus.socket

    def send(self, frame: CanFrame) -> None:
        if self._socket:
            try:
                self._socket.send(_FD_FRAME.pack(frame.can_id, 8, _FD_FLAGS, frame.data), _NO_WAIT)
            except OSError as error:
                if error.errno in (errno.ENOBUFS, errno.EAGAIN):
                    raise CanQueueFullError from error
                raise
            return
        message = self._can.Message(
            arbitration_id=frame.can_id,
            data=frame.data,
            is_extended_id=False,
            is_fd=True,
            bitrate_switch=True,
        )
        try:
            _opened(self._bus).send(message, timeout=0)
        except self._can.CanError as error:
            # python-can gives no code when the socket's own buffer fills before the interface's queue.
            if error.error_code == errno.ENOBUFS or "buffer full" in str(error):
                raise CanQueueFullError from error
            raise OSError(str(error)) from error

    def receive(self) -> list[CanFrame]:
        if self._socket:
            return _receive_from(self._socket)
        frames = []
        try:
            for _ in range(_MAX_FRAMES_PER_READ):
                if (message := _opened(self._bus).recv(timeout=0)) is None:
                    break
                if not message.is_error_frame and len(message.data) == 8:
                    frames.append(CanFrame(message.arbitration_id, bytes(message.data)))
        except self._can.CanError as error:
            raise OSError(str(error)) from error
        return frames

    def recover(self) -> None:
        if self.wiring.now_mono_ns() - self._reopened_mono_ns > REOPEN_EVERY_NS:
            self._reopened_mono_ns = self.wiring.now_mono_ns()
            with suppress(GoodtakeError, OSError):
                self.close()
                self.open()

    def close(self) -> None:
        bus, self._bus, self._socket = self._bus, None, None
        if bus is not None:
            bus.shutdown()


class SerialAdapterTransport:
    """A CAN bus behind Damiao's USB-CAN adapter, which is a serial port."""

    def __init__(self, port: str, wiring: Wiring = REAL_WIRING) -> None:
        self.address, self.wiring = port, wiring
        self._port = wiring.serial_port(port, _ADAPTER_BAUD)
        self._pending = bytearray()

    def open(self) -> None:
        self._pending.clear()
        self._port.open()

    def send(self, frame: CanFrame) -> None:
        packet = _ADAPTER_HEAD + frame.can_id.to_bytes(4, "little") + b"\0\x08\0\0" + frame.data + b"\0"
        self._port.write(packet)

    def receive(self) -> list[CanFrame]:
        pending, frames = self._pending, []
        pending += self._port.read(_MAX_FRAMES_PER_READ * _ADAPTER_REPLY_BYTES)
        while len(pending) >= _ADAPTER_REPLY_BYTES:
            # There is no checksum, so every fixed byte has to agree before a packet is believed.
            if pending[0] != 0xAA or pending[15] != 0x55 or pending[4] > 0x07 or pending[5:7] != b"\0\0":
                del pending[0]
                continue
            if pending[1] == 0x11:
                frames.append(CanFrame(int.from_bytes(pending[3:5], "little"), bytes(pending[7:15])))
            del pending[:_ADAPTER_REPLY_BYTES]
        return frames

    def recover(self) -> None:
        """Leaves recovery to the serial port, which reopens itself after a replug.

        One that has only stalled stays open, so that no packet is cut short.
        """

    def close(self) -> None:
        self._port.close()


def _receive_from(can_socket: socket.socket) -> list[CanFrame]:
    frames = []
    with suppress(BlockingIOError):
        for _ in range(_MAX_FRAMES_PER_READ):
            can_id, length, data = _FRAME_START.unpack_from(can_socket.recv(_FD_FRAME.size, _NO_WAIT))
            if length == 8 and can_id <= _MAX_STANDARD_ID:  # Error frames have a flag above that.
                frames.append(CanFrame(can_id, data))
    return frames


def _opened(handle: Any) -> Any:
    if handle is None:
        raise OSError("it is unplugged")
    return handle
