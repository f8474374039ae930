"""python-can's SocketCAN bus on one end of a socket pair, for machines that have no CAN interface."""

import socket
from dataclasses import dataclass
from pathlib import Path

from can.interfaces.socketcan import SocketcanBus, constants

from goodtake.rigs.wire.wiring import Wiring


def socketcan_pair(channel):
    """Return the bus, and the far end, which carries the kernel's CAN frames and does not block."""
    near, far = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    far.setblocking(False)
    return _bus_on(near, channel), far


@dataclass(frozen=True)
class SocketFolderWiring(Wiring):
    """Leads each such bus to the Unix socket of its name in a folder, which another process serves."""

    folder: Path

    def open_can_bus(self, channel, interface):
        near = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        near.connect(str(self.folder / channel))
        return _bus_on(near, channel)


def _bus_on(near, channel):
    near.setsockopt(socket.SOL_SOCKET, constants.SO_TIMESTAMPNS, 1)
    bus = SocketcanBus.__new__(SocketcanBus)  # Its constructor needs a real interface.
    vars(bus).update(socket=near, channel=channel, _is_filtered=True, _bcm_sockets={}, _periodic_tasks=[])
    return bus
