"""Reads the value of `--episodes`, such as `0-9,12`, and picks those numbers from the ones that exist."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import accumulate, groupby

from goodtake.base.errors import RefusedError
from goodtake.datasets.formats.limits import EPISODES

_ALL = "all"
_SPANS_SHOWN = 8


def episode_texts(given: str | Iterable[int] | Iterable[str] | None) -> tuple[str, ...]:
    """Return the values of `--episodes` for what a Python caller gave: a text, several, or some numbers."""
    if given is None:
        return ()
    items = [given] if isinstance(given, str) else list(given)
    are_texts = items and all(isinstance(item, str) for item in items)
    return tuple(map(str, items)) if are_texts else (",".join(map(str, items)),)


def _spans_in(text: str) -> list[range] | None:
    """Return the spans in a text such as `0-9,12`, whose ranges include their end. `all` gives None."""
    if text.strip().lower() == _ALL:
        return None
    spans = []
    for item in filter(None, map(str.strip, text.split(","))):
        if not (found := re.fullmatch(r"(\d{1,9})(?:\s*[-\u2013]\s*(\d{1,9}))?", item)):
            raise RefusedError(f"{item!r} is no episode number or range. Write them as in 0-9,12.")
        first, last = int(found[1]), int(found[2] or found[1])
        if not 0 <= last - first < EPISODES:
            raise RefusedError(f"The range {item} must rise, and hold at most {EPISODES:,} episodes.")
        spans.append(range(first, last + 1))
    if not spans:
        raise RefusedError("--episodes names no episode. Write them as in 0-9,12.")
    return spans


def first_numbers(sources: Iterable[Collection[int]]) -> list[int]:
    """Return what to add to each source's own numbers, so that they run on from the one before."""
    return list(accumulate((max(own, default=-1) + 1 for own in sources), initial=0))[:-1]


def picked_by_source(
    texts: Sequence[str | None], sources: Sequence[Collection[int]], names: Sequence[str]
) -> list[set[int]]:
    """Return which of each source's own numbers the values of `--episodes` ask for. None asks for none.

    With a text for each source, each picks among that source's own numbers. Otherwise they pick among numbers
    that run on through the sources.
    """
    if len(texts) == len(sources):
        return [_picked(*each) for each in zip(texts, sources, names, strict=True)]
    if len(texts) > 1 and len(sources) > 1:
        raise RefusedError(
            f"--episodes is given {len(texts)} times for {' and '.join(names)}. Give it once, or once "
            "for each in their order, with `all` for a whole one."
        )
    shifted = list(zip(first_numbers(sources), sources, strict=True))
    together = [first + number for first, own in shifted for number in own]
    picked = {number for text in texts for number in _picked(text, together, " and ".join(names))}
    return [{number for number in own if first + number in picked} for first, own in shifted]


def _picked(text: str | None, present: Collection[int], where: str) -> set[int]:
    """Return the numbers that a text asks for. A range may pass over gaps, but its ends must exist."""
    known = set(present)
    if text is None:
        return set()
    if (spans := _spans_in(text)) is None:
        return known
    if absent := {end for span in spans for end in (span[0], span[-1])} - known:
        raise RefusedError(
            f"There is no episode {as_ranges(absent)} in {where}. There are: {as_ranges(known) or 'none'}."
        )
    return {number for span in spans for number in span if number in known}


def as_ranges(numbers: Iterable[int]) -> str:
    """Write numbers as `--episodes` takes them, as in `0-9,12`. A long list is cut short."""
    runs = [
        [number for _, number in run]
        for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    ]
    texts = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:_SPANS_SHOWN]]
    return ",".join(texts) + ",..." * (len(runs) > _SPANS_SHOWN)
