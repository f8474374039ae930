"""The simulated rig with scripted operators: what are the grid and the gates worth to a policy?

python -m benchmarks.policies.simulated
"""

import argparse
import random
import shutil
from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.policies.runs import remembered
from benchmarks.policies.tables import report
from goodtake.base.toml_file import parse_toml
from goodtake.campaigns.campaign import create_campaign, insert_planned
from goodtake.campaigns.campaign_file import CampaignFile
from goodtake.campaigns.drafting import template_text
from goodtake.campaigns.grid import plan_grid
from goodtake.campaigns.scheduling import is_stalled, reopen_cell
from goodtake.catalog.campaigns import list_cells
from goodtake.catalog.episodes import list_episodes
from goodtake.catalog.operators import get_operator
from goodtake.catalog.trials import Trial, insert_evaluation, list_trials
from goodtake.catalog.workspace import Workspace
from goodtake.datasets.formats.registry import create_writer
from goodtake.delivery.delivering import deliver
from goodtake.delivery.order import DeliveryOrder
from goodtake.demo import REVIEWER, add_demo_people, operator_of_take, review_by_truth
from goodtake.episodes.sealed import open_episode
from goodtake.evaluate.running import run_unattended
from goodtake.review import reviewing
from goodtake.sim.rig import SimRig
from testbed.arm_policy import ArmPolicy
from testbed.tracked_campaigns import delivered_ids, demonstrations, record, truth_of

SEEDS = (0, 1, 2)
DEMONSTRATIONS = 30
AD_HOC_SCENES = 4
STEPS = 6_000
TRIALS, TRIAL_S = 100, 18
ARMS = ("grid", "ad hoc", "grid and gates", "grid, shortest takes")


def campaign_of(name: str, seed: int) -> CampaignFile:
    """The template's task. A policy without cameras cannot see a background, so that axis is left out, and
    a held-out cell is then one that the policy has really not met."""
    spec = parse_toml(template_text("sim-l1", name), "sim-l1", CampaignFile)
    places = {f"{x} {y}": (x, y) for x in (25, 30, 35) for y in (-22, -15, 15, 22)}
    grid = {"object": spec.grid["object"], "position": tuple(places), "orientation": ("0", "45")}
    plan = spec.plan.model_copy(update={"slow": (), "hold_out": 0.4, "seed": seed})
    return spec.model_copy(
        update={"grid": grid, "positions_cm": places, "plan": plan, "target": DEMONSTRATIONS}
    )


def collect(root: Path, seed: int) -> dict:
    """Each arm's episodes, exported to a folder of its name, and what it took to get them."""
    shutil.rmtree(root, ignore_errors=True)
    with Workspace.create(root) as workspace:
        with workspace.writing() as tx:
            add_demo_people(tx)
            grid, plan = create_campaign(tx, campaign_of("grid", seed))
            scenes = random.Random(seed).sample([cell for cell, _ in plan.quotas], AD_HOC_SCENES)
            plenty = [(cell, DEMONSTRATIONS) for cell in scenes]
            ad_hoc = insert_planned(tx, campaign_of("ad hoc", seed), plenty, [])
        recorded = reviewed = 0
        while taken := record(workspace, "grid", operator_of_take, recorded, None):
            recorded += taken
            reviewing.run_qa(workspace, "grid")
            reviewed += review_by_truth(workspace, "grid", partial(truth_of, workspace))
            with workspace.writing() as tx:
                for cell in filter(is_stalled, list_cells(tx, grid.id)):
                    reopen_cell(tx, "grid", cell.number, get_operator(tx, REVIEWER), "bad luck")
        record(workspace, "ad hoc", operator_of_take, 0, DEMONSTRATIONS)
        with workspace.reading() as tx:
            takes, cells = list_episodes(tx, campaign_id=grid.id), list_cells(tx, grid.id)
            ungated = {
                "ad hoc": list_episodes(tx, campaign_id=ad_hoc.id),
                "grid": [
                    take
                    for cell in cells
                    for take in [t for t in takes if t.cell_id == cell.id][: cell.quota]
                ],
                "grid, shortest takes": sorted(takes, key=lambda take: take.duration_s)[:DEMONSTRATIONS],
            }
        # A delivery refuses takes that the gates have not passed, so these go straight to its writer.
        for arm, rows in ungated.items():
            (root / arm).mkdir()
            with create_writer("lerobot-v3", root / arm) as writer:
                for row in rows:
                    writer.add(open_episode(workspace.episode_folder(row.id)))
                writer.finish()
        ids = {arm: [row.id for row in rows] for arm, rows in ungated.items()}
        ids["grid and gates"] = delivered_ids(
            deliver(workspace, DeliveryOrder(campaigns=("grid",)), root / "grid and gates").path
        )
        bad = {arm: sum(not truth_of(workspace, each).good for each in chosen) for arm, chosen in ids.items()}
    return {"ids": ids, "bad": bad, "recorded": recorded, "reviewed": reviewed}


