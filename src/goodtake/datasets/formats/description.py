"""The `goodtake` attribute of HDF5 and zarr datasets, which keeps the rate, tasks and joint names.

Those formats have no place of their own for them, so without it a round trip would lose them.
"""

import json
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from pydantic import BaseModel, PositiveInt

from goodtake.base.errors import DamagedError, require_version
from goodtake.datasets.formats.reader import spans_of_text
from goodtake.episodes.dataset import ROW_TASK
from goodtake.episodes.episode import Column, Episode, Subtask, TaskOutcome

ATTRIBUTE = "goodtake"
FORMAT_VERSION = 1
NOTE = f"The format has no place for the rate, tasks or names, so they are in the attribute {ATTRIBUTE!r}"


class ColumnDescription(BaseModel):
    """A stored array's LeRobot key and the names of its values."""

    key: str
    names: tuple[str, ...] | None = None


class EpisodeDescription(BaseModel):
    """One episode's tasks, subtasks and outcome, and whether it was simulated."""

    tasks: tuple[Subtask, ...]
    """The spans of rows that share a task text. Most episodes have one."""
    subtasks: tuple[Subtask, ...] = ()
    paraphrases: tuple[str, ...] = ()
    simulated: bool = False
    outcome: TaskOutcome | None = None
    """None in a dataset that was written before outcomes were kept."""
    unpadded_rows: PositiveInt | None = None
    """How many of the stored rows are the episode's own, if the episodes were padded to one length."""

    @classmethod
    def of(cls, episode: Episode) -> "EpisodeDescription":
        varying = episode.columns.get(ROW_TASK)
        tasks = spans_of_text(varying.values) if varying else (Subtask(episode.task, 0, episode.rows),)
        return cls(
            tasks=tasks,
            subtasks=episode.subtasks,
            paraphrases=episode.paraphrases,
            simulated=episode.simulated,
            outcome=episode.outcome,
        )

    def applied_to(self, episode: Episode) -> Episode:
        """Return the episode with these tasks, subtasks, outcome and simulated mark."""
        columns = dict(episode.columns)
        if len(self.tasks) > 1:
            runs = np.searchsorted(
                [task.start_row for task in self.tasks[1:]], np.arange(episode.rows), "right"
            )
            columns[ROW_TASK] = Column(np.array([task.text for task in self.tasks])[runs])
        task = self.tasks[0].text if self.tasks else episode.task
        subtasks = tuple(
            step for step in self.subtasks if 0 <= step.start_row < step.stop_row <= episode.rows
        )
        return replace(
            episode,
            task=task,
            columns=columns,
            subtasks=subtasks,
            paraphrases=self.paraphrases,
            simulated=self.simulated,
            outcome=self.outcome or episode.outcome,
        )


class DatasetDescription(BaseModel):
    """The contents of the `goodtake` attribute."""

    format_version: int = FORMAT_VERSION
    fps: float
    robot_type: str | None = None
    columns: dict[str, ColumnDescription]
    """Each column's description, by the name of the array that stores it."""
    cameras: dict[str, str]
    episodes: list[EpisodeDescription]

    def columns_from(self, stored: Mapping[str, Column]) -> dict[str, Column]:
        """Give stored arrays their LeRobot keys and names again.

        An array with no description was written only for the format's own loader, and is left out.
        """
        return {
            own.key: Column(stored[name].values, own.names)
            for name, own in self.columns.items()
            if name in stored
        }


def read_description(text: object, where: object) -> DatasetDescription | None:
    """Parse the `goodtake` attribute. Returns None for a dataset that another tool wrote."""
    if text is None:
        return None
    try:
        content = json.loads(str(text))
        require_version(content["format_version"], FORMAT_VERSION, where)
        return DatasetDescription.model_validate(content)
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedError(
            f"{where} has an attribute {ATTRIBUTE!r} that cannot be read. Copy it again."
        ) from error
