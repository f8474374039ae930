"""Decides from a replay's evidence which joints' encoder zeros have shifted since the take.

The angles cannot show a shift, since a servo goes to the wrong zero and reports that it is there. But the arm
then really stands elsewhere, which its motors' torques and a camera on its wrist can show.
"""

from dataclasses import dataclass
from enum import StrEnum
from math import degrees, radians

import numpy as np

from goodtake.robots.kinematics import Floats

SOUGHT_RAD = radians(3)
"""A joint is called unchanged only if a shift of this size is ruled out."""
_LEAST_RAD = radians(1.5)
"""The least shift of a zero that is reported."""
_MODEL_DOUBT_RAD = radians(0.25)
"""The uncertainty that is added to each estimate of a joint's zero offset, for its model's errors."""
_SIGMAS = 4.0
"""How many standard deviations it takes to show a shift, or to rule one out."""
_RIVAL_CHI2 = 6.0
"""By how much a joint must explain the evidence better than every other, to be named alone."""


@dataclass(frozen=True)
class ShiftEvidence:
    """The normal equations of one arm's shifts: `information @ shifts_rad = weighted_sum`."""

    information: Floats
    weighted_sum: Floats

    def best_fit_rad(self) -> Floats:
        """Return the likeliest shifts, with any that the evidence cannot tell kept near zero."""
        prior = np.eye(len(self.weighted_sum)) / SOUGHT_RAD**2
        return np.asarray(np.linalg.solve(self.information + prior, self.weighted_sum))

    def blurred(self, doubt_rad: float) -> "ShiftEvidence":
        """Return this evidence, allowing for an error of this size in every joint."""
        narrowing = np.linalg.inv(np.eye(len(self.weighted_sum)) + doubt_rad**2 * self.information)
        return ShiftEvidence(narrowing @ self.information, narrowing @ self.weighted_sum)


class ZeroVerdict(StrEnum):
    """What a replay shows of one joint's zero."""

    SHIFTED = "shifted"
    SUSPECT = "suspect"
    """This joint or another suspect of its arm has shifted, and the evidence does not say which."""
    UNCHANGED = "unchanged"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class ZeroShift:
    """How much more one joint's encoder reads in the replay than in the take, for the same true angle."""

    verdict: ZeroVerdict = ZeroVerdict.UNKNOWN
    shift_deg: float | None = None
    doubt_deg: float | None = None
    """The standard deviation of `shift_deg`. Both are None where it exceeds the shift that is sought."""


def judge_zeros(sources: list[ShiftEvidence]) -> list[ZeroShift]:
    """Name the fewest joints of one arm whose shifts explain the evidence, and judge the rest."""
    blurred = [source.blurred(_MODEL_DOUBT_RAD) for source in sources]
    information = np.sum([each.information for each in blurred], axis=0)
    weighted_sum = np.sum([each.weighted_sum for each in blurred], axis=0)
    joints, named, suspects = range(len(weighted_sum)), list[int](), dict[int, tuple[float, float]]()

    def beside_named(joint: int) -> tuple[float, float]:
        """Return a joint's shift and its standard deviation, with the named joints free to shift too."""
        own = [joint, *(each for each in named if each != joint)]
        spread = np.linalg.inv(information[np.ix_(own, own)] + np.eye(len(own)) / np.pi**2)
        return float(spread[0] @ weighted_sum[own]), float(np.sqrt(spread[0, 0]))

    while fits := {joint: beside_named(joint) for joint in joints if joint not in named}:
        chi2 = {joint: (shift_rad / doubt_rad) ** 2 for joint, (shift_rad, doubt_rad) in fits.items()}
        best = max(chi2, key=chi2.__getitem__)
        if chi2[best] < _SIGMAS**2:
            break
        alike = {joint: fits[joint] for joint in fits if chi2[joint] > chi2[best] - _RIVAL_CHI2}
        if len(alike) > 1 and abs(fits[best][0]) >= _LEAST_RAD:
            suspects |= alike
        named.append(best)

    shifts = []
    for joint in joints:
        shift_rad, doubt_rad = suspects.get(joint) or beside_named(joint)
        if joint in suspects:
            verdict = ZeroVerdict.SUSPECT
        elif joint in named and abs(shift_rad) >= _LEAST_RAD:
            verdict = ZeroVerdict.SHIFTED
        elif abs(shift_rad) < min(_LEAST_RAD, SOUGHT_RAD - _SIGMAS * doubt_rad):
            verdict = ZeroVerdict.UNCHANGED
        else:
            verdict = ZeroVerdict.UNKNOWN
        if verdict is ZeroVerdict.UNKNOWN and doubt_rad > SOUGHT_RAD:
            shifts.append(ZeroShift())
        else:
            shifts.append(ZeroShift(verdict, round(degrees(shift_rad), 2), round(degrees(doubt_rad), 2)))
    return shifts
