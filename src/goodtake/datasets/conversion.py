"""Lists a conversion's episodes in order, and edits each on demand. `convert` and its dry run share it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from goodtake.base.errors import GoodtakeError
from goodtake.base.listing import some_of
from goodtake.base.progress import Progress, no_progress
from goodtake.datasets.conversion_sources import ConversionSource, numbering_notes, with_task, with_verdicts
from goodtake.datasets.extras.table import EXTRAS, NEEDS_A_WORKSPACE
from goodtake.datasets.formats.reader import Conventions, DatasetReader
from goodtake.datasets.formats.table import DEFAULT_FORMAT
from goodtake.datasets.merging import CommandWords
from goodtake.datasets.reshaping.options import Reshaping
from goodtake.datasets.reshaping.pipeline import (
    EpisodePlan,
    ReshapedEpisode,
    reshaped,
    reshaped_conventions,
)
from goodtake.datasets.reshaping.repairs import Repairs
from goodtake.datasets.reshaping.sources import shape_problems, source_problems
from goodtake.episodes.episode import Episode

if TYPE_CHECKING:
    from goodtake.datasets.extras.dataset_labels import DatasetLabeller

WORDS = CommandWords("Convert", "--lower-fps")


@dataclass(frozen=True)
class ConversionOptions:
    """The options of `goodtake convert`, other than those that say what is read."""

    to: str = DEFAULT_FORMAT
    reshaping: Reshaping = Reshaping()  # noqa: RUF009 (it is frozen)
    steps: Sequence[str] = ()
    """The names of the subtasks that are proposed."""
    only_passed: bool = False
    jpeg: bool = False
    config: Path | None = None
    """A settings file with limits for the checks, and corrections to how the joints are read."""
    ray: str | None = None


@dataclass(frozen=True)
class ConversionJob:
    """One episode to write. Picklable."""

    source: int
    """Its source's place among the sources."""
    index: int
    number: int
    """Its number among the episodes of all sources, by which messages name it."""
    split: str
    plan: EpisodePlan


@dataclass(frozen=True)
class EpisodeEditor:
    """Reads and edits a job's episode, also in a worker. Picklable."""

    datasets: Sequence[DatasetReader]
    options: Reshaping

    def __call__(self, job: ConversionJob) -> Episode:
        return self.edited(job, self.read(job)).episode

    def read(self, job: ConversionJob) -> Episode:
        return replace(self.datasets[job.source].episode(job.index), index=job.number)

    def edited(
        self, job: ConversionJob, episode: Episode, add_labels: Callable[[Episode], Episode] | None = None
    ) -> ReshapedEpisode:
        worded = with_task(episode, self.datasets[job.source].default_task)
        return reshaped(worded, self.options, job.plan, add_labels)


