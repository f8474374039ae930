"""Offers the live page: holds its port, and starts its server when the first viewer comes.

The server is a process of its own, so that neither its imports nor its work can delay the station's
heartbeat. Until somebody opens the page, there is only a listening socket and a sleeping thread.
"""

import logging
import selectors
import socket
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial

from goodtake.base.error_messages import error_message
from goodtake.base.errors import GoodtakeError
from goodtake.base.listener import host_in_links, is_loopback, open_listener
from goodtake.catalog.settings import SETTINGS
from goodtake.catalog.workspace import Workspace
from goodtake.shifts.live.feed import LiveFeed
from goodtake.shifts.live.server_process import server_process
from goodtake.shifts.live.settings import LivePageSection, page_key
from goodtake.shifts.live.source import LiveSource
from goodtake.shifts.live.view import ViewLink

_PLAIN_HTTP = "The live page is plain HTTP, so anyone on the network can read its key and its pictures."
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
        tls = section.tls_files(workspace.root)
        listener = self._resources.enter_context(_listen(section))
        ip_address, port = listener.getsockname()[:2]
        key = page_key(workspace.root) if section.asks_key_on(ip_address) else None
        self.address = f"{'https' if tls else 'http'}://{host_in_links(section.host)}:{port}"
        self.link = f"{self.address}/?token={key}" if key else self.address
        warnings = [f"Port {section.port} is in use, so the live page has {port}."] * (port != section.port)
        self.warning = " ".join(warnings + [_PLAIN_HTTP] * (not tls and not is_loopback(ip_address)))
        waker, woken = map(self._resources.enter_context, socket.socketpair())
        arguments = (listener, woken, partial(server_process, listener, section.host, key, tls))
        thread = threading.Thread(target=self._run, args=arguments, name="live page", daemon=True)
        thread.start()
        self._resources.callback(thread.join)
        self._resources.callback(waker.shutdown, socket.SHUT_WR)  # It ends the thread's wait for a viewer.

    def _run(
        self,
        listener: socket.socket,
        woken: socket.socket,
        server: Callable[[], AbstractContextManager[ViewLink]],
    ) -> None:
        """Start the server whenever a viewer waits and none is running, until the page is closed."""
        with selectors.DefaultSelector() as selector:
            for each in (listener, woken):
                selector.register(each, selectors.EVENT_READ)
            while selector.select() and not self._closing.is_set():
                try:
                    with server() as link:
                        self._feed_while_open(link)
                except OSError as error:
                    _log.warning("the live page's server did not start: %s", error)
                self._closing.wait(_RESTART_AFTER_S)

    def _feed_while_open(self, link: ViewLink) -> None:
        """Feed the server from a further thread, so that closing never waits for a rig or a server."""
        feeding = threading.Thread(target=self._answer, args=(link,), name="live feed", daemon=True)
        feeding.start()
        while feeding.is_alive() and not self._closing.wait(_RESTART_AFTER_S):
            pass

    def _answer(self, link: ViewLink) -> None:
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
