"""Catalogue queries that count a campaign's takes: by cell (scene), and by how far they have come."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from goodtake.catalog.database import Transaction
from goodtake.catalog.deliveries import DELIVERY_STANDS, delivered, deliveries
from goodtake.catalog.tables import episodes
from goodtake.episodes.episode import EpisodeKind


@dataclass(frozen=True)
class Funnel:
    """How many of a campaign's takes have come how far, from recorded to delivered."""

    recorded: int
    """The takes that can be trained on: not practice, trials, or discarded, failed or purged ones."""
    past_gate1: int
    """Those that gate 1 has judged and not rejected, or that a lead has accepted nevertheless."""
    past_gate2: int
    accepted: int
    delivered: int
    """The accepted takes that are in any delivery that is not void."""


def campaign_funnel(tx: Transaction, campaign_id: int) -> Funnel:
    """Count a campaign's takes at each stage. Each stage is a part of the one before."""
    take = episodes.c
    is_accepted = take.status == "accepted"
    past_gate1 = take.gate1 != "reject"
    is_delivered = sa.exists().where(
        delivered.c.episode_id == take.id, delivered.c.delivery_id == deliveries.c.id, DELIVERY_STANDS
    )
    stages = (
        is_accepted | past_gate1,
        is_accepted | (past_gate1 & (take.gate2 != "reject")),
        is_accepted,
        is_accepted & is_delivered,
    )
    query = sa.select(sa.func.count(), *(sa.func.count(sa.case((stage, 1))) for stage in stages))
    query = query.select_from(episodes).where(take.campaign_id == campaign_id, take.status.is_not(None))
    counts: Sequence[int] = tx.execute(query).one()
    return Funnel(*counts)


def episodes_by_cell(tx: Transaction, campaign_id: int) -> Counter[int]:
    """Count each cell's episodes by the cell's id, whatever became of them. Practice takes are left out."""
    take = episodes.c
    query = (
        sa.select(take.cell_id, sa.func.count())
        .where(take.campaign_id == campaign_id, take.cell_id.is_not(None), take.kind != EpisodeKind.PRACTICE)
        .group_by(take.cell_id)
    )
    return Counter({row[0]: row[1] for row in tx.execute(query)})


def count_outside_lengths(tx: Transaction, campaign_id: int, length_s: tuple[float, float]) -> int:
    """Count the accepted and pending demonstrations that are shorter or longer than this range."""
    take = episodes.c
    query = sa.select(sa.func.count()).where(
        take.campaign_id == campaign_id,
        take.status.in_(("accepted", "pending")),
        take.kind != EpisodeKind.CORRECTION,
        ~take.duration_s.between(*length_s),
    )
    return tx.execute(query).scalar_one()


def has_deliveries(tx: Transaction, campaign_id: int) -> bool:
    """True if any of a campaign's episodes has been delivered, even one that was withdrawn since."""
    query = sa.select(delivered.c.episode_id).select_from(delivered.join(episodes).join(deliveries))
    query = query.where(episodes.c.campaign_id == campaign_id, ~deliveries.c.unsent)
    return tx.scalar(query.limit(1)) is not None
