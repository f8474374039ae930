"""`goodtake record`: records a campaign's episodes, on the terminal UI or without it."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from goodtake.base.plurals import counted
from goodtake.cli.console import json_option, report, require_terminal, workspace_option
from goodtake.cli.leader_option import leader_option
from goodtake.episodes.leader_names import KEYBOARD
from goodtake.sim.twin.rehearsals import RehearsedFault

if TYPE_CHECKING:
    from goodtake.shifts.sealed_takes import TakeOutcome

_ANY = "any"


@click.command()
@click.option("--campaign", required=True, metavar="NAME", help="One of `goodtake campaign list`.")
@click.option(
    "--operator", required=True, metavar="NAME", help="Who records: one of `goodtake operator list`."
)
@click.option(
    "--rig",
    "rig_name",
    required=True,
    metavar="NAME",
    help="One of the workspace's rigs, or sim, twin-openarm or twin-dk1.",
)
@leader_option
@click.option("--practice", is_flag=True, help="Takes that never count or ship, at any level.")
@click.option(
    "--held-out", is_flag=True, help="Record the evaluation cells. They never reach a training split."
)
@click.option(
    "--rehearse",
    type=click.Choice([*(fault.value for fault in RehearsedFault), _ANY], case_sensitive=False),
    help="On a twin: meet this fault in every take, and be told what to do. The takes are practice.",
)
@click.option(
    "--headless",
    is_flag=True,
    help="No screen: sim and the twins run unattended, a real rig or a rehearsal by prompts.",
)
@click.option("--episodes", type=click.IntRange(1), help="With --headless: stop after this many takes.")
@workspace_option
@json_option
def command(
    campaign: str,
    operator: str,
    rig_name: str,
    leader: str | None,
    practice: bool,
    held_out: bool,
    rehearse: str | None,
    headless: bool,
    episodes: int | None,
    workspace_path: Path,
    as_json: bool,
) -> None:
    """Record demonstrations for a campaign, one scene variation after another.

    Meanwhile a live page shows the cameras and the state in a browser, at http://127.0.0.1:8700 unless
    [live_page] in goodtake.toml says otherwise.
    """
    from goodtake.campaigns.next_step import next_step
    from goodtake.catalog.workspace import Workspace
    from goodtake.cli.live_page import headless_live_page
    from goodtake.cli.prompted import prompted_takes
    from goodtake.episodes.episode import Ending, EpisodeKind
    from goodtake.shifts.assignment import assign
    from goodtake.shifts.rig_choice import preflight, require_twin_to_rehearse, rig_for
    from goodtake.shifts.shift import Shift
    from goodtake.shifts.unattended import scripted_takes

    with Workspace(workspace_path) as workspace:
        practice = practice or bool(rehearse)
        kind = EpisodeKind.PRACTICE if practice else EpisodeKind.DEMONSTRATION
        assignment = assign(workspace, campaign, operator, kind, held_out)
        rehearsed = tuple(fault for fault in RehearsedFault if rehearse in (fault, _ANY))
        assignment = replace(assignment, rehearsed=rehearsed)
        rig = rig_for(
            workspace, rig_name, assignment.campaign, unattended=headless and not rehearse, leader=leader
        )
        require_twin_to_rehearse(assignment, rig)
        if not headless:
            if episodes or as_json:
                raise click.UsageError("--episodes and --json go with --headless.")
            require_terminal("Add --headless to record without one.")
            from goodtake.tui.launch import open_recording

            open_recording(workspace, assignment, rig_name, leader)
            if not practice and (step := workspace.at_rig(lambda at: next_step(at, campaign))):
                report(False, {}, str(step))
            return
        if rig.info.jog_leader == KEYBOARD or (leader and rig.info.simulated):
            what = "The keyboard drives" if rig.info.jog_leader == KEYBOARD else "A person drives the rig sim"
            raise click.UsageError(f"{what} only on the recording screen. Leave out --headless.")
        if episodes is None and (practice or held_out) and rig.info.simulated:
            raise click.UsageError("These takes fill no quota, so say how many with --episodes.")
        for warning in preflight(workspace, rig):
            click.echo(warning, err=True)
        outcomes = []
        shift = Shift(workspace, assignment, rig)
        shift.notify = lambda message: click.echo(message, err=True)
        with headless_live_page(shift), shift.open():
            for outcome in (
                scripted_takes(shift, episodes) if shift.simulator else prompted_takes(shift, episodes)
            ):
                outcomes.append(outcome)
                click.echo(
                    f"Take {len(outcomes)}{f'/{episodes}' if episodes else ''}: {_line(outcome)}", err=True
                )
            finished = shift.scene is None and not shift.state.halted
        step = None if practice else workspace.at_rig(lambda at: next_step(at, assignment.campaign.name))
    summary = shift.summary()
    recorded = sum(outcome.take.ending is Ending.COMPLETE for outcome in outcomes)
    takes = counted(recorded, "take")
    text = (
        f"Recorded {takes}" + (f" ({summary.tally})." if outcomes else ".") + " No cell is open." * finished
    )
    if outcomes:
        text = "\n".join([text, *summary.lines()])
    if step:
        text += f"\n{step}"
    ids = [outcome.take.id for outcome in outcomes]
    report(as_json, {"recorded": recorded, "ids": ids, "summary": summary.as_json()}, text)


def _line(outcome: "TakeOutcome") -> str:
    take = outcome.take
    parts = [f"{outcome.verdict or take.ending}, {take.duration_s:.1f} s, {', '.join(take.cell.values())}."]
    if outcome.fault:
        parts.append(outcome.fault.message)
    return " ".join(filter(None, [*parts, outcome.problem, outcome.quality_drop]))
