"""The two ways that CAN frames reach Damiao motors. Neither waits; trouble on the wire is an OSError."""

import errno
from typing import Any, Protocol

from goodtake.collect.rigs.hardware.damiao import CanFrame
from goodtake.errors import GoodtakeError, import_extra

REOPEN_EVERY_NS = 500_000_000
STALE_NS = 100_000_000
"""A leader that has been silent for this long is said to be."""

_ADAPTER_BAUD = 921_600
_ADAPTER_HEAD = bytes.fromhex("55 AA 1E 03 01 00 00 00 0A 00 00 00 00")
_ADAPTER_REPLY_BYTES = 16
_MOST_FRAMES = 256


class Link(Protocol):
    @property
    def address(self) -> str: ...

    def open(self) -> None: ...

    def send(self, frame: CanFrame) -> None: ...

    def receive(self) -> list[CanFrame]:
        """What has arrived since the last call."""

    def close(self) -> None: ...


class CanLink:
    """CAN-FD through python-can."""

    def __init__(self, channel: str, interface: str) -> None:
        self.address = channel
        self._interface = interface
        self._can = import_extra("can", "hardware")
        self._bus: Any = None

    def open(self) -> None:
        try:
            self._bus = self._can.Bus(self.address, self._interface, ignore_config=True, fd=True)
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

    def send(self, frame: CanFrame) -> None:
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
            raise OSError(str(error)) from error

    def receive(self) -> list[CanFrame]:
        frames = []
        try:
            for _ in range(_MOST_FRAMES):
                if (message := _opened(self._bus).recv(timeout=0)) is None:
                    break
                if not message.is_error_frame and len(message.data) == 8:
                    frames.append(CanFrame(message.arbitration_id, bytes(message.data)))
        except self._can.CanError as error:
            raise OSError(str(error)) from error
        return frames

    def close(self) -> None:
        bus, self._bus = self._bus, None
        if bus is not None:
            bus.shutdown()


class AdapterLink:
    """Damiao's USB-CAN adapter, which is a serial port."""

    def __init__(self, port: str) -> None:
        self.address = port
        self._port: Any = None
        self._pending = bytearray()

    def open(self) -> None:
        serial = import_extra("serial", "hardware")
        self._pending.clear()
        try:
            self._port = serial.Serial(
                self.address, _ADAPTER_BAUD, timeout=0, write_timeout=0, exclusive=True
            )
        except OSError as error:
            raise cannot_open_port(self.address, error) from error

    def send(self, frame: CanFrame) -> None:
        packet = _ADAPTER_HEAD + frame.can_id.to_bytes(4, "little") + b"\0\x08\0\0" + frame.data + b"\0"
        if _opened(self._port).write(packet) != len(packet):
            raise OSError("the adapter takes no more frames")

    def receive(self) -> list[CanFrame]:
        pending, frames = self._pending, []
        pending += _opened(self._port).read(_MOST_FRAMES * _ADAPTER_REPLY_BYTES)
        while len(pending) >= _ADAPTER_REPLY_BYTES:
            # There is no checksum, so every fixed byte has to agree before a packet is believed.
            if pending[0] != 0xAA or pending[15] != 0x55 or pending[4] > 0x07 or pending[5:7] != b"\0\0":
                del pending[0]
                continue
            if pending[1] == 0x11:
                frames.append(CanFrame(int.from_bytes(pending[3:5], "little"), bytes(pending[7:15])))
            del pending[:_ADAPTER_REPLY_BYTES]
        return frames

    def close(self) -> None:
        port, self._port = self._port, None
        if port is not None:
            port.close()


def cannot_open_port(path: str, error: OSError) -> GoodtakeError:
    causes = {
        errno.ENOENT: "is not there. Plug it in, or look for it with `goodtake rig discover`",
        errno.EACCES: "is not open to this user. Run `sudo usermod -aG dialout $USER` and sign in again",
        errno.EAGAIN: "is in use by another program. Close that program",
    }
    return GoodtakeError(
        f"{path} {causes.get(error.errno or 0, f'does not open as a serial port: {error}')}."
    )


def _opened(handle: Any) -> Any:
    if handle is None:
        raise OSError("it is unplugged")
    return handle
