"""`goodtake rig monitor`: shows a rig's joints, buses and cameras, and moves nothing."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from goodtake.cli.console import has_terminal, json_option, printable, report, table, workspace_option

if TYPE_CHECKING:
    from goodtake.shifts.monitoring import RigReading

_ONCE_AFTER_S = 1.0
"""How long the rig runs before a single reading, so that its rates have been measured."""
_REFRESH_S = 0.25


@click.command()
@click.argument("name", required=False)
@click.option("--once", is_flag=True, help="Print one reading and end, as without a terminal or with --json.")
@workspace_option
@json_option
@click.pass_context
def monitor(ctx: click.Context, name: str | None, once: bool, workspace_path: Path, as_json: bool) -> None:
    """Show a rig's joints, torques, temperatures, buses and cameras, until Ctrl-C.

    It switches nothing on and moves nothing. Beside a recorder it shows the arms, and leaves the cameras
    alone. A single reading exits with 1 if an arm or a camera has a problem.
    """
    from goodtake.catalog.workspace import Workspace
    from goodtake.shifts.confirmations import warning_on_leaving
    from goodtake.shifts.monitoring import monitored
    from goodtake.shifts.workspace_rigs import find_rig, usual_rig

    with Workspace(workspace_path) as workspace:
        rig = find_rig(workspace.root, name or usual_rig(workspace.root))
        title = rig.info.name + " (simulated)" * (rig.info.simulated or rig.info.is_twin)
        is_live = has_terminal() and not (once or as_json)
        with monitored(workspace, rig) as read:
            reading = _show_live(title, read) if is_live else read(_ONCE_AFTER_S)
    if reading.recorder_pid is None and (warning := warning_on_leaving(rig.info.name, reading.arms)):
        click.echo(printable(warning), err=True)
    if is_live:
        return
    arms = reading.arms
    result = {
        "rig": rig.info.name,
        "state": arms.state,
        "recorder_pid": reading.recorder_pid,
        "rate_hz": round(arms.rate_hz, 1),
        "lost_replies": arms.lost_replies,
        "joints": [*map(asdict, reading.joints)],
        "cameras": [{**asdict(each), "fps": round(each.fps, 1)} for each in reading.cameras],
        "problems": reading.problems,
        "warnings": arms.warnings,
    }
    report(as_json, result, _text(title, reading))
    ctx.exit(1 if reading.problems else 0)


def _show_live(title: str, read: Callable[[float], "RigReading"]) -> "RigReading":
    """Redraw the readings until Ctrl-C, and return the last."""
    from rich.live import Live
    from rich.text import Text

    reading = read(_REFRESH_S)
    with suppress(KeyboardInterrupt), Live(auto_refresh=False) as display:
        while True:
            display.update(Text(printable(_text(f"{title}, until Ctrl-C", reading))), refresh=True)
            reading = read(_REFRESH_S)
    return reading


def _text(title: str, reading: "RigReading") -> str:
    from goodtake.collect.joint_readings import figure

    arms = reading.arms
    cameras = ", ".join(f"{each.name} {each.fps:.0f} fps" for each in reading.cameras) or "none"
    if reading.recorder_pid is not None:
        cameras = f"in use by the recorder (process {reading.recorder_pid}), whose screen shows them"
    rows = [
        (
            each.joint,
            figure(each.leader_deg, 1).rjust(8),
            figure(each.position_deg, 1).rjust(10),
            figure(each.torque_nm, 2).rjust(9),
            figure(each.temperature_c, 0).rjust(3),
        )
        for each in reading.joints
    ]
    return "\n".join(
        [
            f"{title}: the arms' state is {arms.state}.",
            f"Buses: read at {arms.rate_hz:.0f} Hz, {arms.lost_replies:,} replies lost.",
            f"Cameras: {cameras}.",
            *(f"FAIL {problem}" for problem in reading.problems),
            *(f"WARN {warning}" for warning in arms.warnings),
            table(("Joint", "Leader °", "Follower °", "Torque Nm", " °C"), rows),
        ]
    )
