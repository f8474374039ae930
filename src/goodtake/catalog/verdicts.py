"""The catalogue's append-only log of verdicts from the heuristic checks and classifier (gates 1 and 2)."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from goodtake.catalog.database import Transaction, in_batches
from goodtake.catalog.search_index import TermKind, set_terms
from goodtake.catalog.tables import episodes, verdicts


def append_verdicts(tx: Transaction, rows: Sequence[Mapping[str, Any]]) -> None:
    """Log verdicts, and copy each to its episode's row as the latest.

    Each row has `episode_id`, `gate`, `verdict`, `score`, `findings`, `not_run` and `versions`.
    """
    if not rows:
        return
    tx.execute(verdicts.insert().values(logged_at=datetime.now(UTC)), rows)
    update = episodes.update().where(episodes.c.id == sa.bindparam("episode_id"))
    for gate, cached in ((1, {"gate1": "verdict"}), (2, {"gate2": "verdict", "score": "score"})):
        latest = [
            {"episode_id": row["episode_id"], **{column: row[key] for column, key in cached.items()}}
            for row in rows
            if row["gate"] == gate
        ]
        if latest:
            tx.execute(update, latest)
    _index(tx, list({row["episode_id"] for row in rows}))


def _index(tx: Transaction, episode_ids: list[str]) -> None:
    for batch in in_batches(episode_ids):
        found: dict[str, set[str]] = {key: set() for key in batch}
        not_run: dict[str, set[str]] = {key: set() for key in batch}
        for row in latest_verdicts(tx, batch):
            found[row["episode_id"]].update(finding["check"] for finding in row["findings"])
            not_run[row["episode_id"]].update(row["not_run"] if row["gate"] == 2 else ())
        set_terms(tx, TermKind.FINDING, found)
        set_terms(tx, TermKind.GATE2_NOT_RUN, not_run)


def latest_verdicts(tx: Transaction, episode_ids: Iterable[str]) -> list[dict[str, Any]]:
    """Return the newest row of each gate for each of the episodes, gate 1 first."""
    found: list[dict[str, Any]] = []
    for batch in in_batches(episode_ids):
        newest = (
            sa.select(sa.func.max(verdicts.c.id))
            .where(verdicts.c.episode_id.in_(batch))
            .group_by(verdicts.c.episode_id, verdicts.c.gate)
        )
        query = verdicts.select().where(verdicts.c.id.in_(newest)).order_by(verdicts.c.gate)
        found += (row._asdict() for row in tx.execute(query))
    return found


def all_verdicts(tx: Transaction, episode_id: str) -> list[dict[str, Any]]:
    """Return every row that has been logged for an episode, oldest first."""
    query = verdicts.select().where(verdicts.c.episode_id == episode_id).order_by(verdicts.c.id)
    return [row._asdict() for row in tx.execute(query)]
