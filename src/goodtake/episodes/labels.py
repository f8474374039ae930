"""The labels of an episode: its instruction, paraphrases, outcome, subtasks and mistakes.

Labels are kept beside an episode and never rewrite it. Their times count rows: row i is at i / fps.
"""

import math
import unicodedata
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from itertools import pairwise
from typing import Any

import numpy as np

from goodtake.base.errors import RefusedError
from goodtake.episodes.dataset import ROW_TASK
from goodtake.episodes.episode import Column, Episode, Subtask, TaskOutcome

LONGEST_TEXT = 1_000
"""The most characters in one label. Policies' tokenisers cut an instruction off well before this."""
MOST_PARAPHRASES = 50
MOST_SPANS = 200
"""The most subtasks, and the most mistakes, of one episode. LeRobot repeats all subtasks in every row."""
_PAST_THE_END_S = 0.051
"""How far a span may overrun its episode and be cut to fit, since screens round lengths to 0.1 s."""
_ROUNDING_S = 0.001
"""How far two subtasks may overlap and be taken to meet, since times are typed to the millisecond."""


class LabelKind(StrEnum):
    """The kinds of label, named as the fields of EpisodeLabels. The values are stored, and never change."""

    INSTRUCTION = "instruction"
    PARAPHRASES = "paraphrases"
    OUTCOME = "outcome"
    SUBTASKS = "subtasks"
    MISTAKES = "mistakes"


class LabelSource(StrEnum):
    """Who or what made a label. The values are stored, and never change."""

    PERSON = "person"
    MODEL = "model"
    SCRIPT = "script"
    SIMULATOR = "simulator"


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

    @property
    def kinds(self) -> tuple[LabelKind, ...]:
        """The kinds of label that are set, and not None."""
        return tuple(kind for kind in LabelKind if getattr(self, kind) is not None)

    @property
    def stated_kinds(self) -> tuple[LabelKind, ...]:
        """The kinds of label that say something: they are not None, empty or the outcome `unknown`."""
        return tuple(kind for kind in self.kinds if getattr(self, kind) not in ((), TaskOutcome.UNKNOWN))

    def only(self, kinds: Iterable[LabelKind]) -> "EpisodeLabels":
        """Return the labels of these kinds, with None for the rest."""
        return EpisodeLabels(**{kind.value: getattr(self, kind) for kind in kinds})

    def as_json(self) -> dict[str, Any]:
        """Return the labels that are set, by kind. A span has `start_s`, `end_s` and `text`."""
        fields = ((name, value) for name, value in asdict(self).items() if value is not None)
        return {name: str(value) if isinstance(value, str) else list(value) for name, value in fields}


def stored_labels(episode: Episode) -> EpisodeLabels:
    """Return the labels that an episode was recorded or imported with. None of them is None."""
    return EpisodeLabels(episode.task, (), episode.outcome, in_seconds(episode.subtasks, episode.fps), ())


def merged(base: EpisodeLabels, change: EpisodeLabels) -> EpisodeLabels:
    """Return `base`, with each label that `change` sets in place of its own."""
    return replace(base, **{kind.value: getattr(change, kind) for kind in change.kinds})


def with_labels(episode: Episode, labels: EpisodeLabels) -> Episode:
    """Return an episode with these labels' instruction, outcome and subtasks. Apply them before any trim.

    A new instruction holds for every row, even if the episode's task changed from row to row. Paraphrases and
    mistakes are not applied: `--with` adds those.
    """
    if labels.instruction is not None and labels.instruction != episode.task:
        episode = _with_instruction(episode, labels.instruction)
    if labels.outcome is not None:
        episode = replace(episode, outcome=labels.outcome)
    if labels.subtasks is not None:
        episode = replace(episode, subtasks=in_rows(labels.subtasks, episode.fps, episode.rows))
    return episode


def in_seconds(subtasks: Iterable[Subtask], fps: float) -> tuple[LabelledSpan, ...]:
    """Turn spans of rows into spans of time."""
    return tuple(LabelledSpan(each.start_row / fps, each.stop_row / fps, each.text) for each in subtasks)


def in_rows(spans: Iterable[LabelledSpan], fps: float, rows: int) -> tuple[Subtask, ...]:
    """Move the ends of spans to the nearest rows. A span that then holds no row is left out."""
    snapped = (
        Subtask(span.text, round(span.start_s * fps), min(round(span.end_s * fps), rows)) for span in spans
    )
    return tuple(each for each in snapped if each.start_row < each.stop_row)


