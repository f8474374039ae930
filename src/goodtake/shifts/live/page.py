"""Offers the live page: holds its port, and starts its server when the first viewer comes.

The server is a process of its own, so that neither its imports nor its work can delay the station's
heartbeat. Until somebody opens the page, there is only a listening socket and a sleeping thread.
"""

import json
import logging
import os
import select
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from goodtake.base.error_messages import error_message
from goodtake.base.errors import GoodtakeError
from goodtake.base.listener import host_in_links, is_loopback, open_listener
from goodtake.catalog.settings import SETTINGS
from goodtake.catalog.workspace import Workspace
from goodtake.shifts.live.feed import LiveFeed
from goodtake.shifts.live.settings import LivePageSection, page_key
from goodtake.shifts.live.source import LiveSource

_SERVER_MODULE = "goodtake.web.live.server"
_PORTS_TRIED = 50
_RESTART_AFTER_S = 1.0
"""How long to wait after the server has died, so that one which cannot start does not load the machine."""
_log = logging.getLogger(__name__)


class LivePage:
    """A workspace's live page, from preflight to the end of a shift. No failure of it reaches the shift."""

    def __init__(self, workspace: Workspace) -> None:
        self.address: str | None = None
        """Where the page is served, without its key. None if it is switched off or could not listen."""
        self.link: str | None = None
        """The address with the key, if the page asks for one."""
        self.warning = ""
        """Why the page is not served, or what to know about where it is."""
        self._feed = LiveFeed()
        self._closing = threading.Event()
        self._resources = ExitStack()
        try:
            self._open(workspace)
        except (GoodtakeError, OSError) as error:
            self._resources.close()
            self.address = self.link = None
            self.warning = f"The live page is off. {error_message(error)}"

    @property
    def announcement(self) -> list[str]:
        """The lines that tell a person where the page is, or why there is none."""
        return list(filter(None, [self.link and f"Live page: {self.link}", self.warning]))

    def show(self, source: LiveSource | None) -> None:
        """Show this rig on the page from now on, or say that none is open."""
        self._feed.set_source(source)

    def close(self) -> None:
        """End the server, and free the port."""
        self._closing.set()
        self._resources.close()

    def _open(self, workspace: Workspace) -> None:
        section = workspace.settings("live_page", LivePageSection)
        if not section.enabled:
            return
        listener = self._resources.enter_context(_listen(section))
        ip_address, port = listener.getsockname()[:2]
        is_local = is_loopback(ip_address)
        key = page_key(workspace.root) if section.always_ask_key or not is_local else None
        self.address = f"http://{host_in_links(section.host)}:{port}"
        self.link = f"{self.address}/?token={key}" if key else self.address
        warnings = [f"Port {section.port} is in use, so the live page has {port}."] * (port != section.port)
        warnings += ["The live page is plain HTTP, so whoever can read the network sees it."] * (not is_local)
        self.warning = " ".join(warnings)
        # Closing `waker` ends each of the thread's waits.
        waker, woken = socket.socketpair()
        self._resources.enter_context(woken)
        arguments = (listener, woken, {"host": section.host, "key": key})
        thread = threading.Thread(target=self._run, args=arguments, name="live page", daemon=True)
        thread.start()
        self._resources.callback(thread.join)
        self._resources.enter_context(waker)

    def _run(self, listener: socket.socket, woken: socket.socket, access: dict[str, str | None]) -> None:
        while woken not in select.select([listener, woken], [], [])[0]:
            try:
                with _server_process(listener, access) as link:
                    answering = threading.Thread(
                        target=self._answer, args=(link,), name="live feed", daemon=True
                    )
                    answering.start()
                    while answering.is_alive() and not self._closing.wait(_RESTART_AFTER_S):
                        pass
            except OSError as error:
                _log.warning("the live page's server did not start: %s", error)
            self._closing.wait(_RESTART_AFTER_S)

    def _answer(self, link: socket.socket) -> None:
        try:
            with suppress(OSError):  # The server has gone.
                self._feed.answer_requests(link)
        except Exception:  # A traceback would garble the screen.
            _log.exception("the live page's feed failed")


def _listen(section: LivePageSection) -> socket.socket:
    advice = f"Change [live_page] in {SETTINGS}."
    ports = range(section.port, min(section.port + _PORTS_TRIED, 65536))
    try:
        listener = open_listener(section.host, ports)
    except GoodtakeError as error:
        raise GoodtakeError(f"{error} {advice}") from error
    if listener is None:
        raise GoodtakeError(f"Ports {ports[0]} to {ports[-1]} are all in use. {advice}")
    return listener


@contextmanager
def _server_process(listener: socket.socket, access: dict[str, str | None]) -> Iterator[socket.socket]:
    """Run the server on the listening socket, and yield the link to it. It ends when this process does."""
    ours, theirs = socket.socketpair()
    paths = [*sys.path, *filter(None, [os.environ.get("PYTHONPATH")])]
    with ours:
        with theirs:
            descriptors = {"listener": listener.fileno(), "link": theirs.fileno()}
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", _SERVER_MODULE],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=list(descriptors.values()),
                env={**os.environ, "PYTHONPATH": os.pathsep.join(paths), "OPENBLAS_NUM_THREADS": "1"},
                process_group=0,  # Out of reach of the terminal's Ctrl-C.
            )
        with process:
            try:
                assert process.stdin is not None
                process.stdin.write(json.dumps(descriptors | access).encode() + b"\n")
                yield ours
            finally:
                process.kill()
