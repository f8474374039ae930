"""The frames that go straight to a SocketCAN socket, against python-can's own, on a socket pair."""

from contextlib import closing

import can
import pytest
from can.interfaces.socketcan import socketcan

from goodtake.rigs.wire.can_transports import CanQueueFullError, SocketCanTransport
from goodtake.rigs.wire.damiao import CanFrame
from goodtake.rigs.wire.wiring import Wiring
from testbed.socketcan_pair import socketcan_pair

DATA = bytes(range(1, 9))


class PairWiring(Wiring):
    def open_can_bus(self, channel, interface):
        bus, self.far = socketcan_pair(channel)
        return bus


@pytest.fixture
def ends():
    with closing(SocketCanTransport("can0", "socketcan", wiring := PairWiring())) as transport:
        transport.open()
        with wiring.far:
            yield transport, wiring.far


def frame(**fields):
    return socketcan.build_can_frame(can.Message(**{"data": DATA, "is_extended_id": False, **fields}))


def test_a_sent_frame_is_python_cans(ends):
    transport, far = ends
    transport.send(CanFrame(0x7FF, DATA))
    sent, expected = far.recv(100), frame(arbitration_id=0x7FF, is_fd=True, bitrate_switch=True)
    assert len(sent) == len(expected)
    assert socketcan.dissect_can_frame(sent) == socketcan.dissect_can_frame(expected)


def test_only_whole_standard_frames_are_received(ends):
    transport, far = ends
    for fields in ({"is_fd": True}, {"is_error_frame": True}, {"data": b"ab"}, {"is_extended_id": True}, {}):
        far.send(frame(arbitration_id=0x11, **fields))
    assert transport.receive() == [CanFrame(0x11, DATA)] * 2 and not transport.receive()


def test_a_full_queue_and_a_lost_bus_raise_at_once(ends):
    transport, far = ends
    with pytest.raises(CanQueueFullError):
        for _ in range(100_000):
            transport.send(CanFrame(1, DATA))
    far.close()
    with pytest.raises(OSError) as raised:
        transport.send(CanFrame(1, DATA))
    assert not isinstance(raised.value, CanQueueFullError)
