"""One more round of recording: where `eval next` asks for it, or spread evenly over the grid."""

import shutil
from pathlib import Path

from benchmarks.policies.gated import deliver_to, record_gated
from benchmarks.policies.protocol import Sizes
from benchmarks.policies.scoring import POLICY
from benchmarks.policies.tallies import tally
from goodtake.campaigns.campaign import get_campaign, insert_planned
from goodtake.campaigns.grid import plan_grid
from goodtake.catalog.campaigns import list_cells
from goodtake.catalog.workspace import Workspace
from goodtake.demo.campaign import REVIEWER
from goodtake.evaluate.evaluations import create_follow_up, evaluation_status, plan_evaluation
from goodtake.evaluate.plan import TrialDesign
from goodtake.evaluate.running import run_unattended
from goodtake.sim.rig import SimRig
from testbed.arm_policy import ArmPolicy

EVEN, TARGETED = "evenly", "eval next"
_MORE = "more"
_EVEN_PLAN_SEEDS = 1_000
"""Added to a seed for the even round's plan, which would otherwise repeat the first campaign's cells."""


def record_evenly(first_root: Path, root: Path, sizes: Sizes, seed: int) -> dict:
    """In a copy of the first workspace, add a balanced campaign that keeps the same cells held out."""
    with _copy(first_root, root) as workspace:
        with workspace.writing() as tx:
            first = get_campaign(tx, "grid")
            held_out = [cell.values for cell in list_cells(tx, first.id) if cell.held_out]
            spec = first.recordable().model_copy(update={"name": _MORE, "target": sizes.more_takes})
            patterns = tuple({axis: (value,) for axis, value in cell.items()} for cell in held_out)
            choice = {"hold_out": 0.0, "exclude": patterns, "seed": seed + _EVEN_PLAN_SEEDS}
            plan = plan_grid(spec.model_copy(update={"plan": spec.plan.model_copy(update=choice)}))
            insert_planned(tx, spec, plan.quotas, held_out)
        return _record_more(workspace, EVEN)


def record_targeted(first_root: Path, root: Path, policy: ArmPolicy, sizes: Sizes, seed: int) -> dict:
    """In a copy of the first workspace, do what `eval plan`, `eval run` and `eval next` do, and record."""
    with _copy(first_root, root) as workspace:
        design = TrialDesign(trials=sizes.feeding_trials, per_object=0, warm_ups=0, seed=seed)
        plan_evaluation(workspace, "first", "grid", [POLICY], "sim", design)
        rig = SimRig(sizes.task, cameras=False)
        run_unattended(workspace, "first", REVIEWER, rig=rig, policies={POLICY: policy})
        overall = evaluation_status(workspace, "first").results.overall
        follow_up = create_follow_up(workspace, "first", _MORE, sizes.more_takes)
        fed_by = {"trials": overall.trials, "successes": overall.successes, "notes": follow_up.notes}
        return _record_more(workspace, TARGETED) | {"fed_by": fed_by}


def _copy(source: Path, root: Path) -> Workspace:
    shutil.rmtree(root, ignore_errors=True)
    return Workspace(shutil.copytree(source, root))


def _record_more(workspace: Workspace, name: str) -> dict:
    """Record the new campaign through the gates, and deliver it with the first. The tally is the round's."""
    takes, reviewed = record_gated(workspace, _MORE)
    kept = deliver_to(workspace, ("grid", _MORE), workspace.root / name)
    with workspace.reading() as tx:
        spec = get_campaign(tx, _MORE).recordable()
    folders = [workspace.episode_folder(take.id) for take in takes]
    return {"ids": kept, "tally": tally(workspace, spec, folders, kept, reviewed)}
