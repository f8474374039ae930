"""Identifies the policy behind a server by its address and metadata, since its weights cannot be read."""

import hashlib
from contextlib import closing
from dataclasses import dataclass

from goodtake.base.errors import GoodtakeError
from goodtake.evaluate.policy_server.address import ServerAddress, parse_address
from goodtake.evaluate.policy_server.connection import OPEN_TIMEOUT_S, ServerConnection
from goodtake.evaluate.policy_server.errors import PolicyServerError
from goodtake.evaluate.policy_server.messages import decode_map


@dataclass(frozen=True)
class PolicyServer:
    """A policy that a server runs. It holds no connection: each trial opens its own."""

    address: ServerAddress
    checksum: str
    """What `checksum_of` gave when the policy was loaded. Every later connection must give the same."""


def checksum_of(address: ServerAddress, metadata: bytes) -> str:
    """Return the SHA-256 that stands in for that of a policy's files.

    The address is part of it, since many servers have the same metadata, or none.
    """
    decode_map(metadata)
    return hashlib.sha256(address.url.encode() + (b"" if address.ignores_metadata else metadata)).hexdigest()


def find_server(source: str) -> PolicyServer:
    """Connect to the server at an address, read its metadata, and disconnect."""
    address = parse_address(source)
    try:
        with closing(ServerConnection(address)) as connection:
            if (metadata := connection.receive(OPEN_TIMEOUT_S + 1)) is None:
                raise PolicyServerError(
                    "The server sends no metadata, so it does not speak openpi's protocol."
                )
            return PolicyServer(address, checksum_of(address, metadata.content))
    except PolicyServerError as error:
        raise GoodtakeError(f"{address.url}: {error}") from error
