"""Adds to an episode the labels and columns that `--with` asks for, after every other edit."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goodtake.datasets.extras.table import EXTRAS
from goodtake.episodes.episode import PROGRESS, Column, Episode, Subtask, TaskOutcome
from goodtake.episodes.row_filters import Mask
from goodtake.qa.proposals.progress import row_progress, rows_within

_NOT_KNOWN = -1
"""Stands for an outcome or a score that is not known. A NaN would spoil the dataset's statistics."""
_NUMBER_OF_OUTCOME = {TaskOutcome.SUCCESS: 1, TaskOutcome.FAILURE: 0, TaskOutcome.UNKNOWN: _NOT_KNOWN}


@dataclass(frozen=True)
class TrainingLabels:
    """All that is known or proposed about one episode, in the rows that are written."""

    subtasks: tuple[Subtask, ...]
    mistakes: tuple[Subtask, ...]
    outcome: TaskOutcome
    is_still: Mask
    """True for the rows in a pause."""
    score: float | None = None
    paraphrases: tuple[str, ...] = ()


def with_extras(episode: Episode, labels: TrainingLabels, extras: Iterable[str]) -> Episode:
    """Return an episode with what these values of `--with` add."""
    for name in extras:
        episode = resolve_name(f"{__package__}.{EXTRAS[name].adder}")(episode, labels)
    return episode


def with_subtasks(episode: Episode, labels: TrainingLabels) -> Episode:
    return replace(episode, subtasks=labels.subtasks, paraphrases=labels.paraphrases)


def with_outcome(episode: Episode, labels: TrainingLabels) -> Episode:
    """Add the outcome, also under LeRobot's keys. A column of those that the source has stays as it is."""
    is_last = np.arange(episode.rows) == episode.rows - 1
    succeeds = is_last & (labels.outcome is TaskOutcome.SUCCESS)
    usual = {"next.done": is_last, "next.success": succeeds, "next.reward": succeeds.astype(np.float32)}
    added: dict[str, NDArray[Any]] = {key: each for key, each in usual.items() if key not in episode.columns}
    added["episode_outcome"] = np.full(episode.rows, _NUMBER_OF_OUTCOME[labels.outcome], np.int64)
    return replace(_with_columns(episode, added), outcome=labels.outcome)


def with_quality(episode: Episode, labels: TrainingLabels) -> Episode:
    has_failed = labels.outcome is TaskOutcome.FAILURE
    score = _NOT_KNOWN if labels.score is None else labels.score
    columns: dict[str, NDArray[Any]] = {
        PROGRESS: row_progress(labels.subtasks, labels.mistakes, labels.is_still, has_failed=has_failed),
        "quality.mistake": rows_within(labels.mistakes, episode.rows),
        "quality.score": np.full(episode.rows, score, np.float32),
    }
    return _with_columns(episode, columns)


def _with_columns(episode: Episode, added: Mapping[str, NDArray[Any]]) -> Episode:
    return replace(episode, columns={**episode.columns, **{key: Column(each) for key, each in added.items()}})
