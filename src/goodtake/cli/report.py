"""`goodtake report`: accepted takes, rejects by cause, hours and cost of a period."""

from datetime import datetime
from pathlib import Path

import click

from goodtake.base.atomic_writes import write_atomically
from goodtake.campaigns import report_files
from goodtake.campaigns.period_report import PeriodReport, period_report
from goodtake.catalog.workspace import Workspace
from goodtake.cli.console import json_option, report, table, workspace_option

_DAY = click.DateTime(["%Y-%m-%d"])
_FILE = click.Path(path_type=Path, dir_okay=False)


@click.command()
@click.option("--from", "--since", "first", type=_DAY, help="The first day. Default: the first take's.")
@click.option("--to", "--until", "last", type=_DAY, help="The last day, which is included. Default: today.")
@click.option("--campaign", metavar="NAME", help="Only this campaign.")
@click.option("--html", type=_FILE, help="Also write it as a page.")
@click.option("--csv", type=_FILE, help="Also write it for a spreadsheet.")
@workspace_option
@json_option
def command(
    first: datetime | None,
    last: datetime | None,
    campaign: str | None,
    html: Path | None,
    csv: Path | None,
    workspace_path: Path,
    as_json: bool,
) -> None:
    """Report a period's accepted takes, rejects by cause, hours and cost, by operator, rig and campaign."""
    with Workspace(workspace_path) as workspace:
        found = period_report(workspace, first and first.date(), last and last.date(), campaign)
    parts = _sections(found)
    for path, lay_out in ((html, report_files.report_html), (csv, report_files.report_csv)):
        if path is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, lay_out(found).encode())
            parts.append(f"Wrote {path}.")
    report(as_json, found.as_json(), "\n\n".join(parts))


def _sections(found: PeriodReport) -> list[str]:
    if not found.groups["campaign"]:
        return [f"{found.title}: no takes."]
    accepted, rejected, hours, cost, _ = report_files.figures(found.total)
    spent = "" if found.total.cost is None else f", for {cost} {found.currency}"
    sections = [
        f"{found.title}: {accepted} accepted, {rejected} rejected and {found.pending:,} pending, "
        f"in {hours} hours{spent}."
    ]
    for group, rows in found.groups.items():
        cells = [
            (row.name or report_files.NO_NAME, *report_files.figures(row), report_files.commonest_causes(row))
            for row in rows
        ]
        if not (group == "campaign" and found.campaign):
            headings = (group.capitalize(), *report_files.figure_headings(found), "Commonest causes")
            sections.append(table(headings, cells))
    if found.total.causes:
        sections.append(table(("Cause", "Rejected"), found.total.causes.items()))
    return sections + [report_files.UNKNOWN_COST] * (found.total.cost is None)
