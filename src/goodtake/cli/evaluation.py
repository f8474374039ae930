"""`goodtake eval`: plans and runs a policy's trials, reports on them, and plans the next campaign."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from goodtake.base.plurals import counted
from goodtake.cli import gap
from goodtake.cli.console import (
    json_option,
    progress_on_stderr,
    report,
    require_terminal,
    table,
    workspace_option,
)

if TYPE_CHECKING:
    from goodtake.evaluate.evaluations import EvaluationStatus
    from goodtake.evaluate.results import TrialResults
    from goodtake.evaluate.statistics import RateComparison

_CELLS_SHOWN = 5
"""How many of a follow-up campaign's cells are listed, those with the most takes first."""


@click.group(commands=gap.commands)
def command() -> None:
    """Try a trained policy, and plan what to record next."""


@command.command()
@click.argument("name")
@click.option("--campaign", required=True, metavar="NAME", help="The campaign whose grid is tried.")
@click.option(
    "--policy",
    "policies",
    required=True,
    multiple=True,
    help="A LeRobot checkpoint, FILE.py:NAME, or an openpi server as ws://HOST:PORT. "
    "Give two to interleave them blind.",
)
@click.option("--rig", required=True, metavar="NAME", help="One of the workspace's rigs, sim, or a twin.")
@click.option(
    "--trials",
    type=click.IntRange(1, 10_000),
    help="For each policy. Default: 100, or 50 against a baseline.",
)
@click.option(
    "--per-object",
    type=click.IntRange(0),
    default=20,
    show_default=True,
    help="The fewest trials of each object. It can raise --trials.",
)
@click.option(
    "--warm-ups",
    type=click.IntRange(0, 1_000),
    default=10,
    show_default=True,
    help="Trials that come first and do not count.",
)
@click.option(
    "--batch",
    type=click.IntRange(1),
    default=50,
    show_default=True,
    help="Trials between two checks of the cameras.",
)
@click.option(
    "--novel",
    multiple=True,
    metavar="AXIS=VALUE",
    help="A condition that the grid lacks. Defaults are added until there are three.",
)
@click.option(
    "--held-out", "held_out_only", is_flag=True, help="Spread exactly --trials over the held-out cells alone."
)
@click.option("--baseline", metavar="EVALUATION", help="Make it a regression run against that evaluation.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Another seed gives other starts.")
@workspace_option
@json_option
def plan(
    name: str,
    campaign: str,
    policies: tuple[str, ...],
    rig: str,
    trials: int | None,
    novel: tuple[str, ...],
    held_out_only: bool,
    baseline: str | None,
    workspace_path: Path,
    as_json: bool,
    **sizes: int,
) -> None:
    """Plan trials in trained cells, held-out cells and novel conditions."""
    from goodtake.catalog.workspace import Workspace
    from goodtake.evaluate.evaluations import plan_evaluation
    from goodtake.evaluate.plan import REGRESSION_TRIALS, TrialDesign

    conditions = tuple((axis, value) for axis, _, value in (text.partition("=") for text in novel))
    if not all(axis.strip() and value.strip() for axis, value in conditions):
        raise click.BadParameter("write it like lighting=dim.", param_hint="--novel")
    design = TrialDesign(
        trials or (REGRESSION_TRIALS if baseline else TrialDesign.trials),
        novel=conditions,
        held_out_only=held_out_only,
        **sizes,
    )
    with Workspace(workspace_path) as workspace:
        planned = plan_evaluation(workspace, name, campaign, policies, rig, design, baseline)
    scored = [trial.condition for trial in planned.trials if trial.batch]
    mix = {condition: scored.count(condition) for condition in sorted(set(scored))}
    batches = planned.trials[-1].batch
    heading = (
        f"Planned {counted(len(scored), 'trial')} in {counted(batches, 'batch', 'batches')}, "
        f"after {counted(design.warm_ups, 'warm-up')}."
    )
    if trials and not baseline and len(scored) > trials * len(policies):
        heading += f" That is more than --trials, so that each object has {design.per_object} (--per-object)."
    lines = [
        heading,
        table(("Condition", "Trials"), mix.items()),
        *planned.notes,
        f"Next: `goodtake eval run {shlex.quote(name)} --operator NAME`.",
    ]
    report(as_json, {"trials": len(scored), "conditions": mix, "warnings": planned.notes}, "\n".join(lines))


