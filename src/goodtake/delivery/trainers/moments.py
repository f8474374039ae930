"""Running statistics of a column, in memory that does not grow with the dataset."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from goodtake.robots.kinematics import Floats


class Moments:
    """The mean, standard deviation and extremes of all rows added, along the first axis."""

    def __init__(self, *shape: int) -> None:
        self.count = 0
        self.mean, self._squares = np.zeros(shape), np.zeros(shape)
        self.min, self.max = np.full(shape, np.inf), np.full(shape, -np.inf)

    def add(self, rows: NDArray[Any]) -> None:
        if not len(rows):
            return
        mean, count = rows.mean(axis=0, dtype=np.float64), self.count + len(rows)
        shift = mean - self.mean
        self._squares += np.square(rows - mean).sum(axis=0) + shift**2 * self.count * len(rows) / count
        self.mean += shift * len(rows) / count
        self.min, self.max = np.minimum(self.min, rows.min(axis=0)), np.maximum(self.max, rows.max(axis=0))
        self.count = count

    @property
    def std(self) -> Floats:
        return np.sqrt(self._squares / self.count)

    @property
    def farthest(self) -> Floats:
        """How far from the mean any row lies."""
        return np.asarray(np.maximum(self.max - self.mean, self.mean - self.min))
