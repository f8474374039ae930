"""Writes one or more datasets as a new one, skipping damaged episodes and giving the reason for each."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from goodtake.base.atomic_writes import require_vacant, staged_folder
from goodtake.base.errors import DamagedError, GoodtakeError, RefusedError
from goodtake.base.progress import Progress, no_progress
from goodtake.datasets.conversion import Conversion, ConversionOptions
from goodtake.datasets.conversion_sources import ConversionSource
from goodtake.datasets.formats.reader import TRUNCATED
from goodtake.datasets.formats.registry import create_writer
from goodtake.datasets.formats.writer import MismatchedEpisodeError
from goodtake.datasets.prefetch import prefetch_episodes
from goodtake.datasets.reshaping.changes import ChangeTally
from goodtake.datasets.reshaping.options import Reshaping

CHANGES_FILE = "goodtake_changes.json"
"""The record of the edits, and of each episode's origin and repairs, at the top of a reshaped dataset."""
FORMAT_VERSION = 1
ATYPICAL = "Its cameras, joints or rate differ from those of most episodes."


@dataclass(frozen=True)
class SkippedEpisode:
    """An episode that was not converted, by its index in the source, and why."""

    index: int
    """With several sources, its number among the episodes of them all."""
    reason: str


@dataclass(frozen=True)
class ConversionResult:
    """How much a conversion wrote, and what it skipped, repaired, assumed or could not keep."""

    episodes: int
    frames: int
    skipped: tuple[SkippedEpisode, ...]
    notes: tuple[str, ...]
    """Sentences on what was wrong with the source, what was assumed, and what the target cannot hold."""
    changes: list[dict[str, Any]] | None = None
    """With `--repair`, the repairs of each written episode that has any."""
    has_damage: bool = field(default=False, compare=False)
    """True if an episode was skipped that nobody asked to leave out, or a recording was cut short."""

    def as_json(self) -> dict[str, Any]:
        """Return what `goodtake convert --json` prints."""
        return {
            "episodes": self.episodes,
            "frames": self.frames,
            "skipped": [asdict(skip) for skip in self.skipped],
            "notes": list(self.notes),
            **({} if self.changes is None else {"changes": self.changes}),
        }


def convert_sources(
    sources: Sequence[ConversionSource],
    destination: Path,
    options: ConversionOptions,
    progress: Progress = no_progress,
) -> ConversionResult:
    """Edit the sources' episodes, and write them as one dataset. It appears whole or not at all."""
    for source in sources:
        require_outside_source(source.dataset.path, destination)
    require_vacant(destination)
    conversion = Conversion(sources, options, progress)
    if problems := list(conversion.problems()):
        raise RefusedError("\n  ".join(problems))
    try:
        return _write(conversion, destination, progress, atypical=None)
    except _AtypicalFirstEpisodeError as error:
        return _write(conversion, destination, progress, atypical=error.args[0])


class _AtypicalFirstEpisodeError(Exception):
    """Most episodes do not fit the cameras, joints or rate of the first, so the conversion starts again.

    Its argument lists the numbers that were written, which the second attempt leaves out.
    """


def _write(
    conversion: Conversion, destination: Path, progress: Progress, atypical: list[int] | None
) -> ConversionResult:
    options, unwanted, labeller = conversion.options, conversion.left_out(), conversion.labeller()
    skipped, tasks, mismatched = unwanted | dict.fromkeys(atypical or (), ATYPICAL), dict[int, str](), 0
    jobs = [job for job in conversion.jobs() if job.number not in skipped]
    total, paths = len(jobs) + len(skipped), [each.dataset.path for each in conversion.sources]
    records, tally, edit_notes = list[dict[str, Any]](), ChangeTally(), dict[str, None]()
    with (
        staged_folder(destination) as folder,
        create_writer(options.to, folder, conversion.conventions(), jpeg=options.jpeg) as writer,
        closing(prefetch_episodes(writer, jobs, conversion.editor, paths, options.ray)) as prefetched_jobs,
    ):
        for job, prefetched in prefetched_jobs:
            progress("Converting", len(tasks) + len(skipped), total)
            try:
                prefetched.require_readable()
                episode = conversion.editor.read(job)
                try:
                    edited = conversion.edited(job, episode, labeller)
                except RefusedError as error:
                    which = f"Episode {job.index} of {paths[job.source]}"
                    raise RefusedError(f"{which} cannot be converted. {error}") from error
                writer.add(edited.episode, job.split, prefetched.videos)
            except DamagedError as error:
                skipped[job.number] = str(error)
                mismatched += isinstance(error, MismatchedEpisodeError)
                continue
            kept = {"kept_rows": [edited.kept_rows.start, edited.kept_rows.stop]}
            records.append(conversion.place_of(job, len(tasks)) | kept | edited.repairs_json())
            tasks[job.number] = episode.task
            tally.add(str(job.number), edited.changes, edited.not_repaired)
            edit_notes |= {edited.note: None} if edited.note else {}
        progress("Converting", total, total)
        skips = tuple(SkippedEpisode(number, skipped[number]) for number in sorted(skipped))
        if atypical is None and mismatched > len(tasks):
            raise _AtypicalFirstEpisodeError(list(tasks))
        if not tasks:
            raise GoodtakeError(nothing_left(conversion, skips))
        written = writer.finish()
        notes = [*conversion.notes(tasks), *edit_notes, *written.notes]
        notes += labeller.finish(folder, tasks) if labeller else []
        if _is_reshaped(conversion):
            _write_record(folder, options.reshaping, records)
    changes = None
    if options.reshaping.repair:
        changes = [each for each in records if each["changes"] or each["not_repaired"]]
        notes += [*tally.sentences(), *[f"{CHANGES_FILE} lists each change."] * bool(changes)]
    has_damage = len(skipped) > len(unwanted) or any(
        odd.kind == TRUNCATED for each in conversion.sources for odd in each.dataset.irregularities
    )
    return ConversionResult(written.episodes, written.frames, skips, tuple(notes), changes, has_damage)


def nothing_left(conversion: Conversion, skips: Sequence[SkippedEpisode]) -> str:
    """Say that no episode is left to write, and why."""
    datasets = [each.dataset for each in conversion.sources]
    reasons = [f"episode {skip.index}: {skip.reason}" for skip in skips[:5]]
    reasons += [each.message for dataset in datasets for each in dataset.irregularities if each.damage]
    paths = " or ".join(str(dataset.path) for dataset in datasets)
    return "\n  ".join([f"No episode of {paths} is left to convert, so nothing was written.", *reasons])


def require_outside_source(source: Path, destination: Path) -> None:
    """Refuse a destination inside the source dataset, which must never be changed."""
    if destination.resolve().is_relative_to(source.resolve()):
        raise RefusedError(
            f"{destination} is inside {source}, which is only ever read. Choose another place."
        )


def _is_reshaped(conversion: Conversion) -> bool:
    """True if episodes were picked, merged or edited. Adding columns alone changes nothing that was there."""
    first, *others = conversion.sources
    edits = conversion.options.reshaping.model_copy(update={"extras": ()})
    return bool(others or edits.as_flags()) or len(first.indices) < len(first.dataset.indices)


def _write_record(folder: Path, options: Reshaping, episodes: list[dict[str, Any]]) -> None:
    edits = options.model_dump(mode="json", exclude_defaults=True)
    content = {"format_version": FORMAT_VERSION, "edits": edits, "episodes": episodes}
    (folder / CHANGES_FILE).write_text(json.dumps(content, indent=1), encoding="utf-8")
