"""Gathers an episode's history from the logs: its recording, verdicts, reviews, labels and deliveries."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from goodtake.catalog.database import Transaction
from goodtake.catalog.deliveries import list_deliveries, recipients
from goodtake.catalog.episodes import EpisodeRow
from goodtake.catalog.events import EventKind, list_events
from goodtake.catalog.labels import label_history
from goodtake.catalog.lots import lot_of
from goodtake.catalog.reviews import Review, ReviewAction, entries_of
from goodtake.catalog.verdicts import all_verdicts
from goodtake.episodes.labels import LabelSource
from goodtake.episodes.leader_names import driven_by
from goodtake.qa.findings import SCORING_CHECK
from goodtake.review.decisions import decision_sentence


@dataclass(frozen=True)
class HistoryEntry:
    """One thing that happened to an episode."""

    at: datetime
    by: str | None
    """The person who did it, or None if goodtake did."""
    text: str
    undone: bool = False
    is_label: bool = False
    """True for a move, a corrected label or its undo. A proposal is a gate's opinion, and is none."""
    undoable_edit: int | None = None
    """The number of its edit, for a label that can still be undone."""


def episode_history(tx: Transaction, row: EpisodeRow) -> list[HistoryEntry]:
    """Return all that has happened to an episode, oldest first."""
    entries = [*_verdicts(tx, row), *_reviews(tx, row), *_labels(tx, row)]
    for event in list_events(tx, EventKind.ENDING_CHANGED, subject=f"episode:{row.id}"):
        entries.append(HistoryEntry(event.logged_at, event.actor, f"Marked as {event.detail['ending']}."))
    entries += _scene_entries(tx, row)
    if lot := lot_of(tx, row.id):
        entries.append(HistoryEntry(lot.closed_at, None, f"Put in lot {lot.number} for the spot check."))
    entries += _deliveries(tx, row)
    return [_origin(row), *sorted(entries, key=lambda entry: entry.at)]


def deliveries_holding(tx: Transaction, episode_id: str) -> list[dict[str, Any]]:
    """Return the deliveries that hold an episode and are not void, oldest first, as JSON."""
    customers = recipients(tx)
    return [
        {
            "id": row.id,
            "customer": customers[row.customer_key],
            "version": row.version,
            "path": row.path,
            "at": row.created_at.isoformat(),
        }
        for row in list_deliveries(tx, holding=episode_id)
        if row.stands
    ]


def move_in_words(was: Mapping[str, str], cell: Mapping[str, str]) -> str:
    """Word the difference between two cells, as in `object from cube to can`."""
    return ", ".join(f"{axis} from {was[axis]} to {new}" for axis, new in cell.items() if new != was[axis])


def _deliveries(tx: Transaction, row: EpisodeRow) -> Iterator[HistoryEntry]:
    customers = recipients(tx)
    for delivery in list_deliveries(tx, holding=row.id):
        customer = customers[delivery.customer_key]
        if delivery.published:
            text = f"Delivered to {customer}, in delivery {delivery.version}."
            yield HistoryEntry(delivery.created_at, None, text, undone=delivery.void)
        for event in list_events(tx, EventKind.DELIVERY_VOIDED, subject=f"delivery:{delivery.id}"):
            yield HistoryEntry(
                event.logged_at, event.actor, f"Voided delivery {delivery.version} to {customer}."
            )


def _scene_entries(tx: Transaction, row: EpisodeRow) -> Iterator[HistoryEntry]:
    for event in list_events(tx, EventKind.SCENE_OVERRIDDEN, subject=f"episode:{row.id}"):
        text = f"Started although the scene check said: {' '.join(event.detail['doubts'])}"
        yield HistoryEntry(row.started_at, event.actor, text)
    for event in list_events(tx, EventKind.EPISODE_MOVED, subject=f"episode:{row.id}"):
        note = f" Note: {event.detail['why']}" if event.detail["why"] else ""
        text = f"Moved to another cell: {move_in_words(event.detail['was'], event.detail['cell'])}.{note}"
        yield HistoryEntry(event.logged_at, event.actor, text, is_label=True)


def _origin(row: EpisodeRow) -> HistoryEntry:
    how = f"Imported from episode {row.source_index} of {row.source}" if row.source else "Recorded"
    where = f" on the rig {row.rig}" if row.rig else ""
    if row.leader:
        where += f" {driven_by(row.leader)}"
    return HistoryEntry(row.started_at, row.operator, f'{how}{where}, as "{row.task}".')


def _verdicts(tx: Transaction, row: EpisodeRow) -> Iterator[HistoryEntry]:
    """Yield each gate's verdicts, leaving out those that only repeat the one before."""
    before: dict[int, str] = {}
    for logged in all_verdicts(tx, row.id):
        gate, text = logged["gate"], f"Gate {logged['gate']}: {logged['verdict']}"
        if logged["score"] is not None:
            text += f", score {logged['score']:.2f}"
        if checks := dict.fromkeys(finding["check"] for finding in logged["findings"]):
            text += f" ({', '.join(checks)})"
        if why := logged["not_run"].get(SCORING_CHECK):
            text = f"Gate {gate} did not run: {why}"
        if before.get(gate) != text:
            yield HistoryEntry(logged["logged_at"], None, f"{text}.")
        before[gate] = text


def _reviews(tx: Transaction, row: EpisodeRow) -> Iterator[HistoryEntry]:
    entries = entries_of(tx, [row.id])
    undone = {entry.undoes for entry in entries}
    for entry in entries:
        if entry.action is ReviewAction.RETURN:
            yield HistoryEntry(entry.at, entry.reviewer, entry.note)
            continue
        note = f" Note: {entry.note}" if entry.note else ""
        yield HistoryEntry(entry.at, entry.reviewer, _review_sentence(entry) + note, entry.id in undone)


def _review_sentence(entry: Review) -> str:
    if entry.action is ReviewAction.UNDO:
        return "Undid a decision."
    if entry.action is ReviewAction.PURGE:
        return "Purged: its files were deleted for good."
    remarks = {
        "A second opinion.": entry.action is ReviewAction.OPINION,
        "Reviewed blind.": entry.blind,
        "A simulated review.": entry.simulated,
    }
    return " ".join([decision_sentence(entry), *(remark for remark, holds in remarks.items() if holds)])


def _labels(tx: Transaction, row: EpisodeRow) -> Iterator[HistoryEntry]:
    for entry in label_history(tx, row.id):
        made = "" if entry.source is LabelSource.PERSON else f" Made by a {entry.source}."
        undoable = None if entry.undone or entry.is_undo else entry.edit_id
        text = f"Edit {entry.edit_id}: {entry.summary}{made}"
        yield HistoryEntry(entry.at, entry.by, text, entry.undone, not entry.is_proposal, undoable)