def train_and_try(root: Path, arm: str, episode_ids: list[str], seed: int, count: int) -> dict:
    with Workspace(root) as workspace:
        policy = ArmPolicy(demonstrations(workspace, root / arm, episode_ids), steps=STEPS, seed=seed)
    spec = campaign_of("trials", seed)
    cells = plan_grid(spec).held_out
    spec = spec.model_copy(update={"task": spec.task.model_copy(update={"length_s": (0, TRIAL_S)})})
    planned = [
        Trial(at + 1, start=10**6 + at, policy=arm, cell=cells[at % len(cells)]) for at in range(count)
    ]
    with TemporaryDirectory() as scratch, Workspace.create(Path(scratch)) as workspace:
        with workspace.writing() as tx:
            add_demo_people(tx)
            campaign = insert_planned(tx, spec, [], cells)
            evaluation = insert_evaluation(
                tx, arm, planned, campaign_id=campaign.id, rig="sim", simulated=True, policies={arm: ""}
            )
        run_unattended(workspace, arm, REVIEWER, rig=SimRig("l1", cameras=False), policies={arm: policy})
        with workspace.reading() as tx:
            trials = list_trials(tx, evaluation.id)
    return {
        "scores": [float(trial.success) for trial in trials],
        "failures": Counter(t.failure for t in trials if t.failure),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=ARMS)
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    parser.add_argument("--trials", type=int, default=TRIALS)
    parser.add_argument(
        "--work", type=Path, default=Path("build/policies"), help="finished runs are kept here"
    )
    options = parser.parse_args()
    scores, bad, failures = {}, Counter(), {}
    for seed in options.seeds:
        root, runs = options.work / f"sim-{seed}", options.work / "runs"
        data = remembered(
            runs, f"recording, seed {seed}", ["sim", seed, DEMONSTRATIONS], partial(collect, root, seed)
        )
        print(
            f"Seed {seed}: the grid took {data['recorded']} takes and {data['reviewed']} simulated reviews."
        )
        bad.update(data["bad"])
        for arm in options.arms:
            run = partial(train_and_try, root, arm, data["ids"][arm], seed, options.trials)
            result = remembered(
                runs, f"{arm}, seed {seed}", [data["ids"][arm], seed, STEPS, options.trials], run
            )
            scores.setdefault(arm, []).append(result["scores"])
            failures.setdefault(arm, Counter()).update(result["failures"])
    sizes = {
        arm: f"{DEMONSTRATIONS} ({bad[arm] / len(options.seeds) / DEMONSTRATIONS:.0%} bad)" for arm in scores
    }
    report(options.work, "simulated", scores, sizes)
    for arm, kinds in failures.items():
        print(f"Failures of {arm}: {dict(kinds.most_common())}")


if __name__ == "__main__":
    main()
