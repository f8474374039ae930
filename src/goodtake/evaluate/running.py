"""Loads an evaluation's policies, opens its batches of trials, and runs them unattended on a simulator."""

from collections.abc import Mapping
from contextlib import AbstractContextManager

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.base.progress import Progress, no_progress
from goodtake.campaigns.campaign import get_campaign
from goodtake.catalog.rig_files import SIM
from goodtake.catalog.trials import Evaluation, get_evaluation, list_trials
from goodtake.catalog.workspace import Workspace
from goodtake.evaluate.checkpoint import CheckpointPolicy
from goodtake.evaluate.checkpoint_delivery import delivered_sizes
from goodtake.evaluate.failures import SERVER_FAILED
from goodtake.evaluate.policies import Policy, identify, load_policy
from goodtake.evaluate.trial_rigs import require_simulator
from goodtake.evaluate.trial_run import TrialRun
from goodtake.rigs.interface import Rig
from goodtake.shifts.rig_choice import rig_for

_MOST_SERVER_FAILURES = 3
"""How many trials in a row a policy server may spoil before an unattended run gives up."""


def _planned_rig_name(evaluation: Evaluation) -> str:
    if evaluation.rig is None:
        raise RefusedError(
            f"The trials of '{evaluation.name}' were logged elsewhere, so there are none to run."
        )
    return evaluation.rig


def load_policies(workspace: Workspace, name: str) -> dict[str, Policy]:
    """Load an evaluation's policies, by name.

    Refuses one that has changed since the plan was made, since its trials would be of two policies.
    """
    with workspace.reading() as tx:
        evaluation = get_evaluation(tx, name)
    _planned_rig_name(evaluation)
    for source, checksum in evaluation.policies.items():
        if identify(source)[1] != checksum:
            raise RefusedError(
                f"{source} has changed since '{evaluation.name}' was planned. Plan a new evaluation."
            )
    policies = {source: load_policy(source) for source in evaluation.policies}
    with workspace.reading() as tx:
        for source, policy in policies.items():
            if isinstance(policy, CheckpointPolicy):
                policy.inputs.delivered_sizes = delivered_sizes(tx, source)
    return policies


def open_trials(
    workspace: Workspace, name: str, operator: str, rig: Rig, policies: Mapping[str, Policy]
) -> AbstractContextManager[TrialRun]:
    """Open a batch of trials on a rig that has passed its preflight. Leaving leaves engaged arms holding."""
    return TrialRun(workspace, name, operator, rig, policies).open()


def run_unattended(
    workspace: Workspace,
    name: str,
    operator: str,
    *,
    rig: Rig | None = None,
    policies: Mapping[str, Policy] | None = None,
    progress: Progress = no_progress,
) -> None:
    """Run and score every trial that is left, by default with the rig and policies that the plan names.

    The planned rig must be the simulator. `rig` can stand in for it with other cameras or settings.
    """
    with workspace.reading() as tx:
        evaluation = get_evaluation(tx, name)
        campaign, trials = get_campaign(tx, evaluation.campaign), list_trials(tx, evaluation.id)
    planned = _planned_rig_name(evaluation)
    if planned != SIM:
        require_simulator(rig_for(workspace, planned, campaign, unattended=True))
    policies = policies or load_policies(workspace, name)
    done, before = sum(not trial.waiting for trial in trials), None
    total, failures_in_a_row = len(trials), 0
    while done != before:
        before = done
        simulator = require_simulator(rig or rig_for(workspace, planned, campaign, unattended=True))
        with open_trials(workspace, name, operator, simulator, policies) as run:
            run.progress = progress
            for trial in run.unattended():
                has_server_failed = trial.excluded == SERVER_FAILED
                failures_in_a_row = failures_in_a_row + 1 if has_server_failed else 0
                done, total = done + 1, total + (has_server_failed and trial.batch > 0)
                progress("Trials", done, max(done, total))
                if failures_in_a_row == _MOST_SERVER_FAILURES:
                    raise GoodtakeError(
                        f"{trial.note} That has ended {failures_in_a_row} trials in a row, which are "
                        "excluded. Check the server, and run this command again to go on."
                    )
