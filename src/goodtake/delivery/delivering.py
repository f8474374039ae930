"""Exports a delivery: selects accepted episodes, writes them, reads them back, and records who got them."""

import secrets
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock

from goodtake.base.atomic_writes import require_vacant, sha256_of, staged_folder
from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.base.plurals import counted
from goodtake.base.progress import Progress, no_progress
from goodtake.campaigns.older_imports import identify_older_imports
from goodtake.catalog import deliveries
from goodtake.catalog.deliveries import DeliveredEpisode, DeliveryRow
from goodtake.catalog.episodes import EpisodeStatus, episodes_by_id
from goodtake.catalog.labels import newest_edit
from goodtake.catalog.measurements import read_measurements
from goodtake.catalog.workspace import Workspace
from goodtake.delivery.choices import remember_choices, with_last_choices
from goodtake.delivery.datasheet_pages import write_datasheets
from goodtake.delivery.editing import DeliveryEditing
from goodtake.delivery.label_sources import label_counts
from goodtake.delivery.ledger import (
    failures_among,
    record_telling,
    resolve_interrupted_exports,
)
from goodtake.delivery.manifest import DeliveryManifest, EpisodeRecord, SplitRecord, write_manifest
from goodtake.delivery.order import DeliveryOrder, Split
from goodtake.delivery.planning import Recipient, plan_delivery, recipient_of
from goodtake.delivery.relabelled import relabelled_since_delivery
from goodtake.delivery.trainers.recipe_folder import add_recipe
from goodtake.delivery.verification import structure_problems
from goodtake.delivery.writing import write_splits
from goodtake.episodes.episode import Episode
from goodtake.episodes.fingerprint import fingerprint
from goodtake.qa.variety import sampled_for_variety, variety_of
from goodtake.review.outdated import judge_again_if_outdated
from goodtake.review.pending import require_gates_done
from goodtake.review.settings import review_settings
from goodtake.review.withdrawals import withdrawals_of


@dataclass(frozen=True)
class DeliveryResult:
    """Where an export went and how much it holds."""

    path: Path
    version: int
    episodes: int
    """The number of episodes in all splits together."""
    frames: int
    simulated: int
    splits: dict[Split, SplitRecord]
    notes: list[str]

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "splits": {split: kept.model_dump() for split, kept in self.splits.items()}}


def deliver(
    workspace: Workspace, order: DeliveryOrder, destination: Path, progress: Progress = no_progress
) -> DeliveryResult:
    """Export the episodes that an order asks for to a new folder, with a manifest and a datasheet.

    The folder is hidden until it has been read back, so it appears whole or not at all.
    """
    require_vacant(destination)
    destination = destination.resolve()
    with export_lock(workspace):
        notes = bring_up_to_date(workspace, order.campaigns, progress)
        with workspace.reading() as tx:
            order, remembered = with_last_choices(tx, order, recipient_of(tx, order))
        with _explained_by(remembered), staged_folder(destination) as folder:
            manifest, row, entries = _write(workspace, order, folder, notes, progress)
            _record(
                workspace, replace(row, path=str(destination), customer=manifest.customer), entries, order
            )
        with workspace.writing() as tx:
            deliveries.mark_published(tx, manifest.id)
            record_telling(tx, row.customer_key, manifest.withdrawn, delivery_id=manifest.id)
    simulated = sum(episode.simulated for episode in manifest.episodes)
    totals = len(manifest.episodes), manifest.frames, simulated
    notes = [*remembered, *manifest.notes]
    if manifest.relabelled:
        notes.append(
            f"The labels of {counted(len(manifest.relabelled), 'episode')} that this customer has were "
            "corrected since. `goodtake delivery notice` writes the new ones, and an export without "
            "--top-up has them."
        )
    return DeliveryResult(destination, manifest.version, *totals, manifest.splits, notes)


@contextmanager
def export_lock(workspace: Workspace) -> Iterator[None]:
    """Let one export or notice run at a time, since each takes what is new from those before it."""
    with FileLock(workspace.root / ".export.lock"):
        with workspace.writing() as tx:
            resolve_interrupted_exports(tx)
        yield


def bring_up_to_date(workspace: Workspace, campaigns: Iterable[str], progress: Progress) -> list[str]:
    """Fill in missing identities and renew outdated verdicts. Returns notes on what is no longer accepted."""
    identify_older_imports(workspace, progress)
    lost = {name: judge_again_if_outdated(workspace, name, progress) for name in campaigns}
    return [
        f"The checks or their limits have changed, and now reject "
        f"{counted(count, 'accepted episode')} of '{name}'."
        for name, count in lost.items()
        if count
    ]


