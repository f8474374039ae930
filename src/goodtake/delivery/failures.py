"""Finds the failed takes that `--with failures` delivers in a split of their own."""

from collections.abc import Sequence

from goodtake.catalog.database import Transaction
from goodtake.catalog.episodes import EpisodeRow, EpisodeStatus, copies_by_identity, list_episodes
from goodtake.catalog.labels import labels_in_force, labels_of_entries
from goodtake.catalog.reviews import TASK_FAILED, entries_of, standing_decisions
from goodtake.episodes.episode import Ending, TaskOutcome, is_candidate
from goodtake.review.withdrawals import withdrawals_of


def failed_takes(tx: Transaction, campaign_ids: Sequence[int]) -> list[EpisodeRow]:
    """Return the takes that their operator ended as failed, or that a lead rejected as "Task not done".

    Left out are those that were purged, rejected for privacy or labelled a success, and any of which a copy
    is accepted or pending.
    """
    rows = [row for key in campaign_ids for row in list_episodes(tx, campaign_id=key)]
    rejected = (row.id for row in rows if row.status is EpisodeStatus.REJECTED)
    reasons = {key: review.reason for key, review in standing_decisions(entries_of(tx, rejected)).items()}
    failed = {
        row.id: row
        for row in rows
        if is_candidate(row.kind, Ending.COMPLETE)
        if row.ending is Ending.FAILED or reasons.get(row.id) == TASK_FAILED
    }
    copies = copies_by_identity(tx, (row.identity for row in failed.values()))
    withdrawn, labels = withdrawals_of(tx, failed.values(), as_failures=failed), labels_in_force(tx, failed)
    usable = (
        row
        for row in failed.values()
        if row.id not in withdrawn
        if labels_of_entries(labels[row.id].values()).outcome is not TaskOutcome.SUCCESS
        if all(copy.status in (EpisodeStatus.REJECTED, None) for copy in copies[row.identity])
    )
    return list({row.identity: row for row in usable}.values())
