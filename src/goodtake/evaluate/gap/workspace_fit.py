"""Fits the simulator to a workspace's recordings of a real rig, and saves the fit in its settings."""

from collections.abc import Sequence

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.base.progress import Progress, no_progress
from goodtake.catalog.episodes import get_episode
from goodtake.catalog.events import EventKind, log_event
from goodtake.catalog.names import name_key
from goodtake.catalog.rig_files import SIM
from goodtake.catalog.settings_edits import update_settings
from goodtake.catalog.trials import (
    list_evaluations,
    list_trials,
)
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.sealed import open_episode
from goodtake.evaluate.gap.fitting import MOST_EPISODES, ActuatorFit, fit_actuators
from goodtake.evaluate.gap.replay import motion_of
from goodtake.shifts.rig_choice import simulator_settings
from goodtake.sim.settings import SimulatorSection


def fit_simulator(
    workspace: Workspace, sources: Sequence[str], *, save: bool = False, progress: Progress = no_progress
) -> ActuatorFit:
    """Fit the simulator's actuators to recordings, each given as an evaluation's name or an episode's id."""
    ids: list[str] = []
    with workspace.reading() as tx:
        evaluations = {name_key(each.name): each for each in list_evaluations(tx)}
        for source in sources:
            if evaluation := evaluations.get(name_key(source)):
                # A success has no collision in it.
                trials = sorted(list_trials(tx, evaluation.id), key=lambda trial: not trial.success)
                ids += [each.episode_id for each in trials if each.counts and each.episode_id][
                    : 3 * MOST_EPISODES
                ]
            else:
                ids.append(get_episode(tx, source).id)
    motions, refusal = [], GoodtakeError(f"'{sources[0]}' has no recorded trial to fit the simulator to.")
    for episode_id in ids:
        try:
            motions.append(
                motion_of(open_episode(workspace.episode_folder(episode_id)), f"Episode {episode_id[:8]}")
            )
        except RefusedError as error:
            refusal = error
    if not motions:
        raise refusal
    fit = fit_actuators(motions, simulator_settings(workspace), progress)
    if save:
        _save(workspace, fit)
    return fit


def _save(workspace: Workspace, fit: ActuatorFit) -> None:
    fitted = {key: getattr(fit, key) for key in SimulatorSection.model_fields}
    update_settings(workspace.root, "simulator", fitted)
    with workspace.writing() as tx:
        log_event(tx, None, EventKind.SIMULATOR_FITTED, f"rig:{SIM}", **fitted)
