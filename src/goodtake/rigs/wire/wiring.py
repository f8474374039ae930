"""How drivers reach the outside world: the buses and ports that they open, and the clock that they wait on.

A twin gives its drivers a subclass, which leads to emulated devices only, and may run on a stepped clock.
"""

import time
from typing import Any, Protocol

from goodtake.base.errors import import_extra
from goodtake.rigs.wire.serial_port import SerialPort


class SerialLink(Protocol):
    """A serial port whose reads and writes return at once. Trouble is an OSError. See `SerialPort`."""

    times_opened: int

    def open(self) -> None: ...
    def write(self, packet: bytes | list[int]) -> int: ...
    def read(self, size: int) -> bytes: ...
    @property
    def in_waiting(self) -> int: ...
    def reset_input_buffer(self) -> None: ...
    def close(self) -> None: ...


class Wiring:
    """This computer's own buses, ports and monotonic clock."""

    def now_mono_ns(self) -> int:
        return time.monotonic_ns()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def open_can_bus(self, channel: str, interface: str) -> Any:
        """Open a CAN-FD bus, and return python-can's object for it."""
        return import_extra("can", "hardware").Bus(channel, interface, ignore_config=True, fd=True)

    def serial_port(self, path: str, baud: int, low_latency: bool = False) -> SerialLink:
        """Return a serial port, not yet opened."""
        return SerialPort(path, baud, low_latency)


REAL_WIRING = Wiring()