@command.command()
@click.argument("name")
@click.option("--operator", required=True, metavar="NAME", help="Who sets the scenes and scores the trials.")
@click.option("--headless", is_flag=True, help="On sim or a twin only: run and score every trial unattended.")
@workspace_option
@json_option
def run(name: str, operator: str, headless: bool, workspace_path: Path, as_json: bool) -> None:
    """Run an evaluation's trials, from where it was left."""
    from goodtake.catalog.workspace import Workspace
    from goodtake.evaluate.evaluations import evaluation_status
    from goodtake.evaluate.running import run_unattended

    with Workspace(workspace_path) as workspace:
        if headless:
            with progress_on_stderr() as progress:
                run_unattended(workspace, name, operator, progress=progress)
        else:
            require_terminal("On the simulated rig, --headless needs none.")
            from goodtake.tui.launch import open_evaluation

            open_evaluation(workspace, name, operator)
        now = evaluation_status(workspace, name)
    show_results(as_json, now.results, now.notes)


@command.command("import")
@click.argument("name")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--campaign", required=True, metavar="NAME", help="The campaign whose grid was tried.")
@click.option("--simulated", is_flag=True, help="They were run in a simulator.")
@workspace_option
@json_option
def import_trials(
    name: str, file: Path, campaign: str, simulated: bool, workspace_path: Path, as_json: bool
) -> None:
    """Keep the trials of a CSV FILE as the evaluation NAME."""
    from goodtake.catalog.workspace import Workspace
    from goodtake.evaluate import evaluations

    with Workspace(workspace_path) as workspace:
        imported = evaluations.import_trials(workspace, name, campaign, file, simulated=simulated)
    show_results(as_json, imported.results, imported.notes)


@command.command("list")
@workspace_option
@json_option
def list_evaluations(workspace_path: Path, as_json: bool) -> None:
    """Show every evaluation, oldest first."""
    from goodtake.catalog import trials
    from goodtake.catalog.workspace import Workspace
    from goodtake.evaluate.evaluations import evaluation_status

    with Workspace(workspace_path) as workspace:
        with workspace.reading() as tx:
            found = trials.list_evaluations(tx)
        results = [evaluation_status(workspace, evaluation.name).results for evaluation in found]
    rows = [
        (each.name, each.campaign, "simulated" if each.simulated else "real", result.overall, result.waiting)
        for each, result in zip(found, results, strict=True)
    ]
    text = table(("Name", "Campaign", "Rig", "Success", "To run"), rows)
    report(
        as_json,
        {"evaluations": [each.name for each in found]},
        text if found else "There are no evaluations.",
    )


@command.command("report")
@click.argument("trials")
@workspace_option
@json_option
@click.pass_context
def report_trials(ctx: click.Context, trials: str, workspace_path: Path, as_json: bool) -> None:
    """Success rates of TRIALS: a CSV file with a success column, or an evaluation's name.

    Exits with 1 if a regression run did worse than its baseline.
    """
    results, stored = _results(trials, workspace_path)
    if stored is None:
        unscored = [f"Rows with no result are not counted: {results.waiting}."] if results.waiting else []
        show_results(as_json, results, [*unscored, *results.warnings])
        return
    more = {**_comparison_json(stored.comparison), "regressed": stored.regressed} if stored.comparison else {}
    left = [f"{counted(results.waiting, 'trial is', 'trials are')} still to run."] if results.waiting else []
    show_results(as_json, results, [*_simulation_notes(stored), *left, *stored.notes], more)
    if stored.regressed:
        ctx.exit(1)


@command.command()
@click.argument("first")
@click.argument("second")
@workspace_option
@json_option
def compare(first: str, second: str, workspace_path: Path, as_json: bool) -> None:
    """Test whether FIRST's success rate differs from SECOND's. Each is a CSV file or an evaluation."""
    from goodtake.evaluate import statistics

    a, b = (_results(source, workspace_path)[0].overall for source in (first, second))
    comparison = statistics.compare(a, b)
    warnings = statistics.too_few(a, first) + statistics.too_few(b, second)
    lines = [f"{first}: {a}", f"{second}: {b}", comparison.sentence(first, second), *warnings]
    if comparison.difference and comparison.p_value >= statistics.LEVEL:
        lines.append(
            "Showing a difference this small takes about "
            f"{statistics.trials_needed(a.share, b.share):,} trials of each."
        )
    result = {
        **_comparison_json(comparison),
        "first": a.as_json(),
        "second": b.as_json(),
        "warnings": warnings,
    }
    report(as_json, result, "\n".join(lines))


@command.command()
@click.argument("rates", nargs=2, metavar="RATE RATE")
@click.option(
    "--power",
    type=click.FloatRange(0.5, 0.999),
    default=0.8,
    show_default=True,
    help="The chance that so many trials show the difference.",
)
@json_option
def needed(rates: tuple[str, str], power: float, as_json: bool) -> None:
    """How many trials it takes to tell two success rates apart, such as 70% and 80%."""
    from goodtake.evaluate.statistics import trials_needed

    try:
        first, second = (float(text.rstrip("%")) / (100 if text.endswith("%") else 1) for text in rates)
    except ValueError:
        raise click.UsageError("Write each rate like 70% or 0.7.") from None
    trials = trials_needed(first, second, power)
    text = f"{trials:,} trials of each policy tell {first:.0%} from {second:.0%}, {power:.0%} of the time."
    report(as_json, {"trials": trials}, text)


