"""Lists things in a message, and cuts a long list short."""

from collections.abc import Iterable


def some_of(things: Iterable[object], shown: int = 5) -> str:
    """List the first few things for a message, as in "a, b, c and 4 more"."""
    names = [str(thing) for thing in things]
    return ", ".join(names[:shown]) + (f" and {len(names) - shown} more" if len(names) > shown else "")
