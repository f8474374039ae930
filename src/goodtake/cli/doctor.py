"""The command `goodtake doctor`, which checks a workspace for damage and repairs what it safely can."""

from pathlib import Path

import click

from goodtake.base.plurals import counted
from goodtake.cli.console import json_option, progress_on_stderr, report, workspace_option


@click.command()
@workspace_option
@json_option
@click.pass_context
def command(ctx: click.Context, workspace_path: Path, as_json: bool) -> None:
    """Check the catalogue against the files and their checksums, and repair what is safe to.

    Exits with 1 if anything is still damaged.
    """
    from goodtake.admin.doctor import examine
    from goodtake.catalog.workspace import Workspace

    with Workspace(workspace_path) as workspace, progress_on_stderr() as progress:
        found = examine(workspace, progress)
    lines = [
        *(f"Repaired: {what}" for what in found.repaired),
        *(f"Damaged: {what}" for _, what in found.damaged),
        *(f"Note: {what}" for what in found.notes),
    ]
    if found.elsewhere:
        lines.append(f"Not checked: {counted(found.elsewhere, 'episode')} still on other rigs.")
    ending = (
        "some are damaged. Unless a line above says otherwise, copy them back from a backup."
        if found.damaged
        else "all is well."
    )
    lines.append(f"Checked {counted(found.episodes, 'episode')}: {ending}")
    damaged = [{"id": episode_id, "message": message} for episode_id, message in found.damaged]
    result = {
        "episodes": found.episodes,
        "elsewhere": found.elsewhere,
        "repaired": found.repaired,
        "damaged": damaged,
        "notes": found.notes,
    }
    report(as_json, result, "\n".join(lines))
    if damaged:
        ctx.exit(1)
