"""Listens on a port and serves a web application until it is stopped. It needs no workspace."""

import signal
import socket
import sys
from collections.abc import Callable, Collection

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from goodtake.base.errors import GoodtakeError
from goodtake.base.listener import host_in_links, is_loopback, open_listener, parse_ip_address
from goodtake.base.tls import TlsFiles, require_usable

_USUAL_PORTS = range(8765, 8865)


def serve_app(
    app: ASGIApp,
    *,
    host: str = "127.0.0.1",
    port: int = 0,
    tls: TlsFiles | None = None,
    link_path: str = "/",
    announce: Callable[[str], None],
    host_names: Collection[str] | None = (),
) -> None:
    """Serve `app` until Ctrl-C or SIGTERM, and pass the address of `link_path` to `announce`.

    Port 0 means the first free one from 8765, so that after a restart the browser finds any decision that it
    could not send. `host_names` are further names under which a server on loopback may be asked for,
    and None allows any.
    """
    if tls:
        require_usable(tls)
    with _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]

        def started() -> None:
            announce(f"{'https' if tls else 'http'}://{host_in_links(host)}:{port}{link_path}")
            if warning := exposure_warning(address, tls):
                print(warning, file=sys.stderr, flush=True)

        serve_on(listener, app, None if host_names is None else [host, *host_names], tls, started)


def serve_on(
    listener: socket.socket,
    app: ASGIApp,
    host_names: Collection[str] | None,
    tls: TlsFiles | None = None,
    started: Callable[[], None] = lambda: None,
) -> None:
    """Serve `app` on a listening socket until Ctrl-C or SIGTERM. `host_names` are as for `serve_app`."""
    is_local = is_loopback(listener.getsockname()[0])
    config = uvicorn.Config(
        _HostCheck(app, host_names) if is_local and host_names is not None else app,
        log_level="error",
        access_log=False,  # It would record the secret of a link.
        timeout_graceful_shutdown=1,
        ssl_certfile=tls.certificate if tls else None,
        ssl_keyfile=tls.key if tls else None,
    )
    server = uvicorn.Server(config)
    # A KeyboardInterrupt can be lost while uvicorn imports its parts, so its handler is set before that.
    before = {each: signal.signal(each, server.handle_exit) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        started()
        server.run([listener])
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


def exposure_warning(address: str, tls: TlsFiles | None) -> str | None:
    """Return a warning if a server on this IP address sends plain HTTP to other machines."""
    if tls or is_loopback(address):
        return None
    return (
        "Warning: this is plain HTTP, so anyone on the network can read the video, and the keys and links "
        "that sign in. Use `goodtake web --tls-cert FILE --tls-key FILE`, or leave out --host and use an "
        "SSH tunnel."
    )


class _HostCheck:
    """Refuses requests under a foreign host name, which a web site can point at loopback (DNS rebinding)."""

    def __init__(self, app: ASGIApp, names: Collection[str]) -> None:
        self._app = app
        self._names = {name.lower() for name in ("localhost", socket.gethostname(), *names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            host = Headers(scope=scope).get("host", "").lower()
            name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
            if name not in self._names and parse_ip_address(name) is None:
                advice = "Open it as 127.0.0.1. Behind a proxy, start `goodtake web` with --allow-host NAME."
                app = PlainTextResponse(f"This server does not answer to that name. {advice}", 400)
        await app(scope, receive, send)


def _listen(host: str, port: int) -> socket.socket:
    advice = "Try another --host or --port."
    try:
        listener = open_listener(host, [port] if port else _USUAL_PORTS)
    except GoodtakeError as error:
        raise GoodtakeError(f"{error} {advice}") from error
    if listener:
        return listener
    if port:
        raise GoodtakeError(f"Cannot listen on {host}: port {port} is already in use. {advice}")
    raise GoodtakeError(
        f"Ports {_USUAL_PORTS[0]} to {_USUAL_PORTS[-1]} are all in use. Name one with --port."
    )
