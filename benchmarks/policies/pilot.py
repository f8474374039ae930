"""Tries the grid alone on the pilot seed, to find a task and a size at which it has room to gain.

python -m benchmarks.policies.pilot --task l1 --takes 24
"""

import argparse
import random
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.policies.protocol import PILOT_SEED, Sizes, grid_campaign
from benchmarks.policies.scoring import score
from benchmarks.policies.ungated import in_turns, record_ungated, write_dataset
from goodtake.campaigns.grid import plan_grid
from goodtake.catalog.workspace import Workspace
from goodtake.demo.campaign import add_demo_people
from testbed.arm_policy import ArmPolicy
from testbed.tracked_campaigns import demonstrations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", choices=("l1", "l2", "l3"), default=Sizes.task)
    for size in ("takes", "steps", "trials"):
        parser.add_argument(f"--{size}", type=int, default=getattr(Sizes, size))
    sizes = Sizes(**vars(parser.parse_args()))
    spec, times_s = grid_campaign(sizes, PILOT_SEED), [time.process_time()]
    cells = [cell for cell, quota in plan_grid(spec).quotas for _ in range(quota)]
    random.Random(PILOT_SEED).shuffle(cells)
    with TemporaryDirectory() as scratch, Workspace.create(Path(scratch)) as workspace:
        with workspace.writing() as tx:
            add_demo_people(tx)
        folders = record_ungated(workspace, spec, in_turns(cells, PILOT_SEED))
        write_dataset(folders, dataset := workspace.root / "grid")
        shown = demonstrations(workspace, dataset, [folder.name for folder in folders])
    times_s.append(time.process_time())
    policy = ArmPolicy(shown, steps=sizes.steps, seed=PILOT_SEED, symmetry=sizes.symmetry)
    times_s.append(time.process_time())
    result = score(policy, sizes, PILOT_SEED)
    times_s.append(time.process_time())
    print(f"{sizes}: {sum(result['scores']):.0f} of {sizes.trials} succeeded. {dict(result['failures'])}")
    print("CPU s: {:.0f} to record, {:.0f} to train, {:.0f} for the trials.".format(*np.diff(times_s)))


if __name__ == "__main__":
    main()
