"""`goodtake demo`: runs the whole job on the simulated rig, on the terminal UI or unattended."""

from pathlib import Path

import click

from goodtake.base.workers.forking import share_cores_with_workers
from goodtake.cli.console import has_terminal, json_option, progress_on_stderr, report


@click.command()
@click.option("--headless", is_flag=True, help="Do it all unattended. Reviews are simulated, and marked so.")
@click.option(
    "--episodes", type=click.IntRange(1), default=20, show_default=True, help="How many takes to record."
)
@click.option(
    "--workspace",
    "workspace_path",
    type=click.Path(path_type=Path, file_okay=False),
    envvar="GOODTAKE_WORKSPACE",
    default="goodtake-demo",
    metavar="DIR",
    help="Created if it is new. Default: $GOODTAKE_WORKSPACE, else ./goodtake-demo.",
)
@json_option
def command(headless: bool, episodes: int, workspace_path: Path, as_json: bool) -> None:
    """Record, judge, review and deliver on the simulated rig. Without a terminal it runs headless."""
    is_unattended = headless or as_json or not has_terminal()
    if is_unattended:
        share_cores_with_workers()
    from goodtake.catalog.workspace import Workspace
    from goodtake.demo.unattended import run_demo

    with Workspace.create(workspace_path) as workspace:
        if not is_unattended:
            from goodtake.tui.launch import open_demo

            open_demo(workspace, episodes)
            return
        with progress_on_stderr() as progress:
            result = run_demo(workspace, episodes, progress)
    forecast = result.forecast
    figures = {
        "campaign": forecast.campaign.name,
        "recorded": forecast.recorded,
        "accepted": forecast.accepted,
        "rejected": forecast.rejected,
        "reviewed": result.reviewed,
        "delivery": result.delivery,
    }
    text = (
        "Recorded {recorded} simulated takes of '{campaign}': {accepted} accepted, {rejected} rejected. "
        "A simulated lead reviewed {reviewed}.\n"
    ).format(**figures)
    ending = (
        f"The delivery is in {result.delivery}"
        if result.delivery
        else "Nothing to deliver: record more takes."
    )
    report(as_json, figures, text + ending)
