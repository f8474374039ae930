"""The labels of an episode: its instruction, paraphrases, outcome, subtasks and mistakes.

Labels are kept beside an episode and never rewrite it. Their times count rows: row i is at i / fps.
"""

from dataclasses import dataclass

from goodtake.episodes.episode import Episode, TaskOutcome


@dataclass(frozen=True)
class LabelledSpan:
    """A named span of an episode's time, such as a subtask or a mistake."""

    start_s: float
    end_s: float
    text: str


@dataclass(frozen=True)
class EpisodeLabels:
    """Labels to set on an episode. None leaves that label as it is, and an empty tuple clears it."""

    instruction: str | None = None
    paraphrases: tuple[str, ...] | None = None
    outcome: TaskOutcome | None = None
    subtasks: tuple[LabelledSpan, ...] | None = None
    mistakes: tuple[LabelledSpan, ...] | None = None


def stored_labels(episode: Episode) -> EpisodeLabels:
    """Return the labels that an episode was recorded or imported with. None of them is None."""
    subtasks = tuple(
        LabelledSpan(each.start_row / episode.fps, each.stop_row / episode.fps, each.text)
        for each in episode.subtasks
    )
    return EpisodeLabels(episode.task, (), episode.outcome, subtasks, ())