def with_gaps(subtasks: Iterable[Subtask], rows: int) -> list[Subtask]:
    """Add a subtask with no text after each that is followed by unlabelled rows.

    LeRobot stores only where a subtask starts, so without these each would last until the next.
    """
    ordered = sorted(subtasks, key=lambda each: each.start_row)
    next_starts = [*(each.start_row for each in ordered[1:]), rows]
    spans = []
    for each, next_start in zip(ordered, next_starts, strict=False):
        spans.append(each)
        if each.stop_row < next_start:
            spans.append(Subtask("", each.stop_row, next_start))
    return spans


def checked_labels(labels: EpisodeLabels, duration_s: float) -> EpisodeLabels:
    """Return labels with tidy text and with spans in order, or raise RefusedError for one that is not valid.

    Subtasks may leave gaps and may not overlap. Mistakes may do both.
    """
    if labels.instruction is not None:
        labels = replace(labels, instruction=_checked_text(labels.instruction, "The instruction"))
    if labels.paraphrases is not None:
        texts = tuple(dict.fromkeys(_checked_text(text, "A paraphrase") for text in labels.paraphrases))
        _require_at_most(len(texts), MOST_PARAPHRASES, "paraphrases")
        labels = replace(labels, paraphrases=texts)
    if labels.outcome is not None:
        if labels.outcome not in tuple(TaskOutcome):
            raise RefusedError(f"{labels.outcome!r} is no outcome. Give one of: {', '.join(TaskOutcome)}.")
        labels = replace(labels, outcome=TaskOutcome(labels.outcome))
    if labels.subtasks is not None:
        subtasks = _checked_spans(labels.subtasks, duration_s, "subtask")
        labels = replace(labels, subtasks=_without_overlap(subtasks))
    if labels.mistakes is not None:
        labels = replace(labels, mistakes=_checked_spans(labels.mistakes, duration_s, "mistake"))
    return labels


def _with_instruction(episode: Episode, instruction: str) -> Episode:
    """Set the instruction, also in text columns that repeat it, such as the annotation that GR00T reads."""
    columns = {key: column for key, column in episode.columns.items() if key != ROW_TASK}
    for key, column in columns.items():
        if column.values.dtype.kind == "U" and episode.task.strip():
            texts = np.where(column.values == episode.task, instruction, column.values)
            columns[key] = Column(texts, column.names)
    return replace(episode, task=instruction, columns=columns)


def _checked_text(text: str, what: str) -> str:
    cleaned = " ".join(unicodedata.normalize("NFC", text).split())
    if len(cleaned) > LONGEST_TEXT:
        raise RefusedError(f"{what} is longer than the limit of {LONGEST_TEXT:,} characters. Shorten it.")
    if control := next((each for each in cleaned if unicodedata.category(each) in ("Cc", "Cs")), None):
        raise RefusedError(f"{what} holds the control character U+{ord(control):04X}. Remove it.")
    if not any(each.isprintable() and each != " " for each in cleaned):
        raise RefusedError(f"{what} is blank. Give it some words.")
    return cleaned


def _checked_spans(spans: tuple[LabelledSpan, ...], duration_s: float, noun: str) -> tuple[LabelledSpan, ...]:
    _require_at_most(len(spans), MOST_SPANS, f"{noun}s")
    checked = []
    for span in spans:
        text = _checked_text(span.text, f"A {noun}'s name")
        if not (math.isfinite(span.start_s) and math.isfinite(span.end_s)):
            raise RefusedError(f"The {noun} '{text}' has a time that is not a number. Give it in seconds.")
        runs = f"The {noun} '{text}' runs from {span.start_s:g} to {span.end_s:g} s"
        if span.start_s >= span.end_s:
            raise RefusedError(f"{runs}. Give its start first, and then a later end.")
        if not 0 <= span.start_s < duration_s or span.end_s > duration_s + _PAST_THE_END_S:
            raise RefusedError(f"{runs}. Keep it within the episode, from 0 to {duration_s:.2f} s.")
        checked.append(LabelledSpan(float(span.start_s), float(min(span.end_s, duration_s)), text))
    return tuple(sorted(checked, key=lambda span: (span.start_s, span.end_s, span.text)))


def _without_overlap(subtasks: tuple[LabelledSpan, ...]) -> tuple[LabelledSpan, ...]:
    for earlier, later in pairwise(subtasks):
        if earlier.end_s > later.start_s + _ROUNDING_S or earlier.start_s == later.start_s:
            raise RefusedError(
                f"The subtasks '{earlier.text}' and '{later.text}' overlap from {later.start_s:g} to "
                f"{min(earlier.end_s, later.end_s):g} s. End one where the other starts."
            )
    meeting = (replace(each, end_s=min(each.end_s, later.start_s)) for each, later in pairwise(subtasks))
    return (*meeting, *subtasks[-1:])


def _require_at_most(count: int, most: int, plural: str) -> None:
    if count > most:
        raise RefusedError(f"An episode may have {most} {plural}, and this would have {count}. Give fewer.")
