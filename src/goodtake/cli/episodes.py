"""The commands under `goodtake episodes`, which find episodes, show their history and label them."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from goodtake.cli.console import json_option, report, table, workspace_option
from goodtake.cli.episode_filters import filter_options
from goodtake.cli.episode_labels import label, undo
from goodtake.cli.episode_moves import move

if TYPE_CHECKING:
    from goodtake.review.library import EpisodeSummary

_LISTED_AS_TEXT = 50
_LONGEST_INSTRUCTION = 60


@click.group(commands=[label, undo, move])
def command() -> None:
    """Find episodes, show their history, and correct their labels. `goodtake web` does so in a browser."""


@command.command("list")
@click.argument("campaign", required=False)
@filter_options
@click.option(
    "--sort",
    default="oldest",
    metavar="ORDER",
    help="oldest (the default), newest, lowest-score, highest-score, longest, shortest, most-findings, "
    "status, operator, rig, cell, instruction or last-delivered.",
)
@click.option(
    "--limit",
    type=click.IntRange(1, 10**9),
    help=f"List so many. Default: {_LISTED_AS_TEXT}, or with --json all.",
)
@workspace_option
@json_option
def list_episodes(limit: int | None, workspace_path: Path, as_json: bool, **filters: Any) -> None:
    """List the episodes of one campaign, or of all, that meet every filter given."""
    from goodtake.catalog.workspace import Workspace
    from goodtake.review import library
    from goodtake.review.search import left_out_sentence, query_from_words

    with Workspace(workspace_path) as workspace, workspace.reading() as tx:
        limit = limit or (None if as_json else _LISTED_AS_TEXT)
        found = library.search(tx, query_from_words(**filters), limit=limit)
    header = ("episode", "campaign", "status", "operator", "score", "findings", "instruction")
    lines = [table(header, map(_list_row, found.episodes)) if found.episodes else "No episode matches."]
    if found.has_more:
        of_all = f"{found.total:,} match in all" if found.total else "More match"
        lines.append(f"\n{of_all}. Narrow the search, or raise --limit.")
    if found.left_out:
        lines.append(f"\n{left_out_sentence(found.left_out)}")
    report(as_json, found.as_json(), "\n".join(lines))


@command.command()
@click.argument("episode_id", metavar="ID")
@workspace_option
@json_option
def show(episode_id: str, workspace_path: Path, as_json: bool) -> None:
    """Show one episode's labels, findings and whole history. The first characters of its ID are enough."""
    from goodtake.catalog.workspace import Workspace
    from goodtake.review import library

    with Workspace(workspace_path) as workspace:
        with workspace.reading() as tx:
            details = library.details_of(tx, episode_id)
        current = library.current_labels(workspace, details)
    summary, labels = details.summary, current.labels
    remarks = defaultdict[str, str](str, dict.fromkeys(map(str, current.proposed_by), " (model-labelled)"))
    facts = [
        ("Campaign", summary.campaign),
        ("Status", "waits for a blind spot check, which hides the rest" if summary.blind else summary.status),
        ("Instruction", summary.instruction),
        *(("Paraphrase", text) for text in labels.paraphrases or ()),
        ("Outcome", f"{labels.outcome}{remarks['outcome']}"),
        ("Cell", ", ".join(f"{axis}={value}" for axis, value in summary.cell.items())),
        ("Object at", summary.start_cm and "x = {:g} cm, y = {:g} cm, as measured".format(*summary.start_cm)),
        ("Length", f"{summary.duration_s:.1f} s{', simulated' * summary.simulated}"),
        ("Operator", summary.operator),
        ("Score", None if summary.score is None else f"{summary.score:.2f}"),
        *(
            ("Subtask", f"{each.start_s:.2f} to {each.end_s:.2f} s: {each.text}{remarks['subtasks']}")
            for each in labels.subtasks or ()
        ),
        *(
            ("Mistake", f"{each.start_s:.2f} to {each.end_s:.2f} s: {each.text}{remarks['mistakes']}")
            for each in labels.mistakes or ()
        ),
        *(("Finding", f"{each.verdict}, {each.check}: {each.message}") for each in summary.findings),
    ]
    text = table(("Episode", summary.id), [fact for fact in facts if fact[1]])
    history = [
        (f"{each.at.astimezone():%Y-%m-%d %H:%M}", each.by or "", each.text + " (undone)" * each.undone)
        for each in details.history
    ]
    if history:
        text += f"\n\n{table(('when', 'who', 'what'), history)}"
    report(as_json, details.as_json(current), text)


def _list_row(summary: "EpisodeSummary") -> tuple[str, ...]:
    instruction = " ".join(summary.instruction.split())
    return (
        summary.id[:8],
        summary.campaign,
        "spot check" if summary.blind else summary.status,
        summary.operator or "",
        "" if summary.score is None else f"{summary.score:.2f}",
        ", ".join(dict.fromkeys(each.check for each in summary.findings if each.verdict != "pass")),
        instruction if len(instruction) <= _LONGEST_INSTRUCTION else f"{instruction[:_LONGEST_INSTRUCTION]}…",
    )
