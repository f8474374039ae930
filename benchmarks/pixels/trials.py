"""Tries a checkpoint, or the replay of one demonstration, in the campaign's held-out cells."""

import shutil
from pathlib import Path

import numpy as np

from benchmarks.pixels import replayed_take
from benchmarks.pixels.recording import CAMPAIGN
from goodtake.base.progress import Progress
from goodtake.catalog.rig_files import SIM
from goodtake.catalog.trials import list_evaluations
from goodtake.catalog.workspace import Workspace
from goodtake.datasets.formats.registry import open_dataset
from goodtake.demo.campaign import REVIEWER
from goodtake.episodes.episode import ACTION
from goodtake.evaluate.evaluations import evaluation_status, plan_evaluation
from goodtake.evaluate.plan import TrialDesign
from goodtake.evaluate.results import TrialResults
from goodtake.evaluate.running import run_unattended
from goodtake.sim.rig import SimRig


def replay_policy(delivery: Path, folder: Path) -> str:
    """Write the policy that replays the delivery's first demonstration, and return it as FILE.py:NAME."""
    path = Path(shutil.copy(replayed_take.__file__, folder))
    np.save(path.with_suffix(".npy"), open_dataset(delivery).episode(0).columns[ACTION].values)
    return f"{path}:{replayed_take.ReplayedTake.__name__}"


def try_policy(
    workspace: Workspace, name: str, policy: str, trials: int, cameras: tuple[str, ...], progress: Progress
) -> TrialResults:
    """Do what `eval plan --held-out` and `eval run --headless` do, from wherever the evaluation was left.

    Every evaluation of as many trials has the same starts. Only the `cameras` are rendered, to save time.
    """
    with workspace.reading() as tx:
        is_planned = any(evaluation.name == name for evaluation in list_evaluations(tx))
    if not is_planned:
        design = TrialDesign(trials, warm_ups=0, held_out_only=True)
        plan_evaluation(workspace, name, CAMPAIGN, [policy], SIM, design)
    if any(trial.waiting for trial in evaluation_status(workspace, name).trials):
        rig = SimRig(cameras=dict.fromkeys(cameras, (320, 240)))
        run_unattended(
            workspace,
            name,
            REVIEWER,
            rig=rig,
            progress=lambda _, *counts: progress(f"Trials of {name}", *counts),
        )
    return evaluation_status(workspace, name).results
