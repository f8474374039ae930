"""`goodtake rig incidents` and `rig incident`: the log of holds and faults."""

from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from goodtake.cli.console import json_option, report, table, workspace_option
from goodtake.rigs.stop_reasons import StopCause

_NEW_FILE = click.Path(path_type=Path, dir_okay=False)
_CAUSES = [cause.value for cause in StopCause if cause is not StopCause.PLANNED]


@click.command()
@click.argument("name", required=False)
@click.option("--days", type=click.IntRange(1, 36_500), metavar="N", help="Only those of the last N days.")
@click.option(
    "--cause",
    type=click.Choice(_CAUSES, case_sensitive=False),
    metavar="CAUSE",
    help=f"Only those with this cause: {', '.join(_CAUSES)}.",
)
@click.option("--joint", metavar="NAME", help="Only those of this joint, such as left_joint_2.")
@click.option(
    "--last",
    type=click.IntRange(1),
    default=20,
    metavar="N",
    help="Print the last N (20). The counts by joint, and --json, cover all.",
)
@workspace_option
@json_option
def incidents(
    name: str | None,
    days: int | None,
    cause: str | None,
    joint: str | None,
    last: int,
    workspace_path: Path,
    as_json: bool,
) -> None:
    """List holds and faults, and count them by joint.

    With NAME, only those of that rig.
    """
    from goodtake.campaigns.problem_reports import open_problems
    from goodtake.catalog.workspace import Workspace
    from goodtake.shifts.incident_log import find_incidents, tally_by_joint

    since = datetime.now(UTC) - timedelta(days=days) if days else None
    with Workspace(workspace_path) as workspace:
        found = find_incidents(workspace, name, since=since, cause=cause, joint=joint)
        reported = sum(name in (None, each.report.rig) for each in open_problems(workspace))
    tallies = tally_by_joint(found)
    rows = [
        (
            each.number,
            f"{each.happened_at.astimezone():%Y-%m-%d %H:%M:%S}",
            each.rig,
            each.state,
            each.cause,
            each.joint or "-",
            (each.episode_id or "-")[:8],
        )
        for each in found[-last:]
    ]
    parts = [table(("#", "Time", "Rig", "State", "Cause", "Joint", "Take"), rows)]
    if tallies:
        counts = [
            (each.rig, each.joint, each.incidents, ", ".join(f"{n} {why}" for why, n in each.causes.items()))
            for each in tallies
        ]
        parts.append(table(("Rig", "Joint", "Incidents", "Causes"), counts))
    shown = f"These are the last {last} of {len(found)}. " if len(found) > last else ""
    parts.append(f"{shown}`goodtake rig incident NUMBER` shows what led up to one.")
    nothing = f"No {'such ' if since or cause or joint else ''}hold or fault has been logged."
    result = {"incidents": [*map(asdict, found)], "joints": [*map(asdict, tallies)]}
    text = "\n\n".join(parts) if found else nothing
    if reported:
        text += f"\nOpen problems that operators reported: {reported}. `goodtake rig problems` lists them."
    report(as_json, result, text)


@click.command()
@click.argument("number", type=click.IntRange(1, 2**31 - 1))
@click.option("--html", "html_path", type=_NEW_FILE, help="Write a page that plots every joint.")
@click.option("--csv", "csv_path", type=_NEW_FILE, help="Write every control tick, in SI units.")
@workspace_option
@json_option
def incident(
    number: int, html_path: Path | None, csv_path: Path | None, workspace_path: Path, as_json: bool
) -> None:
    """Show the five seconds before one hold or fault."""
    from goodtake.base.atomic_writes import write_atomically
    from goodtake.catalog.workspace import Workspace
    from goodtake.shifts import incident_report
    from goodtake.shifts.incident_log import load_incident

    with Workspace(workspace_path) as workspace:
        found = load_incident(workspace, number)
    header = found.header
    lines = [f"Incident {number} on {header.rig}: {incident_report.summary_of(header)}", header.reason, ""]
    if rows := incident_report.joint_table(found):
        lines += [f"{header.joint} before it:", table(incident_report.TABLE_HEADINGS, rows), ""]
    if html_path:
        write_atomically(html_path, incident_report.incident_page(number, found))
    if csv_path:
        write_atomically(csv_path, incident_report.incident_csv(found))
    written = [f"Wrote {path}." for path in (html_path, csv_path) if path]
    lines += written or ["--html FILE plots every joint, and --csv FILE gives every control tick."]
    facts = header.model_dump(exclude={"format_version", "id", "joint_names"})
    report(as_json, {"number": number, **facts, "ticks": len(found.time_s)}, "\n".join(lines))
