"""Stores evaluations in a workspace: plans or imports them, reports their results, and plans follow-ups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.campaigns.campaign import Campaign, get_campaign, insert_planned, list_campaigns
from goodtake.catalog.campaigns import list_cells
from goodtake.catalog.database import Transaction
from goodtake.catalog.events import EventKind, log_event
from goodtake.catalog.rig_files import SIM, TWINS
from goodtake.catalog.trials import (
    Evaluation,
    Trial,
    add_trials,
    count_waiting,
    get_evaluation,
    insert_evaluation,
    list_evaluations,
    list_trials,
    update_trial,
)
from goodtake.catalog.workspace import Workspace
from goodtake.evaluate.checkpoint_delivery import require_actions_fit_rig
from goodtake.evaluate.follow_up import FollowUp, plan_follow_up
from goodtake.evaluate.plan import TrialDesign, Values, plan_regression, plan_trials
from goodtake.evaluate.policies import identify
from goodtake.evaluate.policy_server.address import is_server_address
from goodtake.evaluate.results import TrialResults, results_of
from goodtake.evaluate.statistics import LEVEL, RateComparison, SuccessRate, compare
from goodtake.evaluate.trial_sheet import read_trials
from goodtake.rigs.interface import RigInfo
from goodtake.shifts.rig_choice import rig_for

_READY_IN_SIMULATION = 0.9
"""The success rate in simulation under which a policy gets a warning before a real run."""


@dataclass(frozen=True)
class EvaluationStatus:
    """An evaluation's trials and results so far, fit to be shown.

    With two policies, no trial names its policy until the last one is scored.
    """

    evaluation: Evaluation
    trials: list[Trial]
    results: TrialResults
    comparison: RateComparison | None
    """The test of the first policy against the second, or of the policy against its baseline."""
    notes: list[str]
    regressed: bool = False
    """True if a finished regression run did significantly worse than its baseline."""


def plan_evaluation(
    workspace: Workspace,
    name: str,
    campaign_name: str,
    policies: Sequence[str],
    rig: str,
    design: TrialDesign,
    baseline: str | None = None,
) -> EvaluationStatus:
    """Plan and store an evaluation of one or two policies on a campaign's grid.

    With a `baseline`, it is a regression run that repeats that evaluation's starts.
    """
    named = dict(map(identify, policies))
    if len(named) != len(policies) or not 1 <= len(named) <= (1 if baseline else 2):
        raise GoodtakeError(
            "Give one policy, or two different ones to interleave. A regression run takes one."
        )
    with workspace.reading() as tx:
        campaign = get_campaign(tx, campaign_name)
    info = rig_for(workspace, rig, campaign, unattended=True).info
    require_live_cameras(info)
    simulated = info.marks_takes_simulated
    if baseline and design.held_out_only:
        raise GoodtakeError("A regression run repeats its baseline's starts. Leave out --held-out.")
    with workspace.writing() as tx:
        for source in named:
            require_actions_fit_rig(tx, source, info)
        earlier = get_evaluation(tx, baseline) if baseline else None
        if earlier:
            starts = _baseline_trials(tx, earlier, rig, simulated)
            planned = plan_regression(campaign.recordable(), starts, next(iter(named)), design)
        else:
            planned = plan_trials(campaign.recordable(), *_cells(tx, campaign), list(named), design)
        columns = {
            "rig": rig,
            "simulated": simulated,
            "policies": named,
            "baseline_id": earlier and earlier.id,
        }
        insert_evaluation(tx, name, planned, campaign_id=campaign.id, **columns)
    return evaluation_status(workspace, name)


def require_live_cameras(info: RigInfo) -> None:
    """Refuses real arms with a camera that plays a video file, since a policy would drive them blind."""
    if info.prerecorded_cameras and not info.simulated:
        raise RefusedError(
            f"The rig '{info.name}' has real arms, and a video file in place of these cameras: "
            f"{', '.join(info.prerecorded_cameras)}. A policy would move the arms without seeing them. "
            "Connect the cameras, or take them out of the rig file."
        )


def is_known_simulation(evaluation: Evaluation) -> bool:
    """True if an evaluation's trials are on the built-in simulator, or were imported as simulated.

    `Evaluation.simulated` alone only marks results. It can be true of real arms with a video file as a
    camera, and a named rig can have been changed since the plan.
    """
    return evaluation.simulated and evaluation.rig in (SIM, *TWINS, None)


def import_trials(
    workspace: Workspace, name: str, campaign: str, path: Path, *, simulated: bool = False
) -> EvaluationStatus:
    """Store the trials of a CSV file as an evaluation. Rows with no result are left out."""
    trials = [trial for trial in read_trials(path) if not trial.waiting]
    policies = dict.fromkeys([trial.policy for trial in trials], "")
    with workspace.writing() as tx:
        campaign_id = get_campaign(tx, campaign).id
        insert_evaluation(tx, name, trials, campaign_id=campaign_id, simulated=simulated, policies=policies)
    return evaluation_status(workspace, name)


def evaluation_status(workspace: Workspace, name: str) -> EvaluationStatus:
    """Return an evaluation's trials, results and warnings so far."""
    with workspace.reading() as tx:
        evaluation = get_evaluation(tx, name)
        trials = list_trials(tx, evaluation.id)
        unfinished = any(trial.waiting for trial in trials)
        notes = readiness_warnings(tx, evaluation) if unfinished else []
        baseline = SuccessRate.of(list_trials(tx, evaluation.baseline_id)) if evaluation.baseline_id else None
    if any(map(is_server_address, evaluation.policies)) and evaluation.rig and unfinished:
        notes.append(
            "A server is known only by its address and metadata. Keep the same checkpoint on it until the "
            "last trial."
        )
    if unfinished and len(evaluation.policies) > 1:
        trials = [replace(trial, policy="") for trial in trials]
        notes.append("The two policies stay blind until the last trial is scored.")
    results, comparison, regressed = results_of(trials), None, False
    if results.overall.trials:
        notes += results.warnings
    if len(policies := results.by.get("policy", {})) == 2:
        comparison = compare(*policies.values())
        notes.append(comparison.sentence(*policies))
    elif baseline and not unfinished:
        comparison = compare(results.overall, baseline)
        regressed = comparison.z < 0 and comparison.p_value < LEVEL
        notes += [f"The baseline had {baseline}.", comparison.sentence("this policy", "its baseline")]
    return EvaluationStatus(evaluation, trials, results, comparison, notes, regressed)


