"""Messages to and from a twin's plant process, as JSON over a socket in the twin's private folder."""

import json
import socket
from pathlib import Path
from typing import Any

from goodtake.base.errors import GoodtakeError

SOCKET = "table"
MOST_BYTES = 1 << 16
_ANSWER_TIMEOUT_S = 10.0

type PlantMessage = dict[str, Any]


class PlantLink:
    """One connection to the plant. Connecting raises OSError if no plant is running."""

    def __init__(self, folder: Path) -> None:
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        try:
            self._socket.connect(str(folder / SOCKET))
        except OSError:
            self._socket.close()
            raise

    def ask(self, request: str, **arguments: Any) -> PlantMessage:
        """Have the plant carry out a request, and return its state afterwards."""
        try:
            self._socket.send(json.dumps({"request": request, **arguments}).encode())
        except OSError as error:
            raise _stopped() from error
        if (state := self.receive(_ANSWER_TIMEOUT_S)) is None:
            self.close()  # A late answer would pass for that of the next request.
            raise _stopped()
        if state["error"]:
            raise GoodtakeError(state["error"])
        return state

    def receive(self, timeout_s: float) -> PlantMessage | None:
        """Return the next state that the plant sends, or None if none comes in time."""
        try:
            self._socket.settimeout(timeout_s)
            packet = self._socket.recv(MOST_BYTES)
        except (TimeoutError, BlockingIOError):
            return None
        except OSError as error:
            raise _stopped() from error
        if not packet:
            raise _stopped()
        return dict(json.loads(packet))

    def close(self) -> None:
        self._socket.close()


def _stopped() -> GoodtakeError:
    return GoodtakeError("The twin's simulation has stopped. Leave, and start recording again.")
