"""Finds the wordings of a task that differ only in what they name, as those of one template do."""

import re
from collections import defaultdict
from collections.abc import Mapping
from difflib import SequenceMatcher
from functools import lru_cache

_MOST_SLOTS, _MOST_WORDS_A_SLOT = 2, 3
"""Two wordings may differ in this many places, by this many words in each: "red cube" and "ball"."""
_LEAST_SHARED_SHARE = 0.4
"""They share at least this much of the longer one, as "Lift the ball" and "Lift the small red cube" do."""
_TELLING_WORDS = frozenset(
    re.findall(
        r"\w+",
        "and then not without in into inside out outside on onto off from to up down over under above below "
        "beside behind front back away left right open close closed shut clockwise anticlockwise "
        "counterclockwise pick put place push pull lift drop pour stack unstack fold unfold plug unplug",
    )
)
"""A difference in one of these words changes what is done, and not only what it is done to."""


def are_alike(first: str, second: str) -> bool:
    """True if two instructions begin with the same word, and differ only in a few that name things."""
    ours, theirs = _words(first), _words(second)
    if not ours or ours[:1] != theirs[:1] or (set(ours) ^ set(theirs)) & _TELLING_WORDS:
        return False
    least_shared = _LEAST_SHARED_SHARE * max(len(ours), len(theirs))
    if sum(word in theirs for word in ours) < least_shared:  # It is far quicker than matching them.
        return False
    matcher = SequenceMatcher(None, ours, theirs, autojunk=False)
    slots = [(ours[a:b], theirs[c:d]) for kind, a, b, c, d in matcher.get_opcodes() if kind != "equal"]
    return (
        len(slots) <= _MOST_SLOTS
        and all(len(words) <= _MOST_WORDS_A_SLOT for slot in slots for words in slot)
        and not any(_TELLING_WORDS.intersection(words) for slot in slots for words in slot)
        and sum(block.size for block in matcher.get_matching_blocks()) >= least_shared
    )


def wording_families(counts: Mapping[str, int]) -> list[list[str]]:
    """Group wordings, given each one's number of episodes. All in a group are like its commonest."""
    by_first_word: dict[str, list[list[str]]] = defaultdict(list)
    for wording in sorted(counts, key=lambda each: (-counts[each], each)):
        families = by_first_word["".join(_words(wording)[:1])]
        if family := next((each for each in families if are_alike(each[0], wording)), None):
            family.append(wording)
        else:
            families.append([wording])
    return [family for families in by_first_word.values() for family in families]


@lru_cache(maxsize=4096)
def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.casefold()))
