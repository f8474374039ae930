"""Finds the episodes that a customer has whose labels have been corrected since they were delivered."""

from collections import defaultdict
from collections.abc import Container
from typing import Any

from pydantic import BaseModel

from goodtake.base.errors import DamagedError
from goodtake.catalog.database import Transaction
from goodtake.catalog.events import Event, EventKind, list_events
from goodtake.catalog.labels import LabelEntry, label_entries, labels_at, newest_edit
from goodtake.catalog.workspace import Workspace
from goodtake.delivery.ledger import Ledger
from goodtake.episodes.labels import LabelKind, merged
from goodtake.episodes.manifest import EpisodeManifest, read_manifest
from goodtake.review.labelling import sealed_labels


class RelabelledEpisode(BaseModel):
    """Where a customer last got an episode, and its labels that have changed since."""

    id: str
    delivery: int
    split: str
    index: int | None
    labels: dict[str, Any]
    """The new labels by kind, with times in seconds of the untrimmed recording, and `cell` after a move.

    None stands for a label that is as it was sealed again, if this machine lacks the episode's files.
    """


def relabelled_since_delivery(
    workspace: Workspace, tx: Transaction, ledger: Ledger, withdrawn: Container[str]
) -> list[RelabelledEpisode]:
    """Compare each episode's labels with those of the customer's last copy. Withdrawn ones are left out."""
    deliveries, now = {delivery.id: delivery for delivery in ledger.deliveries}, newest_edit(tx)
    histories: dict[str, list[LabelEntry]] = defaultdict(list)
    for label in label_entries(tx, ledger.episodes):
        histories[label.episode_id].append(label)
    moves: dict[str, list[Event]] = defaultdict(list)
    for event in list_events(tx, EventKind.EPISODE_MOVED):
        moves[event.subject.removeprefix("episode:")].append(event)
    found = []
    for entry in {ledger.episodes[each.episode_id].identity: each for each in ledger.entries}.values():
        delivery, key = deliveries[entry.delivery_id], entry.episode_id
        old, new = (labels_at(histories[key], version) for version in (delivery.label_version, now))
        cell = ledger.episodes[key].cell
        was = next((move.detail["was"] for move in moves[key] if move.logged_at > delivery.created_at), cell)
        if (old == new and was == cell) or key in withdrawn:
            continue
        sealed = sealed_labels(ledger.episodes[key], _local_manifest(workspace, key))
        had, has = (merged(sealed, labels).as_json() for labels in (old, new))
        changed = {kind.value: has.get(kind) for kind in LabelKind if had.get(kind) != has.get(kind)}
        if was != cell:
            changed["cell"] = cell
        if changed:
            found.append(
                RelabelledEpisode(
                    id=key,
                    delivery=delivery.version,
                    split=entry.split,
                    index=entry.episode_index,
                    labels=changed,
                )
            )
    return found


def _local_manifest(workspace: Workspace, episode_id: str) -> EpisodeManifest | None:
    try:
        return read_manifest(workspace.local_folder(episode_id))
    except DamagedError:
        return None
