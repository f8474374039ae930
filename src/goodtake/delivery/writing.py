"""Writes a delivery's chosen episodes, as one complete dataset for each split.

The splits are kept apart because lerobot trains on everything in a dataset, whatever its `splits` say.
"""

import shutil
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from goodtake.base.errors import DamagedError, RefusedError
from goodtake.base.progress import Progress
from goodtake.datasets.extras.table import INTRINSICS
from goodtake.datasets.formats.reader import DatasetReader
from goodtake.datasets.formats.registry import create_writer, open_dataset
from goodtake.datasets.formats.writer import DatasetWriter
from goodtake.datasets.prefetch import Prefetched, prefetch_episodes
from goodtake.delivery.capture_times import CaptureTimes
from goodtake.delivery.editing import DeliveryEditing, DeliveryJob
from goodtake.delivery.full_rate import FullRateLogs
from goodtake.delivery.intrinsics import DeliveredLenses
from goodtake.delivery.manifest import DatasetSchema, EpisodeRecord, SplitRecord, ValueRecord
from goodtake.delivery.order import Split
from goodtake.delivery.preparing import PreparedEpisode, schema_of
from goodtake.delivery.value_statement import ValueStatement

_FETCH_S = 1.0
"""Roughly how long downloading an episode from the shared store takes."""


@dataclass(frozen=True)
class WrittenSplits:
    """What was written, as the manifest records it."""

    contents: DatasetSchema
    values: dict[str, list[ValueRecord]]
    splits: dict[Split, SplitRecord]
    episodes: list[EpisodeRecord]
    notes: list[str]
    training_set: DatasetReader
    """The training split as it was written, opened once for all that describes it."""


def write_splits(
    folder: Path, editing: DeliveryEditing, progress: Progress, ray: str | None
) -> WrittenSplits:
    """Prepare and write every chosen episode.

    One that cannot be delivered stops the export, unless it is a failed take, which is left out with a note.
    """
    if problems := list(editing.source_problems()):
        raise RefusedError("\n  ".join(problems))
    chosen, order, store, opener = editing.chosen, editing.order, editing.opener.store, editing.opener
    total, conventions = sum(map(len, chosen.values())), editing.conventions()
    splits, records, notes = {}, list[EpisodeRecord](), list[str]()
    values, lenses = ValueStatement(), DeliveredLenses()
    with CaptureTimes(folder) as times, FullRateLogs(folder, order.extras) as logs:
        for split, rows in chosen.items():
            # Other formats' readers might take a split inside the training set's folder for part of it.
            at_top = split is Split.TRAIN and (len(chosen) == 1 or order.lerobot_version is not None)
            path = "." if at_top else split.value
            (folder / path).mkdir(exist_ok=True)
            jobs = [editing.job_of(row) for row in rows]
            fetch_s = _FETCH_S * sum(not (store.path / row.id).exists() for row in rows) / len(rows)
            with (
                create_writer(order.format, folder / path, conventions) as writer,
                closing(
                    prefetch_episodes(writer, jobs, opener, [store.path], ray, fetch_s)
                ) as prefetched_jobs,
            ):
                for job, prefetched in prefetched_jobs:
                    index = writer.episodes
                    try:
                        prepared = _write_episode(writer, editing, job, prefetched)
                    except RefusedError as error:
                        if split is not Split.FAILED:
                            raise
                        notes.append(f"Left out the failed take {job.row.id[:8]}: {_in_short(error)}.")
                        continue
                    for side_file in (times, logs, lenses):
                        side_file.add(split.value, index, prepared)
                    values.add(prepared.episode)
                    records.append(editing.provenance.record(job.row, split, index, prepared))
                    progress("Exporting", len(records), total)
                written = writer.finish() if writer.episodes else None
            if written is None:
                shutil.rmtree(folder / path)
                continue
            splits[split] = SplitRecord(path=path, episodes=written.episodes, frames=written.frames)
            if split is Split.TRAIN:
                notes += written.notes
    notes += lenses.write(folder) if INTRINSICS in order.extras else ()
    assert editing.first is not None, "a selection is never empty"
    # A format may rename a camera, or be unable to hold depth or a column.
    training_set = open_dataset(folder / splits[Split.TRAIN].path)
    kept = schema_of(training_set.episode(0))
    contents = schema_of(editing.first).model_copy(update={"cameras": kept.cameras, "columns": kept.columns})
    notes = [*editing.notes(), *notes, *values.notes()]
    return WrittenSplits(contents, values.of_columns(kept.columns), splits, records, notes, training_set)


def _write_episode(
    writer: DatasetWriter, editing: DeliveryEditing, job: DeliveryJob, prefetched: Prefetched
) -> PreparedEpisode:
    """Edit and write one episode, or raise RefusedError with what to do about it."""
    row, which = job.row, f"Episode {job.row.id[:8]} of '{job.row.campaign}'"
    try:
        prefetched.require_readable()
        try:
            prepared = editing.prepared(job)
        except RefusedError as error:
            raise RefusedError(f"{which} cannot be delivered. {error}") from error
        if difference := next(editing.differences(prepared), None):
            raise RefusedError(f"{which} {difference}")
        writer.add(replace(prepared.episode, index=writer.episodes), prefetched=prefetched.videos)
    except DamagedError as error:
        raise RefusedError(
            f"Episode {row.id} of '{row.campaign}' cannot be delivered: {str(error).rstrip('.')}. "
            "To deliver the rest without it, reject it with `goodtake review submit`."
        ) from error
    return prepared


def _in_short(refusal: RefusedError) -> str:
    """Say why an episode was refused without the lab's folders, since the customer reads the notes."""
    return "it is damaged" if isinstance(refusal.__cause__, DamagedError) else "it does not fit the others"
