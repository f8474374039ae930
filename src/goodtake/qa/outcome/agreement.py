"""Scores how closely each episode's scene changes, from start to end, as in the task's other episodes.

A view is one feature vector of that change. For each view, a kernel ridge regression is fitted that gives 1
for the peers' changes and 0 for no change, or for one unlike any other. An episode is scored by the fit that
leaves it out. A task may have several usual changes, such as one for each side of the table.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from goodtake.episodes.row_filters import Mask
from goodtake.qa.outcome.scene_change import Vector
from goodtake.robots.kinematics import Floats

_MOST_REFERENCES = 200
"""The fit uses this many episodes at most, which keeps the time linear."""
_LIKENESS_POWER = 3
"""Two changes are as alike as this power of their cosine. It is odd, so undoing the task is not doing it."""
_RIDGE_SHARE = 0.02
"""A change must be shared by well over this share of the references to count as usual in full."""
_REFITS, _ODD_SIGMAS, _ODD_WEIGHT = 2, 1.5, 0.02
"""As in any robust regression, references that lie far under the rest are given little weight in a refit.
Otherwise a few episodes that failed alike would vouch for each other."""
_LABELLED_WEIGHT = 4.0
_MOST_OF_A_SUCCESS = 0.8
"""If the known failures score over this share of what successes do, the pictures do not show their fault."""
_MAD_IN_SIGMAS = 1.48
_LEAST_VIEW_SPREAD = 0.02
FEWEST_OF_A_VARIANT, _LEAST_VARIANT_SHARE = 3, 0.5
"""A variant of this many episodes has its own usual score. That is bounded, in case all of them failed."""
_LEAST_USUAL = 0.25
"""A view is left out if the usual episode scores under this, since the episodes then share no change."""


@dataclass(frozen=True)
class ChangeAgreement:
    """For each episode, how closely its scene changed from start to end as in its peers."""

    shares: Floats
    """About 1 for a usual episode, and 0 for one in which nothing changed, or something else did."""
    spread: float
    """The robust standard deviation of the shares."""


def references(is_labelled: Mask) -> NDArray[np.int64]:
    """Return the episodes to compare with: the latest labelled ones up to half, and others evenly spaced."""
    labelled = np.flatnonzero(is_labelled)[-_MOST_REFERENCES // 2 :]
    others = np.setdiff1d(np.arange(len(is_labelled)), labelled)
    count = min(len(others), _MOST_REFERENCES - len(labelled))
    return np.union1d(labelled, others[np.linspace(0, len(others) - 1, count).round().astype(int)])


@dataclass(frozen=True)
class PriorKnowledge:
    """What is known of each episode before its pictures are compared."""

    succeeded: Mask
    failed: Mask
    """These two mark the episodes whose outcome a person or the dataset gives."""
    is_suspect: Mask
    """True if the joints, or a scene that hardly changed, speak against a success.

    Such an episode hardly counts in what is usual."""
    variants: NDArray[np.int64]
    """The same number for episodes that set about the task in the same way, such as with the left arm."""

    @cached_property
    def is_trusted(self) -> Mask:
        """The episodes that show what is usual."""
        is_trusted = self.succeeded | ~(self.failed | self.is_suspect)
        return is_trusted if is_trusted.any() else ~self.failed

    def of(self, chosen: NDArray[np.int64]) -> "PriorKnowledge":
        return PriorKnowledge(*(each[chosen] for each in astuple(self)))


def agreement(views: Sequence[Vector], prior: PriorKnowledge) -> ChangeAgreement | None:
    """Combine the views [episodes, n] by how steady each is. None if the episodes share no change."""
    agreed = _combined(views, prior)
    # Those that score like the known failures stop vouching for each other, even if they are the majority.
    for _ in range(_REFITS if prior.failed.any() else 0):
        if agreed is None:
            break
        low = float(np.median(agreed.shares[prior.failed]))
        high = float(
            np.median(agreed.shares[prior.succeeded])
            if prior.succeeded.any()
            else np.quantile(agreed.shares, 0.75)
        )
        is_like_a_failure = prior.is_trusted & ~prior.succeeded & (agreed.shares < (low + high) / 2)
        if low > _MOST_OF_A_SUCCESS * high or not is_like_a_failure.any():
            break
        prior = replace(prior, is_suspect=prior.is_suspect | is_like_a_failure)
        agreed = _combined(views, prior)
    return agreed


def _combined(views: Sequence[Vector], prior: PriorKnowledge) -> ChangeAgreement | None:
    chosen, failed = references(prior.succeeded | prior.failed), prior.failed
    if failed[chosen].all():
        return None
    total, weights = np.zeros(len(failed)), 0.0
    for view in views:
        scores = _left_out_scores(view, chosen, prior.of(chosen))
        if (usual := float(np.median(scores[prior.is_trusted]))) > _LEAST_USUAL:
            one = _against_the_usual(scores, prior)
            # Linear discriminant weights. Until failures are known, a failure is taken to score 0.
            gap = (1 + np.sum((1 - one.shares[failed]).clip(0, 1))) / (1 + failed.sum())
            weight = gap / (one.spread + _LEAST_VIEW_SPREAD / usual) ** 2
            total, weights = total + weight * one.shares, weights + weight
    return _against_the_usual(total, prior) if weights else None


def _against_the_usual(scores: Floats, prior: PriorKnowledge) -> ChangeAgreement:
    """Divide scores by the usual one of their variant, since a rarer variant has fewer to vouch for it."""
    overall = max(float(np.median(scores[prior.is_trusted])), 1e-9)
    shares = scores / overall
    for variant in np.flatnonzero(np.bincount(prior.variants[prior.is_trusted]) >= FEWEST_OF_A_VARIANT):
        members = prior.variants == variant
        usual = float(np.median(shares[members & prior.is_trusted]))
        shares[members] /= np.clip(usual, _LEAST_VARIANT_SHARE, 1 / _LEAST_VARIANT_SHARE)
    return ChangeAgreement(shares, _MAD_IN_SIGMAS * float(np.median(np.abs(shares[prior.is_trusted] - 1))))


def _left_out_scores(view: Vector, chosen: NDArray[np.int64], prior: PriorKnowledge) -> Floats:
    """Score every episode against the `chosen` references, of which `prior` speaks."""
    sizes = np.linalg.norm(view, axis=1)
    directions = view / np.maximum(sizes, 1e-9)[:, None]
    # A change that is smaller than usual counts for less. A larger one, as of a larger object, not for more.
    amounts = np.minimum(sizes / max(float(np.median(sizes[chosen][prior.is_trusted])), 1e-9), 1)
    likeness = (directions @ directions[chosen].T) ** _LIKENESS_POWER * amounts[:, None] * amounts[chosen]
    among, targets = likeness[chosen].astype(float), 1.0 - prior.failed
    is_labelled, is_odd = prior.succeeded | prior.failed, ~prior.is_trusted
    for _ in range(1 + _REFITS):
        weights = np.where(is_labelled, _LABELLED_WEIGHT, np.where(is_odd, _ODD_WEIGHT, 1.0))
        inverse = np.linalg.inv(among + np.diag(_RIDGE_SHARE * len(chosen) / weights))
        coefficients = inverse @ targets
        left_out = targets - coefficients / np.diag(inverse)
        fit = _against_the_usual(left_out, prior)
        is_odd = ~prior.is_trusted | (fit.shares < 1 - _ODD_SIGMAS * (fit.spread + _LEAST_VIEW_SPREAD))
    scores = np.asarray(likeness @ coefficients)
    scores[chosen] = left_out
    return scores
