"""The command `goodtake import`, which copies a dataset into a campaign."""

import shlex
from pathlib import Path

import click

from goodtake.base.plurals import counted
from goodtake.cli.console import (
    DATASET_LOCATION,
    json_option,
    progress_on_stderr,
    report,
    topics_option,
    workspace_option,
)


@click.command()
@click.argument("path", type=DATASET_LOCATION)
@click.option("--campaign", required=True, metavar="NAME", help="The campaign. It is created if it is new.")
@click.option(
    "--fps", type=click.FloatRange(0, min_open=True), help="The rate, for a format that stores none."
)
@click.option("--task", help="The instruction, for a dataset that stores none.")
@click.option("--simulated", is_flag=True, help="Mark the episodes as simulated.")
@topics_option
@workspace_option
@json_option
@click.pass_context
def command(
    ctx: click.Context,
    path: str,
    campaign: str,
    fps: float | None,
    task: str | None,
    simulated: bool,
    topics: Path | None,
    workspace_path: Path,
    as_json: bool,
) -> None:
    """Copy the episodes of a dataset into a campaign. PATH may be a Hub id (ORG/NAME).

    Exits with 1 if some cannot be read.
    """
    from goodtake.campaigns.importing import import_dataset
    from goodtake.catalog.workspace import Workspace

    with Workspace(workspace_path) as workspace, progress_on_stderr() as progress:
        result = import_dataset(
            workspace,
            path,
            campaign,
            fps=fps,
            task=task,
            simulated=simulated,
            topics=topics,
            progress=progress,
        )
    figures = result.as_json()
    lines = [
        *figures["notes"],
        *(f"Skipped episode {index}: {reason}" for index, reason in result.skipped.items()),
    ]
    again = f"; {counted(result.already_there, 'was', 'were')} already there" if result.already_there else ""
    then = f" Next: goodtake qa run {shlex.quote(campaign)}" if result.episodes else ""
    lines.append(f"Imported {counted(result.episodes, 'episode')} into '{campaign}'{again}.{then}")
    report(as_json, figures, "\n".join(lines))
    if result.skipped or any(irregularity.damage for irregularity in result.irregularities):
        ctx.exit(1)
