"""Imports a dataset's episodes into a campaign, where they pass the same gates as recorded ones."""

import hashlib
import os
import uuid
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock

from goodtake.base.atomic_writes import remove_folder
from goodtake.base.errors import DamagedError, GoodtakeError, RefusedError
from goodtake.base.listing import some_of
from goodtake.base.progress import Progress, no_progress
from goodtake.campaigns.campaign import campaign_for_imports
from goodtake.campaigns.identities import SourceEpisode, identify
from goodtake.campaigns.registration import register
from goodtake.campaigns.states import require_open
from goodtake.catalog.database import Transaction
from goodtake.catalog.episodes import EpisodeRow, EpisodeStatus, copies_by_identity
from goodtake.catalog.names import clean_name, name_key
from goodtake.catalog.reviews import purged_identities
from goodtake.catalog.workspace import Workspace
from goodtake.datasets.formats.reader import DatasetReader
from goodtake.datasets.formats.registry import open_dataset
from goodtake.episodes.dataset import episode_with_damage
from goodtake.episodes.episode import Irregularity, TaskOutcome
from goodtake.episodes.manifest import EpisodeManifest, Provenance, read_manifest
from goodtake.episodes.sealed import open_episode, store_episode

_MAX_THREADS = 8
"""How many episodes are decoded at once, at most."""


@dataclass
class ImportResult:
    """How many episodes an import added, found already there, or had to leave out."""

    irregularities: list[Irregularity]
    episodes: int = 0
    already_there: int = 0
    skipped: dict[int, str] = field(default_factory=dict)
    """Why each skipped episode cannot be read, by its index in the source."""
    purged: list[int] = field(default_factory=list)
    """The indices of the episodes that were left out because a lead has purged them from this workspace."""
    notes: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        return {
            "episodes": self.episodes,
            "already_there": self.already_there,
            "skipped": [{"index": index, "reason": reason} for index, reason in self.skipped.items()],
            "purged": self.purged,
            "notes": [*(irregularity.message for irregularity in self.irregularities), *self.notes],
        }


def import_dataset(
    workspace: Workspace,
    path: Path | str,
    campaign: str,
    *,
    fps: float | None = None,
    task: str | None = None,
    simulated: bool = False,
    topics: Path | str | None = None,
    progress: Progress = no_progress,
) -> ImportResult:
    """Copy a dataset's episodes into the workspace, sealed, and enter them in a campaign.

    The source is only read. Importing it again adds just what is new, so a stopped import resumes. An episode
    that was purged from any campaign is never stored again.
    """
    campaign = clean_name(campaign, "campaign")
    require_open(workspace, campaign)
    dataset = open_dataset(path, fps=fps, task=task, topics=topics)
    result = ImportResult(list(dataset.irregularities))
    with _sole_import_into(workspace, campaign, progress), _threads() as pool:
        found = identify(workspace, dataset, pool, progress)
        result.irregularities = list(dataset.irregularities)  # Some show only once an episode is read.
        result.skipped, result.notes = found.unreadable, found.notes
        episodes = [replace(each, simulated=simulated or each.simulated) for each in found.episodes]
        with workspace.reading() as tx:
            new, there = _new_episodes(tx, episodes, campaign, result)
        result.notes += _what_stored_copies_lack(workspace, dataset, there)
        stored = pool.map(partial(_store, workspace, dataset, campaign), new.keys(), new.values())
        for done, (source, manifest) in enumerate(zip(new.values(), stored, strict=True), 1):
            if isinstance(manifest, DamagedError):
                result.skipped[source.index] = str(manifest)
            elif _enter(workspace, campaign, source, manifest):
                result.episodes += 1
            else:
                result.purged.append(source.index)
            progress("Importing", done, len(new))
    result.skipped = dict(sorted(result.skipped.items()))
    if result.purged:
        indices = ", ".join(map(str, result.purged))
        result.notes.append(
            f"Left out what a lead has purged from this workspace: episode {indices} of {path}."
        )
    if not result.episodes + result.already_there + len(result.purged):
        cause = next(iter(result.skipped.values()), "It lists none.")
        raise GoodtakeError(f"{path} has no episode that can be read. {cause}")
    return result


@contextmanager
def _sole_import_into(workspace: Workspace, campaign: str, progress: Progress) -> Iterator[None]:
    """Wait for any other import into this campaign, since both might store the same episodes."""
    name = hashlib.sha256(name_key(campaign).encode()).hexdigest()[:16]
    waiting = "Waiting for any other import into this campaign"
    progress(waiting, 0, 1)
    with FileLock(workspace.root / f".import-{name}.lock"):
        progress(waiting, 1, 1)
        yield


