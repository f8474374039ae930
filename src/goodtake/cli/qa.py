"""`goodtake qa`: runs the automatic quality checks on a campaign, and manages the classifier's models."""

import shlex
from dataclasses import asdict
from pathlib import Path

import click

from goodtake.cli.console import json_option, progress_on_stderr, report, table, workspace_option
from goodtake.cli.qa_limits import limits


@click.group(commands=[limits])
def command() -> None:
    """Run the gates on a campaign; train the classifier."""


@command.command()
@click.argument("name")
@workspace_option
@json_option
def run(name: str, workspace_path: Path, as_json: bool) -> None:
    """Run gates 1 and 2 on a campaign, then close its open lot and draw the sample."""
    from goodtake.campaigns.next_step import next_step
    from goodtake.catalog.workspace import Workspace
    from goodtake.qa.outcome.estimate import outcomes_sentence
    from goodtake.review.qa_summary import run_and_summarise

    with Workspace(workspace_path) as workspace, progress_on_stderr() as progress:
        summary = run_and_summarise(workspace, name, progress)
        step = next_step(workspace, name)
    totals = summary.totals
    lines = [
        f"{name}: {totals.passed} passed, {totals.flagged} flagged, {totals.rejected} rejected; "
        f"{totals.sampled} drawn for the spot check so far.",
        *filter(None, [outcomes_sentence(totals.outcomes)]),
        *summary.notices,
        f"{totals.waiting} waiting for a lead." if totals.waiting else "Nothing waits for review.",
        *([str(step)] if step else []),
    ]
    report(as_json, summary.as_json(), "\n".join(lines))


@command.command()
@click.argument("name")
@click.option("--count", type=click.IntRange(1), default=6, show_default=True, help="How many to list.")
@workspace_option
@json_option
def suggest(name: str, count: int, workspace_path: Path, as_json: bool) -> None:
    """List the episodes whose review would teach the gates most."""
    from goodtake.catalog.workspace import Workspace
    from goodtake.review.suggesting import suggest_episodes

    with Workspace(workspace_path) as workspace, progress_on_stderr() as progress:
        suggestions = suggest_episodes(workspace, name, count, progress)
    run_qa = f"`goodtake qa run {shlex.quote(name)}`"
    if suggestions:
        rows = [(each.id[:8], each.outcome, each.why) for each in suggestions]
        text = (
            f"{table(('Episode', 'Estimate', 'Why'), rows)}\n"
            "Review each, or run `goodtake episodes label ID --by LEAD --outcome success|failure`. "
            f"The next {run_qa} learns from it."
        )
    else:
        text = f"No episode of '{name}' is left to learn from. New ones are considered after {run_qa}."
    report(as_json, {"episodes": [asdict(each) for each in suggestions]}, text)


@command.command()
@click.argument("campaigns", nargs=-1)
@click.option(
    "--labels",
    type=click.Path(path_type=Path),
    metavar="CSV",
    help="A CSV file of more labels, with the columns episode and label.",
)
@click.option(
    "--visual",
    metavar="BACKBONE",
    help="Also judge the last frames with this timm model, such as resnet18.a1_in1k.",
)
@click.option(
    "--precision",
    type=click.FloatRange(0.5, 1),
    default=0.9,
    show_default=True,
    help="The share of its rejects that must be shown to be bad before the model may reject. 1 means never.",
)
@workspace_option
@json_option
def train(
    campaigns: tuple[str, ...],
    labels: Path | None,
    visual: str | None,
    precision: float,
    workspace_path: Path,
    as_json: bool,
) -> None:
    """Fit gate 2 to the reviews of CAMPAIGNS (default: all)."""
    from goodtake.catalog.workspace import Workspace
    from goodtake.review.classifier_training import models_of, train_classifier

    with Workspace(workspace_path) as workspace, progress_on_stderr() as progress:
        card = train_classifier(
            workspace,
            campaigns,
            labels_file=labels,
            backbone=visual,
            required_precision=precision,
            progress=progress,
        )
    in_use = models_of(workspace).version_in_use() == card.version
    outcome = (
        f"{card.name} is now in use. `goodtake qa rollback` undoes that."
        if in_use
        else f"{card.name} is kept but not in use, since a baseline does better. "
        f"`goodtake qa use {card.name}` uses it anyway."
    )
    report(as_json, {**card.as_json(), "in_use": in_use}, "\n".join([*card.lines(), "", outcome]))


@command.command()
@workspace_option
@json_option
def models(workspace_path: Path, as_json: bool) -> None:
    """List the trained models. Each has its card in models/VERSION/README.md."""
    from goodtake.catalog.workspace import Workspace
    from goodtake.review.classifier_training import models_of

    with Workspace(workspace_path) as workspace:
        store = models_of(workspace)
    cards, in_use = store.cards(), store.version_in_use()
    rows = [
        (
            card.name,
            card.trained_at.date(),
            f"{card.good + card.bad}{' (simulated)' if card.simulated_labels else ''}",
            f"{card.validation.auroc:.3f}",
            f"{card.validation.duration_auroc:.3f}",
            "flags" if card.why_it_only_flags else "may reject",
        )
        for card in cards
    ]
    lines = (
        [table(("Model", "Trained", "Labels", "AUROC", "Duration alone", "Authority"), rows)] if rows else []
    )
    result = {"in_use": in_use, "models": [card.as_json() for card in cards]}
    report(as_json, result, "\n".join([*lines, _in_use(in_use)]))


@command.command()
@click.argument("version")
@workspace_option
@json_option
def use(version: str, workspace_path: Path, as_json: bool) -> None:
    """Judge with the model VERSION, such as v2. `none` scores without labels."""
    from goodtake.catalog.workspace import Workspace
    from goodtake.review.classifier_training import models_of

    with Workspace(workspace_path) as workspace:
        in_use = models_of(workspace).use(version)
    report(as_json, {"in_use": in_use}, _in_use(in_use))


@command.command()
@workspace_option
@json_option
def rollback(workspace_path: Path, as_json: bool) -> None:
    """Go back to the model that was in use before this one."""
    from goodtake.catalog.workspace import Workspace
    from goodtake.review.classifier_training import models_of

    with Workspace(workspace_path) as workspace:
        in_use = models_of(workspace).roll_back()
    report(as_json, {"in_use": in_use}, _in_use(in_use))


def _in_use(version: int) -> str:
    return f"Gate 2 uses v{version}." if version else "Gate 2 scores without labels."
