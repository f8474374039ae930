"""`goodtake rig problems` and `rig close-problem`: what operators have reported from their rigs."""

from pathlib import Path

import click

from goodtake.cli.console import json_option, report, workspace_option


@click.command()
@click.argument("name", required=False)
@click.option("--all", "with_closed", is_flag=True, help="Show the closed ones too.")
@workspace_option
@json_option
def problems(name: str | None, with_closed: bool, workspace_path: Path, as_json: bool) -> None:
    """List the problems that operators have reported.

    With NAME, only those of that rig.
    """
    from goodtake.campaigns.problem_reports import enter_problems, list_problems
    from goodtake.catalog.workspace import Workspace

    with Workspace(workspace_path) as workspace:
        enter_problems(workspace)
        with workspace.reading() as tx:
            logged = list_problems(tx)
    found = [
        each for each in logged if name in (None, each.report.rig) and (with_closed or not each.closed_by)
    ]
    lines = []
    for each in found:
        take = f" The last take was {each.report.episode_id[:8]}." if each.report.episode_id else ""
        lines += [each.sentence, f"  While recording '{each.report.campaign}'.{take}"]
        if each.closed_by:
            lines.append(f"  Closed by {each.closed_by}. {each.closing_note}".rstrip())
    if any(not each.closed_by for each in found):
        lines.append("Once one is mended: goodtake rig close-problem NUMBER --by LEAD")
    nothing = (
        f"No problem {'has been reported' if with_closed else 'is open'}{f' on {name}' if name else ''}."
    )
    report(as_json, {"problems": [each.as_json() for each in found]}, "\n".join(lines) or nothing)


@click.command("close-problem")
@click.argument("number", type=int)
@click.option("--by", "lead", required=True, metavar="LEAD", help="The lead who has dealt with it.")
@click.option("--note", default="", help="What was done. It is logged.")
@workspace_option
@json_option
def close(number: int, lead: str, note: str, workspace_path: Path, as_json: bool) -> None:
    """Close a reported problem, once it is mended."""
    from goodtake.campaigns.problem_reports import close_problem
    from goodtake.catalog.workspace import Workspace

    with Workspace(workspace_path) as workspace:
        close_problem(workspace, number, lead, note)
    report(as_json, {"number": number}, f"Problem {number} is closed.")
