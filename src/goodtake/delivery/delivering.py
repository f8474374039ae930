"""Exports a delivery: selects accepted episodes, writes them, reads them back, and records who got them."""

import secrets
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

from filelock import FileLock

from goodtake.base.atomic_writes import require_vacant, sha256_of, staged_folder
from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.base.progress import Progress, no_progress
from goodtake.campaigns.campaign import get_campaign
from goodtake.campaigns.older_imports import identify_older_imports
from goodtake.catalog import deliveries
from goodtake.catalog.deliveries import DeliveredEpisode, DeliveryRow
from goodtake.catalog.episodes import EpisodeStatus, episodes_by_id, list_episodes
from goodtake.catalog.labels import labels_in_force, newest_edit
from goodtake.catalog.measurements import read_measurements
from goodtake.catalog.workspace import Workspace
from goodtake.datasets.extras.table import checked_extras
from goodtake.datasets.formats.registry import open_dataset
from goodtake.delivery.datasheet_pages import write_datasheets
from goodtake.delivery.hold_outs import held_out_by
from goodtake.delivery.label_sources import label_counts
from goodtake.delivery.ledger import (
    customer_key_of,
    customer_of,
    read_ledger,
    record_telling,
    resolve_interrupted_exports,
)
from goodtake.delivery.manifest import DeliveryManifest, SplitRecord, write_manifest
from goodtake.delivery.order import DeliveryOrder, Split
from goodtake.delivery.provenance import read_provenance
from goodtake.delivery.relabelled import relabelled_since_delivery
from goodtake.delivery.selection import SelectionConstraints, select
from goodtake.delivery.verification import structure_problems
from goodtake.delivery.writing import write_splits
from goodtake.episodes.fingerprint import fingerprint
from goodtake.qa.variety import sampled_for_variety, variety_of
from goodtake.review.labelling import open_proposals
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


def deliver(
    workspace: Workspace, order: DeliveryOrder, destination: Path, progress: Progress = no_progress
) -> DeliveryResult:
    """Export the episodes that an order asks for to a new folder, with a manifest and a datasheet.

    The folder is hidden until it has been read back, so it appears whole or not at all.
    """
    require_vacant(destination)
    order = order.model_copy(update={"extras": checked_extras(order.extras)})
    destination = destination.resolve()
    with export_lock(workspace):
        notes = bring_up_to_date(workspace, order.campaigns, progress)
        with staged_folder(destination) as folder:
            manifest, row = _write(workspace, order, folder, notes, progress)
            entries = _entries(folder, manifest, progress)
            _record(workspace, replace(row, path=str(destination), customer=manifest.customer), entries)
        with workspace.writing() as tx:
            deliveries.mark_published(tx, manifest.id)
            record_telling(tx, row.customer_key, manifest.withdrawn, delivery_id=manifest.id)
    simulated = sum(episode.simulated for episode in manifest.episodes)
    totals = len(manifest.episodes), manifest.frames, simulated
    notes = list(manifest.notes)
    if manifest.relabelled:
        notes.append(
            f"The labels of {len(manifest.relabelled)} episodes that this customer has were corrected "
            "since. `goodtake delivery notice` writes the new ones, and an export without --top-up has them."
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
        f"The checks or their limits have changed, and now reject {count} accepted episodes of '{name}'."
        for name, count in lost.items()
        if count
    ]


