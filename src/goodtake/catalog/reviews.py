"""The catalogue's append-only log of reviewers' decisions to accept or reject episodes.

An entry is never changed, but a later one can undo it. An opinion is a second reviewer's verdict, which only
measures agreement. Entries not undone are "in force"; an episode's newest decision in force is "standing".
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from goodtake.catalog.database import Transaction, in_batches
from goodtake.catalog.names import name_key
from goodtake.catalog.tables import UtcTime, episodes, metadata, operators
from goodtake.episodes.trim import Trim as Trim

reviews = sa.Table(
    "reviews",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("episode_id", sa.ForeignKey("episodes.id"), nullable=False),
    sa.Column("reviewer_id", sa.ForeignKey("operators.id"), nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("accepted", sa.Boolean, nullable=False),
    sa.Column("reason", sa.Text),
    sa.Column("note", sa.Text, nullable=False),
    sa.Column("trim_start_s", sa.Float),
    sa.Column("trim_end_s", sa.Float),
    sa.Column("why", sa.Text),
    sa.Column("blind", sa.Boolean, nullable=False),
    sa.Column("simulated", sa.Boolean, nullable=False),
    sa.Column("undoes", sa.ForeignKey("reviews.id"), unique=True),
    sa.Column("logged_at", UtcTime, nullable=False),
    sa.Index("reviews_by_episode", "episode_id"),
    sa.Index("reviews_by_reviewer", "reviewer_id"),
)


class ReviewAction(StrEnum):
    """The kinds of entry in the review log. The values are stored, so they never change."""

    DECIDE = "decide"
    OVERRULE = "overrule"
    OPINION = "opinion"
    """A second reviewer's verdict, which measures agreement and does not change the episode's status."""
    UNDO = "undo"
    PURGE = "purge"
    RETURN = "return"
    """A customer sent the episode back. It counts as rejected until a lead next decides on it."""


TASK_FAILED, PRIVACY = "task_failed", "privacy"
"""The two reasons for a reject that rules depend on. `review.decisions` has all the reasons."""
_NO_DECISIONS = (ReviewAction.UNDO, ReviewAction.PURGE, ReviewAction.RETURN)


@dataclass(frozen=True)
class Review:
    """One entry of the review log."""

    id: int
    episode_id: str
    reviewer: str
    action: ReviewAction
    accepted: bool
    reason: str | None
    note: str
    trim: Trim | None
    why: str | None
    """Why the episode was in the queue. None if the lead picked it."""
    blind: bool
    simulated: bool
    undoes: int | None
    at: datetime


_undos = reviews.alias("undos")
IN_FORCE = reviews.c.action.not_in(_NO_DECISIONS) & ~sa.exists().where(_undos.c.undoes == reviews.c.id)
_ENTRIES = (
    sa.select(reviews, operators.c.name)
    .join_from(reviews, operators, reviews.c.reviewer_id == operators.c.id)
    .join(episodes, reviews.c.episode_id == episodes.c.id)
    .order_by(reviews.c.id)
)


def append_review(
    tx: Transaction,
    episode_id: str,
    reviewer_id: int,
    action: ReviewAction,
    *,
    trim: Trim | None = None,
    **columns: Any,
) -> None:
    span = {"trim_start_s": trim.start_s, "trim_end_s": trim.end_s} if trim else {}
    entry = {"accepted": False, "note": "", "blind": False, "simulated": False, **span, **columns}
    who = {"episode_id": episode_id, "reviewer_id": reviewer_id, "action": action}
    tx.execute(reviews.insert().values(**who, **entry, logged_at=datetime.now(UTC)))


def entries_of(tx: Transaction, episode_ids: Iterable[str]) -> list[Review]:
    """Return every log entry of these episodes, each episode's in order."""
    queries = (_ENTRIES.where(reviews.c.episode_id.in_(batch)) for batch in in_batches(episode_ids))
    return [_review(row) for query in queries for row in tx.execute(query)]


def list_entries(
    tx: Transaction, *, operator: str | None = None, campaign_id: int | None = None
) -> list[Review]:
    """Return log entries, oldest first. `operator` is who recorded the episodes, not who reviewed them."""
    query = _ENTRIES
    if operator is not None:
        named = operators.alias()
        operator_id = sa.select(named.c.id).where(named.c.name_key == name_key(operator))
        query = query.where(episodes.c.operator_id == operator_id.scalar_subquery())
    if campaign_id is not None:
        query = query.where(episodes.c.campaign_id == campaign_id)
    return [_review(row) for row in tx.execute(query)]


def latest_by(
    tx: Transaction, reviewer_id: int, episode_id: str | None = None, campaign_id: int | None = None
) -> Review | None:
    """Return a reviewer's newest entry that has not been undone: of all, on an episode or in a campaign."""
    query = _ENTRIES.where(reviews.c.reviewer_id == reviewer_id, IN_FORCE, episodes.c.status.is_not(None))
    if episode_id is not None:
        query = query.where(reviews.c.episode_id == episode_id)
    if campaign_id is not None:
        query = query.where(episodes.c.campaign_id == campaign_id)
    row = tx.execute(query.order_by(None).order_by(reviews.c.id.desc()).limit(1)).first()
    return None if row is None else _review(row)


def in_force(entries: list[Review]) -> list[Review]:
    """Return every decision and second opinion that has not been undone. An episode may have several."""
    undone = {entry.undoes for entry in entries}
    return [entry for entry in entries if entry.id not in undone and entry.action not in _NO_DECISIONS]


def standing_decisions(entries: list[Review]) -> dict[str, Review]:
    """Return the one decision that counts for each episode: its newest not undone, ignoring opinions."""
    return {
        entry.episode_id: entry for entry in in_force(entries) if entry.action is not ReviewAction.OPINION
    }


def open_returns(entries: list[Review]) -> dict[str, Review]:
    """Return by episode each customer's return that no lead's decision has answered yet."""
    returns = {entry.episode_id: entry for entry in entries if entry.action is ReviewAction.RETURN}
    decided = standing_decisions(entries) if returns else {}
    return {key: entry for key, entry in returns.items() if key not in decided or decided[key].id < entry.id}


def standing_reviews(
    tx: Transaction, *, operator: str | None = None, campaign_id: int | None = None
) -> list[Review]:
    """Return the decision that counts for each reviewed episode of an operator or a campaign."""
    return list(standing_decisions(list_entries(tx, operator=operator, campaign_id=campaign_id)).values())


def purged_ids(tx: Transaction) -> set[str]:
    """Return the ids of the purged episodes, whose files have been deleted for good."""
    return set(tx.scalars(sa.select(reviews.c.episode_id).where(reviews.c.action == ReviewAction.PURGE)))


def purged_identities(tx: Transaction, identities: Iterable[str]) -> set[str]:
    """Return those of these identities for which any copy of the episode has been deleted for good.

    An identity is the key that all copies of one episode share, such as an original and its re-import.
    """
    query = sa.select(episodes.c.identity).join(reviews).where(reviews.c.action == ReviewAction.PURGE)
    batches = in_batches(identities)
    return {found for batch in batches for found in tx.scalars(query.where(episodes.c.identity.in_(batch)))}


def _review(row: sa.Row[Any]) -> Review:
    trim = None if row.trim_start_s is None else Trim(row.trim_start_s, row.trim_end_s)
    decision = (ReviewAction(row.action), row.accepted, row.reason, row.note, trim)
    return Review(
        row.id,
        row.episode_id,
        row.name,
        *decision,
        row.why,
        row.blind,
        row.simulated,
        row.undoes,
        row.logged_at,
    )
