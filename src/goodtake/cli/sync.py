"""The command `goodtake sync`, which uploads a rig's episodes to the shared store."""

from dataclasses import asdict
from pathlib import Path

import click

from goodtake.base.plurals import counted
from goodtake.cli.console import json_option, progress_on_stderr, report, workspace_option


@click.command()
@click.option(
    "--free", is_flag=True, help="Delete each local copy, once the store's has been read back intact."
)
@workspace_option
@json_option
@click.pass_context
def command(ctx: click.Context, free: bool, workspace_path: Path, as_json: bool) -> None:
    """Enter takes made offline, and upload episodes to the shared store. Exits with 1 if one is damaged."""
    from goodtake.admin.syncing import sync_workspace
    from goodtake.catalog.workspace import Workspace

    with Workspace(workspace_path) as workspace, progress_on_stderr() as progress:
        done = sync_workspace(workspace, free=free, progress=progress)
    summary = (
        f"Entered {counted(done.entered, 'take')} made offline, "
        f"uploaded {counted(done.uploaded, 'episode')} and freed {done.freed}."
    )
    report(as_json, asdict(done), "\n".join([*done.problems, summary]))
    if done.problems:
        ctx.exit(1)