def _write(
    workspace: Workspace, order: DeliveryOrder, folder: Path, notes: list[str], progress: Progress
) -> tuple[DeliveryManifest, DeliveryRow]:
    with workspace.reading() as tx:
        campaigns = list({(found := get_campaign(tx, name)).id: found for name in order.campaigns}.values())
        customer = customer_of(order.customer, campaigns)
        key = customer_key_of(customer, campaigns)
        ledger = read_ledger(tx, key)
        try:
            candidates = []
            for campaign in campaigns:
                require_gates_done(tx, campaign.id, campaign.name)
                candidates += list_episodes(tx, campaign_id=campaign.id, candidates=True)
            concerned = [*candidates, *ledger.episodes.values()]
            known = SelectionConstraints(
                held_out=held_out_by(tx, concerned, customer, campaigns),
                withdrawn=withdrawals_of(tx, concerned, ledger.returned),
                earlier=ledger.splits_by_identity(),
                void_splits=ledger.void_splits,
                has_customer=bool(customer),
                last_labelled={
                    key: max(entry.edit_id for entry in own.values())
                    for key, own in labels_in_force(tx, (row.id for row in candidates)).items()
                    if own
                },
            )
            selection = select(candidates, order, known)
        except RefusedError as error:
            raise RefusedError(" ".join([*notes, str(error)])) from error
        row = _next_delivery(key, ledger.deliveries, newest_edit(tx))
        chosen = {episode.id for split in selection.splits.values() for episode in split}
        provenance = read_provenance(tx, candidates, chosen, row.pseudonym_key)
        if order.extras:
            provenance.proposals = open_proposals(tx, chosen)
        compared = sampled_for_variety([episode.id for episode in selection.splits[Split.TRAIN]])
        measured = read_measurements(tx, 1, compared)
        renewed = {episode.identity for split in selection.splits.values() for episode in split}
        relabelled = [
            each.id
            for each in relabelled_since_delivery(workspace, tx, ledger, known.withdrawn)
            if ledger.episodes[each.id].identity not in renewed
        ]

    written = write_splits(
        folder, selection.splits, order, provenance, workspace.episode_store, progress, workspace.ray_address
    )
    manifest = DeliveryManifest(
        id=row.id,
        goodtake_version=metadata.version("goodtake"),
        created_at=row.created_at,
        customer=customer,
        version=row.version,
        order=order,
        withdrawn=sorted(ledger.episodes.keys() & known.withdrawn.keys()),
        relabelled=sorted(relabelled),
        label_counts=label_counts(written.episodes),
        own_takes_allowed=review_settings(workspace).allow_own_takes,
        notes=[*notes, *selection.notes, *written.notes],
        contents=written.contents,
        splits=written.splits,
        campaigns=provenance.campaigns,
        calibrations=provenance.calibrations,
        gate_versions=provenance.gate_versions,
        episodes=written.episodes,
        variety=variety_of([measured[key][1] for key in compared if key in measured], order.cameras),
    )
    if problem := next(structure_problems(folder, manifest, progress), None):
        raise GoodtakeError(f"What was written does not read back, so nothing was delivered. {problem}")
    if order.simulated_per_real is not None:
        from goodtake.delivery.visual_gap import visual_gap_of

        training_set = folder / manifest.splits[Split.TRAIN].path
        manifest.visual_gap = visual_gap_of(training_set, manifest.episodes, progress)
    write_datasheets(folder, manifest)
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    for done, path in enumerate(files, 1):
        manifest.sha256[path.relative_to(folder).as_posix()] = sha256_of(path)
        progress("Checksums", done, len(files))
    write_manifest(folder, manifest)
    return manifest, row


def _next_delivery(customer_key: str, before: Sequence[DeliveryRow], label_version: int) -> DeliveryRow:
    key = before[0].pseudonym_key if before else secrets.token_hex(16)
    number, now = len(before) + 1, datetime.now(UTC)
    return DeliveryRow(str(uuid.uuid4()), customer_key, number, "", key, False, now, label_version)


def _entries(folder: Path, manifest: DeliveryManifest, progress: Progress) -> list[DeliveredEpisode]:
    """List the written episodes with their fingerprints, by which an import knows them without a manifest."""
    datasets = {split: open_dataset(folder / record.path) for split, record in manifest.splits.items()}
    entries = []
    for record in manifest.episodes:
        written = fingerprint(datasets[record.split].episode(record.index))
        entries.append(DeliveredEpisode(manifest.id, record.id, record.split.value, record.index, written))
        progress("Noting what was delivered", len(entries), len(manifest.episodes))
    return entries


def _record(workspace: Workspace, row: DeliveryRow, entries: Sequence[DeliveredEpisode]) -> None:
    with workspace.writing() as tx:
        episodes = episodes_by_id(tx, (entry.episode_id for entry in entries)).values()
        withdrawn = withdrawals_of(tx, episodes)
        for episode in episodes:
            if episode.status is not EpisodeStatus.ACCEPTED or episode.id in withdrawn:
                raise RefusedError(
                    f"Episode {episode.id} ceased to be accepted during the export, so nothing was "
                    "delivered. Export again."
                )
        deliveries.insert_delivery(tx, row, entries)
