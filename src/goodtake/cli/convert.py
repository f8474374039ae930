"""The command `goodtake convert`, which reshapes, merges and converts datasets."""

from pathlib import Path
from typing import Any

import click

from goodtake.base.plurals import counted
from goodtake.cli.console import (
    DATASET_LOCATION,
    json_option,
    progress_on_stderr,
    ray_option,
    report,
    topics_option,
)
from goodtake.cli.reshaping_options import report_dry_run, reshaping_options
from goodtake.datasets.formats.table import DEFAULT_FORMAT, FORMATS, WRITABLE_FORMATS


@click.command()
@click.argument("paths", metavar="SRC...", nargs=-1, required=True, type=DATASET_LOCATION)
@click.argument("destination", metavar="DST", type=click.Path(path_type=Path))
@click.option(
    "--to",
    type=click.Choice(WRITABLE_FORMATS, case_sensitive=False),
    default=DEFAULT_FORMAT,
    show_default=True,
)
@click.option("--only-passed", is_flag=True, help="Run gates 1 and 2, and keep only the episodes that pass.")
@click.option(
    "--marks",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE",
    help="Apply these marks from `goodtake view`. Default: SRC.marks.json, if there is one.",
)
@click.option("--ignore-marks", is_flag=True, help="Convert the dataset as it is, without its marks.")
@click.option(
    "--episodes",
    multiple=True,
    metavar="0-9,12",
    help="Only these. The numbers run on through several sources; or give it once for each source.",
)
@click.option("--lower-fps", type=float, metavar="HZ", help="A lower rate. The video is then encoded again.")
@reshaping_options
@click.option(
    "--step",
    "steps",
    multiple=True,
    metavar="TEXT",
    help="With --with subtasks: one step of the task, to name a subtask. Repeat it, in order.",
)
@click.option("--fps", type=float, help="The rate, where the source stores none.")
@click.option("--task", help="The task's text, where the source stores none.")
@click.option("--jpeg", is_flag=True, help="For aloha-hdf5: store pictures as JPEG rather than raw.")
@click.option("--swap-red-blue", is_flag=True, help="For an HDF5 source whose colours come out swapped.")
@click.option(
    "--config",
    type=click.Path(path_type=Path, dir_okay=False, exists=True),
    metavar="FILE",
    help="The settings file of `check`: its limits, and under [joints] what the columns are.",
)
@topics_option
@ray_option
@json_option
@click.pass_context
def command(
    ctx: click.Context,
    /,
    paths: tuple[str, ...],
    destination: Path,
    to: str,
    only_passed: bool,
    marks: Path | None,
    ignore_marks: bool,
    episodes: tuple[str, ...],
    dry_run: bool,
    steps: tuple[str, ...],
    fps: float | None,
    task: str | None,
    jpeg: bool,
    swap_red_blue: bool,
    config: Path | None,
    topics: Path | None,
    ray: str | None,
    as_json: bool,
    **edits: Any,
) -> None:
    """Write the datasets SRC to the new folder DST as one, in any format and with any edits.

    Each source is a path or a Hub id (ORG/NAME), and its format is detected. Exits with 1 if an episode was
    too damaged to convert whole. The others are still written.
    """
    from goodtake.datasets.conversion import ConversionOptions
    from goodtake.datasets.conversion_dry_run import dry_run_conversion
    from goodtake.datasets.conversion_sources import open_sources
    from goodtake.datasets.convert import convert_sources
    from goodtake.datasets.formats.reader import ReadOptions
    from goodtake.datasets.reshaping.options import checked_reshaping

    if marks and ignore_marks:
        raise click.UsageError("Give --marks or --ignore-marks, not both.")
    if jpeg and not FORMATS[to].can_store_jpeg:
        raise click.UsageError("--jpeg goes with --to aloha-hdf5.")
    if steps and "subtasks" not in edits["extras"]:
        raise click.UsageError("--step goes with --with subtasks.")
    if not all(step.strip() for step in steps):
        raise click.UsageError("A --step is blank. Give it some words.")
    options = ConversionOptions(to, checked_reshaping(**edits), steps, only_passed, jpeg, config, ray)
    paths = tuple(str(Path(path).absolute()) if ray and Path(path).exists() else path for path in paths)
    sources = open_sources(
        paths, ReadOptions(fps, task, swap_red_blue, topics), episodes, marks, ignore_marks
    )
    if dry_run:
        with progress_on_stderr() as progress:
            forecast = dry_run_conversion(sources, destination, options, progress)
        ctx.exit(report_dry_run(forecast, destination, as_json))
    with progress_on_stderr() as progress:
        result = convert_sources(sources, destination, options, progress)
    total = sum(len(each.dataset.indices) for each in sources)
    count = f"{result.episodes} of {counted(total, 'episode')}"
    formats = " and ".join(dict.fromkeys(each.dataset.format for each in sources))
    lines = [
        *(f"Note: {note}" for note in result.notes),
        *(f"Skipped episode {skip.index}: {skip.reason}" for skip in result.skipped),
        f"Wrote {count} ({result.frames:,} frames) to {destination} as {to}, from {formats}.",
    ]
    report(as_json, result.as_json(), "\n".join(lines))
    if result.has_damage:
        ctx.exit(1)