def unfinished_evaluation(tx: Transaction, name: str) -> Evaluation:
    """Return an evaluation that has trials left to run. Refuses one that is finished."""
    if (evaluation := get_evaluation(tx, name)).id not in count_waiting(tx):
        raise RefusedError(f"'{evaluation.name}' has no trials left. `goodtake eval report` has its results.")
    return evaluation


def readiness_warnings(tx: Transaction, evaluation: Evaluation) -> list[str]:
    """Warn of each policy of a real run that is untried in simulation, or did badly there."""
    warnings = []
    for policy, checksum in {} if is_known_simulation(evaluation) else evaluation.policies.items():
        rates = [
            SuccessRate.of(trial for trial in list_trials(tx, other.id) if trial.policy == name)
            for other in list_evaluations(tx)
            for name, other_sum in other.policies.items()
            if is_known_simulation(other)
            and (other_sum == checksum if checksum and other_sum else name == policy)
        ]
        latest = next((rate for rate in reversed(rates) if rate.trials), None)
        if latest is None:
            warnings.append(f"{policy} has not been tried in simulation. Keep a hand on the emergency stop.")
        elif latest.share < _READY_IN_SIMULATION:
            warnings.append(
                f"{policy} is under {_READY_IN_SIMULATION:.0%} in simulation, at {latest}. "
                "It will hardly do better on a real rig, and may damage it."
            )
    return warnings


