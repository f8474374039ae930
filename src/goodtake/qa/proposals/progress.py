"""Derives each row's progress through its task, from 0 to 1, from the episode's labels and its motion."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from goodtake.episodes.episode import Episode, Subtask, TaskOutcome
from goodtake.episodes.labels import EpisodeLabels, in_rows
from goodtake.episodes.row_filters import Mask
from goodtake.qa.checks.signals import NotRunError, Signals, TaskLimits


def still_rows(signals: Signals) -> Mask:
    """Return which rows lie in a pause of a second or more. None does if the joints cannot be read."""
    try:
        return signals.is_still
    except NotRunError:
        return np.zeros(signals.episode.rows, bool)


def rows_within(spans: Sequence[Subtask], rows: int) -> Mask:
    """Return which rows lie in any of the spans."""
    mask = np.zeros(rows, bool)
    for span in spans:
        mask[span.start_row : span.stop_row] = True
    return mask


def row_progress(
    subtasks: Sequence[Subtask], mistakes: Sequence[Subtask], is_still: Mask, *, has_failed: bool = False
) -> NDArray[np.float32]:
    """Return each row's progress. Every subtask has an equal share, which it gains at an even rate.

    Progress stands still in pauses, in mistakes and between subtasks. An episode without subtasks counts as
    one. A failed episode gains nothing in its last subtask, so that it never reaches 1.
    """
    rows = len(is_still)
    advances = ~is_still & ~rows_within(mistakes, rows)
    advances[:1] = False
    spans = sorted(subtasks, key=lambda each: each.start_row) or [Subtask("", 0, rows)]
    moving = [own for span in spans if (own := advances & rows_within([span], rows)).any()]
    gains = np.zeros(rows)
    for own in moving[:-1] if has_failed else moving:
        gains += own / (own.sum() * len(moving))
    return gains.cumsum().clip(0, 1).astype(np.float32)


def progress_of(episode: Episode, labels: EpisodeLabels) -> NDArray[np.float32]:
    """Return the progress of each row of an untrimmed episode, given all of its labels."""
    subtasks, mistakes = (
        in_rows(spans or (), episode.fps, episode.rows) for spans in (labels.subtasks, labels.mistakes)
    )
    is_still = still_rows(Signals(episode, TaskLimits()))
    return row_progress(subtasks, mistakes, is_still, has_failed=labels.outcome is TaskOutcome.FAILURE)
