"""The `goodtake rig` commands, which set a rig up, check it and move it without recording."""

import sys
from dataclasses import asdict
from pathlib import Path

import click

from goodtake.cli.console import (
    json_option,
    progress_on_stderr,
    report,
    require_terminal,
    table,
    workspace_option,
)
from goodtake.cli.leader_option import leader_option
from goodtake.cli.rig_incidents import incident, incidents
from goodtake.cli.rig_monitor import monitor
from goodtake.cli.rig_problems import close, problems
from goodtake.cli.rig_replay import replay

_STEPS = ("zeros", "leaders", "latency", "views")


@click.group()
def command() -> None:
    """Set up, check and monitor a rig, move it without recording, and see what has stopped its arms."""


command.add_command(incidents)
command.add_command(incident)
command.add_command(problems)
command.add_command(close)
command.add_command(monitor)
command.add_command(replay)


def _root(workspace_path: Path) -> Path:
    from goodtake.catalog.workspace import Workspace

    with Workspace(workspace_path) as workspace:
        return workspace.root


def _next_step(path: Path) -> str:
    return f"Wrote {path}. Read it through and correct it, then run `goodtake rig calibrate {path.stem}`."


@command.command("list")
@workspace_option
@json_option
def list_rigs(workspace_path: Path, as_json: bool) -> None:
    """List the rigs that you can record on."""
    from goodtake.shifts.workspace_rigs import rig_names

    names = rig_names(_root(workspace_path))
    report(as_json, {"rigs": [{"name": name} for name in names]}, "\n".join(names))


@command.command()
@click.argument("name")
@click.option(
    "--template",
    "kind",
    required=True,
    type=click.Choice(["dk1", "openarm", "lerobot"], case_sensitive=False),
)
@click.option("--one-arm", is_flag=True, help="For a single DK1 or OpenArm, instead of a pair.")
@workspace_option
@json_option
def new(name: str, kind: str, one_arm: bool, workspace_path: Path, as_json: bool) -> None:
    """Write a commented rig file to fill in by hand."""
    from goodtake.rigs.rig_file import template
    from goodtake.shifts.workspace_rigs import new_rig_path, write_rig_file

    write_rig_file(path := new_rig_path(_root(workspace_path), name), template(kind, one_arm=one_arm))
    report(as_json, {"file": path}, _next_step(path))


@command.command()
@click.argument("name", required=False)
@workspace_option
@json_option
def discover(name: str | None, workspace_path: Path, as_json: bool) -> None:
    """List the arms, cameras and pedals that are plugged in.

    With NAME, draft a rig file of them. The devices are only identified: nothing is switched on.
    """
    from goodtake.base.errors import GoodtakeError
    from goodtake.rigs.cameras.drivers import list_cameras
    from goodtake.rigs.setup.discovery import HostSystem, find_devices
    from goodtake.rigs.setup.draft import draft
    from goodtake.shifts.workspace_rigs import new_rig_path, write_rig_file

    path = None if name is None else new_rig_path(_root(workspace_path), name)
    devices, cameras = find_devices(HostSystem()), list_cameras()
    rows = [(device.kind, device.address, device.note) for device in devices]
    rows += [
        (f"camera ({found.driver})", found.serial or str(found.path), f"{found.model}, {found.usb}")
        for found in cameras
    ]
    text = table(("Device", "Address", "Note"), rows) if rows else "No arms, cameras or pedals were found."
    if path is None:
        text += "\nTo draft a rig file of these, run `goodtake rig discover NAME`." if rows else ""
    elif (drafted := draft(devices, cameras)) is None:
        click.echo(text, err=True)
        raise GoodtakeError(
            "No DK1 or OpenArm answered, so no rig file was drafted. Check their power and cables, "
            f"or start from `goodtake rig new {name} --template dk1|openarm|lerobot`."
        )
    else:
        write_rig_file(path, drafted)
        text += f"\n{_next_step(path)}"
    report(
        as_json, {"devices": [*map(asdict, devices)], "cameras": [*map(asdict, cameras)], "file": path}, text
    )


class _Terminal:
    """Shows calibration's instructions on the terminal, and waits for Enter."""

    def say(self, text: str) -> None:
        click.echo(text, err=True)

    def ask(self, text: str) -> None:
        click.echo(f"{text} Press Enter when ready.", err=True)
        if not sys.stdin.readline():
            raise click.Abort


