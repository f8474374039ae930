"""Picks the episodes that `export --episodes` names, by their numbers in a campaign or by their ids."""

import re
from collections import defaultdict
from collections.abc import Sequence

from goodtake.base.errors import RefusedError
from goodtake.catalog.episodes import EpisodeRow
from goodtake.datasets.reshaping.episode_numbers import picked_numbers
from goodtake.delivery.order import DeliveryOrder

_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f-]*)?", re.IGNORECASE)
"""An id, or its start as lists show it. No episode's number has eight digits."""


def picked_episodes(
    usable: list[EpisodeRow], candidates: Sequence[EpisodeRow], order: DeliveryOrder, notes: list[str]
) -> list[EpisodeRow]:
    """Keep the usable episodes that the order names.

    All `candidates` are counted, so a reject moves no number. As in `convert`, one text picks among numbers
    that run on through the campaigns, and with a text for each campaign, each picks among that campaign's
    own.
    """
    if not order.episodes:
        return usable
    campaigns = defaultdict(list)
    for row in candidates:
        campaigns[row.campaign].append(row)
    numbered = {name: _by_number(rows) for name, rows in campaigns.items()}
    if len(order.episodes) == len(numbered):
        pairs = zip(order.episodes, numbered.items(), strict=True)
        named = {key for text, (name, rows) in pairs for key in _named(text, rows, f"'{name}'")}
    elif 1 in (len(order.episodes), len(numbered)):
        together: dict[int, EpisodeRow] = {}
        for rows in numbered.values():
            first = max(together, default=-1) + 1
            together |= {first + number: row for number, row in rows.items()}
        named = _named(",".join(order.episodes), together, " and ".join(f"'{name}'" for name in numbered))
    else:
        raise RefusedError(
            f"--episodes is given {len(order.episodes)} times for {len(numbered)} campaigns. Give it once, "
            "or once for each campaign in their order, with `all` for a whole one."
        )
    if not (kept := [row for row in usable if row.id in named]):
        raise RefusedError(f"None of the {len(named)} episodes that --episodes names is accepted.")
    if len(kept) < len(named):
        notes.append(f"Left out {len(named) - len(kept)} of the episodes that were named, as not accepted.")
    return kept


def _by_number(rows: Sequence[EpisodeRow]) -> dict[int, EpisodeRow]:
    """Number a campaign's episodes as in their dataset if they all came from one, or else in order from 0."""
    imported = {row.source_index: row for row in rows if row.source_index is not None}
    is_one_import = len(imported) == len(rows) and len({row.source for row in rows}) == 1
    return imported if is_one_import else dict(enumerate(rows))


def _named(text: str, rows: dict[int, EpisodeRow], where: str) -> set[str]:
    items = [item.strip().lower() for item in text.split(",")]
    ids, numbers = (
        [item for item in items if _ID.fullmatch(item)],
        [item for item in items if not _ID.fullmatch(item)],
    )
    named = set()
    for start in ids:
        if len(found := [row.id for row in rows.values() if row.id.startswith(start)]) != 1:
            raise RefusedError(
                f"{len(found) or 'No'} episodes of {where} have an id that starts with {start}. "
                "`goodtake episodes list` shows the ids."
            )
        named.add(found[0])
    if any(numbers) or not ids:
        named.update(rows[number].id for number in picked_numbers(",".join(numbers), rows, where))
    return named
