"""Opens the socket on which a web server listens, and says under which address it is reached."""

import errno
import ipaddress
import socket
from collections.abc import Sequence

from goodtake.base.errors import GoodtakeError


def open_listener(host: str, ports: Sequence[int]) -> socket.socket | None:
    """Listen on the first of these ports that is free, or return None if all are in use.

    Raises GoodtakeError for any other failure, such as an address that is not this machine's.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in ports:
        try:
            listener = socket.create_server((host, port), family=family)
        except (OSError, OverflowError) as error:
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                cause = getattr(error, "strerror", None) or error
                raise GoodtakeError(f"Cannot listen on {host}: {cause}.") from error
        else:
            # Its connections inherit this. Without it, each answer can wait 40 ms for an acknowledgement.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    return None


def host_in_links(host: str) -> str:
    """Return how a link spells the host that a server listens on. For all addresses, that is its name."""
    return socket.gethostname() if host in ("0.0.0.0", "::", "") else f"[{host}]" if ":" in host else host


def parse_ip_address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Return the IP address that a text spells, or None if it is a name."""
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None


def is_loopback(address: str) -> bool:
    """True if only this machine can reach that IP address."""
    parsed = parse_ip_address(address)
    return parsed is not None and parsed.is_loopback
