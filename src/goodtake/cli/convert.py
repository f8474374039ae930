"""The command `goodtake convert`, which writes a dataset in another format."""

from dataclasses import asdict
from pathlib import Path

import click

from goodtake.cli.console import json_option, progress_on_stderr, ray_option, report
from goodtake.cli.extras_option import extras_option
from goodtake.datasets.formats.table import DEFAULT_FORMAT, FORMATS, WRITABLE_FORMATS


@click.command()
@click.argument("source", metavar="SRC", type=click.Path(path_type=Path))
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
@extras_option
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
@ray_option
@json_option
@click.pass_context
def command(
    ctx: click.Context,
    source: Path,
    destination: Path,
    to: str,
    only_passed: bool,
    marks: Path | None,
    ignore_marks: bool,
    extras: tuple[str, ...],
    steps: tuple[str, ...],
    fps: float | None,
    task: str | None,
    jpeg: bool,
    swap_red_blue: bool,
    ray: str | None,
    as_json: bool,
) -> None:
    """Write the dataset SRC to the new folder DST in another format. The format of SRC is detected.

    Exits with 1 if an episode was too damaged to convert. The others are still written.
    """
    from goodtake.base.atomic_writes import require_vacant
    from goodtake.datasets.convert import convert, require_outside_source
    from goodtake.datasets.formats.registry import open_dataset
    from goodtake.datasets.marking import with_marks

    if marks and ignore_marks:
        raise click.UsageError("Give --marks or --ignore-marks, not both.")
    if jpeg and not FORMATS[to].can_store_jpeg:
        raise click.UsageError("--jpeg goes with --to aloha-hdf5.")
    if steps and "subtasks" not in extras:
        raise click.UsageError("--step goes with --with subtasks.")
    if not all(step.strip() for step in steps):
        raise click.UsageError("A --step is blank. Give it some words.")
    source = source.absolute() if ray else source
    dataset = open_dataset(source, fps=fps, task=task, swap_red_blue=swap_red_blue)
    require_outside_source(dataset.path, destination)
    require_vacant(destination)
    dataset, unwanted = (dataset, {}) if ignore_marks else with_marks(dataset, marks)
    with progress_on_stderr() as progress:
        checked = None
        if only_passed:
            from goodtake.datasets.checking import check_dataset
            from goodtake.datasets.cleaning import reasons_not_passed

            checked = check_dataset(dataset, progress=progress, ray=ray)
            unwanted = reasons_not_passed(checked) | unwanted
        result = convert(
            dataset,
            destination,
            to,
            jpeg=jpeg,
            leave_out=unwanted,
            extras=extras,
            steps=steps,
            checked=checked,
            progress=progress,
            ray=ray,
        )
    episodes = f"{result.episodes} of {len(dataset.indices)} episode{'s' * (len(dataset.indices) != 1)}"
    lines = [
        *(f"Note: {note}" for note in result.notes),
        *(f"Skipped episode {skip.index}: {skip.reason}" for skip in result.skipped),
        f"Wrote {episodes} ({result.frames:,} frames) to {destination} as {to}, from {dataset.format}.",
    ]
    report(as_json, asdict(result), "\n".join(lines))
    if any(skip.index not in unwanted for skip in result.skipped):
        ctx.exit(1)
