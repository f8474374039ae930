"""Adds what `--with` asks for to a delivered episode, with goodtake's proposals where it has no label."""

from collections.abc import Mapping
from dataclasses import replace

from goodtake.catalog.labels import LabelEntry, labels_of_entries
from goodtake.datasets.extras.adding import TrainingLabels, with_extras
from goodtake.datasets.extras.table import label_kinds_of
from goodtake.delivery.preparing import PreparedEpisode
from goodtake.episodes.episode import Subtask
from goodtake.episodes.labels import LabelKind
from goodtake.qa.checks.signals import Signals, TaskLimits
from goodtake.qa.proposals.labels import MODEL_NAME, PROGRESS_KIND
from goodtake.qa.proposals.progress import still_rows


def with_training_labels(
    prepared: PreparedEpisode,
    extras: tuple[str, ...],
    proposals: Mapping[LabelKind, LabelEntry],
    paraphrases: tuple[str, ...],
    score: float | None,
) -> PreparedEpisode:
    """Return the episode with these values of `--with`, given its proposals that are in force."""
    episode, proposed = prepared.episode, labels_of_entries(proposals.values())
    labels = TrainingLabels(
        subtasks=episode.subtasks or _one_to_a_row(prepared.in_delivered_rows(proposed.subtasks or ())),
        mistakes=prepared.mistakes or prepared.in_delivered_rows(proposed.mistakes or ()),
        outcome=proposed.outcome or episode.outcome,
        is_still=still_rows(Signals(episode, TaskLimits())),
        score=score,
        paraphrases=paraphrases,
    )
    kinds = label_kinds_of(extras)
    models = {kind.value: entry.by for kind, entry in proposals.items() if getattr(labels, kind)}
    return replace(
        prepared,
        episode=with_extras(episode, labels, extras),
        mistakes=labels.mistakes if LabelKind.MISTAKES in kinds else prepared.mistakes,
        proposed_by={
            kind: name for kind, name in (models | {PROGRESS_KIND: MODEL_NAME}).items() if kind in kinds
        },
    )


def _one_to_a_row(subtasks: tuple[Subtask, ...]) -> tuple[Subtask, ...]:
    """Leave out each subtask that fell between two delivered rows, and so overlaps the one before."""
    return tuple(
        each for at, each in enumerate(subtasks) if not at or each.start_row >= subtasks[at - 1].stop_row
    )
