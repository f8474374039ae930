"""The rules for marking a dataset's episodes, undoing that, and reading the dataset as it is marked."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from goodtake.base.errors import DamagedError, GoodtakeError, RefusedError
from goodtake.base.listing import some_of
from goodtake.datasets import edits
from goodtake.datasets.formats.reader import DatasetReader
from goodtake.datasets.marks import (
    EpisodeMarks,
    MarksEdit,
    MarksLog,
    changing_marks,
    read_marks,
    rows_fingerprint,
    usual_marks_path,
)
from goodtake.episodes.episode import Episode
from goodtake.episodes.labels import EpisodeLabels, checked_labels, in_rows, with_labels

_FEWEST_KEPT_ROWS = 2


def mark_episodes(
    dataset: DatasetReader,
    path: Path,
    indices: Sequence[int],
    labels: EpisodeLabels,
    *,
    left_out: bool | None = None,
    kept_rows: tuple[int, int] | None = None,
) -> tuple[int | None, str]:
    """Log one edit of some episodes in the marks file at `path`. Return its number, and what it did."""
    if not indices:
        raise RefusedError("No episode is chosen. Choose at least one.")
    if unknown := set(indices) - set(dataset.indices):
        raise RefusedError(f"{dataset.path} has no episode {some_of(sorted(unknown))}.")
    if labels.paraphrases or labels.mistakes:
        raise RefusedError("Paraphrases and mistakes are kept only in a workspace. Import the dataset first.")
    subtasks = None
    if labels.subtasks is None and kept_rows is None:
        labels = checked_labels(labels, 0)
    elif len(indices) > 1:
        raise RefusedError("Subtasks and trims are times in one episode. Mark each alone.")
    else:
        episode = dataset.episode(indices[0])
        labels = checked_labels(labels, episode.duration_s)
        subtasks = None if labels.subtasks is None else in_rows(labels.subtasks, episode.fps, episode.rows)
        if (
            kept_rows
            and not 0 <= kept_rows[0] <= kept_rows[1] - _FEWEST_KEPT_ROWS <= episode.rows - _FEWEST_KEPT_ROWS
        ):
            raise RefusedError(
                f"A trim must keep at least {_FEWEST_KEPT_ROWS} of the episode's {episode.rows} frames."
            )
    marks = EpisodeMarks(
        left_out=left_out,
        kept_rows=kept_rows,
        instruction=labels.instruction,
        outcome=labels.outcome,
        subtasks=subtasks,
    )
    if not marks.summary:
        return None, "Nothing changed."
    fingerprints = _fingerprints(dataset, indices)
    with changing_marks(path) as log:
        _require_same_episodes(dataset, path, log, fingerprints)
        log.fingerprints |= fingerprints
        log.edits.append(MarksEdit(at=datetime.now(UTC), episodes=list(indices), marks=marks))
    return len(log.edits), f"Episode{'s' * (len(indices) > 1)} {some_of(indices)}: {marks.summary}"


def undo_marks(path: Path, number: int) -> str:
    """Take back the whole edit of that number, and return a sentence on what it had done."""
    with changing_marks(path) as log:
        if not 0 < number <= len(log.edits) or (edit := log.edits[number - 1]).undone:
            raise RefusedError(f"{path} has no edit {number} to undo. Load the page again.")
        edit.undone = True
    return f"Undid edit {number}, of episode{'s' * (len(edit.episodes) > 1)} {some_of(edit.episodes)}."


class MarkedDataset(DatasetReader):
    """A dataset whose episodes are read with their corrected labels, and trimmed."""

    def __init__(self, source: DatasetReader, marks: dict[int, EpisodeMarks]) -> None:
        super().__init__(source.path, source.options)
        self._source, self._marks = source, marks
        self.format, self.indices, self.splits = source.format, source.indices, source.splits
        self.irregularities, self.conventions = source.irregularities, source.conventions
        self.trimmed = {index for index, own in marks.items() if own.kept_rows}

    def episode(self, index: int) -> Episode:
        episode = self._source.episode(index)
        if (marks := self._marks.get(index)) is None:
            return episode
        episode = with_labels(episode, marks.labels(episode.fps))
        return edits.trim(episode, *marks.kept_rows) if marks.kept_rows else episode


def with_marks(dataset: DatasetReader, path: Path | None = None) -> tuple[DatasetReader, dict[int, str]]:
    """Apply a marks file to a dataset: the one at `path`, or else the one beside it, if there is one.

    Return the dataset to convert, and the reason for each episode to leave out, by its index.
    """
    if path is not None and not path.is_file():
        raise GoodtakeError(
            f"There is no marks file {path}. `goodtake view` writes one once you mark something."
        )
    path = path or usual_marks_path(dataset.path)
    if not (marks := (log := read_marks(path)).in_force()):
        return dataset, {}
    _require_same_episodes(dataset, path, log, _fingerprints(dataset, list(marks)))
    marked = MarkedDataset(dataset, marks)
    marked.note("marks", f"The marks in {path} are applied, to {len(marks):,} of the episodes.")
    return marked, {index: "It is marked to be left out." for index in marks if marks[index].left_out}


def _fingerprints(dataset: DatasetReader, indices: Sequence[int]) -> dict[int, str]:
    """Return the fingerprint of each episode that can be read, and an empty one for each that is gone."""
    found, present = {}, set(dataset.indices)
    for index in indices:
        with suppress(DamagedError):
            found[index] = rows_fingerprint(dataset.episode(index)) if index in present else ""
    return found


def _require_same_episodes(dataset: DatasetReader, path: Path, log: MarksLog, now: dict[int, str]) -> None:
    if changed := [index for index in now if log.fingerprints.get(index, now[index]) != now[index]]:
        raise RefusedError(
            f"Episode {some_of(changed)} of {dataset.path} is not the one that was marked in {path}, so the "
            "dataset has changed since. Move that file away and mark the dataset again, or convert it with "
            "--ignore-marks."
        )