@command.command()
@click.argument("name", required=False)
@click.option(
    "--only",
    multiple=True,
    type=click.Choice([*_STEPS, "table"]),
    help="Do only this step. May be repeated. `table` is done only if it is named.",
)
@click.option(
    "--keep-motor-zeros",
    is_flag=True,
    help="Skip the poses and keep every motor's own zero. Only for arms just zeroed with their maker's tool.",
)
@workspace_option
@json_option
@click.pass_context
def calibrate(
    ctx: click.Context,
    name: str | None,
    only: tuple[str, ...],
    keep_motor_zeros: bool,
    workspace_path: Path,
    as_json: bool,
) -> None:
    """Zero the arms' encoders, measure the cameras' latency and save their views.

    You move the arms by hand. Only a DK1's grippers are ever driven, and powered leaders while they weigh
    themselves. It asks first.

    To have each scene checked before its take, print `goodtake campaign mat`, and run this with
    `--only table`. It finds the table in a fixed camera from the mat's markers.
    """
    from goodtake.shifts.workspace_rigs import calibrate_rig, calibration_folder, find_rig, usual_rig

    root = _root(workspace_path)
    rig = find_rig(root, name or usual_rig(root))
    with progress_on_stderr() as progress:
        done = calibrate_rig(rig, root, _Terminal(), only or _STEPS, keep_motor_zeros, progress)
    folder = calibration_folder(root, rig.info.name)
    latency_ms = {camera: latency.latency_ms for camera, latency in done.calibration.latencies.items()}
    plane = done.calibration.table and done.calibration.table.plane.model_dump()
    lines = [f"{camera} lags the arms by {value:.0f} ms." for camera, value in latency_ms.items()]
    if rig.cameras() and not done.calibration.table and "table" not in only:
        lines.append("To have scenes checked too, print `goodtake campaign mat`, and add `--only table`.")
    lines += [*done.problems, f"The calibration is in {folder}. Next: `goodtake rig check {rig.info.name}`."]
    report(
        as_json,
        {"calibration": folder, "latency_ms": latency_ms, "problems": done.problems, "table": plane},
        "\n".join(lines),
    )
    ctx.exit(1 if done.problems else 0)


@command.command()
@click.argument("name", required=False)
@workspace_option
@json_option
@click.pass_context
def check(ctx: click.Context, name: str | None, workspace_path: Path, as_json: bool) -> None:
    """Check a rig, and say how to fix what is wrong. Exits with 1 if it cannot record."""
    from goodtake.shifts.workspace_rigs import check_rig, find_rig, usual_rig

    root = _root(workspace_path)
    rig = find_rig(root, name or usual_rig(root))
    is_simulated = rig.info.simulated or rig.info.is_twin
    click.echo(f"Checking {rig.info.name}{' (simulated)' * is_simulated}...", err=True)
    results = check_rig(rig, root)
    ready = all(result.status != "fail" for result in results)
    marks = {"ok": "ok", "warn": "WARN", "fail": "FAIL"}
    text = table(
        ("", "Part", "Finding"), [(marks[result.status], result.subject, result) for result in results]
    )
    text += f"\n{rig.info.name} is {'ready' if ready else 'NOT ready'} to record."
    report(as_json, {"rig": rig.info.name, "ready": ready, "results": [*map(asdict, results)]}, text)
    ctx.exit(0 if ready else 1)


@command.command()
@click.argument("name", required=False)
@leader_option
@workspace_option
def teleop(name: str | None, leader: str | None, workspace_path: Path) -> None:
    """Move a rig's arms with its leaders, and record nothing.

    It needs no campaign or operator, and has a shift's preflight, confirmations, hold key and pedals.
    """
    from goodtake.catalog.workspace import Workspace
    from goodtake.shifts.workspace_rigs import find_rig, usual_rig

    with Workspace(workspace_path) as workspace:
        name = name or usual_rig(workspace.root)
        find_rig(workspace.root, name)  # So that a wrong name or file is refused before a screen opens.
        require_terminal(f"To see the rig without one, run `goodtake rig monitor {name}`.")
        from goodtake.tui.launch import open_teleoperation

        open_teleoperation(workspace, name, leader)
