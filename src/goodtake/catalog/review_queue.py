"""Catalogue tables and queries for the review queue, and for which reviewer has claimed which episode.

The queue follows from the logs. It is stored so that reading it costs the same in a workspace of any size.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from goodtake.catalog.database import Transaction, in_batches
from goodtake.catalog.reviews import IN_FORCE, ReviewAction, reviews
from goodtake.catalog.tables import UtcTime, campaigns, episodes, metadata, operators

FLAGGED = "flagged"
RETURNED = "returned"
UNBLINDED = (FLAGGED, RETURNED)
"""The reasons for a review under which the reviewer sees an episode's score."""

review_queue = sa.Table(
    "review_queue",
    metadata,
    sa.Column("episode_id", sa.ForeignKey("episodes.id"), primary_key=True),
    sa.Column("why", sa.Text, nullable=False),
)

claims = sa.Table(
    "claims",
    metadata,
    sa.Column("episode_id", sa.ForeignKey("episodes.id"), primary_key=True),
    sa.Column("holder", sa.Text, primary_key=True),
    sa.Column("queue", sa.Integer, primary_key=True, autoincrement=False),  # a campaign's id, or 0 for all
    sa.Column("reviewer_id", sa.ForeignKey("operators.id"), nullable=False),
    sa.Column("place", sa.Integer, nullable=False),
    sa.Column("expires_at", UtcTime, nullable=False),
)


@dataclass(frozen=True)
class QueueRow:
    """An episode that waits for a review, and the reason why."""

    id: str
    campaign: str
    why: str


