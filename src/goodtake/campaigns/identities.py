"""Works out the identity of each episode of a dataset, by which all its copies are known as one.

A recorded episode's identity is its id. An imported one's is the fingerprint of its streams, unless it came
out of a delivery: then it keeps the identity of its original, however it was trimmed or encoded.
"""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

from goodtake.base.errors import DamagedError
from goodtake.base.progress import Progress
from goodtake.campaigns.delivered_source import DELIVERY_MANIFEST, HELD_OUT_SPLIT, describes, listed_episodes
from goodtake.campaigns.older_imports import OlderImports, identify_older_imports, shows_the_same
from goodtake.catalog.database import Transaction
from goodtake.catalog.deliveries import delivered_as
from goodtake.catalog.episodes import episodes_by_id, list_imported
from goodtake.catalog.workspace import Workspace
from goodtake.datasets.formats.reader import DatasetReader
from goodtake.episodes.episode import Episode, TaskOutcome
from goodtake.episodes.fingerprint import fingerprint


@dataclass(frozen=True)
class SourceEpisode:
    """One episode of a dataset that is being imported, and what it is a copy of."""

    index: int
    task: str
    rows: int
    duration_s: float
    fingerprint: str
    identity: str
    simulated: bool
    outcome: TaskOutcome
    has_paraphrases: bool = False
    from_delivery: bool = False
    held_out: bool = False
    """Whether the delivery that it came from had it in the held-out split."""


@dataclass(frozen=True)
class IdentifiedDataset:
    """The identities of a dataset's readable episodes, and why the others cannot be read."""

    episodes: list[SourceEpisode]
    unreadable: dict[int, str]
    notes: list[str]


def identify(
    workspace: Workspace, dataset: DatasetReader, pool: Executor, progress: Progress
) -> IdentifiedDataset:
    """Read every episode of a dataset once, and find its identity. It stores nothing of the dataset."""
    listed = listed_episodes(dataset.path)
    identify_older_imports(workspace, progress)
    with workspace.reading() as tx:
        imported = list_imported(tx)
    older, known = OlderImports(imported), {row.identity for row in imported}
    episodes, unreadable, notes = [], {}, []
    results = pool.map(partial(_identify_one, workspace, dataset, older, known), dataset.indices)
    for done, (index, found) in enumerate(zip(dataset.indices, results, strict=True), 1):
        if isinstance(found, DamagedError):
            unreadable[index] = str(found)
        else:
            episodes.append(found)
        progress("Reading", done, len(dataset.indices))

    if any(each.has_paraphrases for each in episodes):
        notes.append("Its paraphrases are not imported. `goodtake episodes label` can add them.")
    is_whole = set(dataset.indices) == listed.keys()
    if listed and not (is_whole and describes(listed, {each.index: each.rows for each in episodes})):
        notes.append(
            f"{dataset.path} no longer has the episodes that its {DELIVERY_MANIFEST} lists, so only those "
            "that this workspace delivered, and that are unchanged, were recognised."
        )
        listed = {}
    with workspace.reading() as tx:
        episodes = _with_delivered_identities(tx, episodes)
        originals = episodes_by_id(tx, (entry.id for entry in listed.values()))
    for at, episode in enumerate(episodes):
        if entry := listed.get(episode.index):
            identity = originals[entry.id].identity if entry.id in originals else entry.identity or entry.id
            episodes[at] = _as_delivered(episode, identity, entry.split, entry.simulated)
    return IdentifiedDataset(episodes, unreadable, notes)


def _identify_one(
    workspace: Workspace, dataset: DatasetReader, older: OlderImports, known: set[str], index: int
) -> SourceEpisode | DamagedError:
    """Identify an episode. If it was imported without its misdeclared cameras, that identity stands."""
    try:
        found = fingerprint(episode := dataset.episode(index))
        identity = _identity_of(workspace, older, episode, found)
        if known and identity not in known and (dropped := dataset.misdeclared_cameras):
            cameras = {name: video for name, video in episode.cameras.items() if name not in dropped}
            without = replace(episode, cameras=cameras)
            former = _identity_of(workspace, older, without, fingerprint(without))
            identity = former if former in known else identity
    except DamagedError as error:
        return error
    return SourceEpisode(
        index,
        episode.task,
        episode.rows,
        episode.duration_s,
        found,
        identity,
        episode.simulated,
        episode.outcome,
        bool(episode.paraphrases),
    )


def _identity_of(workspace: Workspace, older: OlderImports, episode: Episode, own_fingerprint: str) -> str:
    """Return the identity of an older import of this episode, or else its fingerprint."""
    earlier = older.with_rows_of(episode)
    if any(row.identity == own_fingerprint for row in earlier):
        return own_fingerprint
    return next((row.identity for row in earlier if shows_the_same(workspace, row, episode)), own_fingerprint)


def _with_delivered_identities(tx: Transaction, episodes: list[SourceEpisode]) -> list[SourceEpisode]:
    """Recognise this workspace's delivered episodes by their fingerprints, which needs no manifest."""
    delivered = delivered_as(tx, (episode.fingerprint for episode in episodes))
    originals = episodes_by_id(tx, (entry.episode_id for entry in delivered))
    # An episode that was delivered unchanged has its source's fingerprint, and that is no sign of a delivery.
    entries = {
        entry.fingerprint: entry
        for entry in sorted(delivered, key=lambda entry: entry.split == HELD_OUT_SPLIT)
        if entry.fingerprint != originals[entry.episode_id].identity
    }
    known = []
    for episode in episodes:
        if entry := entries.get(episode.fingerprint):
            original = originals[entry.episode_id]
            episode = _as_delivered(episode, original.identity, entry.split, original.simulated)
        known.append(episode)
    return known


def _as_delivered(episode: SourceEpisode, identity: str, split: str, simulated: bool) -> SourceEpisode:
    return replace(
        episode,
        identity=identity,
        simulated=episode.simulated or simulated,
        from_delivery=True,
        held_out=split == HELD_OUT_SPLIT,
    )
