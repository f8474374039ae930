"""Says what `convert` would write, and all that is in its way, without writing anything."""

from collections.abc import Sequence
from pathlib import Path

from goodtake.base.atomic_writes import require_vacant
from goodtake.base.errors import DamagedError, GoodtakeError, RefusedError
from goodtake.base.progress import Progress, no_progress
from goodtake.datasets.conversion import Conversion, ConversionOptions
from goodtake.datasets.conversion_sources import ConversionSource
from goodtake.datasets.convert import ATYPICAL, require_outside_source
from goodtake.datasets.formats.writer import MismatchedEpisodeError
from goodtake.datasets.reshaping.changes import ChangeTally
from goodtake.datasets.reshaping.dry_run import DryRun, Forecaster
from goodtake.datasets.reshaping.episode_numbers import as_ranges


def dry_run_conversion(
    sources: Sequence[ConversionSource],
    destination: Path,
    options: ConversionOptions,
    progress: Progress = no_progress,
) -> DryRun:
    """Edit every wanted episode's rows in memory. Video is decoded only if an option needs the gates."""
    problems = []
    try:
        for source in sources:
            require_outside_source(source.dataset.path, destination)
        require_vacant(destination)
    except GoodtakeError as error:
        problems.append(str(error))
    conversion = Conversion(sources, options, progress)
    of_sources = list(conversion.problems())
    report, written, mismatched = _forecast(conversion, of_sources, (), progress)
    if mismatched > len(written) and not of_sources:
        report, _, _ = _forecast(conversion, of_sources, written, progress)
    report.obstacles[:0] = problems
    return report


def _forecast(
    conversion: Conversion, problems: Sequence[str], atypical: Sequence[int], progress: Progress
) -> tuple[DryRun, list[int], int]:
    """Return the report, the numbers of the episodes in it, and how many others did not fit the first."""
    options, jobs, labeller = conversion.options, conversion.jobs(), conversion.labeller()
    forecaster, tally = Forecaster(options.to, options.reshaping, jpeg=options.jpeg), ChangeTally()
    tasks, notes, mismatched = dict[int, str](), list[str](), 0
    for problem in problems:
        forecaster.obstruct(problem)
    for done, job in enumerate(jobs, 1):
        progress("Reading", done, len(jobs))
        try:
            if job.number in atypical:
                raise DamagedError(ATYPICAL)
            episode = conversion.editor.read(job)
            edited = conversion.edited(job, episode, labeller)
            forecaster.add(edited.episode, edited, conversion.place_of(job, len(tasks)))
        except DamagedError as error:
            mismatched += (is_mismatch := isinstance(error, MismatchedEpisodeError))
            if not (is_mismatch and problems):  # How the sources differ has been said once for all.
                forecaster.obstruct(f"It would be skipped. {error}", str(job.number))
        except RefusedError as error:
            if not any(problem.endswith(str(error)) for problem in problems):
                forecaster.obstruct(error, str(job.number))
        else:
            tasks[job.number] = episode.task
            tally.add(str(job.number), edited.changes, edited.not_repaired)
            notes += [edited.note] if edited.note and edited.note not in notes else []
    if unwanted := conversion.left_out():
        notes.append(f"Marked to be left out, or not passed: episodes {as_ranges(unwanted)}.")
    if not jobs:
        forecaster.obstruct("No episode is left to convert.")
    notes += tally.sentences() if options.reshaping.repair else ()
    return forecaster.finish([*conversion.notes(tasks), *notes]), list(tasks), mismatched
