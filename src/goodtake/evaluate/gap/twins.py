"""Repeats an evaluation's trials in the simulator, as its twin."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.base.progress import Progress, no_progress
from goodtake.campaigns.campaign import get_campaign, insert_planned
from goodtake.campaigns.campaign_file import CampaignFile
from goodtake.catalog.database import Transaction
from goodtake.catalog.events import EventKind, list_events, log_event
from goodtake.catalog.names import name_key
from goodtake.catalog.operators import Tier
from goodtake.catalog.rig_files import SIM
from goodtake.catalog.trials import (
    Evaluation,
    Trial,
    get_evaluation,
    insert_evaluation,
    list_evaluations,
    list_trials,
)
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import Episode
from goodtake.episodes.sealed import open_episode
from goodtake.evaluate.gap.pairs import MatchedSimRig
from goodtake.evaluate.gap.replay import motion_of
from goodtake.evaluate.policies import Policy
from goodtake.evaluate.running import load_policies, run_unattended
from goodtake.operators.roster import add_operator
from goodtake.shifts.rig_choice import simulator_settings
from goodtake.sim.settings import SimSettings, SimulatorSection


def recording_of(workspace: Workspace, trial: Trial) -> Episode:
    """Open the episode that was recorded of a trial."""
    return open_episode(workspace.episode_folder(trial.episode_id or ""))


def simulation_of(spec: CampaignFile) -> str:
    """Return the simulated task that stands for a campaign's task, and refuse a campaign that names none."""
    if spec.task.simulation is None:
        raise RefusedError(
            f"The simulator cannot do the task of '{spec.name}': set `simulation` under its [task]."
        )
    return spec.task.simulation


def latest_twin(tx: Transaction, evaluation: Evaluation) -> tuple[Evaluation, SimSettings] | None:
    """Return an evaluation's latest twin and the simulator's settings when it was planned, or None."""
    twins = [each for each in list_evaluations(tx) if each.twin_of_id == evaluation.id]
    if not twins:
        return None
    (planned,) = list_events(tx, EventKind.TWIN_PLANNED, subject=f"evaluation:{twins[-1].id}")
    return twins[-1], SimulatorSection(**planned.detail).settings


def run_twin(workspace: Workspace, name: str, progress: Progress = no_progress) -> Evaluation:
    """Run an evaluation's counted trials in the simulator, from the same starts.

    It resumes the latest twin, unless the simulator's settings or the trials have changed since.
    """
    policies, settings = load_policies(workspace, name), simulator_settings(workspace)
    with workspace.reading() as tx:
        evaluation = get_evaluation(tx, name)
        task = simulation_of(get_campaign(tx, evaluation.campaign).recordable())
        trials = list_trials(tx, evaluation.id)
    if len(policies) > 1 and any(trial.waiting for trial in trials):
        raise RefusedError(
            f"The two policies of '{evaluation.name}' stay blind until its last trial is scored."
        )
    if not (trials := [trial for trial in trials if trial.counts and trial.episode_id]):
        raise RefusedError(
            f"'{evaluation.name}' has no counted trial yet. Run some with `goodtake eval run`."
        )
    rig = _rig_like(workspace, task, trials, settings)
    with workspace.writing() as tx:
        twin, planned_with = latest_twin(tx, evaluation) or (None, None)
        repeated = {(each.start, each.policy) for each in list_trials(tx, twin.id)} if twin else set()
        if (
            twin is None
            or planned_with != settings
            or {(each.start, each.policy) for each in trials} - repeated
        ):
            twin = _plan_twin(tx, evaluation, trials, settings)
    run_unattended(
        workspace, twin.name, trials[0].operator or "", rig=rig, policies=policies, progress=progress
    )
    return twin


def _rig_like(
    workspace: Workspace, task: str, trials: Sequence[Trial], settings: SimSettings
) -> MatchedSimRig:
    poses_rad, refusal = {}, None
    for trial in trials:
        try:
            episode = recording_of(workspace, trial)
            poses_rad[trial.start] = motion_of(episode, f"Trial {trial.number}").commanded_rad[0]
        except GoodtakeError as error:
            refusal = error
    if refusal and not poses_rad:
        raise refusal
    return MatchedSimRig(task, episode, poses_rad, settings)


def _plan_twin(
    tx: Transaction, real: Evaluation, trials: Sequence[Trial], settings: SimSettings
) -> Evaluation:
    taken = {name_key(each.name) for each in list_evaluations(tx)}
    names = (f"{real.name}-twin{f'-{number}' * (number > 1)}" for number in count(1))
    twin = insert_evaluation(
        tx,
        next(name for name in names if name_key(name) not in taken),
        [trial.unscored() for trial in trials],
        campaign_id=get_campaign(tx, real.campaign).id,
        rig=SIM,
        simulated=True,
        policies=real.policies,
        twin_of_id=real.id,
    )
    kept = {key: getattr(settings, key) for key in SimulatorSection.model_fields}
    log_event(tx, None, EventKind.TWIN_PLANNED, f"evaluation:{twin.id}", **kept)
    return twin


def fails_in_simulation(
    workspace: Workspace, spec: CampaignFile, trial: Trial, policy: Policy, settings: SimSettings
) -> bool:
    """True if the policy fails from a real trial's start under these settings. Nothing is kept in the
    workspace.
    """
    rig = _rig_like(workspace, simulation_of(spec), [trial], settings)
    with TemporaryDirectory() as folder, Workspace.create(Path(folder)) as scratch:
        with scratch.writing() as tx:
            add_operator(tx, SIM, Tier.LEAD)
            campaign = insert_planned(tx, spec, [(trial.cell, 1)], [])
            columns = {"campaign_id": campaign.id, "rig": SIM, "simulated": True, "policies": {}}
            rerun = insert_evaluation(tx, "rerun", [replace(trial.unscored(), number=1)], **columns)
        run_unattended(scratch, rerun.name, SIM, rig=rig, policies={trial.policy: policy})
        with scratch.reading() as tx:
            return not list_trials(tx, rerun.id)[0].success
