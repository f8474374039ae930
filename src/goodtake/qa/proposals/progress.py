"""Derives each row's progress through its task, from 0 to 1, from the episode's labels and its motion."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from goodtake.episodes.episode import Episode, Subtask, TaskOutcome
from goodtake.episodes.joint_corrections import NO_CORRECTIONS, CorrectionError, JointCorrections
from goodtake.episodes.row_filters import Mask
from goodtake.qa.checks.signals import NotRunError, Signals, TaskLimits


def still_rows(episode: Episode, corrections: JointCorrections = NO_CORRECTIONS) -> Mask:
    """Return which rows lie in a pause of a second or more. None does if the joints cannot be read."""
    try:
        return Signals(episode, TaskLimits(), corrections).is_still
    except (NotRunError, CorrectionError):
        return np.zeros(episode.rows, bool)


def rows_within(spans: Sequence[Subtask], rows: int) -> Mask:
    """Return which rows lie in any of the spans."""
    mask = np.zeros(rows, bool)
    for span in spans:
        mask[span.start_row : span.stop_row] = True
    return mask


def row_progress(episode: Episode, mistakes: Sequence[Subtask], is_still: Mask) -> NDArray[np.float32]:
    """Return each row's progress. Every subtask has an equal share, which it gains at an even rate.

    Progress stands still in pauses, in mistakes and between subtasks. An episode without subtasks counts as
    one. A failed episode gains nothing in its last subtask, so that it never reaches 1.
    """
    advances = ~is_still & ~rows_within(mistakes, episode.rows)
    advances[:1] = False
    spans = sorted(episode.subtasks, key=lambda each: each.start_row) or [Subtask("", 0, episode.rows)]
    moving = [own for span in spans if (own := advances & rows_within([span], episode.rows)).any()]
    gains = np.zeros(episode.rows)
    for own in moving[:-1] if episode.outcome is TaskOutcome.FAILURE else moving:
        gains += own / (own.sum() * len(moving))
    return gains.cumsum().clip(0, 1).astype(np.float32)
