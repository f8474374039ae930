"""An experiment's table. Intervals cover both the luck of training and the luck of the trials."""

import json
from pathlib import Path

import numpy as np
from scipy import stats

type Scores = dict[str, list[list[float]]]
"""By arm: [seeds, trials]. Trial i starts from the same scene in every arm."""

_RESAMPLES = 10_000


def interval(scores: np.ndarray) -> tuple[float, float]:
    """A 95% interval of the mean, resampling seeds and trials."""
    rng = np.random.default_rng(0)
    seeds, trials = (rng.integers(size, size=(_RESAMPLES, size)) for size in scores.shape)
    means = scores[seeds[:, :, None], trials[:, None, :]].mean(axis=(1, 2))
    return tuple(np.quantile(means, [0.025, 0.975]))


def interval_over_seeds(scores: np.ndarray) -> tuple[float, float]:
    """Student's 95% interval of the mean, for seeds that each have trials of their own."""
    means = scores.mean(axis=1)
    half = stats.t.ppf(0.975, len(means) - 1) * stats.sem(means)
    return means.mean() - half, means.mean() + half


def report(work: Path, experiment: str, scores: Scores, sizes: dict[str, str]) -> None:
    """Print the table, each arm against the first, and keep the scores for the plot."""
    (work / f"{experiment}.json").write_text(json.dumps(scores))
    first_arm, first = next(iter(scores.items()))
    print(
        f"| Training set | Demonstrations | Seeds | Mean (95% interval) | Against {first_arm} |\n|-|-|-|-|-|"
    )
    for arm, runs in scores.items():
        values = np.array(runs)
        gain = values - np.array(first)
        against = "" if runs is first else "{:+.2f} ({:+.2f} to {:+.2f})".format(gain.mean(), *interval(gain))
        each = ", ".join(f"{mean:.2f}" for mean in values.mean(axis=1))
        mean = "{:.2f} ({:.2f} to {:.2f})".format(values.mean(), *interval(values))
        print(f"| {arm} | {sizes[arm]} | {each} | {mean} | {against} |")
