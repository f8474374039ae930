"""An emulated CAN bus of Damiao motors, which this process reaches directly and another through a socket."""

import errno
import random
import socket
import struct
from collections import deque
from collections.abc import Container, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from goodtake.sim.emulators.damiao_motor import CanMessage, DamiaoMotor, answers

FRAME = struct.Struct("<H8s")
"""One frame on the socket."""
FRAMES_PER_PACKET = 256
WIRES: dict[str, "CanWire"] = {}
"""The wires that this process serves, by their sockets' paths."""


class CanWire:
    """One arm's bus. With a `path` it also listens there, and whoever owns it must keep calling `serve`."""

    def __init__(
        self,
        path: Path | None,
        motors: Sequence[DamiaoMotor],
        lock: AbstractContextManager[object] | None = None,
    ) -> None:
        self.path, self.motors, self._lock = str(path or ""), motors, lock or nullcontext()
        self.is_plugged = False
        self.queue_full = False
        """A fault: no device acknowledges frames. Only a bus in this process sees it."""
        self.delay_s = self.loss_share = 0.0
        """Faults: how long a frame takes to reach its motor, and the share that is lost in each direction."""
        self.late_replies: list[CanMessage] = []
        """The answers to delayed frames, until the bus collects them."""
        self._on_their_way: deque[tuple[float, int, bytes]] = deque()
        self._now_s, self._chance = 0.0, random.Random(0)
        self._listener: socket.socket | None = None
        self._clients: list[socket.socket] = []
        self.plug()

    def plug(self) -> None:
        self.is_plugged = True
        if self.path:
            self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            self._listener.bind(self.path)
            self._listener.listen()
            self._listener.setblocking(False)
            WIRES[self.path] = self

    def unplug(self) -> None:
        self.is_plugged = False
        if self._listener:
            for end in (self._listener, *self._clients):
                end.close()
            self._listener, self._clients = None, []
            del WIRES[self.path]
            Path(self.path).unlink()

    def exchange(self, can_id: int, data: bytes) -> list[CanMessage]:
        """Give the motors one frame, and return their answers."""
        with self._lock:
            if not self.is_plugged:
                raise OSError(errno.ENETDOWN, "Network is down")
            if self.queue_full:
                raise OSError(errno.ENOBUFS, "No buffer space available")
            if not self.delay_s:
                return self._deliver(can_id, data)
            self._on_their_way.append((self._now_s + self.delay_s, can_id, data))
            return []

    def let_time_pass(self, seconds: float) -> None:
        """Deliver the delayed frames whose time is nearest to now, and then move the wire's clock on."""
        while self._on_their_way and self._on_their_way[0][0] <= self._now_s + seconds / 2:
            self.late_replies += self._deliver(*self._on_their_way.popleft()[1:])
        self._now_s += seconds

    def _deliver(self, can_id: int, data: bytes) -> list[CanMessage]:
        if not self.loss_share:
            return answers(self.motors, can_id, data)
        replies = [] if self._chance.random() < self.loss_share else answers(self.motors, can_id, data)
        return [reply for reply in replies if self._chance.random() >= self.loss_share]

    def descriptors(self) -> list[int]:
        return [end.fileno() for end in (self._listener, *self._clients) if end]

    def serve(self, ready: Container[int], split: bool = False) -> None:
        """Accept clients, and answer the frames of those whose descriptors are ready."""
        if self._listener and self._listener.fileno() in ready:
            with suppress(BlockingIOError):
                self._clients.append(self._listener.accept()[0])
                self._clients[-1].setblocking(False)
        for client in [client for client in self._clients if client.fileno() in ready]:
            replies, self.late_replies = self.late_replies, []
            with suppress(OSError):
                while packet := client.recv(64):
                    replies += self.exchange(*FRAME.unpack(packet))
                self._clients.remove(client)
                client.close()
            with suppress(OSError):
                for start in range(0, len(replies), FRAMES_PER_PACKET):
                    client.send(b"".join(FRAME.pack(*each) for each in replies[start:][:FRAMES_PER_PACKET]))
