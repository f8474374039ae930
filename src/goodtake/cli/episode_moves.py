"""`goodtake episodes move`: gives an episode the cell that it really shows."""

from dataclasses import asdict
from pathlib import Path

import click

from goodtake.cli.console import json_option, report, workspace_option
from goodtake.cli.episode_labels import by_option


@click.command()
@click.argument("episode_id", metavar="ID")
@by_option
@click.option(
    "--cell",
    "pairs",
    multiple=True,
    required=True,
    metavar="AXIS=VALUE",
    help="A value that it really shows. Repeat for more; the other axes stay as they are.",
)
@click.option("--why", default="", metavar="TEXT", help="A note for its history.")
@workspace_option
@json_option
def move(
    episode_id: str, by: str, pairs: tuple[str, ...], why: str, workspace_path: Path, as_json: bool
) -> None:
    """Move an episode to the cell that it really shows.

    Coverage, search, its instruction and later deliveries follow. The move is logged, and the recording
    never changes. To undo a move, move the episode back.
    """
    from goodtake.catalog.workspace import Workspace
    from goodtake.review.moving import move_episode
    from goodtake.review.search import parse_cell

    with Workspace(workspace_path) as workspace:
        moved = move_episode(workspace, episode_id, by, parse_cell(pairs), why)
    report(as_json, asdict(moved), moved.message)
