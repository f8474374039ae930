"""The commands under `goodtake campaign`, which draft and create campaigns and show their progress."""

import shlex
from pathlib import Path

import click

from goodtake.campaigns import campaign as campaigns
from goodtake.campaigns import scheduling
from goodtake.campaigns.creating import create_from_file
from goodtake.campaigns.drafting import TEMPLATES, draft_campaign_file
from goodtake.campaigns.forecast import campaign_forecast
from goodtake.campaigns.next_step import next_step
from goodtake.campaigns.problem_reports import open_problems
from goodtake.catalog.campaigns import CampaignState, CellRow
from goodtake.catalog.operators import get_operator
from goodtake.catalog.workspace import Workspace
from goodtake.cli.campaign_changes import COMMANDS
from goodtake.cli.console import json_option, report, table, workspace_option

_FILE = click.Path(path_type=Path, dir_okay=False)


@click.group(commands=COMMANDS)
def command() -> None:
    """Plan a campaign and follow its progress."""


@command.command()
@click.argument("file", type=_FILE)
@click.option(
    "--template", type=click.Choice(TEMPLATES, case_sensitive=False), default="pick-place", show_default=True
)
@workspace_option
@json_option
def new(file: Path, template: str, workspace_path: Path, as_json: bool) -> None:
    """Draft a campaign FILE. The sim templates run unedited on the simulated rig."""
    draft_campaign_file(file, template)
    creating = shlex.join(["goodtake", "campaign", "create", str(file)])
    report(as_json, {"file": file, "next": creating}, f"Drafted {file}. Edit it, then run: {creating}")


@command.command()
@click.argument("file", type=_FILE)
@workspace_option
@json_option
def create(file: Path, workspace_path: Path, as_json: bool) -> None:
    """Plan the grid of a campaign FILE, and open the campaign for recording."""
    with Workspace(workspace_path) as workspace:
        created = create_from_file(workspace, file)
    spec, plan = created.spec, created.plan
    text = (
        f"Created '{created.name}' ({spec.task.level}): "
        f"{spec.target:,} demonstrations in {len(plan.quotas):,} "
        f"of the grid's {plan.full_size:,} cells, with {len(plan.held_out)} more held out for evaluation."
    )
    report(as_json, created.as_json(), "\n".join([text, *created.advice, str(created.step)]))


@command.command("list")
@click.option("--all", "with_archived", is_flag=True, help="Show the archived ones too.")
@workspace_option
@json_option
def list_campaigns(with_archived: bool, workspace_path: Path, as_json: bool) -> None:
    """Show the campaigns."""
    with Workspace(workspace_path) as workspace:
        with workspace.reading() as tx:
            states = {campaign.name: campaign.state for campaign in campaigns.list_campaigns(tx)}
        shown = [name for name in states if with_archived or states[name] is not CampaignState.ARCHIVED]
        forecasts = [campaign_forecast(workspace, name) for name in shown]
    rows = [
        (each.campaign.name, each.campaign.state, each.accepted, each.target or "", each.finish_sentence())
        for each in forecasts
    ]
    text = table(("Name", "State", "Accepted", "Target", "Outlook"), rows)
    if hidden := len(states) - len(shown):
        text += f"\n{hidden} archived, which --all shows."
    report(
        as_json,
        {"campaigns": list(states), "states": states},
        text if states else "No campaigns. Draft one with `goodtake campaign new`.",
    )


@command.command()
@click.argument("name")
@workspace_option
@json_option
def status(name: str, workspace_path: Path, as_json: bool) -> None:
    """Show coverage, reject rate, projected finish and cost."""
    with Workspace(workspace_path) as workspace:
        forecast, step = campaign_forecast(workspace, name), next_step(workspace, name)
        problems = open_problems(workspace, forecast.campaign.name)
    notices = [
        f"Cell {cell.number} ({_scene_text(cell)}) keeps failing. "
        "A lead can `campaign reopen` or `campaign retire` it."
        for cell in forecast.stalled
    ]
    if notice := forecast.reject_notice():
        notices.append(notice)
    notices += [f"{each.sentence} (a lead can `rig close-problem {each.number}`)" for each in problems]
    result = forecast.as_json()
    rows = [
        (
            "Takes",
            "{recorded} recorded: {accepted} accepted, {rejected} rejected, {pending} pending".format(
                **result
            ),
        ),
        ("Reject rate", forecast.reject_sentence()),
        ("Finish", forecast.finish_sentence()),
    ]
    if forecast.campaign.state is not CampaignState.OPEN:
        rows.insert(0, ("State", forecast.campaign.state))
    if forecast.coverage is not None:
        rows.append(("Cost", forecast.cost_sentence()))
        rows.append(("Coverage", f"{forecast.coverage:.0%}: {forecast.filled} of {forecast.target} accepted"))
    for axis, values in forecast.by_axis().items():
        rows.append(
            (f"  {axis}", ", ".join(f"{value} {done}/{planned}" for value, (done, planned) in values.items()))
        )
    text = "\n".join(
        [table(("Campaign", forecast.campaign.name), rows), *notices, *([str(step)] if step else [])]
    )
    report(as_json, {**result, "notices": notices, "next": step and step.command}, text)


