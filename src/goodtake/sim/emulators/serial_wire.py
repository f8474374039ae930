"""The serial line to an emulated device: a pty for another process, or a port in memory for this one."""

import errno
import itertools
import os
import select
import termios
import tty
from abc import ABC, abstractmethod
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from goodtake.base.errors import GoodtakeError
from goodtake.rigs.interface import RigInfo
from goodtake.rigs.lock import in_use
from goodtake.robots.dk1 import DK1

_HANG_UP_MS = 20_000
_SPLIT_OFF_BYTES = 5


class SerialWire(ABC):
    """A device at the far end of a serial line. With a `path`, its owner must keep calling `serve`.

    The path is a link to a pty, and stays the same when the device is plugged in again.
    """

    def __init__(self, path: Path | None) -> None:
        self.path = str(path or "")
        self.heard, self.unsent = bytearray(), bytearray()
        self.is_plugged = self.is_stalled = False
        self.times_plugged = 0
        self.reading = True
        """While False, the kernel's buffer fills up, and the packet that fills it is cut short."""
        self._master: int | None = None
        self._slave = -1
        self.plug()

    @abstractmethod
    def answer(self) -> None:
        """Take the whole packets out of `heard`, and add the answers to `unsent`."""

    def plug(self) -> None:
        self.is_plugged, self.times_plugged = True, self.times_plugged + 1
        if not self.path:
            return
        # A pty's number is reused, and an earlier control process may still have it locked.
        ptys = [os.openpty()]
        while in_use(RigInfo("pty", DK1, devices=(os.ttyname(ptys[-1][1]),))):
            ptys.append(os.openpty())
        self._master, self._slave = ptys.pop()
        for descriptor in itertools.chain(*ptys):
            os.close(descriptor)
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        # Not the pty's own name: if this process is killed, that may soon be somebody's terminal.
        Path(self.path).symlink_to(f"/proc/{os.getpid()}/fd/{self._slave}")

    def unplug(self) -> None:
        self.is_plugged = False
        if self._master is not None:
            Path(self.path).unlink()
            os.close(self._master)
            # The kernel hangs up only once the serving thread's wait has let go of the pty too.
            (hang_up := select.poll()).register(self._slave, select.POLLHUP)
            hang_up.poll(_HANG_UP_MS)
            os.close(self._slave)
            self._master = None

    def stall(self, stalled: bool = True) -> None:
        """Take no more bytes from this moment, like a hung device whose buffers are already full."""
        self.is_stalled = stalled
        if self._master is not None:
            termios.tcflow(self._slave, termios.TCOOFF if stalled else termios.TCOON)

    def descriptors(self) -> list[int]:
        return [self._master] if self._master is not None and self.reading else []

    def serve(self, ready: Container[int], split: bool = False) -> None:
        """Read the pty if it is ready, and answer. With `split`, a packet's end follows on the next turn."""
        if self._master is not None and self._master in ready:
            with suppress(BlockingIOError):
                self.heard += os.read(self._master, 65536)
        self.answer()
        size = len(self.unsent) - _SPLIT_OFF_BYTES * (split and len(self.unsent) > _SPLIT_OFF_BYTES)
        if size and self._master is not None:
            with suppress(BlockingIOError):
                os.write(self._master, self.unsent[:size])
        del self.unsent[:size]


class InProcessPort:
    """A `SerialLink` to a device in this process, which answers at once. A stepped clock needs that."""

    def __init__(self, wire: SerialWire, name: str) -> None:
        self._wire, self._name = wire, name
        self.times_opened = 0

    def open(self) -> None:
        if not self._wire.is_plugged:
            raise GoodtakeError(f"{self._name} is not there. Plug it in.")
        self.reset_input_buffer()

    def write(self, packet: bytes | list[int]) -> int:
        if (wire := self._plugged()).is_stalled:
            raise OSError(errno.EAGAIN, "it has stalled and takes no more data")
        wire.heard += bytes(packet)
        wire.answer()
        return len(packet)

    def read(self, size: int) -> bytes:
        unsent = self._plugged().unsent
        data = bytes(unsent[:size])
        del unsent[:size]
        return data

    @property
    def in_waiting(self) -> int:
        return len(self._plugged().unsent)

    def reset_input_buffer(self) -> None:
        self._plugged().unsent.clear()

    def close(self) -> None:
        """Do nothing: there is no descriptor to close."""

    def _plugged(self) -> SerialWire:
        if not self._wire.is_plugged:
            raise OSError(errno.ENODEV, "it is unplugged")
        self.times_opened = self._wire.times_plugged
        return self._wire
