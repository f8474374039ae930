"""Rules for the names of operators and campaigns, which may be any printable text and match in any case."""

import difflib
import unicodedata
from collections.abc import Sequence

from goodtake.base.errors import GoodtakeError

_MAX_NAME_CHARACTERS = 80
_MOST_LISTED = 8


def clean_name(name: str, what: str) -> str:
    """Normalise a typed name, and refuse one that is empty, too long or holds control characters."""
    cleaned = " ".join(unicodedata.normalize("NFC", name).split())
    if not cleaned:
        raise GoodtakeError(f"The {what}'s name is empty. Give one.")
    if len(cleaned) > _MAX_NAME_CHARACTERS:
        raise GoodtakeError(
            f"The {what}'s name is longer than {_MAX_NAME_CHARACTERS} characters. Shorten it."
        )
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in cleaned):
        raise GoodtakeError(f"The {what}'s name {cleaned!r} holds a control character. Remove it.")
    return cleaned


def name_key(name: str) -> str:
    """Return the form in which names are compared, which ignores case and spacing."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def unknown_name(name: str, what: str, known: Sequence[str], how_to_add: str = "") -> GoodtakeError:
    """Build the error for a name that does not exist, suggesting the closest one or how to add it."""
    if close := difflib.get_close_matches(name, known, n=1):
        advice = f"Did you mean '{close[0]}'?"
    elif 0 < len(known) <= _MOST_LISTED:
        advice = f"There are: {', '.join(known)}."
    elif not how_to_add:
        advice = (
            f"There are: {', '.join(known[:_MOST_LISTED])} and others." if known else "There is none yet."
        )
    else:
        advice = f"Add one with `{how_to_add}`."
    return GoodtakeError(f"There is no {what} named '{name}'. {advice}")
