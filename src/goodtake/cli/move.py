"""The command `goodtake move`, which moves a workspace's catalogue from SQLite to PostgreSQL."""

from pathlib import Path

import click

from goodtake.base.plurals import counted
from goodtake.cli.console import json_option, progress_on_stderr, report, workspace_option


@click.command()
@click.argument("url")
@workspace_option
@json_option
def command(url: str, workspace_path: Path, as_json: bool) -> None:
    """Move the catalogue to the empty PostgreSQL database at URL, which is written into goodtake.toml.

    Keep its password in ~/.pgpass or $PGPASSWORD, not in the URL.
    """
    from goodtake.admin.moving import move_catalogue
    from goodtake.catalog.workspace import Workspace

    with Workspace(workspace_path) as workspace, progress_on_stderr() as progress:
        episodes = move_catalogue(workspace, url, progress)
    moved = counted(episodes, "episode")
    text = f"Moved the catalogue, with {moved}. Copy goodtake.toml into a folder on each rig."
    report(as_json, {"episodes": episodes}, text)
