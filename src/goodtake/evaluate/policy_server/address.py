"""Parses a policy server's address, ws://HOST:PORT, and the options that may follow it after a #."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from goodtake.base.errors import GoodtakeError

_FORM = "Write it like ws://gpu-1:8000."
_OPTIONS = "images.KEY=CAMERA, layout=chw, metadata=ignore, simulated_latency_ms=N"
API_KEY_VARIABLE = "GOODTAKE_POLICY_API_KEY"
"""The environment variable that holds a policy server's API key."""


@dataclass(frozen=True)
class ServerAddress:
    """Where a policy server listens, and how it differs from one that a delivery's recipe trained."""

    url: str
    """The address without its options."""
    host: str
    port: int
    cameras: Mapping[str, str] = field(default_factory=dict)
    """The rig's camera for each of the server's keys. If it is empty, every camera is sent under its name."""
    is_channels_first: bool = False
    ignores_metadata: bool = False
    """True for a server whose metadata changes by itself, and so cannot identify its policy."""
    simulated_latency_s: float | None = None
    """The inference latency to simulate on a simulated rig, or None to use the server's measured latency."""


def is_server_address(source: str) -> bool:
    """True if a policy's source is meant as a server's address, even a mistyped one."""
    return "://" in source


def parse_address(source: str) -> ServerAddress:
    """Parse ws://HOST:PORT#OPTION=VALUE,... No error repeats the address, which may wrongly hold a key."""
    url, _, options = source.partition("#")
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError as error:
        raise GoodtakeError(f"The policy server's host or port is not valid. {_FORM}") from error
    if parts.scheme not in ("ws", "wss") or not host or not url.isprintable() or " " in url:
        raise GoodtakeError(f"A policy server's address has ws:// or wss://, and then a host. {_FORM}")
    if "@" in parts.netloc or parts.query:
        raise GoodtakeError(
            "A policy server's address is stored and shown, so it may have no user, password or query. "
            f"Put an API key in the environment variable {API_KEY_VARIABLE}."
        )
    if port is None and parts.scheme == "ws":
        raise GoodtakeError(f"The policy server's address needs its port. openpi's is 8000. {_FORM}")
    address = ServerAddress(url, host, 443 if port is None else port)
    for option in filter(None, options.split(",")):
        address = _with_option(address, option)
    return address


def _with_option(address: ServerAddress, option: str) -> ServerAddress:
    name, _, value = option.partition("=")
    if name.startswith("images.") and (key := name.removeprefix("images.")) and value:
        return replace(address, cameras={**address.cameras, key: value})
    if option == "layout=chw":
        return replace(address, is_channels_first=True)
    if option == "metadata=ignore":
        return replace(address, ignores_metadata=True)
    if name == "simulated_latency_ms" and value.isdecimal() and len(value) <= 4:
        return replace(address, simulated_latency_s=int(value) / 1000)
    raise GoodtakeError(
        f"The policy server's option '{name}' is unknown, or its value is wrong. The options are: {_OPTIONS}."
    )
