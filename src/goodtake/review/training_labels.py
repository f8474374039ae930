"""Turns human reviews into training labels for the quality classifier (gate 2).

Reviewed episodes are no fair sample of all episodes, so each label carries its chance of being reviewed.
"""

from dataclasses import dataclass

from goodtake.catalog.campaigns import list_campaign_rows
from goodtake.catalog.database import Transaction
from goodtake.catalog.lots import audit_counts, list_lots
from goodtake.catalog.reviews import purged_ids, standing_reviews
from goodtake.review.lot_state import lot_state
from goodtake.review.sampling import QueueReason


@dataclass(frozen=True)
class TrainingLabel:
    """A reviewer's verdict on one episode, as the classifier learns from it."""

    episode_id: str
    campaign: str
    good: bool
    reason: str | None
    chance: float
    """The share of episodes like it that were reviewed. It is 1 for a flagged or hand-picked episode."""
    simulated: bool


def list_training_labels(tx: Transaction) -> list[TrainingLabel]:
    """Return a label for every reviewed episode that has not been purged."""
    labels, purged = [], purged_ids(tx)
    for campaign in list_campaign_rows(tx):
        chances: dict[str, float] = {}
        for lot in list_lots(tx, campaign.id):
            chances |= lot_state(tx, lot).plan.chance
        audited, rejects = audit_counts(tx, campaign.id)
        for review in standing_reviews(tx, campaign_id=campaign.id):
            if (key := review.episode_id) not in purged:
                chance = audited / rejects if review.why == QueueReason.AUDIT else chances.get(key, 1.0)
                labels.append(
                    TrainingLabel(
                        key, campaign.name, review.accepted, review.reason, chance, review.simulated
                    )
                )
    return labels
