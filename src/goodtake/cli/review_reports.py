"""The commands `goodtake review lots`, `agreement` and `log`, which report on a campaign's spot check.

A lot is a batch of episodes that is spot-checked together.
"""

import shlex
from dataclasses import asdict
from pathlib import Path

import click

from goodtake.base.plurals import counted
from goodtake.cli.console import json_option, report, table, workspace_option
from goodtake.cli.share import share


@click.command()
@click.argument("campaign")
@click.option(
    "--bound", type=share, help="Count the reviews needed to show that at most this share is bad, as in 5%."
)
@click.option("--reviewer", metavar="NAME", help="With --bound: this lead adds those reviews to the queue.")
@workspace_option
@json_option
def lots(
    campaign: str, bound: float | None, reviewer: str | None, workspace_path: Path, as_json: bool
) -> None:
    """Show each lot's sample, and the upper bound on its bad episodes."""
    from goodtake.catalog.workspace import Workspace
    from goodtake.review import assurance

    if reviewer and bound is None:
        raise click.UsageError("--reviewer needs the --bound to aim at.")
    with Workspace(workspace_path) as workspace:
        needs = [] if bound is None else assurance.tighten(workspace, campaign, bound, reviewer)
        reports = assurance.lots(workspace, campaign)
    more = {need.lot: need for need in needs}
    lines, results = [], []
    for lot in reports:
        lines.append(f"Lot {lot.number}: {lot.sentence}")
        results.append(asdict(lot))
        if need := more.get(lot.number):
            results[-1]["more_reviews"] = need.more_reviews
            price = (
                f"needs {counted(need.more_reviews, 'more review')}, all good"
                if need.more_reviews
                else "holds already"
            )
            queued = " They are in the queue." if reviewer and need.more_reviews else ""
            lines.append(f"  A bound of {need.at_most} {price}.{queued}")
    report(as_json, {"lots": results}, "\n".join(lines) or "No lot has closed. `goodtake qa run` closes one.")


@click.command()
@click.argument("campaign")
@workspace_option
@json_option
def agreement(campaign: str, workspace_path: Path, as_json: bool) -> None:
    """Show how well reviewers agree with each other and with the gates."""
    from goodtake.catalog.workspace import Workspace
    from goodtake.review import assurance

    with Workspace(workspace_path) as workspace:
        found = assurance.agreement(workspace, campaign)
    pairs = (*found.between_reviewers, *found.with_gates)
    header = ("first", "second", "episodes", "agree", "kappa", "only first accepts", "only second accepts")
    rows = [
        (
            *(pair.first, pair.second, pair.episodes, f"{pair.share:.0%}"),
            "-" if pair.kappa is None else f"{pair.kappa:.2f}",
            *(pair.only_first_good, pair.only_second_good),
        )
        for pair in pairs
    ]
    text = table(header, rows) if rows else "Nothing has been reviewed yet."
    if rows and not found.between_reviewers:
        text += (
            "\n\nNo two leads have seen the same episode. A second lead's review of one is a second opinion."
        )
    text += f"\n\nTo see which checks the leads overrule: goodtake qa limits {shlex.quote(campaign)}"
    result = [{**asdict(pair), "share": pair.share, "kappa": pair.kappa} for pair in pairs]
    report(as_json, {"agreement": result}, text)


@click.command()
@click.argument("campaign")
@workspace_option
@json_option
def log(campaign: str, workspace_path: Path, as_json: bool) -> None:
    """List every decision, undo, overrule and purge, oldest first."""
    from goodtake.catalog.reviews import ReviewAction
    from goodtake.catalog.workspace import Workspace
    from goodtake.review import assurance

    with Workspace(workspace_path) as workspace:
        entries = assurance.review_log(workspace, campaign)
    rows = []
    for entry in entries:
        said = "accept" if entry.accepted else f"reject: {entry.reason}"
        if entry.trim:
            said += f" {entry.trim.start_s:.1f}-{entry.trim.end_s:.1f} s"
        others = {ReviewAction.UNDO: f"entry {entry.undoes}", ReviewAction.PURGE: "", ReviewAction.RETURN: ""}
        said = others.get(entry.action, said)
        who = f"{entry.reviewer} (simulated)" if entry.simulated else entry.reviewer
        when = f"{entry.at.astimezone():%Y-%m-%d %H:%M}"
        rows.append((entry.id, when, entry.episode_id[:8], who, entry.action, said, entry.note))
    text = table(("entry", "when", "episode", "reviewer", "action", "", "note"), rows)
    report(as_json, {"log": [asdict(entry) for entry in entries]}, text if rows else "The log is empty.")