@dataclass(frozen=True)
class QueueFilter:
    """Narrows the queue to one campaign, or leaves out one reviewer's own takes."""

    campaign_id: int | None = None
    not_recorded_by: int | None = None

    def includes(self, episode_id: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
        """Return the SQL condition that an episode passes the filter.

        It is a look-up for each row, so that the database never starts from all of a campaign's episodes.
        """
        own = episodes.alias()
        conditions = [own.c.id == episode_id]
        if self.campaign_id is not None:
            conditions.append(own.c.campaign_id == self.campaign_id)
        if self.not_recorded_by is not None:
            conditions.append(own.c.operator_id.is_distinct_from(self.not_recorded_by))
        return sa.select(own.c.id).where(*conditions).scalar_subquery().is_not(None)


@dataclass(frozen=True)
class Claim:
    """An episode that a reviewer has reserved, so that no other is offered it."""

    episode_id: str
    reviewer: str


@dataclass(frozen=True)
class Claimant:
    """One reviewer's screen on one queue. Its claims are renewed and released apart from any other's."""

    reviewer_id: int
    holder: str
    """Names the server or terminal that shows the screen."""
    campaign_id: int | None

    @property
    def columns(self) -> dict[str, object]:
        return {"reviewer_id": self.reviewer_id, "holder": self.holder, "queue": self.campaign_id or 0}

    @property
    def owns_claim(self) -> sa.ColumnElement[bool]:
        return sa.and_(*(claims.c[name] == value for name, value in self.columns.items()))


def set_queued(tx: Transaction, episode_ids: Iterable[str], waiting: Mapping[str, str]) -> None:
    """Update the queue for these episodes: those in `waiting` are queued for the reason given, the rest
    leave.
    """
    for batch in in_batches(episode_ids):
        tx.execute(review_queue.delete().where(review_queue.c.episode_id.in_(batch)))
    if waiting:
        tx.execute(review_queue.insert(), [{"episode_id": key, "why": why} for key, why in waiting.items()])


def list_queue(tx: Transaction, scope: QueueFilter) -> list[QueueRow]:
    """Return the queue in the order in which it is offered to reviewers."""
    waiting = review_queue.c.episode_id
    names = sa.select(campaigns.c.name).join_from(episodes, campaigns)
    campaign = names.where(episodes.c.id == waiting).scalar_subquery()
    query = sa.select(waiting, campaign, review_queue.c.why).where(scope.includes(waiting))
    return [QueueRow(*row) for row in tx.execute(query.order_by(*_queue_order()))]


def count_queue(tx: Transaction, scope: QueueFilter) -> int:
    query = sa.select(sa.func.count()).select_from(review_queue)
    return tx.execute(query.where(scope.includes(review_queue.c.episode_id))).scalar_one()


def next_episodes_for(
    tx: Transaction,
    claimant: Claimant,
    scope: QueueFilter,
    count: int,
    now: datetime,
    *,
    second_opinion: bool,
) -> list[str]:
    """Return the episodes that a reviewer has claimed, in order, followed by up to `count` unclaimed ones.

    Any that were put first lead the list, then come this screen's own, and then those of their other screens.
    """
    reviewer_id = claimant.reviewer_id
    key = (_decided_by_others(reviewer_id).subquery() if second_opinion else review_queue).c.episode_id
    offered = sa.select(key).where(scope.includes(key))
    claimed = sa.select(claims.c.episode_id).where(claims.c.expires_at > now)
    rank = sa.case((claims.c.place < 0, 0), (claimant.owns_claim, 1), else_=2)
    theirs = claimed.where(claims.c.reviewer_id == reviewer_id).order_by(rank, claims.c.place)
    held = list(dict.fromkeys(tx.scalars(theirs)))
    still_offered = set(tx.scalars(offered.where(key.in_(held))))
    order = [key] if second_opinion else _queue_order()
    free = offered.where(key.not_in(claimed)).order_by(*order).limit(count)
    return [*(each for each in held if each in still_offered), *tx.scalars(free)]


def queue_reason_of(tx: Transaction, episode_id: str) -> str | None:
    why: str | None = tx.scalar(sa.select(review_queue.c.why).where(review_queue.c.episode_id == episode_id))
    return why


def _queue_order() -> list[sa.ColumnElement[Any]]:
    """Return the queue's sort keys: the flagged and returned episodes, lowest score first, then blind ones.

    Those go by their ids, which are random and so reveal nothing.
    """
    is_shown, own = review_queue.c.why.in_(UNBLINDED), episodes.alias()
    score = sa.select(own.c.score).where(own.c.id == review_queue.c.episode_id).scalar_subquery()
    return [sa.case((is_shown, score)).nulls_last(), review_queue.c.episode_id]


def _decided_by_others(reviewer_id: int) -> sa.Select[tuple[str]]:
    """Select the episodes on which another lead has decided and this one has said nothing."""
    said = sa.select(reviews.c.episode_id).where(IN_FORCE).correlate(None)
    return sa.select(episodes.c.id.label("episode_id")).where(
        episodes.c.status.is_not(None),
        episodes.c.id.in_(said.where(reviews.c.action != ReviewAction.OPINION)),
        episodes.c.id.not_in(said.where(reviews.c.reviewer_id == reviewer_id)),
    )


def list_claims(tx: Transaction, now: datetime) -> list[Claim]:
    """Return the unexpired claims, each reviewer's in the order in which they are to be shown."""
    query = sa.select(claims.c.episode_id, operators.c.name).join_from(claims, operators)
    return [
        Claim(*row) for row in tx.execute(query.where(claims.c.expires_at > now).order_by(claims.c.place))
    ]


def set_claims(tx: Transaction, claimant: Claimant, episode_ids: Sequence[str], expires_at: datetime) -> None:
    """Replace one screen's claims with claims on these episodes."""
    superseded = (claims.c.reviewer_id != claimant.reviewer_id) | (claims.c.place < 0)
    tx.execute(
        claims.delete().where(claimant.owns_claim | (claims.c.episode_id.in_(episode_ids) & superseded))
    )
    if rows := [{"episode_id": episode_id, "place": place} for place, episode_id in enumerate(episode_ids)]:
        tx.execute(claims.insert().values(**claimant.columns, expires_at=expires_at), rows)


def put_claim_first(tx: Transaction, claimant: Claimant, episode_id: str, expires_at: datetime) -> None:
    """Claim an episode ahead of all the reviewer's others, until one of their screens takes it over."""
    tx.execute(claims.delete().where(claims.c.episode_id == episode_id))
    place = min(tx.scalar(sa.select(sa.func.min(claims.c.place))) or 0, 0) - 1
    values = {"episode_id": episode_id, "place": place, "expires_at": expires_at}
    tx.execute(claims.insert().values(**claimant.columns, **values))


def drop_claims(tx: Transaction, reviewer_id: int | None, holder: str | None) -> None:
    """Delete the claims of one reviewer, of one server or terminal, or of that reviewer there."""
    query = claims.delete()
    if reviewer_id is not None:
        query = query.where(claims.c.reviewer_id == reviewer_id)
    tx.execute(query if holder is None else query.where(claims.c.holder == holder))


def drop_claim(tx: Transaction, reviewer_id: int, episode_id: str) -> None:
    tx.execute(claims.delete().where(claims.c.reviewer_id == reviewer_id, claims.c.episode_id == episode_id))
