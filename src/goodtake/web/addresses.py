"""Builds the addresses by which the pages of campaigns, operators and the report link to other pages."""

from collections.abc import Mapping
from urllib.parse import urlencode


def address(path: str, cell: Mapping[str, str] | None = None, **filters: object) -> str:
    """Return `path` with a query of the filters that are given, and a `cell=AXIS=VALUE` for each axis."""
    pairs = [(key, str(value)) for key, value in filters.items() if value]
    pairs += (("cell", f"{axis}={value}") for axis, value in (cell or {}).items())
    return f"{path}?{urlencode(pairs)}" if pairs else path
