"""A WebSocket connection to a policy server, run on its own thread so that the rig never waits for it."""

import asyncio
import os
import queue
import socket
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.frames import CloseCode

from goodtake.base.errors import GoodtakeError
from goodtake.evaluate.policy_server.address import API_KEY_VARIABLE, ServerAddress
from goodtake.evaluate.policy_server.errors import PolicyServerError

OPEN_TIMEOUT_S = 10.0
"""How long a server may take to accept a connection, and then to send its metadata."""
_MAX_MESSAGE_BYTES = 2**20
"""The largest message that is read. A chunk of 50 rows and 16 joints has 6 kB."""
_CLOSE_TIMEOUT_S = 0.5
_MAX_QUOTED_CHARACTERS = 200
_CHECK_ADDRESS = "Check the host, the port, and whether it is ws:// or wss://."


@dataclass(frozen=True)
class ServerMessage:
    """A binary message from the server."""

    content: bytes
    latency_s: float
    """The time on the computer's clock from the request to this message."""


class ServerConnection:
    """One connection, which opens in the background. The server's first message is its metadata.

    Send one request at a time, each after the message before it has been received. A connection that has
    failed stays so: it never reconnects.
    """

    def __init__(self, address: ServerAddress) -> None:
        self._address, self._api_key = address, _api_key()
        self._received = queue.SimpleQueue[ServerMessage | PolicyServerError]()
        self._requests = asyncio.Queue[bytes]()
        self._asked_mono_s: float | None = time.monotonic()
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self._converse())
        threading.Thread(target=self._run, name="policy server", daemon=True).start()

    def send(self, request: bytes) -> None:
        """Start sending a request, and return at once."""
        self._asked_mono_s = time.monotonic()
        with suppress(RuntimeError):  # The connection has ended, and `receive` says why.
            self._loop.call_soon_threadsafe(self._requests.put_nowait, request)

    def receive(self, timeout_s: float = 0.0) -> ServerMessage | None:
        """Return the next message, or None if none comes in time. Raises if the connection has failed."""
        try:
            received = self._received.get(timeout=timeout_s)
        except queue.Empty:
            return None
        if isinstance(received, PolicyServerError):
            self._received.put(received)
            raise received
        return received

    def close(self) -> None:
        """Start closing, and return at once. An answer that is still to come is never read."""
        with suppress(RuntimeError):  # It has ended already.
            self._loop.call_soon_threadsafe(self._task.cancel)

    def _run(self) -> None:
        try:
            self._loop.run_until_complete(self._task)
        except asyncio.CancelledError:
            pass
        except (PolicyServerError, OSError, ValueError, WebSocketException) as error:
            self._received.put(self._explained(error))
        finally:
            self._loop.run_until_complete(self._loop.shutdown_asyncgens())
            self._loop.close()

    async def _converse(self) -> None:
        websocket = await connect(
            self._address.url,
            # With these two given, a redirect to another server is refused.
            host=self._address.host,
            port=self._address.port,
            proxy=None,
            additional_headers={"Authorization": f"Api-Key {self._api_key}"} if self._api_key else None,
            compression=None,
            max_size=_MAX_MESSAGE_BYTES,
            open_timeout=OPEN_TIMEOUT_S,
            ping_interval=None,  # openpi's server answers no ping while it computes.
        )
        sending = asyncio.create_task(self._send_requests(websocket))
        try:
            while True:
                self._accept(await websocket.recv())
        finally:
            sending.cancel()
            with suppress(TimeoutError):
                await asyncio.wait_for(websocket.close(), _CLOSE_TIMEOUT_S)
            websocket.transport.abort()
            await asyncio.gather(sending, websocket.wait_closed(), return_exceptions=True)

    async def _send_requests(self, websocket: ClientConnection) -> None:
        while True:
            await websocket.send(await self._requests.get())

    def _accept(self, message: str | bytes) -> None:
        """Pass a message on to `receive`. A failure is passed on before the closing, which can be slow."""
        asked_mono_s, self._asked_mono_s = self._asked_mono_s, None
        if isinstance(message, str):
            error = PolicyServerError("The policy server reported an error.", self._quoted(message))
        elif asked_mono_s is None:
            error = PolicyServerError("The policy server sent a message that was not asked for.")
        else:
            self._received.put(ServerMessage(message, time.monotonic() - asked_mono_s))
            return
        self._received.put(error)
        raise error

    def _quoted(self, traceback: str) -> str:
        """Quote the last line of a server's traceback, without control characters or the API key."""
        line = traceback.strip().rpartition("\n")[2]
        line = line.replace(self._api_key, "(the key)") if self._api_key else line
        shown = "".join(filter(str.isprintable, line[:_MAX_QUOTED_CHARACTERS]))
        return f'It said "{shown}". Its log has more.'

    def _explained(self, error: Exception) -> PolicyServerError:
        match error:
            case PolicyServerError():
                return error
            case ConnectionClosed(sent=sent) if sent and sent.code == CloseCode.MESSAGE_TOO_BIG:
                return PolicyServerError("The policy server sent a message of over 1 MiB.")
            case ConnectionClosed():
                return PolicyServerError("The connection to the policy server was lost.")
            case InvalidStatus(response=response) if response.status_code in (401, 403):
                detail = f"It answers HTTP {response.status_code}. Put its key in {API_KEY_VARIABLE}."
            case ConnectionRefusedError():
                detail = "Nothing listens there. Start the server, or check the port."
            case TimeoutError():
                detail = (
                    f"It did not answer in {OPEN_TIMEOUT_S:g} s. It may be busy or frozen. {_CHECK_ADDRESS}"
                )
            case socket.gaierror():
                detail = "No host has that name."
            case ssl.SSLError():
                detail = f"TLS failed ({error.reason}). Check its certificate, or try ws://."
            case OSError(errno=int(number)):
                detail = f"{os.strerror(number)}. {_CHECK_ADDRESS}"
            case OSError():
                detail = f"No connection was made. {_CHECK_ADDRESS}"
            case _:
                detail = f"What listens there is not a WebSocket server. {_CHECK_ADDRESS}"
        return PolicyServerError("The policy server cannot be reached.", detail)


def _api_key() -> str:
    key = os.environ.get(API_KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise GoodtakeError(f"{API_KEY_VARIABLE} has a character that no API key has. Set it again.")
    return key
