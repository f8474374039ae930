"""Draws a scripted operator's pace, tremor and mistakes for one episode, from their skill."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto

import numpy as np


class OperatorMistake(Enum):
    """The mistakes that a scripted operator can make. Whether one spoils the take is for the
    physics to show.
    """

    HESITATE = auto()
    FREEZE = auto()
    MISS = auto()
    LOOSEN = auto()
    LUNGE = auto()
    STRAY = auto()
    QUIT = auto()


class SmoothFailure(StrEnum):
    """The ways in which a scripted operator can fail the task without noticing, and move on as usual."""

    MISSED = "missed"
    """The fingers close short of the object, and the empty hand carries on."""
    SLIPPED = "slipped"
    """The object slips out on the way, and the empty hand carries on."""
    BESIDE = "beside"
    """The object is put down beside its goal."""
    SKIPPED = "skipped"
    """The last step is left out, and other motion fills its time."""


_PROBABILITY_FOR_A_BEGINNER = {
    OperatorMistake.HESITATE: 0.40,
    OperatorMistake.FREEZE: 0.10,
    OperatorMistake.MISS: 0.42,
    OperatorMistake.LOOSEN: 0.22,
    OperatorMistake.LUNGE: 0.15,
    OperatorMistake.STRAY: 0.12,
    OperatorMistake.QUIT: 0.13,
}
_REPEATED = (OperatorMistake.HESITATE, OperatorMistake.MISS)


@dataclass(frozen=True)
class OperatorProfile:
    """How a scripted operator will behave in one take."""

    clumsiness: float
    """How error-prone the operator is: 0 for a master on a good day, and about 1 for a beginner."""
    pace: float
    """The factor on every duration. Careful experts are slow too, so it says little about skill."""
    tremor_rad: float
    mistakes: tuple[OperatorMistake, ...]

    @staticmethod
    def draw(skill: float, rng: np.random.Generator) -> "OperatorProfile":
        clumsiness = (1 - skill) * rng.uniform(0.7, 1.3)
        mistakes = []
        for mistake, likelihood in _PROBABILITY_FOR_A_BEGINNER.items():
            if rng.random() < likelihood * clumsiness**1.6:
                mistakes += [mistake] * (2 if mistake in _REPEATED and rng.random() < 0.3 else 1)
        pace = float(np.clip(rng.lognormal(0.05 * clumsiness, 0.17), 0.72, 1.5))
        tremor_rad = rng.uniform(0.0005, 0.001) + 0.0008 * clumsiness
        return OperatorProfile(clumsiness, pace, tremor_rad, tuple(mistakes))