def exclude_trial(workspace: Workspace, name: str, number: int, reason: str, by: str | None = None) -> None:
    """Leave a trial out of the results, and keep it on record with the reason.

    A planned trial gets a replacement, so that excluding never shrinks the sample.
    """
    if not (reason := reason.strip()):
        raise RefusedError("An exclusion needs its reason, which the report shows.")
    with workspace.writing() as tx:
        evaluation = get_evaluation(tx, name)
        trials = list_trials(tx, evaluation.id)
        trial = next((trial for trial in trials if trial.number == number and not trial.excluded), None)
        if trial is None:
            raise GoodtakeError(f"'{evaluation.name}' has no trial {number} that is not already excluded.")
        update_trial(tx, evaluation.id, number, {"excluded": reason})
        log_event(
            tx, by, EventKind.TRIAL_EXCLUDED, f"evaluation:{evaluation.id}", trial=number, reason=reason
        )
        if evaluation.rig and trial.batch:
            again = replace(trial.unscored(), number=trials[-1].number + 1, batch=trials[-1].batch)
            add_trials(tx, evaluation.id, [again])


def create_follow_up(workspace: Workspace, name: str, campaign_name: str, target: int) -> FollowUp:
    """Create a campaign of `target` takes, weighted toward the cells in which an evaluation failed."""
    with workspace.writing() as tx:
        evaluation = get_evaluation(tx, name)
        campaign = get_campaign(tx, evaluation.campaign)
        plan = campaign.recordable().plan.model_copy(update={"follows": campaign.name, "hold_out_cells": ()})
        spec = campaign.recordable().model_copy(update={"name": campaign_name, "due": None, "plan": plan})
        follow_up = plan_follow_up(spec, *_cells(tx, campaign), list_trials(tx, evaluation.id), target)
        created = insert_planned(tx, follow_up.spec, follow_up.quotas, follow_up.held_out)
        log_event(
            tx,
            None,
            EventKind.FOLLOW_UP_PLANNED,
            f"campaign:{created.id}",
            evaluation=evaluation.name,
            notes=follow_up.notes,
        )
    return follow_up


def _cells(tx: Transaction, campaign: Campaign) -> tuple[list[Values], list[Values]]:
    """The trained cells and the held-out ones. Campaigns with the same instruction feed one policy,
    so a cell that any of them records is trained."""
    spec = campaign.recordable()
    trained: dict[frozenset[tuple[str, str]], Values] = {}
    for other in list_campaigns(tx):
        if other.spec is None:
            continue
        is_same_task = other.spec.general_instruction == spec.general_instruction
        for cell in list_cells(tx, other.id):
            values = spec.nearest_values(cell.values) if cell.quota else None
            if values is not None and (
                is_same_task
                or other.spec.task_in(cell.values).instruction == spec.task_in(values).instruction
            ):
                trained[frozenset(values.items())] = values
    held_out = [cell.values for cell in list_cells(tx, campaign.id) if cell.held_out]
    return list(trained.values()), [values for values in held_out if frozenset(values.items()) not in trained]


def _baseline_trials(tx: Transaction, baseline: Evaluation, rig: str, simulated: bool) -> list[Trial]:
    trials = list_trials(tx, baseline.id)
    if len(baseline.policies) > 1 or any(trial.waiting for trial in trials):
        raise RefusedError(
            f"'{baseline.name}' cannot be a baseline. A baseline must be a finished evaluation of one policy."
        )
    if baseline.simulated != simulated:
        raise RefusedError(f"One of '{baseline.name}' and this run would be simulated and the other real.")
    if simulated and baseline.rig != rig and not is_known_simulation(baseline):
        raise RefusedError(
            f"'{baseline.name}' ran on the rig '{baseline.rig}', whose arms may have been real, so it cannot "
            f"be the baseline of a run on '{rig}'. Choose a baseline from the same rig."
        )
    return trials
