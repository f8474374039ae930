"""Names for datasets that are safe in a path, a command and a repository's id."""

import re


def slug_of(name: str) -> str:
    """Reduce a name to at most 40 lower-case letters, digits and hyphens."""
    return "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:40].strip("-") or "delivery"


def delivery_slug(campaign: str, version: int) -> str:
    """Return the name of a delivery, from its first campaign and its number among the customer's."""
    return f"{slug_of(campaign)}-v{version}"
