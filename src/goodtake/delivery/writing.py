"""Writes a delivery's chosen episodes, as one complete dataset for each split.

The splits are kept apart because lerobot trains on everything in a dataset, whatever its `splits` say.
"""

from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from goodtake.base.errors import DamagedError, RefusedError
from goodtake.base.progress import Progress
from goodtake.datasets.formats.registry import create_writer, open_dataset
from goodtake.datasets.prefetch import prefetch_episodes
from goodtake.delivery.capture_times import CaptureTimes
from goodtake.delivery.editing import DeliveryEditing
from goodtake.delivery.manifest import DatasetSchema, EpisodeRecord, SplitRecord
from goodtake.delivery.order import Split
from goodtake.delivery.preparing import schema_of

_FETCH_S = 1.0
"""Roughly how long downloading an episode from the shared store takes."""


@dataclass(frozen=True)
class WrittenSplits:
    """What was written, as the manifest records it."""

    contents: DatasetSchema
    splits: dict[Split, SplitRecord]
    episodes: list[EpisodeRecord]
    notes: list[str]


def write_splits(
    folder: Path, editing: DeliveryEditing, progress: Progress, ray: str | None
) -> WrittenSplits:
    """Prepare and write every chosen episode. One that cannot be delivered stops the export."""
    if problems := list(editing.source_problems()):
        raise RefusedError("\n  ".join(problems))
    chosen, order, store, opener = editing.chosen, editing.order, editing.opener.store, editing.opener
    total, conventions = sum(map(len, chosen.values())), editing.conventions()
    splits, records, notes = {}, list[EpisodeRecord](), list[str]()
    with CaptureTimes(folder) as times:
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
                for index, (job, prefetched) in enumerate(prefetched_jobs):
                    row, which = job.row, f"Episode {job.row.id[:8]} of '{job.row.campaign}'"
                    try:
                        prefetched.require_readable()
                        try:
                            prepared = editing.prepared(job)
                        except RefusedError as error:
                            raise RefusedError(f"{which} cannot be delivered. {error}") from error
                        if difference := next(editing.differences(prepared), None):
                            raise RefusedError(f"{which} {difference}")
                        writer.add(replace(prepared.episode, index=index), prefetched=prefetched.videos)
                    except DamagedError as error:
                        raise RefusedError(
                            f"Episode {row.id} of '{row.campaign}' cannot be delivered: "
                            f"{str(error).rstrip('.')}. To deliver the rest without it, reject it with "
                            "`goodtake review submit`."
                        ) from error
                    times.add(split.value, index, prepared)
                    records.append(editing.provenance.record(row, split, index, prepared))
                    progress("Exporting", len(records), total)
                written = writer.finish()
            splits[split] = SplitRecord(path=path, episodes=written.episodes, frames=written.frames)
            if split is Split.TRAIN:
                notes += written.notes
    assert editing.first is not None, "a selection is never empty"
    # A format may rename a camera, or be unable to hold depth or a column.
    kept = schema_of(open_dataset(folder / splits[Split.TRAIN].path).episode(0))
    contents = schema_of(editing.first).model_copy(update={"cameras": kept.cameras, "columns": kept.columns})
    return WrittenSplits(contents, splits, records, [*editing.notes(), *notes])
