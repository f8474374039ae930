"""`goodtake rig replay`: plays an episode's actions on a rig, and reports how each joint compared."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from goodtake.cli.console import has_terminal, json_option, printable, report, table, workspace_option

if TYPE_CHECKING:
    from goodtake.collect.replay.comparison import JointComparison
    from goodtake.rigs.interface import RigInfo
    from goodtake.shifts.replaying import EpisodeReplay, ReplayReport

_MOST_SLIP_DEG = 10


@click.command()
@click.argument("name")
@click.argument("episode_id", metavar="ID")
@click.option(
    "--headless",
    is_flag=True,
    help="No screen, as without a terminal or with --json: sim and the twins run unattended, and a real rig "
    "asks by prompts.",
)
@click.option(
    "--slip",
    type=(str, click.FloatRange(-_MOST_SLIP_DEG, _MOST_SLIP_DEG)),
    metavar="JOINT DEGREES",
    multiple=True,
    help="On a twin: shift this joint's encoder first, to see how that is reported. Implies --headless.",
)
@workspace_option
@json_option
@click.pass_context
def replay(
    ctx: click.Context,
    name: str,
    episode_id: str,
    headless: bool,
    slip: tuple[tuple[str, float], ...],
    workspace_path: Path,
    as_json: bool,
) -> None:
    """Play an episode's actions on a rig, and report by joint how far the arms strayed.

    It asks first, moves slowly to the episode's start, and then repeats it at full speed under the rig's
    limits. The torques and the wrist cameras also show whether a joint's zero has shifted since the episode.
    Nothing is recorded. Exits with 1 if the replay was cut short, a zero has shifted, or the outcome differs.
    """
    from goodtake.base.errors import RefusedError
    from goodtake.catalog.workspace import Workspace
    from goodtake.shifts.replay_source import find_replay_source
    from goodtake.shifts.replaying import EpisodeReplay, slip_encoders
    from goodtake.shifts.rig_choice import rig_for

    headless = headless or as_json or bool(slip) or not has_terminal()
    with Workspace(workspace_path) as workspace:
        source = find_replay_source(workspace, episode_id)
        rig = rig_for(workspace, name, source.simulated_campaign, unattended=headless)
        slip_encoders(rig, dict(slip))
        run = EpisodeReplay(workspace, source, rig)
        if headless:
            _play_headless(run)
        else:
            from goodtake.tui.launch import open_replay

            open_replay(run)
    if (found := run.report()) is None:
        raise RefusedError("Nothing was replayed, so there is nothing to report.")
    report(as_json, _as_json(run, found), _text(run, found))
    ctx.exit(1 if found.stopped_by or found.doubted_joints or found.is_outcome_repeated is False else 0)


def _play_headless(run: "EpisodeReplay") -> None:
    from goodtake.cli.prompted import prompted_replay
    from goodtake.shifts.rig_choice import preflight

    for warning in preflight(run.workspace, run.rig):
        click.echo(printable(warning), err=True)
    with run.open():
        run.next_scene()
        if not run.rig.info.simulated:
            prompted_replay(run)
            return
        click.echo(f"Replaying {run.targets.duration_s:.1f} s on {run.rig.info.name}...", err=True)
        run.start()
        run.run_to_end()


def _as_json(run: "EpisodeReplay", found: "ReplayReport") -> dict[str, Any]:
    return {
        "rig": run.rig.info.name,
        "id": run.source.id,
        "simulated": run.rig.info.simulated or run.rig.info.is_twin,
        "rows": len(run.targets.target_rad),
        "rows_played": found.rows_played,
        "stopped_by": found.stopped_by,
        "episode_outcome": found.episode_outcome,
        "outcome": found.outcome,
        "outcome_repeated": found.is_outcome_repeated,
        "joints": [*map(asdict, found.joints)],
    }


def _text(run: "EpisodeReplay", found: "ReplayReport") -> str:
    info, played_s = run.rig.info, found.rows_played / run.targets.rate_hz
    header = ("Joint", "Strayed, RMS °", "Most °", "Zero")
    rows = [
        (each.joint, f"{each.rms_deg:14.1f}", f"{each.max_deg:6.1f}", _zero(each)) for each in found.joints
    ]
    lines = [
        f"Replayed {played_s:.1f} of {run.targets.duration_s:.1f} s of {run.source.id[:8]} on {info.name}"
        f"{' (simulated)' * (info.simulated or info.is_twin)}.",
        table(header, rows),
        f"It was cut short: {found.stopped_by}" if found.stopped_by else _outcome(run, found),
    ]
    if limited := [each.joint for each in found.joints if each.limited_share]:
        lines.append(f"The rig's limits changed some actions of {', '.join(limited)}.")
    return "\n".join(filter(None, [*lines, _zeros(info, found)]))


def _zero(joint: "JointComparison") -> str:
    zero = joint.zero
    if zero.shift_deg is None:
        return "cannot tell" if joint.zero_evidence else "-"
    words = {"shifted": "SHIFTED", "suspect": "SUSPECT", "unknown": "cannot tell"}.get(
        zero.verdict, zero.verdict
    )
    return f"{zero.shift_deg:+z4.1f}° ± {zero.doubt_deg:.1f}  {words}"


def _outcome(run: "EpisodeReplay", found: "ReplayReport") -> str:
    if found.outcome == "unknown":
        return "The table did not have the episode's scene, so the outcome was not judged." * bool(run.table)
    done = f"The task was {'done' if found.outcome == 'success' else 'not done'}"
    said = {
        True: f"{done}, as in the episode: its outcome was repeated.",
        False: f"{done}, unlike in the episode: its outcome was NOT repeated.",
        None: f"{done}. The episode's own outcome is not known.",
    }[found.is_outcome_repeated]
    is_exact = run.source.scene and run.source.scene.is_exact
    return said if is_exact else f"{said} Only its cell is known, so the props lay about 1 cm from theirs."


def _zeros(info: "RigInfo", found: "ReplayReport") -> str:
    evidence = dict.fromkeys(name for each in found.joints for name in each.zero_evidence)
    if not evidence:
        return (
            "The zeros were not checked. That needs an arm whose model goodtake has, 2 s of replay, and "
            "torques or a wrist camera in both the episode and the rig."
        )
    if not (doubted := found.doubted_joints):
        return f"No zero was seen to have shifted since the episode, judging by: {', '.join(evidence)}."
    shifted = [
        f"{each.joint} by {each.zero.shift_deg:+.1f}°" for each in doubted if each.zero.verdict == "shifted"
    ]
    if suspects := [each.joint for each in doubted if each.zero.verdict == "suspect"]:
        shifted.append(f"one of {', '.join(suspects)}")
    said = f"The zero has shifted since the episode: {'; '.join(shifted)}, judging by: {', '.join(evidence)}."
    advice = (
        "\nUnless a load, a wrist camera or the table's cover has moved since, "
        f"run `goodtake rig calibrate {info.name} --only zeros`."
    )
    return said if info.simulated or info.is_twin else said + advice
