"""Records one seed's four training sets of equal size."""

import logging
import random
import shutil
from pathlib import Path

import numpy as np
import torch

import goodtake
from benchmarks.policies.gated import create_lab, deliver_to, record_gated
from benchmarks.policies.protocol import AD_HOC_SCENES, HEAD_CAMERA, Sizes, grid_campaign
from benchmarks.policies.tallies import tally
from benchmarks.policies.ungated import PlannedTake, in_turns, record_ungated, write_dataset
from goodtake.campaigns.campaign import create_campaign
from goodtake.campaigns.campaign_file import CampaignFile
from goodtake.catalog.episodes import EpisodeRow
from goodtake.catalog.workspace import Workspace
from testbed.arm_policy import WAYPOINTS, ArmPolicy
from testbed.tracked_campaigns import demonstrations, log_of

GRID, AD_HOC, GATED, WEIGHTED = "grid", "ad hoc", "grid and gates", "grid, weighted"


def record_training_sets(root: Path, sizes: Sizes, seed: int) -> dict[str, dict]:
    """Write each set to a folder of its name in a new workspace, and return its takes' ids and its tally."""
    shutil.rmtree(root, ignore_errors=True)
    create_lab(root)
    spec = grid_campaign(sizes, seed)
    with Workspace(root) as workspace:
        with workspace.writing() as tx:
            _, plan = create_campaign(tx, spec)
        takes, reviewed = record_gated(workspace, "grid")
        kept = deliver_to(workspace, ("grid",), root / GATED)
        folders = [workspace.episode_folder(take.id) for take in takes]
        sets = {GATED: {"ids": kept, "tally": tally(workspace, spec, folders, kept, reviewed)}}

        scenes = random.Random(seed).sample([cell for cell, _ in plan.quotas], AD_HOC_SCENES)
        few_scenes = in_turns((scenes[at % len(scenes)] for at in range(sizes.takes)), seed)
        ungated = {
            GRID: _without_gates(workspace, spec, takes),
            AD_HOC: record_ungated(workspace, spec, few_scenes),
        }
        for name, folders in ungated.items():
            write_dataset(folders, root / name)
            ids = [folder.name for folder in folders]
            sets[name] = {"ids": ids, "tally": tally(workspace, spec, folders, ids)}
    goodtake.convert(root / GRID, root / WEIGHTED, extras=("quality",))
    return sets | {WEIGHTED: sets[GRID]}


def train(root: Path, name: str, ids: list[str], sizes: Sizes, seed: int) -> ArmPolicy:
    """Train on the set of this name. Its rows are weighted if it carries quality labels."""
    with Workspace(root) as workspace:
        shown = demonstrations(workspace, root / name, ids)
    weights = None
    if name == WEIGHTED:
        ends = np.cumsum([len(joints) for joints, _, _ in shown])
        weights = np.split(progress_weights(root / name, ends[-1]), ends[:-1])
    return ArmPolicy(shown, steps=sizes.steps, seed=seed, symmetry=sizes.symmetry, weights=weights)


def progress_weights(dataset: Path, rows: int) -> np.ndarray:
    """Return each row's weight under `--sample_weighting.type=rabc`, by lerobot's own code and defaults."""
    from lerobot.rewards.sarm.rabc import RABCWeights

    logging.disable(logging.INFO)  # lerobot switches on the root logger, which would print every event.
    weighter = RABCWeights(dataset / "sarm_progress.parquet", WAYPOINTS[-1], device=torch.device("cpu"))
    return weighter.compute_batch_weights({"index": np.arange(rows)})[0].numpy()


def _without_gates(workspace: Workspace, spec: CampaignFile, takes: list[EpisodeRow]) -> list[Path]:
    """Return each cell's first take, as it would have been with no gate.

    Where the scene check had the table set again, the same operator makes the same take on the first table.
    """
    first: dict[int | None, EpisodeRow] = {}
    for take in takes:
        first.setdefault(take.cell_id, take)
    logs = {take.id: log_of(workspace, take.id) for take in first.values()}
    mended = [take for take in first.values() if len(logs[take.id].scenes) > 1]
    plans = [PlannedTake(take.cell, take.operator, logs[take.id].seed) for take in mended]
    again = dict(
        zip((take.id for take in mended), record_ungated(workspace, spec, plans, HEAD_CAMERA), strict=True)
    )
    return [again.get(take.id) or workspace.episode_folder(take.id) for take in first.values()]
