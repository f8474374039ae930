"""The command `goodtake init`, which creates a workspace."""

import shlex
from pathlib import Path

import click

from goodtake.base.plurals import counted
from goodtake.cli.console import json_option, report, workspace_option


@click.command()
@click.argument("folder", type=click.Path(path_type=Path, file_okay=False), required=False)
@click.option(
    "--solo",
    metavar="NAME",
    help="For a lab of one: add NAME as its lead, who may review their own takes. Datasheets say so.",
)
@workspace_option
@json_option
def command(folder: Path | None, solo: str | None, workspace_path: Path, as_json: bool) -> None:
    """Create a workspace in FOLDER, or in this one. One that is already there keeps all that it has."""
    from goodtake.campaigns.next_step import setup_step
    from goodtake.catalog.episodes import episode_ids
    from goodtake.catalog.workspace import Workspace, is_workspace
    from goodtake.operators.solo import set_up_solo

    root = folder or workspace_path
    existed = is_workspace(root)
    with Workspace.create(root) as workspace:
        lead = None if solo is None else set_up_solo(workspace, solo)
        with workspace.reading() as tx:
            episodes = len(episode_ids(tx))
        step = setup_step(workspace)
    lines = [
        f"{workspace.root} is already a workspace, with {counted(episodes, 'episode')}."
        if existed
        else f"Created a workspace in {workspace.root}."
    ]
    if lead:
        lines.append(f"{lead.name} is its lead, and may review their own takes. Every datasheet will say so.")
    if step:
        if workspace.root != Path.cwd():
            lines.append(f"Go there: cd {shlex.quote(str(root))}")
        lines += [str(step), "Or run `goodtake`, which takes the same steps as screens."]
    result = {"workspace": workspace.root, "episodes": episodes, "next": step and step.command}
    report(as_json, result, "\n".join(lines))
