"""Catalogue tables and queries for the random samples of episodes that people review: lots and audits.

A lot is a batch of passed episodes that is spot-checked together. An audit is a review of an automatically
rejected episode. Neither is ever drawn again.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from goodtake.catalog.database import Transaction, in_batches
from goodtake.catalog.episodes import EpisodeStatus
from goodtake.catalog.tables import UtcTime, episodes, metadata

lots = sa.Table(
    "lots",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("campaign_id", sa.ForeignKey("campaigns.id"), nullable=False),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("seed", sa.Text, nullable=False),
    sa.Column("drawn", sa.Integer, nullable=False),
    sa.Column("extended_to", sa.Integer, nullable=False),
    sa.Column("closed_at", UtcTime, nullable=False),
    sa.UniqueConstraint("campaign_id", "number", name="one_lot_a_number"),
)

lot_members = sa.Table(
    "lot_members",
    metadata,
    sa.Column("episode_id", sa.ForeignKey("episodes.id"), primary_key=True),
    sa.Column("lot_id", sa.ForeignKey("lots.id"), nullable=False),
    sa.Column("place", sa.Integer, nullable=False),
    sa.UniqueConstraint("lot_id", "place", name="one_member_a_place"),
)

audits = sa.Table(
    "audits",
    metadata,
    sa.Column("episode_id", sa.ForeignKey("episodes.id"), primary_key=True),
    sa.Column("seed", sa.Text, nullable=False),
    sa.Column("drawn", sa.Boolean, nullable=False),
)


@dataclass(frozen=True)
class Lot:
    """A closed group of passed episodes that one random sample of reviews speaks for."""

    id: int
    campaign_id: int
    number: int
    seed: str
    drawn: int
    """The size of the first sample."""
    extended_to: int
    """The larger sample size that a lead asked for, to tighten the bound, or 0 if nobody has."""
    closed_at: datetime


def insert_lot(tx: Transaction, campaign_id: int, seed: str, drawn: int, order: Sequence[str]) -> None:
    """Store a new lot with its episodes in their drawn order, the first `drawn` of which are its sample."""
    before = tx.scalar(sa.select(sa.func.max(lots.c.number)).where(lots.c.campaign_id == campaign_id))
    lot = {"campaign_id": campaign_id, "number": (before or 0) + 1, "seed": seed, "drawn": drawn}
    insert = lots.insert().values(**lot, extended_to=0, closed_at=datetime.now(UTC))
    lot_id = tx.scalar(insert.returning(lots.c.id))
    members = [{"episode_id": episode_id, "place": place} for place, episode_id in enumerate(order)]
    tx.execute(lot_members.insert().values(lot_id=lot_id), members)


def extend_lot(tx: Transaction, lot_id: int, sample: int) -> None:
    tx.execute(lots.update().where(lots.c.id == lot_id).values(extended_to=sample))


def list_lots(tx: Transaction, campaign_id: int) -> list[Lot]:
    query = lots.select().where(lots.c.campaign_id == campaign_id).order_by(lots.c.number)
    return [Lot(*row) for row in tx.execute(query)]


def lots_holding(tx: Transaction, episode_ids: Iterable[str]) -> set[Lot]:
    query = lots.select().join(lot_members).distinct()
    batches = (query.where(lot_members.c.episode_id.in_(batch)) for batch in in_batches(episode_ids))
    return {Lot(*row) for batch in batches for row in tx.execute(batch)}


def lot_of(tx: Transaction, episode_id: str) -> Lot | None:
    return next(iter(lots_holding(tx, [episode_id])), None)


def lot_order(tx: Transaction, lot_id: int) -> list[str]:
    """Return the ids of a lot's episodes in the order in which they were drawn for review."""
    query = sa.select(lot_members.c.episode_id).where(lot_members.c.lot_id == lot_id)
    return list(tx.scalars(query.order_by(lot_members.c.place)))


def open_lot(tx: Transaction, campaign_id: int) -> list[str]:
    """Return the ids of the passed episodes that are in no lot and have no review yet, oldest first."""
    query = sa.select(episodes.c.id, episodes.c.number).where(
        episodes.c.campaign_id == campaign_id,
        episodes.c.status == EpisodeStatus.PENDING,
        episodes.c.gate1 == "pass",
        episodes.c.gate2 == "pass",
        ~sa.exists().where(lot_members.c.episode_id == episodes.c.id),
    )
    return [row.id for row in sorted(tx.execute(query), key=lambda row: row.number)]


def unaudited_rejects(tx: Transaction, campaign_id: int) -> list[str]:
    """Return the ids of the automatic rejects that no audit draw has included yet."""
    query = sa.select(episodes.c.id).where(
        episodes.c.campaign_id == campaign_id,
        episodes.c.status == EpisodeStatus.REJECTED,
        (episodes.c.gate1 == "reject") | (episodes.c.gate2 == "reject"),
        ~sa.exists().where(audits.c.episode_id == episodes.c.id),
    )
    return list(tx.scalars(query))


def insert_audits(tx: Transaction, seed: str, drawn: Mapping[str, bool]) -> None:
    rows = [{"episode_id": episode_id, "drawn": is_drawn} for episode_id, is_drawn in drawn.items()]
    tx.execute(audits.insert().values(seed=seed), rows)


def audit_counts(tx: Transaction, campaign_id: int) -> tuple[int, int]:
    """Return how many of a campaign's rejects were drawn for an audit, and from how many."""
    query = sa.select(sa.func.count().filter(audits.c.drawn), sa.func.count()).join_from(audits, episodes)
    drawn, considered = tx.execute(query.where(episodes.c.campaign_id == campaign_id)).one()
    return drawn, considered


def drawn_for_audit(tx: Transaction, episode_ids: Iterable[str]) -> set[str]:
    query = sa.select(audits.c.episode_id).where(audits.c.drawn)
    batches = (query.where(audits.c.episode_id.in_(batch)) for batch in in_batches(episode_ids))
    return {episode_id for batch in batches for episode_id in tx.scalars(batch)}