class Conversion:
    """Some sources with the options for converting them. Making one runs the gates, if they are needed."""

    def __init__(
        self,
        sources: Sequence[ConversionSource],
        options: ConversionOptions,
        progress: Progress = no_progress,
    ) -> None:
        how = options.reshaping, options.only_passed, options.config, progress, options.ray
        self.sources, self.options = [with_verdicts(each, *how) for each in sources], options
        self.editor = EpisodeEditor([each.dataset for each in sources], options.reshaping)

    def jobs(self) -> list[ConversionJob]:
        """List the wanted episodes source by source, except that each split's episodes come together."""
        jobs = [
            ConversionJob(
                at,
                index,
                each.first_number + index,
                each.split_of(index),
                each.plan_of(index, self.options.reshaping),
            )
            for at, each in enumerate(self.sources)
            for index in each.wanted
        ]
        splits = list(dict.fromkeys(job.split for job in jobs))
        return sorted(jobs, key=lambda job: splits.index(job.split))

    def left_out(self) -> dict[int, str]:
        """Return why each episode that was asked for is not wanted after all, by its number."""
        return {
            each.first_number + index: each.leave_out[index]
            for each in self.sources
            for index in each.indices
            if index in each.leave_out
        }

    def place_of(self, job: ConversionJob, index: int) -> dict[str, Any]:
        """Say which episode of which source the written episode of this index is."""
        return {
            "index": index,
            "source": self.sources[job.source].dataset.path.name,
            "source_index": job.index,
        }

    def conventions(self) -> Conventions:
        """Return the sources' camera keys and GR00T's groups of joints, where they all have the same."""
        first, *others = (each.dataset.conventions for each in self.sources)
        shared = Conventions(
            first.camera_keys if all(each.camera_keys == first.camera_keys for each in others) else {},
            first.modality if all(each.modality == first.modality for each in others) else {},
        )
        return reshaped_conventions(shared, self.options.reshaping)

    def problems(self) -> Iterator[str]:
        """Yield what a sample of each source shows to be in the way of the edits, or of merging."""
        options, used = self.options.reshaping, [each for each in self.sources if each.wanted]
        if lacking := [name for name in options.extras if name in NEEDS_A_WORKSPACE]:
            yield f"--with {','.join(lacking)} is for `goodtake export`. A dataset lacks what it needs."
        if len(used) > 1 or options.rename or options.edits_joints:
            yield from source_problems([each.sample for each in used], options, WORDS)
        if len(used) > 1:
            yield from shape_problems({each.sample.name: self._edited_sample(each) for each in used}, WORDS)

    def labeller(self) -> "DatasetLabeller | None":
        """Return a new labeller for the labels of `--with`. It knows episodes by their numbers."""
        if not (labels := tuple(name for name in self.options.reshaping.extras if EXTRAS[name].adder)):
            return None
        from goodtake.datasets.extras.dataset_labels import DatasetLabeller

        reports = (
            replace(report, index=each.first_number + report.index)
            for each in self.sources
            for report in (each.checked.episodes if each.checked else ())
        )
        return DatasetLabeller(labels, self.options.steps, reports)

    def edited(
        self, job: ConversionJob, episode: Episode, labeller: "DatasetLabeller | None"
    ) -> ReshapedEpisode:
        return self.editor.edited(job, episode, partial(labeller.labelled, job.number) if labeller else None)

    def notes(self, tasks: Mapping[int, str]) -> Iterator[str]:
        """Say what was wrong with each source or was assumed, given the written episodes' tasks by number."""
        yield from numbering_notes(self.sources)
        for each in self.sources:
            numbers = (each.first_number + index for index in each.wanted)
            notes = list(_notes_on(each.dataset, {key: tasks[key] for key in numbers if key in tasks}))
            if self.options.reshaping.units and each.wanted:
                notes += each.sample.units_notes(self.options.reshaping)
            yield from (f"{each.dataset.path}: {note}" if len(self.sources) > 1 else note for note in notes)

    def _edited_sample(self, source: ConversionSource) -> list[Episode]:
        plan = source.plan_of(source.wanted[0], self.options.reshaping)
        plan, edited = replace(plan, repairs=Repairs(fps=plan.repairs.fps)), []
        for episode in source.sample.episodes:
            with suppress(GoodtakeError):  # It is reported when its turn comes.
                edited.append(reshaped(episode, self.options.reshaping, plan).episode)
        return edited


def _notes_on(dataset: DatasetReader, tasks: Mapping[int, str]) -> Iterator[str]:
    yield from (irregularity.message for irregularity in dataset.irregularities)
    if nested := sorted(info.parents[1].name for info in dataset.path.glob("[!.]*/meta/info.json")):
        yield f"These are datasets of their own, to be converted separately: {some_of(nested)}."
    if blank := [index for index, task in tasks.items() if not task.strip()]:
        called = f"it is called {dataset.default_task!r}"
        yield f"No task is stored for episode {some_of(blank)}, so {called}. Set it with --task."
    elif tasks and dataset.options.task and dataset.options.task not in tasks.values():
        yield "The dataset has tasks of its own, so --task is not used."
