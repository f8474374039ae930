"""The protocol of a dataset that has been opened for reading, whatever its format."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from goodtake.episodes.episode import CUT_SHORT, Episode, Irregularity

ROW_TASK = "task"
"""The key of a text column with each row's task. Only an episode whose task changes has it."""


class Dataset(Protocol):
    """A collection of episodes that can be read one by one.

    Opening one reads metadata only. It holds no open file, so that it can be sent to a worker process.
    """

    @property
    def path(self) -> Path: ...
    @property
    def format(self) -> str: ...
    @property
    def indices(self) -> Sequence[int]:
        """The source's own episode indices, damaged episodes included."""
        ...

    @property
    def irregularities(self) -> Sequence[Irregularity]: ...
    @property
    def declared_stats(self) -> Mapping[str, Mapping[str, Any]]:
        """The whole dataset's stored statistics by column (`min`, `max`, `mean`, ...); empty if none."""
        ...

    def episode(self, index: int) -> Episode:
        """Read one episode. Raises DamagedError if its rows cannot be read; a damaged video raises when
        decoded.
        """
        ...


def episode_with_damage(dataset: Dataset, index: int) -> Episode:
    """Read one episode, and attach what its whole dataset lacks (such as videos) for the checks to see."""
    damage = tuple(each for each in dataset.irregularities if each.damage)
    episode = dataset.episode(index)
    own = tuple(each for each in episode.source_damage if each.kind == CUT_SHORT)
    return replace(episode, source_damage=(*damage, *own))
