"""Writes a delivery's chosen episodes, as one complete dataset for each split.

The splits are kept apart because lerobot trains on everything in a dataset, whatever its `splits` say.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path

from goodtake.base.errors import DamagedError, RefusedError
from goodtake.base.progress import Progress
from goodtake.catalog.episodes import EpisodeRow
from goodtake.catalog.reviews import Trim
from goodtake.datasets.formats.reader import Conventions
from goodtake.datasets.formats.registry import create_writer, open_dataset
from goodtake.datasets.merging import other_joints, require_same_meaning
from goodtake.datasets.prefetch import prefetch_episodes
from goodtake.delivery.capture_times import CaptureTimes
from goodtake.delivery.manifest import DatasetSchema, EpisodeRecord, SplitRecord
from goodtake.delivery.order import DeliveryOrder, Split
from goodtake.delivery.preparing import apply_edits, prepare, schema_of
from goodtake.delivery.provenance import DeliveryProvenance
from goodtake.episodes.episode import Episode
from goodtake.episodes.labels import EpisodeLabels
from goodtake.episodes.manifest import read_manifest
from goodtake.episodes.sealed import open_episode, source_modality
from goodtake.episodes.store import EpisodeStore

_FETCH_S = 1.0
"""Roughly how long downloading an episode from the shared store takes."""
_SAMPLED_EPISODES = 8
"""How many episodes of each dataset or rig are read to infer its units and its kind of action."""


@dataclass(frozen=True)
class WrittenSplits:
    """What was written, as the manifest records it."""

    contents: DatasetSchema
    splits: dict[Split, SplitRecord]
    episodes: list[EpisodeRecord]
    notes: list[str]


@dataclass
class _EpisodeOpener:
    """Opens and edits an episode in a worker. Workers start after the first episode has set `contents`."""

    store: EpisodeStore
    order: DeliveryOrder
    contents: DatasetSchema | None = None

    def __call__(self, job: tuple[EpisodeRow, Trim | None, EpisodeLabels]) -> Episode:
        row, trim, labels = job
        return apply_edits(self.store.folder(row.id), self.order, trim, labels, self.contents).episode


def write_splits(
    folder: Path,
    chosen: dict[Split, list[EpisodeRow]],
    order: DeliveryOrder,
    provenance: DeliveryProvenance,
    store: EpisodeStore,
    progress: Progress,
    ray: str | None,
) -> WrittenSplits:
    """Prepare and write every chosen episode. One that cannot be delivered stops the export."""
    total, opener = sum(map(len, chosen.values())), _EpisodeOpener(store, order)
    splits, records, notes = {}, list[EpisodeRecord](), list[str]()
    sources, first = _by_source([row for rows in chosen.values() for row in rows]), None
    if len(sources) > 1:
        require_same_meaning({name: _sample(store, rows) for name, rows in sources.items()})
    conventions = _shared_conventions(store, [rows[0] for rows in sources.values()])
    with CaptureTimes(folder) as times:
        for split, rows in chosen.items():
            # Other formats' readers might take a split inside the training set's folder for part of it.
            at_top = split is Split.TRAIN and (len(chosen) == 1 or order.lerobot_version is not None)
            path = "." if at_top else split.value
            (folder / path).mkdir(exist_ok=True)
            jobs = [
                (row, provenance.trim_of(row, order.trim_idle), provenance.labels_of(row)) for row in rows
            ]
            fetch_s = _FETCH_S * sum(not (store.path / row.id).exists() for row in rows) / len(rows)
            with (
                create_writer(order.format, folder / path, conventions) as writer,
                closing(prefetch_episodes(writer, jobs, opener, store.path, ray, fetch_s)) as prefetched_jobs,
            ):
                for index, ((row, trim, labels), prefetched) in enumerate(prefetched_jobs):
                    try:
                        prefetched.require_readable()
                        prepared = prepare(store.folder(row.id), order, trim, labels, opener.contents)
                        if order.extras:
                            prepared = provenance.with_extras(row, prepared, order.extras)
                        first = first or prepared.episode
                        opener.contents = opener.contents or schema_of(first)
                        _require_same_schema(prepared.episode, first, row)
                        writer.add(replace(prepared.episode, index=index), prefetched=prefetched.videos)
                    except DamagedError as error:
                        raise RefusedError(
                            f"Episode {row.id} of '{row.campaign}' cannot be delivered: "
                            f"{str(error).rstrip('.')}. To deliver the rest without it, reject it with "
                            "`goodtake review submit`."
                        ) from error
                    notes += [prepared.note] if prepared.note and prepared.note not in notes else []
                    times.add(split.value, index, prepared)
                    records.append(provenance.record(row, split, index, prepared))
                    progress("Exporting", len(records), total)
                written = writer.finish()
            splits[split] = SplitRecord(path=path, episodes=written.episodes, frames=written.frames)
            if split is Split.TRAIN:
                notes += written.notes
    assert opener.contents is not None, "a selection is never empty"
    # A format may rename a camera, or be unable to hold depth or a column.
    kept = schema_of(open_dataset(folder / splits[Split.TRAIN].path).episode(0))
    contents = opener.contents.model_copy(update={"cameras": kept.cameras, "columns": kept.columns})
    return WrittenSplits(contents, splits, records, notes)


def _by_source(rows: Sequence[EpisodeRow]) -> dict[str, list[EpisodeRow]]:
    """Group episodes by their campaign and by their dataset or rig, under words that name those."""
    sources = defaultdict(list)
    for row in rows:
        origin = f" (from {row.source})" if row.source else f" (rig {row.rig})" if row.rig else ""
        sources[f"'{row.campaign}'{origin}"].append(row)
    return sources


def _sample(store: EpisodeStore, rows: Sequence[EpisodeRow]) -> Iterator[Episode]:
    for row in rows[:: ceil(len(rows) / _SAMPLED_EPISODES)]:
        with suppress(DamagedError):  # It is reported when its turn comes.
            yield open_episode(store.folder(row.id))


def _shared_conventions(store: EpisodeStore, rows: Sequence[EpisodeRow]) -> Conventions:
    """Keep GR00T's groups of joints, as `convert` does, if these episodes all came with the same ones."""
    with suppress(DamagedError):  # It is reported when its turn comes.
        first, *others = (source_modality(read_manifest(store.folder(row.id))) for row in rows)
        if all(other == first for other in others):
            return Conventions(modality=first)
    return Conventions()