@contextmanager
def _threads() -> Iterator[ThreadPoolExecutor]:
    # Threads are enough: the time goes to decoding, which releases the interpreter's lock.
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _new_episodes(
    tx: Transaction, episodes: list[SourceEpisode], campaign: str, result: ImportResult
) -> tuple[dict[str, SourceEpisode], list[tuple[SourceEpisode, EpisodeRow]]]:
    """Return the episodes to store by their new ids, and those already there with their stored copies.

    A dataset that holds an episode twice is imported as it is, so that gate 1 reports the duplicate.
    """
    copies = copies_by_identity(tx, (episode.identity for episode in episodes))
    purged = purged_identities(tx, copies)
    new, seen = {}, Counter[tuple[str, str, float]]()
    there, elsewhere, relabelled = [], Counter[str](), 0
    for episode in episodes:
        key = episode.identity, episode.task, episode.duration_s
        here = [row for row in copies[episode.identity] if name_key(row.campaign) == name_key(campaign)]
        same = [row for row in here if episode.from_delivery or (row.task, row.duration_s) == key[1:]]
        seen[key] += 1
        if episode.identity in purged:
            result.purged.append(episode.index)
        elif len(same) >= seen[key]:
            if episode.simulated and not same[0].simulated:
                raise RefusedError(
                    f"Episode {episode.index} is in '{campaign}' already, as real, and nothing stored is "
                    "rewritten. Import it into another campaign."
                )
            result.already_there += 1
            there.append((episode, same[seen[key] - 1]))
        else:
            name = repr((name_key(campaign), *key, seen[key]))
            new[str(uuid.uuid5(uuid.NAMESPACE_OID, name))] = episode
            elsewhere.update({row.campaign for row in copies[episode.identity] if row not in here})
            relabelled += len(here) > len(same)
    result.notes += (
        f"'{name}' also holds {count} of these episodes. A delivery takes each episode only once."
        for name, count in elsewhere.items()
    )
    if relabelled:
        result.notes.append(
            f"'{campaign}' already held {relabelled} of these episodes with another instruction or rate. "
            "A delivery takes the oldest accepted copy, so reject the copies that are wrong."
        )
    if held_out := sum(episode.held_out for episode in new.values()):
        result.notes.append(
            f"The delivery held out {held_out} of these episodes, so they stay out of every training set."
        )
    return new, there


def _what_stored_copies_lack(
    workspace: Workspace, dataset: DatasetReader, there: list[tuple[SourceEpisode, EpisodeRow]]
) -> Iterator[str]:
    """Name the episodes that an earlier import stored without their mark of failure, or without a camera."""
    unmarked, without_camera = [], []
    for source, row in there:
        has_failed = source.outcome is TaskOutcome.FAILURE
        if row.status is not EpisodeStatus.REJECTED and (has_failed or dataset.misdeclared_cameras):
            with suppress(GoodtakeError), workspace.episode_store.borrowed(row.id) as folder:
                stored = open_episode(folder)
                if has_failed and stored.outcome is not TaskOutcome.FAILURE:
                    unmarked.append(row.id[:8])
                if dataset.misdeclared_cameras - stored.cameras.keys():
                    without_camera.append(row.id[:8])
    advice = "Nothing stored is rewritten, so import the dataset into a new campaign, and export that alone."
    if unmarked:
        yield f"These were imported without the source's mark of failure: {some_of(unmarked)}. {advice}"
    if without_camera:
        cameras = some_of(sorted(dataset.misdeclared_cameras))
        yield f"These were imported without camera {cameras}: {some_of(without_camera)}. {advice}"


def _store(
    workspace: Workspace, dataset: DatasetReader, campaign: str, episode_id: str, source: SourceEpisode
) -> EpisodeManifest | DamagedError:
    folder = workspace.local_folder(episode_id)
    try:
        if folder.exists():  # An import was stopped between storing it and entering it.
            if read_manifest(folder).simulated == source.simulated:
                return read_manifest(folder)
            remove_folder(folder)
        origin = Provenance(
            campaign=campaign,
            task=source.task,
            source=str(dataset.path.resolve()),
            source_index=source.index,
            identity=source.identity,
            held_out=source.held_out,
        )
        episode = episode_with_damage(dataset, source.index)
        # A datasheet quotes these messages, and should not show a customer where the source is kept.
        damage = tuple(
            replace(each, message=each.message.replace(f"{dataset.path}{os.sep}", ""))
            for each in episode.source_damage
        )
        episode = replace(episode, simulated=source.simulated, source_damage=damage)
        return store_episode(episode, origin, folder, dataset.conventions.modality)
    except DamagedError as error:
        return error


def _enter(workspace: Workspace, campaign: str, source: SourceEpisode, manifest: EpisodeManifest) -> bool:
    """Enter a stored episode in the catalogue. If it was purged meanwhile, delete it and return False."""
    with workspace.writing() as tx:
        if not purged_identities(tx, [source.identity]):
            campaign_for_imports(tx, campaign)
            register(tx, manifest)
            return True
    remove_folder(workspace.local_folder(manifest.id))
    return False
