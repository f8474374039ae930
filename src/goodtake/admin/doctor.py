"""Checks a workspace's catalogue against its files, and repairs what can be repaired without losing
anything.
"""

import logging
import uuid
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from goodtake.base.errors import GoodtakeError
from goodtake.base.plurals import counted
from goodtake.base.progress import Progress, no_progress
from goodtake.campaigns.older_imports import identify_older_imports
from goodtake.catalog.copying import structural_damage
from goodtake.catalog.database import Transaction
from goodtake.catalog.episodes import EpisodeRow, copies_by_identity, list_episodes, repeated_identities
from goodtake.catalog.reviews import purged_identities, purged_ids
from goodtake.catalog.tallies import recount
from goodtake.catalog.workspace import Workspace
from goodtake.collect.recorder.sealing import recover
from goodtake.delivery.notice import untold_withdrawals
from goodtake.episodes.manifest import damaged_files, read_manifest
from goodtake.review.episode_status import refresh_status
from goodtake.review.withdrawals import notice_command
from goodtake.shifts.sealed_takes import enter_strays

_log = logging.getLogger(__name__)


@dataclass
class Diagnosis:
    """What `goodtake doctor` checked, repaired and found damaged."""

    episodes: int = 0
    elsewhere: int = 0
    """The number of episodes that are still on other rigs, and so were not checked."""
    repaired: list[str] = field(default_factory=list)
    damaged: list[tuple[str | None, str]] = field(default_factory=list)
    """Each problem that remains, as the id of its episode (or None) and a sentence."""
    notes: list[str] = field(default_factory=list)
    """What is no damage, but a lead should know: episodes held twice, and withdrawals not yet told."""


def examine(workspace: Workspace, progress: Progress = no_progress) -> Diagnosis:
    """Verify the catalogue and every episode's checksums, here and in the shared store. Deletes nothing."""
    found = Diagnosis()
    with workspace.reading() as tx:
        found.damaged += [
            (None, f"The catalogue is corrupt: {what}. Restore a backup.") for what in structural_damage(tx)
        ]
    if found.damaged:
        return found
    found.damaged += [(None, notice) for notice in recover(workspace.root)[1]]
    found.repaired += [
        f"Entered episode {row.id} ({row.ending}), which the catalogue lacked."
        for row in enter_strays(workspace)
    ]
    if identified := identify_older_imports(workspace, progress):
        found.repaired.append(f"Gave {counted(identified, 'earlier import')} an identity. No id has changed.")
    local = workspace.local_episode_ids()
    rows = _check_derived(workspace, found)
    with workspace.reading() as tx:
        purged = purged_ids(tx)
        found.notes += _repeats(tx)
        found.notes += (
            f"{name} has not been told of {count} of their withdrawn episodes. Run `{notice_command(name)}`."
            for name, count in untold_withdrawals(tx).items()
        )
        purged_anywhere = purged_identities(tx, (row.identity for row in rows if row.id in purged))
    for episode_id in sorted(set(local) - {row.id for row in rows}):
        found.damaged.append((episode_id, _why_not_entered(workspace, episode_id)))
    for done, row in enumerate(rows, 1):
        if row.identity in purged_anywhere and (row.id not in purged or row.id in local):
            advice = f"To delete this one too, run `goodtake review purge {row.id}`."
            found.damaged.append((row.id, f"A purged episode still has a copy in '{row.campaign}'. {advice}"))
        elif row.id not in purged:
            _check_files(workspace, row, found)
        progress("Checking episodes", done, len(rows))
    _log.info("%s", found)
    return found


def _check_derived(workspace: Workspace, found: Diagnosis) -> list[EpisodeRow]:
    """Recompute statuses and totals, and return all episodes. They follow from the logs, so this is always
    safe.
    """
    with workspace.writing() as tx:
        if recount(tx, repair=True):
            found.repaired.append("Counted the campaigns' totals again.")
        before = list_episodes(tx)
        refresh_status(tx, [row.id for row in before])
        rows = list_episodes(tx)
    for was, row in zip(before, rows, strict=True):
        if was.status is not row.status:
            found.repaired.append(f"Episode {row.id} was marked {was.status}; by its log it is {row.status}.")
    return rows


def _repeats(tx: Transaction) -> Iterator[str]:
    """Yield a sentence for each set of campaigns that hold the same episodes."""
    groups: dict[tuple[str, ...], list[list[EpisodeRow]]] = defaultdict(list)
    for copies in copies_by_identity(tx, repeated_identities(tx)).values():
        if len(kept := [copy for copy in copies if copy.status is not None]) > 1:
            groups[tuple(dict.fromkeys(f"'{copy.campaign}'" for copy in kept))].append(kept)
    for campaigns, repeats in groups.items():
        yield (
            f"{counted(len(repeats), 'episode is', 'episodes are')} held twice or more, in "
            f"{' and '.join(campaigns)}: for one, "
            f"{' and '.join(copy.id[:8] for copy in repeats[0])} are the same. A delivery takes each once."
        )


def _check_files(workspace: Workspace, row: EpisodeRow, found: Diagnosis) -> None:
    folder, store = workspace.local_folder(row.id), workspace.store if row.stored else None
    is_here = folder.exists()
    if not is_here and not store and workspace.catalog.url:
        found.elsewhere += 1
        return
    found.episodes += 1
    here = damaged_files(folder) if is_here else [f"{folder} is missing."]
    there = store.damaged_files(row.id) if store else None
    if store and there and not here:
        store.upload(folder)
        found.repaired.append(f"{there[0]} Uploaded it again.")
    elif store and is_here and here and not there:
        (aside := workspace.root / "damaged").mkdir(exist_ok=True)
        folder.rename(aside / f"{row.id}.{uuid.uuid4().hex[:8]}")
        store.download(folder)
        found.repaired.append(f"{here[0]} Fetched it from the store, and kept the damaged copy in {aside}.")
    elif here and there != []:
        sentences = [*(here if is_here or not there else []), *(there or [])]
        found.damaged += [(row.id, sentence) for sentence in sentences]


def _why_not_entered(workspace: Workspace, episode_id: str) -> str:
    folder = workspace.local_folder(episode_id)
    try:
        origin = read_manifest(folder).provenance
    except GoodtakeError as error:
        return f"{folder} is not in the catalogue, and cannot be entered: {error}"
    needs = f"the campaign '{origin.campaign}'" + (
        f" and the operator '{origin.operator}'" if origin.operator else ""
    )
    return (
        f"{folder} is not in the catalogue. Entering it needs {needs}: add what is missing, "
        "and run this again."
    )
