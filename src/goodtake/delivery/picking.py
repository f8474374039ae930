"""Picks the episodes that `export --episodes` names, by their numbers in a campaign or by their ids."""

import re
from collections import defaultdict
from collections.abc import Sequence

from goodtake.base.errors import RefusedError
from goodtake.catalog.episodes import EpisodeRow
from goodtake.datasets.reshaping.episode_numbers import picked_by_source
from goodtake.delivery.order import DeliveryOrder

_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f-]*)?", re.IGNORECASE)
"""An id, or its start as lists show it. No episode's number has eight digits."""


def picked_episodes(
    usable: list[EpisodeRow], candidates: Sequence[EpisodeRow], order: DeliveryOrder, notes: list[str]
) -> list[EpisodeRow]:
    """Keep the usable episodes that are named. All `candidates` are counted, so a reject moves no number."""
    if not order.episodes:
        return usable
    campaigns = defaultdict(list)
    for row in candidates:
        campaigns[row.campaign].append(row)
    numbered, named, texts = [_by_number(rows) for rows in campaigns.values()], set[str](), []
    for text in order.episodes:
        items = [item.strip().lower() for item in text.split(",")]
        ids = {item: _whole_id(item, candidates) for item in items if _ID.fullmatch(item)}
        numbers = ",".join(item for item in items if item and item not in ids)
        named.update(ids.values())
        texts.append(None if ids and not numbers else numbers)
    picked = picked_by_source(texts, numbered, [f"'{name}'" for name in campaigns])
    named.update(rows[number].id for rows, own in zip(numbered, picked, strict=True) for number in own)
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


def _whole_id(start: str, rows: Sequence[EpisodeRow]) -> str:
    if len(found := [row.id for row in rows if row.id.startswith(start)]) != 1:
        raise RefusedError(
            f"{len(found) or 'No'} episodes that could be delivered have an id that starts with {start}. "
            "`goodtake episodes list` shows the ids."
        )
    return found[0]
