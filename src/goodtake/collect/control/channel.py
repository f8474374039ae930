"""Messages between a station and its control process, over a local socket that never blocks either."""

import hashlib
import json
import socket
import struct
from typing import Any

from goodtake.rigs.interface import RigInfo

PROTOCOL = 4
"""The version of these messages. A station refuses a control process that has another."""

_HEADER = struct.Struct("<I?")
"""The header of each message.

The payload's length, and whether it is JSON. If not, it is tick records; an empty one is a heartbeat. The
tick records that follow a message about a stop are those that led up to it.
"""

type Message = dict[str, Any] | bytes


def fingerprint(info: RigInfo) -> str:
    """Return a hash that is equal only if a station and a control process have the same rig and protocol."""
    return hashlib.sha256(repr((PROTOCOL, info)).encode()).hexdigest()


def lists_to_tuples(sent: dict[str, Any]) -> dict[str, Any]:
    """Turn the lists in a dataclass's fields back into the tuples that they were before JSON."""
    return {key: tuple(item) if isinstance(item, list) else item for key, item in sent.items()}


class MessageChannel:
    """Sends and receives messages without blocking. Both raise ConnectionError once the other end
    has gone.
    """

    def __init__(self, connected: socket.socket) -> None:
        connected.setblocking(False)
        self.socket = connected
        self._unsent, self._unread = bytearray(), bytearray()

    @property
    def unsent_bytes(self) -> int:
        return len(self._unsent)

    def send(self, *messages: Message) -> None:
        """Queue messages and send what the socket has room for. The rest goes with the next call."""
        for message in messages:
            payload = message if isinstance(message, bytes) else json.dumps(message).encode()
            self._unsent += _HEADER.pack(len(payload), payload is not message) + payload
        try:
            del self._unsent[: self.socket.send(self._unsent)]
        except BlockingIOError:
            return

    def receive(self) -> list[Message]:
        """Return the whole messages that have arrived."""
        try:
            received = self.socket.recv(1 << 16)
        except BlockingIOError:
            return []
        if not received:
            raise ConnectionResetError
        self._unread += received
        messages: list[Message] = []
        while len(self._unread) >= _HEADER.size:
            length, is_json = _HEADER.unpack_from(self._unread)
            if len(self._unread) < (end := _HEADER.size + length):
                break
            payload = bytes(self._unread[_HEADER.size : end])
            del self._unread[:end]
            messages.append(json.loads(payload) if is_json else payload)
        return messages
