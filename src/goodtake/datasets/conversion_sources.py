"""Opens the datasets that `convert` is given, and decides which episodes it takes and how they are edited."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from goodtake.base.errors import RefusedError
from goodtake.base.progress import Progress
from goodtake.datasets.extras.table import EXTRAS
from goodtake.datasets.formats.reader import DatasetReader, ReadOptions
from goodtake.datasets.formats.registry import open_dataset
from goodtake.datasets.marking import MarkedDataset, with_marks
from goodtake.datasets.reshaping.episode_numbers import as_ranges, first_numbers, picked_by_source
from goodtake.datasets.reshaping.options import Reshaping
from goodtake.datasets.reshaping.pipeline import EpisodePlan
from goodtake.datasets.reshaping.repairs import Repairs
from goodtake.datasets.reshaping.sources import SourceSample, sampled
from goodtake.episodes.dataset import ROW_TASK
from goodtake.episodes.episode import Column, Episode
from goodtake.episodes.joint_corrections import NO_CORRECTIONS, JointCorrections

if TYPE_CHECKING:
    from goodtake.datasets.checking import CheckReport


@dataclass(frozen=True)
class ConversionSource:
    """One dataset to convert, and what has been decided about its episodes, by their indices in it."""

    dataset: DatasetReader
    indices: Sequence[int]
    """The episodes that were asked for."""
    leave_out: Mapping[int, str] = field(default_factory=dict)
    """The reason for each of those that is not wanted after all."""
    first_number: int = 0
    """What is added to an index to number the episode among all sources."""
    checked: "CheckReport | None" = None
    repairs: Mapping[int, Repairs] = field(default_factory=dict)
    corrections: JointCorrections = NO_CORRECTIONS

    @property
    def wanted(self) -> list[int]:
        return [index for index in self.indices if index not in self.leave_out]

    @cached_property
    def sample(self) -> SourceSample:
        """A few episodes of the whole dataset, so that picking others does not change how joints are read."""
        episodes = sampled(list(self.dataset.indices), self.dataset.episode)
        return SourceSample(str(self.dataset.path), episodes, self.corrections)

    def plan_of(self, index: int, options: Reshaping) -> EpisodePlan:
        reading = self.sample.reading if options.edits_joints else None
        return EpisodePlan(repairs=self.repairs.get(index, Repairs()), reading=reading)

    def split_of(self, index: int) -> str:
        """Return an episode's split: the dataset's own if those cover every episode, else `train`."""
        return self._splits.get(index, "train")

    @cached_property
    def _splits(self) -> dict[int, str]:
        spans = self.dataset.splits.items()
        splits = {i: next((name for name, span in spans if i in span), "") for i in self.dataset.indices}
        return splits if all(splits.values()) else {}


def open_sources(
    paths: Sequence[Path | str],
    reading: ReadOptions,
    episodes: Sequence[str] = (),
    marks: Path | None = None,
    ignore_marks: bool = False,
) -> list[ConversionSource]:
    """Open datasets with their marks, and pick the episodes that the values of `--episodes` ask for."""
    if not paths:
        raise RefusedError("No dataset is given to convert.")
    if marks and len(paths) > 1:
        raise RefusedError(
            "--marks goes with one source. Put each source's marks beside it, as SRC.marks.json."
        )
    opened = []
    for path in paths:
        dataset = open_dataset(
            path,
            fps=reading.fps,
            task=reading.task,
            swap_red_blue=reading.swap_red_blue,
            topics=reading.topics,
        )
        opened.append((dataset, {}) if ignore_marks else with_marks(dataset, marks))
    firsts = first_numbers(dataset.indices for dataset, _ in opened)
    sources = [
        ConversionSource(dataset, dataset.indices, unwanted, first)
        for (dataset, unwanted), first in zip(opened, firsts, strict=True)
    ]
    if not episodes:
        return sources
    chosen = picked_by_source(episodes, [each.indices for each in sources], list(map(str, paths)))
    return [
        replace(each, indices=[index for index in each.indices if index in own])
        for each, own in zip(sources, chosen, strict=True)
    ]


def with_verdicts(
    source: ConversionSource,
    options: Reshaping,
    only_passed: bool,
    config: Path | None,
    progress: Progress,
    ray: str | None,
) -> ConversionSource:
    """Run the gates on a source if anything needs them, and decide its repairs and what else is left out."""
    if config is not None:
        from goodtake.qa.joint_settings import read_corrections

        source = replace(source, corrections=read_corrections(config))
    needs_gates = only_passed or options.repair or any(EXTRAS[name].needs_gates for name in options.extras)
    if not needs_gates or not source.wanted:
        return source
    from goodtake.datasets.checking import check_dataset
    from goodtake.datasets.cleaning import reasons_not_passed, repairs_of

    checked = check_dataset(source.dataset, config, progress=progress, ray=ray)
    repairs = repairs_of(checked, source.wanted) if options.repair else {}
    if isinstance(source.dataset, MarkedDataset):  # A person's trim stands, as a lead's does in an export.
        for index in source.dataset.trimmed & repairs.keys():
            repairs[index] = replace(repairs[index], without_idle_ends=None)
    leave_out = {**(reasons_not_passed(checked, repairs) if only_passed else {}), **source.leave_out}
    return replace(source, checked=checked, repairs=repairs, leave_out=leave_out)


def numbering_notes(sources: Sequence[ConversionSource]) -> Iterator[str]:
    """Say how the episodes of several sources are numbered in messages."""
    if len(sources) > 1:
        spans = (
            f"{as_ranges(each.first_number + index for index in each.dataset.indices) or 'none'} are of "
            f"{each.dataset.path}"
            for each in sources
        )
        yield f"Episodes are numbered on through the sources: {'; '.join(spans)}."
    if len({each.dataset.path.resolve() for each in sources}) < len(sources):
        yield "A source is given more than once, so its episodes may be written more than once."


def with_task(episode: Episode, task: str) -> Episode:
    """Give this task to an episode, or to its rows, where they have none."""
    if (
        ROW_TASK in episode.columns
        and (is_blank := np.char.strip(texts := episode.columns[ROW_TASK].values) == "").any()
    ):
        texts = np.where(is_blank, task, texts)
        return replace(episode, task=str(texts[0]), columns={**episode.columns, ROW_TASK: Column(texts)})
    return episode if episode.task.strip() else replace(episode, task=task)