def _write(
    workspace: Workspace, order: DeliveryOrder, folder: Path, notes: list[str], progress: Progress
) -> tuple[DeliveryManifest, DeliveryRow, list[DeliveredEpisode]]:
    """Write the whole delivery into `folder`. Returns its manifest, and what the catalogue is to keep."""
    with workspace.reading() as tx:
        with _explained_by(notes):
            recipient = recipient_of(tx, order)
            for campaign in recipient.campaigns:
                require_gates_done(tx, campaign.id, campaign.name)
            ledger, row = recipient.ledger, _next_delivery(recipient, newest_edit(tx))
            plan = plan_delivery(workspace, tx, order, recipient, row.pseudonym_key)
        selection, known, provenance = plan.selection, plan.known, plan.provenance
        compared = sampled_for_variety([episode.id for episode in selection.splits[Split.TRAIN]])
        measured = read_measurements(tx, 1, compared)
        renewed = {episode.identity for split in selection.splits.values() for episode in split}
        relabelled = [
            each.id
            for each in relabelled_since_delivery(workspace, tx, ledger, known.withdrawn)
            if ledger.episodes[each.id].identity not in renewed
        ]

    editing = DeliveryEditing(workspace, order, selection.splits, provenance)
    written = write_splits(folder, editing, progress, workspace.ray_address)
    manifest = DeliveryManifest(
        id=row.id,
        goodtake_version=metadata.version("goodtake"),
        created_at=row.created_at,
        customer=recipient.customer,
        version=row.version,
        order=order,
        withdrawn=sorted(ledger.episodes.keys() & known.withdrawn.keys()),
        relabelled=sorted(relabelled),
        label_counts=label_counts(written.episodes),
        own_takes_allowed=review_settings(workspace).allow_own_takes,
        notes=[*notes, *selection.notes, *written.notes],
        contents=written.contents,
        values=written.values,
        splits=written.splits,
        campaigns=provenance.campaigns,
        calibrations=provenance.calibrations,
        gate_versions=provenance.gate_versions,
        episodes=written.episodes,
        variety=variety_of(
            [measured[key][1] for key in compared if key in measured], order.cameras_by_any_name
        ),
    )
    entries = _read_back(folder, manifest, progress)
    if order.simulated_per_real is not None:
        from goodtake.delivery.visual_gap import visual_gap_of

        manifest.visual_gap = visual_gap_of(written.training_set, manifest.episodes, progress)
    recipe = add_recipe(folder, manifest, written.training_set, progress)
    write_datasheets(folder, manifest, written.training_set, recipe)
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    for done, path in enumerate(files, 1):
        manifest.sha256[path.relative_to(folder).as_posix()] = sha256_of(path)
        progress("Checksums", done, len(files))
    write_manifest(folder, manifest)
    return manifest, row, entries


@contextmanager
def _explained_by(notes: Sequence[str]) -> Iterator[None]:
    """Put these notes before a refusal, since they may be its cause."""
    try:
        yield
    except RefusedError as error:
        raise RefusedError(" ".join([*notes, str(error)])) from error


def _next_delivery(recipient: Recipient, label_version: int) -> DeliveryRow:
    customer_key, before = recipient.key, recipient.ledger.deliveries
    key = before[0].pseudonym_key if before else secrets.token_hex(16)
    number, now = len(before) + 1, datetime.now(UTC)
    return DeliveryRow(str(uuid.uuid4()), customer_key, number, "", key, False, now, label_version)


def _read_back(folder: Path, manifest: DeliveryManifest, progress: Progress) -> list[DeliveredEpisode]:
    """Check the written episodes, and list them with the fingerprints by which an import recognises them."""
    entries = []

    def add(record: EpisodeRecord, episode: Episode) -> None:
        place = (record.id, record.split.value, record.index)
        entries.append(DeliveredEpisode(manifest.id, *place, fingerprint(episode)))

    if problem := next(structure_problems(folder, manifest, progress, add), None):
        raise GoodtakeError(f"What was written does not read back, so nothing was delivered. {problem}")
    return entries


def _record(
    workspace: Workspace, row: DeliveryRow, entries: Sequence[DeliveredEpisode], order: DeliveryOrder
) -> None:
    with workspace.writing() as tx:
        episodes = episodes_by_id(tx, (entry.episode_id for entry in entries)).values()
        failures = failures_among(entries)
        withdrawn = withdrawals_of(tx, episodes, as_failures=failures)
        for episode in episodes:
            is_wanted = episode.status is EpisodeStatus.ACCEPTED or episode.id in failures
            if not is_wanted or episode.id in withdrawn:
                raise RefusedError(
                    f"Episode {episode.id} ceased to be accepted during the export, so nothing was "
                    "delivered. Export again."
                )
        deliveries.insert_delivery(tx, row, entries)
        remember_choices(tx, row, order)
