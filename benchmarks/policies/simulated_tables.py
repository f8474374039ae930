"""The simulated experiment's tables. Seeds share nothing, so intervals are Student's t over the seeds."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.policies.next_round import EVEN, TARGETED
from benchmarks.policies.protocol import PRICES
from benchmarks.policies.tables import interval_over_seeds
from benchmarks.policies.training_sets import AD_HOC, GATED, GRID, WEIGHTED

COMPARISONS = ((GRID, AD_HOC), (GATED, GRID), (WEIGHTED, GRID), (TARGETED, EVEN))
"""The protocol's primary comparisons: each training set, and the one that it is measured against."""
LATER_COMPARISONS = ((EVEN, GATED), (TARGETED, GATED))
"""What the second round added. These were not in the protocol."""


def print_tables(work: Path, seeds: Sequence[dict[str, dict]]) -> None:
    """Print success, the comparisons, cost and contents, and keep the scores for the plot."""
    names = (AD_HOC, GRID, GATED, WEIGHTED, EVEN, TARGETED)
    scores = {name: [seed[name]["scores"] for seed in seeds] for name in names}
    (work / "simulated.json").write_text(json.dumps(scores))

    _print_head("Training set", "Seeds", "Success")
    for name in names:
        _print_row(name, *_estimate(np.array(scores[name]), "{:.2f}"))
    _print_head("Comparison", "Seeds", "Difference")
    for name, base in (*COMPARISONS, *LATER_COMPARISONS):
        _print_row(f"{name}, against {base}", *_estimate(np.subtract(scores[name], scores[base]), "{:+.2f}"))

    tallies = {name: sum((Counter(seed[name]["tally"]) for seed in seeds), Counter()) for name in names}
    _print_head("Mean of a seed", "Takes", "Rig minutes", "Reviews", "Minutes reviewed", PRICES.currency)
    for name, total in tallies.items():
        sums = total["takes"], total["work_s"] / 60, total["reviews"], total["review_s"] / 60, total["cost"]
        _print_row(name, *(f"{each / len(seeds):.1f}" for each in sums))
    _print_head("Takes trained on", "All", "Failed", "Clumsy", "Wrong scene", "Good takes rejected")
    kinds = ("kept", "failed", "clumsy", "wrong_scene", "good_lost")
    for name, total in tallies.items():
        _print_row(name, *(f"{total[key]:.0f}" for key in kinds))

    print()
    for name in names:
        failures = sum((Counter(seed[name]["failures"]) for seed in seeds), Counter())
        print(f"Failures of {name}: {dict(failures.most_common())}")
    for fed_by in (seed[TARGETED]["fed_by"] for seed in seeds):
        print(f"`eval next` saw {fed_by['successes']} of {fed_by['trials']} succeed.", *fed_by["notes"])


def _estimate(scores: np.ndarray, number: str) -> tuple[str, str]:
    """Word each seed's mean, and the mean of all with its interval. One seed has no interval."""
    mean = number.format(scores.mean())
    if len(scores) > 1:
        mean += f" ({number} to {number})".format(*interval_over_seeds(scores))
    return ", ".join(map(number.format, scores.mean(axis=1))), mean


def _print_head(*titles: str) -> None:
    print()
    _print_row(*titles)
    print("|-" * len(titles) + "|")


def _print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |")
