"""The command `goodtake backup`, which copies a workspace or updates an earlier copy."""

from dataclasses import asdict
from pathlib import Path

import click

from goodtake.base.plurals import counted
from goodtake.cli.console import json_option, progress_on_stderr, report, workspace_option


@click.command()
@click.argument("destination", type=click.Path(path_type=Path, file_okay=False))
@workspace_option
@json_option
@click.pass_context
def command(ctx: click.Context, destination: Path, workspace_path: Path, as_json: bool) -> None:
    """Copy the workspace to DESTINATION, a new folder or an earlier backup.

    Exits with 1 if an episode had to be left out. Damaged files in an earlier backup are copied again.
    """
    from goodtake.admin.backups import back_up
    from goodtake.catalog.workspace import Workspace

    with Workspace(workspace_path) as workspace, progress_on_stderr() as progress:
        done = back_up(workspace, destination, progress)
    report(
        as_json,
        asdict(done),
        "\n".join([*done.notes, *done.problems, f"{destination} holds {counted(done.episodes, 'episode')}."]),
    )
    if done.problems:
        ctx.exit(1)
