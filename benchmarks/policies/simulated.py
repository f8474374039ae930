"""The simulated rig with scripted operators: what are the grid, the gates and `eval next` worth to a policy?

python -m benchmarks.policies.simulated

Each recording and each policy's score is kept, so the same command resumes after a stop.
"""

import argparse
from dataclasses import astuple
from functools import cache, partial
from pathlib import Path

from benchmarks.policies.next_round import EVEN, TARGETED, record_evenly, record_targeted
from benchmarks.policies.protocol import SEEDS, Sizes
from benchmarks.policies.runs import remembered
from benchmarks.policies.scoring import score
from benchmarks.policies.simulated_tables import print_tables
from benchmarks.policies.training_sets import AD_HOC, GATED, GRID, WEIGHTED, record_training_sets, train


def run_seed(work: Path, sizes: Sizes, seed: int) -> dict[str, dict]:
    """Return each training set's tally, and the scores and failures of the policy that it trained."""
    roots = dict.fromkeys((GRID, AD_HOC, GATED, WEIGHTED), work / f"seed-{seed}")
    roots |= {EVEN: work / f"seed-{seed}-evenly", TARGETED: work / f"seed-{seed}-eval-next"}

    def once(step, run):
        return remembered(work / "runs", f"Seed {seed}, {step}", [step, seed, astuple(sizes)], run)

    @cache
    def policy(name):
        return train(roots[name], name, sets[name]["ids"], sizes, seed)

    sets = once("recording", partial(record_training_sets, roots[GRID], sizes, seed))
    sets[EVEN] = once("recording evenly", partial(record_evenly, roots[GRID], roots[EVEN], sizes, seed))
    sets[TARGETED] = once(
        "recording for eval next",
        lambda: record_targeted(roots[GRID], roots[TARGETED], policy(GATED), sizes, seed),
    )
    return {
        name: sets[name] | once(f"scoring {name}", lambda name=name: score(policy(name), sizes, seed))
        for name in roots
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    parser.add_argument(
        "--work", type=Path, default=Path("build/policies"), help="finished steps are kept here"
    )
    options = parser.parse_args()
    print_tables(options.work, [run_seed(options.work, Sizes(), seed) for seed in options.seeds])


if __name__ == "__main__":
    main()
