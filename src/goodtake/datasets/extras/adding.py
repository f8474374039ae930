"""Adds to an episode the labels and columns that `--with` asks for, after every other edit."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goodtake.datasets.extras.table import EXTRAS
from goodtake.episodes.episode import PROGRESS, Column, Episode, Subtask, TaskOutcome
from goodtake.qa.proposals.progress import rows_within

_INTERVENTION = "intervention"
_NOT_KNOWN = -1
"""Stands for an outcome or a score that is not known. A NaN would spoil the dataset's statistics."""
_NUMBER_OF_OUTCOME = {TaskOutcome.SUCCESS: 1, TaskOutcome.FAILURE: 0, TaskOutcome.UNKNOWN: _NOT_KNOWN}


@dataclass(frozen=True)
class TrainingLabels:
    """All that is known or proposed about one episode, in the rows that are written."""

    subtasks: tuple[Subtask, ...]
    mistakes: tuple[Subtask, ...]
    outcome: TaskOutcome
    progress: NDArray[np.float32]
    score: float | None = None
    paraphrases: tuple[str, ...] = ()
    is_takeover: bool = False
    """True for a correction: an episode in which a person took the arms over from a policy."""


def with_extras(episode: Episode, labels: TrainingLabels, extras: Iterable[str]) -> Episode:
    """Return an episode with what these values of `--with` add."""
    for adder in filter(None, (EXTRAS[name].adder for name in extras)):
        episode = resolve_name(f"{__package__}.{adder}")(episode, labels)
    return episode


def with_subtasks(episode: Episode, labels: TrainingLabels) -> Episode:
    return replace(episode, subtasks=labels.subtasks, paraphrases=labels.paraphrases)


def with_outcome(episode: Episode, labels: TrainingLabels) -> Episode:
    """Add the outcome as columns, also under LeRobot's keys. One of those that the source has stays as it is.

    The episode's own mark is left alone, so that no reader takes an estimate for it.
    """
    is_last = np.arange(episode.rows) == episode.rows - 1
    succeeds = is_last & (labels.outcome is TaskOutcome.SUCCESS)
    usual = {"next.done": is_last, "next.success": succeeds, "next.reward": succeeds.astype(np.float32)}
    added: dict[str, NDArray[Any]] = {key: each for key, each in usual.items() if key not in episode.columns}
    added["episode_outcome"] = np.full(episode.rows, _NUMBER_OF_OUTCOME[labels.outcome], np.int64)
    return _with_columns(episode, added)


def with_takeovers(episode: Episode, labels: TrainingLabels) -> Episode:
    """Add the column by which lerobot's DAgger marks a person's rows, unless the source has it."""
    if _INTERVENTION in episode.columns:
        return episode
    return _with_columns(episode, {_INTERVENTION: np.full(episode.rows, labels.is_takeover)})


def with_quality(episode: Episode, labels: TrainingLabels) -> Episode:
    score = _NOT_KNOWN if labels.score is None else labels.score
    columns: dict[str, NDArray[Any]] = {
        PROGRESS: labels.progress,
        "quality.mistake": rows_within(labels.mistakes, episode.rows),
        "quality.score": np.full(episode.rows, score, np.float32),
    }
    return _with_columns(episode, columns)


def _with_columns(episode: Episode, added: Mapping[str, NDArray[Any]]) -> Episode:
    return replace(episode, columns={**episode.columns, **{key: Column(each) for key, each in added.items()}})
