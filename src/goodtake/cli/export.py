"""The command `goodtake export`, which delivers the accepted episodes of campaigns as a dataset."""

import shlex
from collections import defaultdict
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from goodtake.base.errors import RefusedError
from goodtake.base.plurals import counted
from goodtake.cli.console import json_option, progress_on_stderr, report, workspace_option
from goodtake.cli.reshaping_options import report_dry_run, reshaping_options
from goodtake.cli.share import share
from goodtake.datasets.formats.table import DEFAULT_FORMAT, WRITABLE_FORMATS


def _cells(_ctx: click.Context, _param: click.Parameter, given: tuple[str, ...]) -> dict[str, list[str]]:
    cells = defaultdict(list)
    for text in given:
        axis, _, value = (part.strip() for part in text.partition("="))
        if not axis or not value:
            raise click.BadParameter(f"{text!r} is not AXIS=VALUE, such as object=cube.")
        cells[axis.lower()].append(value)
    return cells


def _ratio(_ctx: click.Context, _param: click.Parameter, text: str | None) -> float | None:
    from goodtake.delivery.order import parse_mix

    try:
        return None if text is None else parse_mix(text)
    except RefusedError as error:
        raise click.BadParameter(str(error)) from error


@click.command()
@click.argument("campaigns", metavar="NAME...", nargs=-1, required=True)
@click.argument("destination", metavar="DST", type=click.Path(path_type=Path))
@click.option(
    "--to", "format", type=click.Choice(WRITABLE_FORMATS), default=DEFAULT_FORMAT, show_default=True
)
@click.option("--customer", metavar="NAME", help="Default: the customer in the campaign file.")
@click.option("--top-up", is_flag=True, help="Only what this customer has not had yet.")
@click.option(
    "--cell",
    "cells",
    multiple=True,
    callback=_cells,
    metavar="AXIS=VALUE",
    help="Only scenes with this value. Repeatable.",
)
@click.option(
    "--episodes",
    multiple=True,
    metavar="0-9,12",
    help="Only these: an import's own numbers, takes counted from 0 in the order recorded, or ids.",
)
@click.option(
    "--min-score", type=click.FloatRange(0, 1), help="Only episodes with at least this gate 2 score."
)
@click.option(
    "--trim-idle/--no-trim-idle", is_flag=True, help="Cut the still starts and ends that gate 1 found."
)
@click.option(
    "--fps", "--lower-fps", type=click.IntRange(min=1), help="A lower rate. The video is then encoded again."
)
@reshaping_options
@click.option(
    "--validation",
    "validation_share",
    type=share,
    default="0",
    help="Share to set apart for validation, as in 10%.",
)
@click.option(
    "--mix",
    "simulated_per_real",
    callback=_ratio,
    metavar="1:3",
    help="Mix simulated episodes into real ones at this ratio. 1:3 to 1:5 is usual.",
)
@click.option("--afresh", is_flag=True, help="Ignore the format and edits of this customer's last delivery.")
@click.option("--as-before", is_flag=True, help="Use that format and those edits, whatever they were.")
@click.option("--licence", "--license", metavar="TEXT", help="For the datasheet, such as CC-BY-4.0.")
@workspace_option
@json_option
@click.pass_context
def command(
    ctx: click.Context,
    /,
    destination: Path,
    workspace_path: Path,
    dry_run: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Export the accepted episodes of one or more campaigns as a dataset in a new folder, with a manifest and
    a datasheet.

    It refuses while any episode is pending: not yet accepted or rejected by the three quality gates
    (heuristic checks, classifier and human spot check).

    Once a customer's delivery has been reshaped, their next gets the same format and edits, unless an option
    says otherwise.
    """
    from goodtake.catalog.workspace import Workspace
    from goodtake.delivery.datasheet_pages import PAGE
    from goodtake.delivery.delivering import deliver
    from goodtake.delivery.dry_run import dry_run_delivery
    from goodtake.delivery.order import DeliveryOrder

    if options["afresh"] and options["as_before"]:
        raise click.UsageError("Give --afresh or --as-before, not both.")
    given = {key for key in options if ctx.get_parameter_source(key) is not ParameterSource.DEFAULT}
    order = DeliveryOrder(**{key: options[key] for key in given})
    if dry_run:
        with Workspace(workspace_path) as workspace, progress_on_stderr() as progress:
            forecast = dry_run_delivery(workspace, order, destination, progress)
        ctx.exit(report_dry_run(forecast, destination, as_json))
    with Workspace(workspace_path) as workspace, progress_on_stderr() as progress:
        delivered = deliver(workspace, order, destination, progress)
    simulated = f" ({delivered.simulated} simulated)" if delivered.simulated else ""
    episodes = counted(delivered.episodes, "episode")
    totals = f"{episodes}{simulated}, {delivered.frames:,} frames"
    lines = [f"Delivery {delivered.version}: {totals}."]
    lines += (
        f"  {split}: {kept.episodes} in {destination / kept.path}" for split, kept in delivered.splits.items()
    )
    lines += [*delivered.notes, f"Datasheet: {destination / PAGE}"]
    lines.append(f"Recheck it at any time: goodtake verify {shlex.quote(str(destination))}")
    report(as_json, delivered.as_json(), "\n".join(lines))