def _require_same_schema(episode: Episode, first_episode: Episode, row: EpisodeRow) -> None:
    which = f"Episode {row.id[:8]} of '{row.campaign}'"
    found, first = schema_of(episode), schema_of(first_episode)
    if found.fps != first.fps:
        raise RefusedError(
            f"{which} runs at {found.fps:g} fps and the first at {first.fps:g}. "
            f"Choose one rate, such as --fps {min(found.fps, first.fps):g}."
        )
    if found.cameras != first.cameras:
        shared = [name for name, camera in first.cameras.items() if found.cameras.get(name) == camera]
        advice = (
            f"Choose those they share: --cameras {','.join(shared)}" if shared else "Export them separately."
        )
        raise RefusedError(f"{which} has {_cameras(found)}, and the first has {_cameras(first)}. {advice}")
    if found.robot_type and first.robot_type and found.robot_type != first.robot_type:
        raise RefusedError(
            f"{which} is of a {found.robot_type} and the first of a {first.robot_type}. Export each alone."
        )
    if difference := other_joints(episode, first_episode):
        raise RefusedError(f"{which} {difference}. Export each alone.")


def _cameras(contents: DatasetSchema) -> str:
    sizes = [f"{name} ({camera.width}x{camera.height})" for name, camera in contents.cameras.items()]
    return ", ".join(sizes) or "no camera"
