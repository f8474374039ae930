"""Fills a template such as `Put the {object} in the bowl` with the values of a cell.

Only the name of an axis in braces is a placeholder. All other braces are text, so nothing needs escaping.
"""

import difflib
import re
from collections.abc import Collection, Mapping

_BRACED = re.compile(r"\{([^{}]+)\}")
_BRACED_WORD = re.compile(r"\{( *[^\W\d][\w -]*)\}")
_LIKENESS_OF_A_TYPO = 0.75
"""How alike a braced word and an axis must be, by difflib's ratio. One swap in four letters gives this."""


def fill(template: str, cell: Mapping[str, str]) -> str:
    """Replace each `{axis}` with the cell's value, in one pass, so that braces in a value stay text."""
    return _BRACED.sub(lambda found: cell.get(_axis(found[1]), found[0]), template)


def axes_named(template: str, axes: Collection[str]) -> list[str]:
    """Return those of the axes for which a template has a placeholder, in its order."""
    return list(dict.fromkeys(name for name in map(_axis, _BRACED.findall(template)) if name in axes))


def unknown_words(template: str, axes: Collection[str]) -> list[str]:
    """Return the braced words that look like placeholders, but name no axis."""
    return [word for word in _BRACED_WORD.findall(template) if _axis(word) not in axes]


def likely_typo(template: str, axes: Collection[str]) -> str | None:
    """Return a sentence about the first braced word that is nearly the name of an axis, or None."""
    for word in unknown_words(template, axes):
        if near := difflib.get_close_matches(_axis(word), axes, n=1, cutoff=_LIKENESS_OF_A_TYPO):
            return f"{{{word}}} names no axis. Did you mean {{{near[0]}}}?"
    return None


def _axis(word: str) -> str:
    """Return a name as a campaign file's axes are stored."""
    return word.strip().lower()