@command.command()
@click.argument("name")
@click.argument("trial", type=int)
@click.option("--reason", required=True, help="Why the trial does not count. The report shows it.")
@workspace_option
@json_option
def exclude(name: str, trial: int, reason: str, workspace_path: Path, as_json: bool) -> None:
    """Leave a TRIAL out of the count, for a reason that is not the policy's. It is run again."""
    from goodtake.catalog.workspace import Workspace
    from goodtake.evaluate.evaluations import exclude_trial

    with Workspace(workspace_path) as workspace:
        exclude_trial(workspace, name, trial, reason)
    report(as_json, {"trial": trial}, f"Trial {trial} is excluded.")


@command.command()
@click.argument("name")
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False))
@workspace_option
@json_option
def export(name: str, file: Path, workspace_path: Path, as_json: bool) -> None:
    """Write an evaluation's trials to a new CSV FILE."""
    from goodtake.base.atomic_writes import require_vacant
    from goodtake.catalog.workspace import Workspace
    from goodtake.evaluate.evaluations import evaluation_status
    from goodtake.evaluate.trial_sheet import write_trials

    require_vacant(file)
    with Workspace(workspace_path) as workspace:
        write_trials(file, trials := evaluation_status(workspace, name).trials)
    report(as_json, {"trials": len(trials)}, f"Wrote {counted(len(trials), 'trial')} to {file}.")


@command.command("next")
@click.argument("name")
@click.argument("campaign")
@click.option(
    "--target",
    type=click.IntRange(1, 1_000_000),
    default=100,
    show_default=True,
    help="The number of accepted takes to record.",
)
@workspace_option
@json_option
def next_campaign(name: str, campaign: str, target: int, workspace_path: Path, as_json: bool) -> None:
    """Create a CAMPAIGN that is weighted toward the cells in which the evaluation NAME failed."""
    from goodtake.catalog.workspace import Workspace
    from goodtake.evaluate.evaluations import create_follow_up

    with Workspace(workspace_path) as workspace:
        planned = create_follow_up(workspace, name, campaign, target)
    heaviest = sorted(planned.quotas, key=lambda entry: -entry[1])[:_CELLS_SHOWN]
    rows = table(
        ("Cells with the most takes", "Takes"),
        [(", ".join(cell.values()), quota) for cell, quota in heaviest],
    )
    result = {
        "campaign": campaign,
        "cells": len(planned.quotas),
        "held_out": len(planned.held_out),
        "notes": planned.notes,
    }
    report(as_json, result, "\n".join([f"Created '{campaign}'.", *planned.notes, rows]))


def show_results(
    as_json: bool, results: "TrialResults", notes: list[str], more: dict[str, Any] | None = None
) -> None:
    """Print success rates, failures and exclusions, as text or as JSON. `more` adds keys to the JSON."""
    from goodtake.evaluate.results import UNSTATED_FAILURE

    rows = [
        (axis, value, rate)
        for axis, rates in results.by.items()
        if len(rates) > 1
        for value, rate in rates.items()
    ]
    lines = [f"Success: {results.overall}", *([table(("By", "", "Success"), rows)] if rows else [])]
    for title, counts in (("Failures", results.failures), ("Excluded", results.exclusions)):
        if counts.keys() - {UNSTATED_FAILURE}:
            lines.append(f"{title}: " + ", ".join(f"{kind} ({count})" for kind, count in counts.items()))
    report(as_json, {**results.as_json(), **(more or {}), "warnings": notes}, "\n".join([*lines, *notes]))


def _results(source: str, workspace_path: Path) -> tuple["TrialResults", "EvaluationStatus | None"]:
    from goodtake.catalog.workspace import Workspace, is_workspace
    from goodtake.evaluate.results import results_of
    from goodtake.evaluate.trial_sheet import read_trials

    path = Path(source)
    if path.is_file() or path.suffix.lower() in (".csv", ".tsv", ".txt") or not is_workspace(workspace_path):
        return results_of(read_trials(path)), None
    from goodtake.evaluate.evaluations import evaluation_status

    with Workspace(workspace_path) as workspace:
        stored = evaluation_status(workspace, source)
    return stored.results, stored


def _simulation_notes(stored: "EvaluationStatus") -> list[str]:
    from goodtake.evaluate.evaluations import is_known_simulation

    evaluation = stored.evaluation
    if is_known_simulation(evaluation):
        return ["These trials were simulated."]
    if evaluation.simulated:
        return [f"These trials were simulated, or the rig '{evaluation.rig}' had a video file as a camera."]
    return []


def _comparison_json(comparison: "RateComparison") -> dict[str, Any]:
    figures = asdict(comparison)
    return {"difference_ci95": figures.pop("interval"), **figures}
