"""Adds what `--with` asks for to a delivered episode, with goodtake's proposals where it has no label."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from goodtake.catalog.labels import LabelEntry, labels_of_entries
from goodtake.datasets.extras.adding import TrainingLabels, with_extras
from goodtake.datasets.extras.table import label_kinds_of
from goodtake.delivery.preparing import PreparedEpisode
from goodtake.episodes.episode import EpisodeKind, Subtask, TaskOutcome
from goodtake.episodes.labels import EpisodeLabels, LabelKind, in_seconds
from goodtake.qa.proposals.labels import MODEL_NAME, PROGRESS_KIND
from goodtake.qa.proposals.progress import progress_of

_MOST_CUT_OFF = 0.05
"""The progress that a trim may cut off the end of an episode whose success is an estimate."""


def with_training_labels(
    prepared: PreparedEpisode,
    extras: tuple[str, ...],
    proposals: Mapping[LabelKind, LabelEntry],
    corrections: EpisodeLabels,
    score: float | None,
) -> PreparedEpisode:
    """Return the episode with these values of `--with`, given its proposals that are in force.

    Progress is that of the whole recording, so a trim does not change a row's. A success was estimated from
    the recording's end, so it is left out if the trim cuts off some of the work.
    """
    episode, proposed = prepared.episode, labels_of_entries(proposals.values())
    progress = _recorded_progress(prepared, corrections, proposed)
    if (
        proposed.outcome is TaskOutcome.SUCCESS
        and progress[-1] - progress[prepared.stop_row - 1] > _MOST_CUT_OFF
    ):
        proposals = {kind: entry for kind, entry in proposals.items() if kind is not LabelKind.OUTCOME}
        proposed = replace(proposed, outcome=None)
    labels = TrainingLabels(
        subtasks=episode.subtasks or _one_to_a_row(prepared.in_delivered_rows(proposed.subtasks or ())),
        mistakes=prepared.mistakes or prepared.in_delivered_rows(proposed.mistakes or ()),
        outcome=proposed.outcome or episode.outcome,
        progress=progress[prepared.sealed_rows],
        score=score,
        paraphrases=corrections.paraphrases or (),
        is_takeover=prepared.sealed.provenance.kind is EpisodeKind.CORRECTION,
    )
    kinds = label_kinds_of(extras)
    models = {kind.value: entry.by for kind, entry in proposals.items() if getattr(labels, kind)}
    return replace(
        prepared,
        episode=with_extras(episode, labels, extras),
        mistakes=labels.mistakes if LabelKind.MISTAKES in kinds else prepared.mistakes,
        estimated_outcome=proposed.outcome if LabelKind.OUTCOME in kinds else None,
        proposed_by={
            kind: name for kind, name in (models | {PROGRESS_KIND: MODEL_NAME}).items() if kind in kinds
        },
    )


def _recorded_progress(
    prepared: PreparedEpisode, corrections: EpisodeLabels, proposed: EpisodeLabels
) -> NDArray[np.float32]:
    recording = prepared.recording
    assert recording is not None
    labels = EpisodeLabels(
        outcome=proposed.outcome or recording.outcome,
        subtasks=in_seconds(recording.subtasks, recording.fps) or proposed.subtasks,
        mistakes=corrections.mistakes or proposed.mistakes,
    )
    return progress_of(recording, labels)


def _one_to_a_row(subtasks: tuple[Subtask, ...]) -> tuple[Subtask, ...]:
    """Leave out each subtask that fell between two delivered rows, and so overlaps the one before."""
    return tuple(
        each for at, each in enumerate(subtasks) if not at or each.start_row >= subtasks[at - 1].stop_row
    )