@command.command()
@click.argument("name")
@workspace_option
@json_option
def cells(name: str, workspace_path: Path, as_json: bool) -> None:
    """List a campaign's cells and how far each is filled."""
    with Workspace(workspace_path) as workspace:
        found = campaign_forecast(workspace, name).cells
    keys = ("number", "values", "quota", "accepted", "pending", "failures")
    result = [
        {key: getattr(cell, key) for key in keys} | {"state": scheduling.state_of(cell)} for cell in found
    ]
    rows = [
        (
            cell.number,
            _scene_text(cell),
            f"{cell.accepted}/{cell.quota}",
            cell.pending,
            cell.failures,
            scheduling.state_of(cell),
        )
        for cell in found
    ]
    report(
        as_json, {"cells": result}, table(("Cell", "Scene", "Accepted", "Pending", "Failures", "State"), rows)
    )


def _cell_decision(name: str, summary: str, done: str) -> None:
    decide = {"reopen": scheduling.reopen_cell, "retire": scheduling.retire_cell}[name]

    @command.command(name, help=summary)
    @click.argument("campaign")
    @click.argument("cell", type=int)
    @click.option("--by", "lead", required=True, metavar="LEAD", help="The lead who decides it.")
    @click.option("--reason", required=True, help="Why. The reason is logged.")
    @workspace_option
    @json_option
    def run(campaign: str, cell: int, lead: str, reason: str, workspace_path: Path, as_json: bool) -> None:
        with Workspace(workspace_path) as workspace, workspace.writing() as tx:
            row = decide(tx, campaign, cell, get_operator(tx, lead), reason)
        report(as_json, {"cell": cell}, f"Cell {cell} ({_scene_text(row)}) {done}.")


_cell_decision("reopen", "Try a cell that kept failing again.", "is open again")
_cell_decision(
    "retire", "Give up on a cell, and move its takes to others.", "is retired, and the target stands"
)


@command.command()
@click.argument("name")
@click.argument("file", type=_FILE)
@click.option(
    "--paper",
    type=click.Choice(["a4", "a3", "a2", "letter"], case_sensitive=False),
    default="a4",
    show_default=True,
)
@click.option("--no-markers", is_flag=True, help="Only the marks, on fewer sheets. It calibrates no camera.")
@workspace_option
@json_option
def mat(name: str, file: Path, paper: str, no_markers: bool, workspace_path: Path, as_json: bool) -> None:
    """Write a placement mat at true scale to a PDF FILE. Its markers calibrate a camera to the table."""
    from goodtake.campaigns.placement_mat import write_mat

    with Workspace(workspace_path) as workspace, workspace.reading() as tx:
        sheets = write_mat(campaigns.get_campaign(tx, name), file, paper, markers=not no_markers)
    text = (
        f"Wrote {file}: {sheets} {paper.upper()} sheet{'s' * (sheets > 1)}. Print it at 100%, "
        "not fitted to the page."
    )
    if not no_markers:
        text += "\nTo have scenes checked, lay it on the table and run `goodtake rig calibrate --only table`."
    report(as_json, {"file": file, "sheets": sheets}, text)


@command.command("start-pose")
@click.argument("name")
@click.option(
    "--episode", "episode_id", metavar="ID", help="The take to go by. Default: the campaign's latest."
)
@workspace_option
@json_option
def start_pose(name: str, episode_id: str | None, workspace_path: Path, as_json: bool) -> None:
    """Print the pose in which a take began, as lines for the campaign's file.

    Record a practice take from the pose that you want, add these lines to the end of the file, and run
    `goodtake campaign amend`. Operators can then send the arms to that pose between takes.
    """
    from goodtake.campaigns.start_pose import first_pose_deg, start_pose_lines

    with Workspace(workspace_path) as workspace:
        take, pose_deg = first_pose_deg(workspace, name, episode_id)
    report(as_json, {"episode": take.id, "start_pose_deg": pose_deg}, start_pose_lines(take, pose_deg))


def _scene_text(cell: CellRow) -> str:
    return ", ".join(cell.values.values()) or "any scene"
