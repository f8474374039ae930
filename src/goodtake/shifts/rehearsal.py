"""A rehearsal: a fault of a twin in every take of a practice shift, with advice on what to do."""

import random
from collections.abc import Sequence

from goodtake.sim.scripted_table import RehearsingTable
from goodtake.sim.twin.rehearsals import ADVICE, RehearsedFault

_STRIKES_AFTER_S = (1.0, 2.5)
"""When in a take the fault comes. The arms are then on their way to the object."""


class Rehearsal:
    """Brings on one of its faults in each take. Each comes once before any is repeated."""

    def __init__(self, faults: Sequence[RehearsedFault]) -> None:
        self._faults, self._left = faults, list[RehearsedFault]()
        self._chance = random.Random()
        self._due_s: float | None = None

    def begin_take(self, seed: int) -> None:
        self._chance.seed(seed)
        self._due_s = self._chance.uniform(*_STRIKES_AFTER_S)

    def strike_if_due(self, table: RehearsingTable, elapsed_s: float) -> str | None:
        """Make this take's fault happen once its time has come, and then return the advice."""
        if self._due_s is None or elapsed_s < self._due_s:
            return None
        self._due_s, self._left = None, self._left or self._chance.sample(self._faults, len(self._faults))
        table.strike(fault := self._left.pop())
        return ADVICE[fault]
