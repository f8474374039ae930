"""Measures how much of its task's usual change each episode shows, given views of that change.

For each view, a kernel ridge regression is fitted that gives 1 for the peers' changes and 0 for no change, or
for one unlike any other. An episode is scored by the fit that leaves it out. A task may have several usual
changes, such as one for each side of the table.
"""

from collections.abc import Sequence
from dataclasses import dataclass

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
_MAD_IN_SIGMAS = 1.48
_LEAST_VIEW_SPREAD = 0.02
_LEAST_USUAL = 0.25
"""A view is left out if the usual episode scores under this, since the episodes then share no change."""


@dataclass(frozen=True)
class Agreement:
    """How far each episode's change agrees with the usual ones."""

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


def agreement(views: Sequence[Vector], succeeded: Mask, failed: Mask) -> Agreement | None:
    """Combine the views [episodes, n] by how steady each is. None if the episodes share no change.

    `succeeded` and `failed` mark the episodes whose outcome is known.
    """
    if failed.all():
        return None
    chosen, total, weights = references(succeeded | failed), np.zeros(len(failed)), 0.0
    for view in views:
        scores = _left_out_scores(view, chosen, succeeded, failed)
        usual, spread = _usual_and_spread(scores[~failed])
        if usual > _LEAST_USUAL:
            # Linear discriminant weights. Until failures are known, a failure is taken to score 0.
            gap = (1 + np.sum((1 - scores[failed] / usual).clip(0, 1))) / (1 + failed.sum())
            weight = gap * (usual / (spread + _LEAST_VIEW_SPREAD)) ** 2
            total, weights = total + weight * scores / usual, weights + weight
    if not weights:
        return None
    usual, spread = _usual_and_spread(total[~failed])
    return Agreement(total / usual, spread / usual) if usual > 0 else None


def _usual_and_spread(scores: Floats) -> tuple[float, float]:
    usual = float(np.median(scores))
    return usual, _MAD_IN_SIGMAS * float(np.median(np.abs(scores - usual)))


def _left_out_scores(view: Vector, chosen: NDArray[np.int64], succeeded: Mask, failed: Mask) -> Floats:
    sizes = np.linalg.norm(view, axis=1)
    directions = view / np.maximum(sizes, 1e-9)[:, None]
    # A change that is smaller than usual counts for less. A larger one, as of a larger object, not for more.
    amounts = np.minimum(sizes / max(float(np.median(sizes)), 1e-9), 1)
    likeness = (directions @ directions[chosen].T) ** _LIKENESS_POWER * amounts[:, None] * amounts[chosen]
    among, targets = likeness[chosen].astype(float), 1.0 - failed[chosen]
    is_labelled, is_odd = (succeeded | failed)[chosen], np.zeros(len(chosen), bool)
    for _ in range(1 + _REFITS):
        weights = np.where(is_labelled, _LABELLED_WEIGHT, np.where(is_odd, _ODD_WEIGHT, 1.0))
        inverse = np.linalg.inv(among + np.diag(_RIDGE_SHARE * len(chosen) / weights))
        coefficients = inverse @ targets
        left_out = targets - coefficients / np.diag(inverse)
        usual, spread = _usual_and_spread(left_out[targets > 0] if targets.any() else left_out)
        is_odd = left_out < usual - _ODD_SIGMAS * (spread + _LEAST_VIEW_SPREAD)
    scores = np.asarray(likeness @ coefficients)
    scores[chosen] = left_out
    return scores
