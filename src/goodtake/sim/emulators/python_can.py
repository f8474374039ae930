"""A python-can bus that leads to a `CanWire`. It can open nothing but that or a Unix socket."""

import select
import socket
from collections import deque

import can

from goodtake.sim.emulators.can_wire import FRAME, FRAMES_PER_PACKET, WIRES, CanWire
from goodtake.sim.emulators.damiao_motor import CanMessage


class EmulatedBus(can.BusABC):
    """The channel is a wire, or the path of a wire's socket. One of this process answers inside `send`."""

    def __init__(self, channel: str | CanWire, **_settings: object) -> None:
        self._wire = WIRES.get(channel) if isinstance(channel, str) else channel
        self._replies: deque[CanMessage] = deque()
        self._socket: socket.socket | None = None
        if self._wire is None:
            self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            self._socket.connect(str(channel))
            self._socket.setblocking(False)
        super().__init__(str(channel))

    def send(self, msg: can.Message, timeout: float | None = None) -> None:
        try:
            if self._wire:
                self._replies.extend(self._wire.exchange(msg.arbitration_id, bytes(msg.data)))
            elif self._socket:
                self._socket.send(FRAME.pack(msg.arbitration_id, bytes(msg.data)))
        except OSError as error:
            raise can.CanOperationError(f"Failed to transmit: {error.strerror}", error.errno) from error

    def _recv_internal(self, timeout: float | None) -> tuple[can.Message | None, bool]:
        if self._socket and not self._replies and select.select([self._socket], [], [], timeout)[0]:
            try:
                self._replies.extend(FRAME.iter_unpack(self._socket.recv(FRAME.size * FRAMES_PER_PACKET)))
            except OSError as error:
                raise can.CanOperationError(f"Error receiving: {error}") from error
        if self._wire and self._wire.late_replies:
            self._replies.extend(self._wire.late_replies)
            self._wire.late_replies.clear()
        if not self._replies:
            return None, False
        can_id, data = self._replies.popleft()
        return can.Message(arbitration_id=can_id, data=data, is_extended_id=False, is_fd=True), False

    def shutdown(self) -> None:
        if self._socket:
            self._socket.close()
        super().shutdown()
