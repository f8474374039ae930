"""Converts a dataset to another format, skipping damaged episodes and giving the reason for each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from goodtake.base.atomic_writes import require_vacant, staged_folder
from goodtake.base.errors import DamagedError, GoodtakeError, RefusedError
from goodtake.base.progress import Progress, no_progress
from goodtake.datasets.extras.table import EXTRAS, checked_extras
from goodtake.datasets.formats.reader import DatasetReader, some_of
from goodtake.datasets.formats.registry import create_writer, open_dataset
from goodtake.datasets.formats.table import DEFAULT_FORMAT
from goodtake.datasets.formats.writer import MismatchedEpisodeError
from goodtake.datasets.prefetch import prefetch_episodes
from goodtake.episodes.dataset import ROW_TASK
from goodtake.episodes.episode import Column, Episode

if TYPE_CHECKING:
    from goodtake.datasets.checking import CheckReport
    from goodtake.datasets.extras.dataset_labels import DatasetLabeller


@dataclass(frozen=True)
class SkippedEpisode:
    """An episode that was not converted, by its index in the source, and why."""

    index: int
    reason: str


@dataclass(frozen=True)
class ConversionResult:
    """How much a conversion wrote, and what it skipped, assumed or could not keep."""

    episodes: int
    frames: int
    skipped: tuple[SkippedEpisode, ...]
    notes: tuple[str, ...]
    """Sentences on what was wrong with the source, what was assumed, and what the target cannot hold."""


def convert(
    source: DatasetReader | Path | str,
    destination: Path | str,
    to: str = DEFAULT_FORMAT,
    *,
    jpeg: bool = False,
    leave_out: Mapping[int, str] | None = None,
    extras: Iterable[str] = (),
    steps: Sequence[str] = (),
    checked: "CheckReport | None" = None,
    progress: Progress = no_progress,
    ray: str | None = None,
) -> ConversionResult:
    """Write a dataset to a new folder in the format `to`.

    The destination appears whole or not at all. `leave_out` maps the index of each unwanted episode to a
    reason. `extras` are the values of `--with`, and `steps` name the subtasks that are proposed. `checked`
    saves running the gates again for them.
    """
    dataset = source if isinstance(source, DatasetReader) else open_dataset(source)
    require_outside_source(dataset.path, destination := Path(destination))
    labeller = None
    if extras := checked_extras(extras):
        from goodtake.datasets.checking import check_dataset
        from goodtake.datasets.extras.dataset_labels import DatasetLabeller

        require_vacant(destination)
        if checked is None and any(EXTRAS[name].needs_gates for name in extras):
            checked = check_dataset(dataset, progress=progress, ray=ray)
        labeller = DatasetLabeller(extras, steps, checked.episodes if checked else ())
    write = partial(_write, dataset, destination, to, jpeg, labeller, progress, ray)
    try:
        return write(leave_out or {}, may_start_again=True)
    except _AtypicalFirstEpisodeError as atypical:
        reason = "Its cameras, joints or rate differ from those of most episodes."
        return write({**(leave_out or {}), **dict.fromkeys(atypical.args[0], reason)}, may_start_again=False)


class _AtypicalFirstEpisodeError(Exception):
    """Most episodes do not fit the cameras, joints or rate of the first, so the conversion starts again.

    Its argument lists the indices that were written, which the second attempt leaves out.
    """


def _write(
    dataset: DatasetReader,
    destination: Path,
    to: str,
    jpeg: bool,
    labeller: "DatasetLabeller | None",
    progress: Progress,
    ray: str | None,
    leave_out: Mapping[int, str],
    may_start_again: bool,
) -> ConversionResult:
    splits, tasks, mismatched = dict(_with_splits(dataset)), dict[int, str](), 0
    skipped = {index: leave_out[index] for index in splits if index in leave_out}
    wanted = [index for index in splits if index not in leave_out]
    with (
        staged_folder(destination) as folder,
        create_writer(to, folder, dataset.conventions, jpeg=jpeg) as writer,
        closing(prefetch_episodes(writer, wanted, dataset.episode, dataset.path, ray)) as prefetched_jobs,
    ):
        for index, prefetched in prefetched_jobs:
            progress("Converting", len(tasks) + len(skipped), len(splits))
            try:
                prefetched.require_readable()
                episode = dataset.episode(index)
                worded = _with_task(episode, dataset.default_task)
                labelled = labeller.labelled(index, worded) if labeller else worded
                writer.add(labelled, splits[index], prefetched.videos)
                tasks[index] = episode.task
            except DamagedError as error:
                skipped[index] = str(error)
                mismatched += isinstance(error, MismatchedEpisodeError)
        progress("Converting", len(splits), len(splits))
        skips = tuple(SkippedEpisode(index, skipped[index]) for index in splits if index in skipped)
        if may_start_again and mismatched > len(tasks):
            raise _AtypicalFirstEpisodeError(list(tasks))
        if not tasks:
            reasons = [f"episode {skip.index}: {skip.reason}" for skip in skips[:5]]
            reasons += [each.message for each in dataset.irregularities if each.damage]
            heading = f"No episode of {dataset.path} is left to convert, so nothing was written."
            raise GoodtakeError("\n  ".join([heading, *reasons]))
        written = writer.finish()
        label_notes = labeller.finish(folder, tasks) if labeller else []
    notes = (*_notes_on(dataset, tasks), *written.notes, *label_notes)
    return ConversionResult(written.episodes, written.frames, skips, notes)


def _notes_on(dataset: DatasetReader, tasks: Mapping[int, str]) -> Iterator[str]:
    yield from (irregularity.message for irregularity in dataset.irregularities)
    if nested := sorted(info.parents[1].name for info in dataset.path.glob("[!.]*/meta/info.json")):
        yield f"These are datasets of their own, to be converted separately: {some_of(nested)}."
    if blank := [index for index, task in tasks.items() if not task.strip()]:
        called = f"it is called {dataset.default_task!r}"
        yield f"No task is stored for episode {some_of(blank)}, so {called}. Set it with --task."
    elif dataset.options.task and dataset.options.task not in tasks.values():
        yield "The dataset has tasks of its own, so --task is not used."


def require_outside_source(source: Path, destination: Path) -> None:
    """Refuse a destination inside the source dataset, which must never be changed."""
    if destination.resolve().is_relative_to(source.resolve()):
        raise RefusedError(
            f"{destination} is inside {source}, which is only ever read. Choose another place."
        )


def _with_splits(dataset: DatasetReader) -> list[tuple[int, str]]:
    """Pair each episode index with its split: the source's if those cover every episode, else `train`."""
    splits = [next((name for name, span in dataset.splits.items() if i in span), "") for i in dataset.indices]
    return list(zip(dataset.indices, splits if all(splits) else ["train"] * len(splits), strict=True))


def _with_task(episode: Episode, task: str) -> Episode:
    if (
        ROW_TASK in episode.columns
        and (is_blank := np.char.strip(texts := episode.columns[ROW_TASK].values) == "").any()
    ):
        texts = np.where(is_blank, task, texts)
        return replace(episode, task=str(texts[0]), columns={**episode.columns, ROW_TASK: Column(texts)})
    return episode if episode.task.strip() else replace(episode, task=task)
