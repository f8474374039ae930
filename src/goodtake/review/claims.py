"""Reserves queued episodes for a reviewer, so that two reviewers never get the same one by accident."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from goodtake.catalog.database import Transaction
from goodtake.catalog.operators import Operator
from goodtake.catalog.review_queue import (
    Claimant,
    QueueFilter,
    list_claims,
    next_episodes_for,
    put_claim_first,
    set_claims,
)

CLAIM_DURATION = timedelta(minutes=15)
"""How long a claim lasts unless it is renewed. After that, the reviewer's episodes go to others."""


def claimants(tx: Transaction) -> dict[str, str]:
    """Return the name of the reviewer who has claimed each episode, by the episode's id."""
    return {claim.episode_id: claim.reviewer for claim in list_claims(tx, datetime.now(UTC))}


def claim_next(
    tx: Transaction,
    claimant: Claimant,
    queue_filter: QueueFilter,
    count: int,
    skip: Collection[str],
    second_opinion: bool,
) -> list[str]:
    """Claim a reviewer's next episodes. Those already claimed come first, so asking again gives the same
    ones.
    """
    now = datetime.now(UTC)
    offered = next_episodes_for(
        tx, claimant, queue_filter, count + len(skip), now, second_opinion=second_opinion
    )
    chosen = [key for key in offered if key not in skip][:count]
    set_claims(tx, claimant, chosen, now + CLAIM_DURATION)
    return chosen


def claim_first(tx: Transaction, reviewer: Operator, holder: str, episode_id: str) -> None:
    """Make an episode the next that a reviewer gets, unless another reviewer has claimed it."""
    if claimants(tx).get(episode_id, reviewer.name) == reviewer.name:
        expires_at = datetime.now(UTC) + CLAIM_DURATION
        put_claim_first(tx, Claimant(reviewer.id, holder, None), episode_id, expires_at)
