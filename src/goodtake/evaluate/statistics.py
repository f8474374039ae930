"""Success rates with confidence intervals, the test between two rates, and the sample size that it needs."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

from goodtake.base.errors import GoodtakeError
from goodtake.base.plurals import counted
from goodtake.base.proportions import wilson_interval
from goodtake.catalog.trials import Trial

FEWEST_TRIALS = 30
"""The number of trials under which a rate gets a warning: its 95% interval can be over 30 points wide."""
LEVEL = 0.05
"""The significance level of every test between two rates."""
_NORMAL = NormalDist()


@dataclass(frozen=True)
class SuccessRate:
    """A number of successes out of a number of trials."""

    successes: int
    trials: int

    @classmethod
    def of(cls, trials: Iterable[Trial]) -> "SuccessRate":
        """Count the successes among those of these trials that count."""
        outcomes = [bool(trial.success) for trial in trials if trial.counts]
        return cls(sum(outcomes), len(outcomes))

    @property
    def share(self) -> float:
        """The rate from 0 to 1, or NaN if there are no trials."""
        return self.successes / self.trials if self.trials else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        """The rate's 95% Wilson interval."""
        return wilson_interval(self.successes, self.trials)

    def as_json(self) -> dict[str, Any]:
        """Return the rate under the keys that `--json` prints."""
        return {"trials": self.trials, "successes": self.successes, "ci95": list(self.interval)}

    def __str__(self) -> str:
        if not self.trials:
            return "no trials yet"
        low, high = self.interval
        return f"{self.successes}/{self.trials} = {self.share:.1%} (95%: {low:.1%} to {high:.1%})"


@dataclass(frozen=True)
class RateComparison:
    """The result of testing two success rates. Signed values are positive if the first is higher."""

    difference: float
    interval: tuple[float, float]
    """The 95% interval of the difference, by Newcombe's method."""
    z: float
    p_value: float
    """The two-sided p-value of the z-test."""
    effect_size: float
    """Cohen's h: 0.2 is small, 0.5 medium and 0.8 large."""

    def sentence(self, first: str, second: str) -> str:
        """Say which of the two policies with these names does better, with the figures."""
        low, high = (100 * end for end in self.interval)
        figures = (
            f"{100 * self.difference:+.1f} points (95%: {low:+.1f} to {high:+.1f}); "
            f"z = {self.z:.2f}, p = {self.p_value:.3g}, Cohen's h = {self.effect_size:.2f}"
        )
        if self.p_value >= LEVEL:
            return f"These trials do not tell {first} from {second}: {figures}."
        return f"{first} does {'better' if self.z > 0 else 'worse'} than {second}: {figures}."


def compare(first: SuccessRate, second: SuccessRate) -> RateComparison:
    """Compare two success rates by the two-proportion z-test, with the pooled variance."""
    if not (first.trials and second.trials):
        raise GoodtakeError("A comparison needs counted trials on both sides. Run or log some first.")
    pooled = (first.successes + second.successes) / (first.trials + second.trials)
    error = math.sqrt(pooled * (1 - pooled) * (1 / first.trials + 1 / second.trials))
    difference = first.share - second.share
    z = difference / error if error else 0.0
    (low_1, high_1), (low_2, high_2) = first.interval, second.interval
    below = math.hypot(first.share - low_1, high_2 - second.share)
    above = math.hypot(high_1 - first.share, second.share - low_2)
    effect_size = 2 * (math.asin(math.sqrt(first.share)) - math.asin(math.sqrt(second.share)))
    p_value = math.erfc(abs(z) / math.sqrt(2))
    return RateComparison(difference, (difference - below, difference + above), z, p_value, effect_size)


def trials_needed(first: float, second: float, power: float = 0.8) -> int:
    """Return how many trials each of two policies needs for `compare` to tell these rates apart.

    `power` is the chance that it then does.
    """
    if not (0 <= first <= 1 and 0 <= second <= 1) or first == second:
        raise GoodtakeError("Give two different success rates, such as 70% and 80%.")
    pooled = (first + second) / 2
    if_alike = _NORMAL.inv_cdf(1 - LEVEL / 2) * math.sqrt(2 * pooled * (1 - pooled))
    if_not = _NORMAL.inv_cdf(power) * math.sqrt(first * (1 - first) + second * (1 - second))
    return math.ceil(((if_alike + if_not) / (first - second)) ** 2)


def too_few(rate: SuccessRate, subject: str) -> list[str]:
    """Return a warning if a rate rests on too few trials, and otherwise an empty list."""
    if rate.trials >= FEWEST_TRIALS:
        return []
    trials = counted(rate.trials, "counted trial")
    return [f"{subject} has only {trials}. Under {FEWEST_TRIALS}, a rate says little."]
