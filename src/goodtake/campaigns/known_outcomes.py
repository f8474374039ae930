"""Gathers what leads have said of episodes' outcomes, from which the estimate of the others learns."""

from collections.abc import Iterable

from goodtake.catalog.database import Transaction
from goodtake.catalog.labels import corrections_of
from goodtake.catalog.reviews import TASK_FAILED, entries_of, standing_decisions
from goodtake.episodes.episode import TaskOutcome


def known_outcomes(tx: Transaction, episode_ids: Iterable[str]) -> dict[str, TaskOutcome]:
    """Return by episode id the outcome that a label gives, or else a review: an accept, or "task not done".

    A simulated lead's reviews are left out, since they come from the simulator's truth.
    """
    ids = list(episode_ids)
    known = {
        key: TaskOutcome.SUCCESS if review.accepted else TaskOutcome.FAILURE
        for key, review in standing_decisions(entries_of(tx, ids)).items()
        if not review.simulated and (review.accepted or review.reason == TASK_FAILED)
    }
    return known | {
        key: own.outcome
        for key, own in corrections_of(tx, ids).items()
        if own.outcome and own.outcome is not TaskOutcome.UNKNOWN
    }
