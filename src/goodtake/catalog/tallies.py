"""Keeps running totals of recordings by cell (scene) and by day, so that a status need not count them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from typing import Any

import sqlalchemy as sa

from goodtake.catalog.database import Transaction, in_batches
from goodtake.catalog.tables import cells, day_tallies, episodes
from goodtake.episodes.episode import TRAINING_KINDS, Ending

_CELL_TOTALS = ("accepted", "pending", "failures")
_DAY_TOTALS = ("accepted", "pending", "rejected", "work_ms", "rated_ms", "wages")
_MS_AN_HOUR = 3_600_000
_ROUNDING = 1e-4
"""Wages are summed as floats, so a difference below this is no error."""


@dataclass(frozen=True)
class WorkTotals:
    """The takes and working time of one operator in a campaign, or of its imports.

    Practice takes and trials are left out.
    """

    first_day: date
    accepted: int
    pending: int
    rejected: int
    recent: int
    """The number of recent takes that were not rejected."""
    work_s: float
    unrated_s: float
    """The part of the work that was done while the operator had no hourly rate."""
    wages: float
    """What the rest of the work cost, at the rates of its time."""


def work_by_operator(tx: Transaction, campaign_id: int, recent_from: date) -> list[WorkTotals]:
    """Return each operator's totals in a campaign. Takes from `recent_from` on count as recent."""
    day = day_tallies.c
    query = (
        sa.select(
            sa.func.min(day.day),
            *(sa.func.sum(column) for column in (day.accepted, day.pending, day.rejected)),
            sa.func.sum(sa.case((day.day >= recent_from, day.accepted + day.pending), else_=0)),
            sa.func.sum(sa.cast(day.work_ms, sa.Float)) / 1000,
            sa.func.sum(sa.cast(day.work_ms - day.rated_ms, sa.Float)) / 1000,
            sa.func.sum(day.wages),
        )
        .where(day.campaign_id == campaign_id)
        .group_by(day.operator_id)
    )
    rows: Iterable[Sequence[Any]] = tx.execute(query)
    return [WorkTotals(*row) for row in rows]


@contextmanager
def updating_tallies(tx: Transaction, episode_ids: list[str]) -> Iterator[None]:
    """Adjust the totals for whatever the block does to these episodes' rows. Wrap every such change in it."""
    queries = [episodes.select().where(episodes.c.id.in_(batch)) for batch in in_batches(episode_ids)]
    change = _TallyDelta()
    change.count((row for query in queries for row in tx.execute(query)), -1)
    yield
    change.count((row for query in queries for row in tx.execute(query)), 1)
    change.apply(tx)


def recount(tx: Transaction, *, repair: bool) -> bool:
    """Count all episodes afresh, and return True if the stored totals differed. `repair` corrects them."""
    change = _TallyDelta()
    change.count(tx.execute(episodes.select()), 1)
    for row in tx.execute(cells.select()).mappings():
        change.cells[row["id"]].subtract({name: row[name] for name in _CELL_TOTALS})
    for row in tx.execute(day_tallies.select()).mappings():
        change.days[row["campaign_id"], row["operator_id"], row["day"]].subtract(
            {name: row[name] for name in _DAY_TOTALS}
        )
    if repair:
        change.apply(tx)
    totals = (*change.cells.values(), *change.days.values())
    return any(abs(difference) > _ROUNDING for sums in totals for difference in sums.values())


class _TallyDelta:
    def __init__(self) -> None:
        self.cells = defaultdict[int, Counter[str]](Counter)
        self.days = defaultdict[tuple[int, int, date], Counter[str]](Counter)

    def count(self, rows: Iterable[sa.Row[Any]], sign: int) -> None:
        for row in rows:
            if row.kind not in TRAINING_KINDS:
                continue
            day = self.days[row.campaign_id, row.operator_id or 0, row.started_at.date()]
            day["work_ms"] += (work_ms := sign * round(row.work_s * 1000))
            if row.hourly_rate is not None:
                day["rated_ms"] += work_ms
                day["wages"] += work_ms / _MS_AN_HOUR * row.hourly_rate
            if row.status:
                day[row.status] += sign
            outcome = "failures" if row.status == "rejected" or row.ending == Ending.FAILED else row.status
            if row.cell_id and outcome:
                self.cells[row.cell_id][outcome] += sign

    def apply(self, tx: Transaction) -> None:
        for cell_id, sums in self.cells.items():
            if added := {name: cells.c[name] + count for name, count in sums.items() if count}:
                tx.execute(cells.update().where(cells.c.id == cell_id).values(added))
        for key, sums in self.days.items():
            if added := {name: day_tallies.c[name] + count for name, count in sums.items() if count}:
                where = dict(zip(("campaign_id", "operator_id", "day"), key, strict=True))
                if not tx.execute(day_tallies.update().filter_by(**where).values(added)).rowcount:
                    tx.execute(
                        day_tallies.insert().values(where | {name: sums[name] for name in _DAY_TOTALS})
                    )
