"""The commands under `goodtake review`, for the human spot check of recorded episodes (quality gate 3)."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from goodtake.cli.console import (
    json_option,
    progress_on_stderr,
    report,
    require_terminal,
    table,
    workspace_option,
)
from goodtake.cli.review_reports import agreement, log, lots

if TYPE_CHECKING:
    from goodtake.review.reviewing import ReviewOutcome

reviewer_option = click.option("--reviewer", required=True, metavar="NAME", help="The lead who decides.")


class _Review(click.Group):
    """A command group that takes a first word which is no subcommand for a campaign to review."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*self.commands, *ctx.help_option_names):
            args = ["open", *args]
        return super().parse_args(ctx, args)


@click.group(cls=_Review, commands=[lots, agreement, log])
def command() -> None:
    """Spot-check episodes by eye, and accept or reject them (quality gate 3).

    \b
    In the terminal:  goodtake review [CAMPAIGN] --reviewer NAME
    In the browser:   goodtake review [CAMPAIGN] --reviewer NAME --web
    """


@command.command("open")
@click.argument("campaign", required=False)
@reviewer_option
@click.option("--web", is_flag=True, help="Review in the browser.")
@click.option("--host", default="127.0.0.1", show_default=True, help="With --web: the address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: 8765, or the next free one.")
@workspace_option
def open_queue(
    campaign: str | None, reviewer: str, web: bool, host: str, port: int, workspace_path: Path
) -> None:
    """Open the review screen on the episodes that wait in one campaign, or in all.

    This is the default subcommand: `goodtake review CAMPAIGN` means `goodtake review open CAMPAIGN`.
    """
    from goodtake.catalog.workspace import Workspace

    def announce(url: str) -> None:
        click.echo(f"Open {url}\nThe link is {reviewer}'s alone. Ctrl-C stops.")

    with Workspace(workspace_path) as workspace:
        if web:
            from goodtake.web.server import serve

            serve(workspace, campaign, reviewer, host=host, port=port, announce=announce)
        else:
            require_terminal("Add --web, or use `goodtake review list` and `goodtake review submit`.")
            from goodtake.tui.launch import open_review

            open_review(workspace, campaign, reviewer)


@command.command("list")
@click.argument("campaign")
@click.option("--reviewer", metavar="NAME", help="Only what this lead may review.")
@workspace_option
@json_option
def list_queue(campaign: str, reviewer: str | None, workspace_path: Path, as_json: bool) -> None:
    """List the episodes that wait for a review."""
    from goodtake.catalog.workspace import Workspace
    from goodtake.review.reviewing import queue

    with Workspace(workspace_path) as workspace:
        waiting = queue(workspace, campaign, reviewer)
    text = "Nothing waits for a review. `goodtake qa run` draws a sample of any new episodes."
    if waiting:
        rows = [(item.id, item.why, item.claimed_by or "", item.returned or "") for item in waiting]
        text = f"{table(('episode', 'why', 'claimed by', ''), rows)}\n\n{len(waiting)} to review."
    report(as_json, {"queue": [asdict(item) for item in waiting]}, text)


@command.command()
@click.argument("episode_id", metavar="ID")
@reviewer_option
@click.option("--accept", is_flag=True, help="The episode is good.")
@click.option("--reject", is_flag=True, help="The episode is bad. Say why with --reason.")
@click.option(
    "--reason",
    default="",
    metavar="R",
    help="For a reject: one of `goodtake review reasons`, or your own words. "
    "With --accept on what a gate rejected: why you overrule the gate.",
)
@click.option("--note", default="", metavar="TEXT", help="A remark for the log.")
@click.option("--trim", type=(float, float), metavar="START END", help="Keep only these seconds.")
@click.option("--overrule", is_flag=True, help="Replace another lead's decision. Say why in --note.")
@click.option("--simulated", is_flag=True, help="No person looked: a script decided. Datasheets say so.")
@workspace_option
@json_option
def submit(
    episode_id: str,
    reviewer: str,
    accept: bool,
    reject: bool,
    reason: str,
    note: str,
    trim: tuple[float, float] | None,
    overrule: bool,
    simulated: bool,
    workspace_path: Path,
    as_json: bool,
) -> None:
    """Accept, trim or reject one episode. The first characters of its ID are enough."""
    from goodtake.campaigns.next_step import next_step
    from goodtake.catalog.workspace import Workspace
    from goodtake.review import reviewing
    from goodtake.review.decisions import Trim

    if accept == reject or (trim and reject):
        raise click.UsageError("Give either --accept, with or without --trim, or --reject.")
    kept = Trim(*trim) if trim else None
    with Workspace(workspace_path) as workspace:
        outcome = reviewing.submit_in_words(
            workspace,
            episode_id,
            reviewer,
            accept,
            reason,
            note,
            kept,
            overruling=overrule,
            simulated=simulated,
        )
        _report(as_json, outcome)
        if not as_json and (step := next_step(workspace, outcome.view.campaign)):
            report(False, {}, str(step))


@command.command()
@click.argument("episode_id", metavar="[ID]", required=False)
@reviewer_option
@workspace_option
@json_option
def undo(episode_id: str | None, reviewer: str, workspace_path: Path, as_json: bool) -> None:
    """Take back your latest decision, or your latest on one episode."""
    from goodtake.catalog.workspace import Workspace
    from goodtake.review import reviewing

    with Workspace(workspace_path) as workspace:
        _report(as_json, reviewing.undo(workspace, reviewer, episode_id))


@command.command()
def reasons() -> None:
    """List the reasons that a reject can be given."""
    from goodtake.review.decisions import REASONS

    click.echo(table(("reason", "meaning"), REASONS.items()))


@command.command()
@click.argument("episode_id", metavar="ID")
@reviewer_option
@click.option("--reason", required=True, metavar="TEXT", help="Why. It stays in the log.")
@click.confirmation_option(prompt="Delete this episode's files for good?", help="Do not ask.")
@workspace_option
@json_option
def purge(episode_id: str, reviewer: str, reason: str, workspace_path: Path, as_json: bool) -> None:
    """Delete an episode's files for good, for instance because a bystander was filmed."""
    from goodtake.admin import purging
    from goodtake.catalog.workspace import Workspace

    with Workspace(workspace_path) as workspace, progress_on_stderr() as progress:
        purged = purging.purge(workspace, episode_id, reviewer, reason, progress)
    lines = [
        f"Purged {purged.id}.",
        *(f"Purged its copy {copy} too." for copy in purged.also_purged),
        *(f"A copy remains in {copy}" for copy in purged.copies),
        *filter(None, [purged.advice]),
    ]
    report(as_json, asdict(purged), "\n".join(lines))


def _report(as_json: bool, outcome: "ReviewOutcome") -> None:
    view, lines = outcome.view, [outcome.message]
    if view.shown_score is not None:
        lines.append(f"The classifier's score: {view.shown_score:.2f}")
    lines += (f"Gate {gate.gate} {gate.shown_verdict}." for gate in view.gates if not gate.ran)
    lines += (f"  {finding.verdict}: {finding.message}" for finding in view.findings)
    if outcome.can_overrule:
        lines.append('To overrule, submit again with --overrule --note "why".')
    report(as_json, outcome.as_json(), "\n".join(lines))
