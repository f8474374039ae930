"""The command `goodtake restore`, which makes a new workspace from a backup."""

from dataclasses import asdict
from pathlib import Path

import click

from goodtake.base.plurals import counted
from goodtake.cli.console import json_option, progress_on_stderr, report, workspace_option


@click.command()
@click.argument("backup", type=click.Path(path_type=Path))
@workspace_option
@json_option
@click.pass_context
def command(ctx: click.Context, backup: Path, workspace_path: Path, as_json: bool) -> None:
    """Make a new workspace, in the empty folder that --workspace names, from a BACKUP.

    Exits with 1 if anything in it is missing or damaged. That is named, and the rest is restored.
    """
    from goodtake.admin.restoring import restore

    if ctx.get_parameter_source("workspace_path") is click.ParameterSource.DEFAULT and any(Path().iterdir()):
        raise click.UsageError("This folder is not empty. Name a new one to restore into: --workspace DIR")
    with progress_on_stderr() as progress:
        done = restore(backup, workspace_path, progress)
    summary = f"Restored {counted(done.episodes, 'intact episode')} into {workspace_path}."
    if done.problems:
        summary += " The restore is incomplete: see above."
    report(as_json, asdict(done), "\n".join([*done.notes, *done.problems, summary]))
    if done.problems:
        ctx.exit(1)
