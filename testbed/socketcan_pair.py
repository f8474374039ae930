"""python-can's SocketCAN bus on one end of a socket pair, for machines that have no CAN interface."""

import socket

from can.interfaces.socketcan import SocketcanBus, constants


def socketcan_pair(channel):
    """Return the bus, and the far end, which carries the kernel's CAN frames and does not block."""
    near, far = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    near.setsockopt(socket.SOL_SOCKET, constants.SO_TIMESTAMPNS, 1)
    far.setblocking(False)
    bus = SocketcanBus.__new__(SocketcanBus)  # Its constructor needs a real interface.
    vars(bus).update(socket=near, channel=channel, _is_filtered=True, _bcm_sockets={}, _periodic_tasks=[])
    return bus, far
