"""Finds a port on loopback for a server that a test starts."""

import secrets
import socket
from contextlib import suppress

_FIRST_PORT, _PORTS = 11_000, 19_000
"""Above the ports that browsers refuse, and below those that the system hands out."""


def free_port():
    """No other socket is given this port by chance, before its server is up or while it is down."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port := _FIRST_PORT + secrets.randbelow(_PORTS)))
            return port
