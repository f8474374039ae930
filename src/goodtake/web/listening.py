"""Listens on a port and serves a web application until it is stopped. It needs no workspace."""

import errno
import ipaddress
import signal
import socket
import ssl
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from goodtake.base.errors import GoodtakeError

_USUAL_PORTS = range(8765, 8865)


@dataclass(frozen=True)
class TlsFiles:
    """The PEM files of a server's certificate and its private key."""

    certificate: Path
    key: Path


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
        _require_usable(tls)
    with _listen(host, port) as listener:
        # Its connections inherit this. Without it, each answer can wait 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address, port = listener.getsockname()[:2]
        config = uvicorn.Config(
            app if host_names is None or not _is_loopback(address) else _HostCheck(app, [host, *host_names]),
            log_level="error",
            access_log=False,  # It would record the secret of a link.
            timeout_graceful_shutdown=1,
            ssl_certfile=tls.certificate if tls else None,
            ssl_keyfile=tls.key if tls else None,
        )
        name = socket.gethostname() if host in ("0.0.0.0", "::", "") else f"[{host}]" if ":" in host else host
        server = uvicorn.Server(config)
        # A KeyboardInterrupt can be lost while uvicorn imports its parts, so its handler is set before that.
        before = {each: signal.signal(each, server.handle_exit) for each in (signal.SIGINT, signal.SIGTERM)}
        try:
            announce(f"{'https' if tls else 'http'}://{name}:{port}{link_path}")
            if warning := exposure_warning(address, tls):
                print(warning, file=sys.stderr, flush=True)
            server.run([listener])
        finally:
            for each, handler in before.items():
                signal.signal(each, handler)


def exposure_warning(address: str, tls: TlsFiles | None) -> str | None:
    """Return a warning if a server on this IP address sends plain HTTP to other machines."""
    if tls or _is_loopback(address):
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
            if name not in self._names and _ip_address(name) is None:
                advice = "Open it as 127.0.0.1. Behind a proxy, start `goodtake web` with --allow-host NAME."
                app = PlainTextResponse(f"This server does not answer to that name. {advice}", 400)
        await app(scope, receive, send)


def _ip_address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None


def _is_loopback(address: str) -> bool:
    parsed = _ip_address(address)
    return parsed is not None and parsed.is_loopback


def _require_usable(tls: TlsFiles) -> None:
    def refuse_passphrase() -> str:
        raise GoodtakeError(
            f"The TLS key {tls.key} needs a passphrase. Write it without one: "
            "openssl pkey -in KEY -out NEW_KEY"
        )

    for path, what, mark in (
        (tls.certificate, "certificate", b"CERTIFICATE-----"),
        (tls.key, "key", b"PRIVATE KEY-----"),
    ):
        try:
            content = path.read_bytes()
        except OSError as error:
            raise GoodtakeError(
                f"The TLS {what} {path} cannot be read: {error.strerror}. Check the path and its permissions."
            ) from error
        if mark not in content:
            raise GoodtakeError(
                f"{path} holds no TLS {what} in PEM format. Check that --tls-cert and --tls-key are not "
                "swapped."
            )
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(tls.certificate, tls.key, refuse_passphrase)
    except ssl.SSLError as error:
        raise GoodtakeError(
            f"The key {tls.key} does not belong to the certificate {tls.certificate}, or one of them is "
            f"damaged or too weak ({error.reason or 'unreadable'}). Give the two that were made together."
        ) from error


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in [port] if port else _USUAL_PORTS:
        try:
            return socket.create_server((host, candidate), family=family)
        except (OSError, OverflowError) as error:
            if port or getattr(error, "errno", None) != errno.EADDRINUSE:
                cause = getattr(error, "strerror", None) or error
                raise GoodtakeError(
                    f"Cannot listen on {host}: {cause}. Try another --host or --port."
                ) from error
    raise GoodtakeError(
        f"Ports {_USUAL_PORTS[0]} to {_USUAL_PORTS[-1]} are all in use. Name one with --port."
    )
