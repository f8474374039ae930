"""Scores a policy in the held-out cells, through the product's own trials and safety limits."""

import random
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.policies.protocol import Sizes, scoring_campaign
from goodtake.campaigns.campaign import insert_planned
from goodtake.catalog.trials import Trial, insert_evaluation, list_trials
from goodtake.catalog.workspace import Workspace
from goodtake.demo.campaign import REVIEWER, add_demo_people
from goodtake.evaluate.running import run_unattended
from goodtake.sim.rig import SimRig
from testbed.arm_policy import ArmPolicy

POLICY = "testbed.arm_policy:ArmPolicy"
_STARTS_OF_A_SEED = 10**6
"""Keeps each seed's starts apart from the other seeds', and from those that `eval plan` gives out."""


def score(policy: ArmPolicy, sizes: Sizes, seed: int) -> dict:
    """Return each trial's success, and a count of the failures. One seed's policies get the same starts."""
    spec, cells = scoring_campaign(sizes)
    random.Random(seed).shuffle(cells)
    planned = [
        Trial(at + 1, start=(seed + 1) * _STARTS_OF_A_SEED + at, policy=POLICY, cell=cells[at % len(cells)])
        for at in range(sizes.trials)
    ]
    with TemporaryDirectory() as scratch, Workspace.create(Path(scratch)) as workspace:
        with workspace.writing() as tx:
            add_demo_people(tx)
            campaign = insert_planned(tx, spec, [], cells)
            evaluation = insert_evaluation(
                tx,
                "score",
                planned,
                campaign_id=campaign.id,
                rig="sim",
                simulated=True,
                policies={POLICY: ""},
            )
        rig = SimRig(sizes.task, cameras=False)
        run_unattended(workspace, "score", REVIEWER, rig=rig, policies={POLICY: policy})
        with workspace.reading() as tx:
            trials = list_trials(tx, evaluation.id)
    return {
        "scores": [float(trial.success) for trial in trials],
        "failures": Counter(trial.failure for trial in trials if trial.failure),
    }
