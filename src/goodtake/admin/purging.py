"""Deletes an episode's files for good, on a lead's logged word. Nothing else ever deletes a recording."""

from dataclasses import dataclass

from goodtake.base.atomic_writes import remove_folder
from goodtake.base.errors import RefusedError
from goodtake.base.progress import Progress, no_progress
from goodtake.campaigns.older_imports import identify_older_imports
from goodtake.catalog.deliveries import list_deliveries
from goodtake.catalog.episodes import copies_by_identity, get_episode
from goodtake.catalog.labels import forget_labels
from goodtake.catalog.measurements import OUTCOME_EVIDENCE, forget_measurements
from goodtake.catalog.reviews import ReviewAction, append_review, purged_ids
from goodtake.catalog.workspace import Workspace
from goodtake.operators.tiers import get_lead
from goodtake.qa.classifier.visual import kept_features
from goodtake.review.decisions import checked_note
from goodtake.review.episode_status import refresh_status
from goodtake.review.withdrawals import advice_to_tell_customers


@dataclass(frozen=True)
class PurgeResult:
    """The episode that was purged, and where copies of it remain."""

    id: str
    copies: tuple[str, ...]
    """The deliveries that hold it, and the datasets that it was imported from. None of them is touched."""
    also_purged: tuple[str, ...]
    """The ids of its other copies in this workspace, which were purged with it."""
    advice: str
    """How to tell the customers who have it, or an empty string if it was never delivered."""


def purge(
    workspace: Workspace, episode_id: str, reviewer: str, why: str, progress: Progress = no_progress
) -> PurgeResult:
    """Log a purge and its reason, then delete every copy of the episode from this disk and the shared store.

    The log is written first, so a purge that was cut short is finished by asking again.
    """
    identify_older_imports(workspace, progress)
    with workspace.writing() as tx:
        row = get_episode(tx, episode_id)
        lead = get_lead(tx, reviewer, "purge an episode")
        if not (note := checked_note(why)):
            raise RefusedError("A purge needs a reason, which stays in the log.")
        copies = copies_by_identity(tx, [row.identity])[row.identity]
        ids = [copy.id for copy in copies]
        for key in set(ids) - purged_ids(tx):
            append_review(tx, key, lead.id, ReviewAction.PURGE, note=note)
        refresh_status(tx, ids)
        forget_measurements(tx, ids)
        forget_measurements(tx, ids, OUTCOME_EVIDENCE)
        forget_labels(tx, ids)
        outside = [delivery.path for key in ids for delivery in list_deliveries(tx, holding=key)]
        advice = advice_to_tell_customers(tx, row)
    for key in ids:
        for folder in (workspace.local_folder(key), kept_features(workspace.models_folder, key)):
            if folder.exists():
                remove_folder(folder)
        if workspace.store:
            workspace.store.remove(key)
    outside += (copy.source for copy in copies if copy.source)
    others = tuple(key for key in ids if key != row.id)
    return PurgeResult(row.id, tuple(dict.fromkeys(outside)), others, advice)
