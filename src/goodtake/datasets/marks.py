"""The marks that a person puts on a dataset's episodes in `goodtake view`, and the file that keeps them.

A mark leaves an episode out, trims it or corrects its labels. The file is a log beside the dataset, which
itself is only ever read. It counts in rows, so it holds whatever rate the dataset is later read at.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, ValidationError

from goodtake.base.atomic_writes import write_atomically
from goodtake.base.errors import DamagedError, GoodtakeError, require_version
from goodtake.datasets.formats.hub_ids import snapshot_name
from goodtake.episodes.episode import Episode, Subtask, TaskOutcome
from goodtake.episodes.fingerprint import fingerprint
from goodtake.episodes.labels import EpisodeLabels, in_seconds

_FORMAT_VERSION = 1


class EpisodeMarks(BaseModel):
    """Marks on an episode. One that is None is not set."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    left_out: bool | None = None
    kept_rows: tuple[int, int] | None = None
    """A trim: the first row to keep, and the first after those."""
    instruction: str | None = None
    outcome: TaskOutcome | None = None
    subtasks: tuple[Subtask, ...] | None = None

    def then(self, later: "EpisodeMarks") -> "EpisodeMarks":
        """Return these marks, with each that `later` sets in place of its own."""
        return self.model_copy(update={name: value for name, value in later if value is not None})

    def labels(self, fps: float) -> EpisodeLabels:
        subtasks = None if self.subtasks is None else in_seconds(self.subtasks, fps)
        return EpisodeLabels(instruction=self.instruction, outcome=self.outcome, subtasks=subtasks)

    @property
    def summary(self) -> str:
        """Short sentences that say what the marks do."""
        first, stop = self.kept_rows or (0, 0)
        sentences = {
            "Left out." if self.left_out else "Kept.": self.left_out,
            f"Kept frames {first} to {stop - 1}.": self.kept_rows,
            f'Set the instruction to "{self.instruction}".': self.instruction,
            f"Set the outcome to {self.outcome}.": self.outcome,
            "Set the subtasks." if self.subtasks else "Cleared the subtasks.": self.subtasks,
        }
        return " ".join(sentence for sentence, value in sentences.items() if value is not None)


NO_MARKS = EpisodeMarks()


class MarksEdit(BaseModel):
    """One entry of the log: the same marks put on some episodes, which are given by their indices."""

    model_config = ConfigDict(extra="forbid")

    at: datetime
    episodes: list[int]
    marks: EpisodeMarks
    undone: bool = False


class _MarksHeader(BaseModel):
    format_version: int


class MarksLog(_MarksHeader):
    """The contents of a marks file. An edit's number is its place in `edits`, from 1."""

    model_config = ConfigDict(extra="forbid")

    fingerprints: dict[int, str] = {}
    """The `rows_fingerprint` of each marked episode, so that a mark never lands on another of that index."""
    edits: list[MarksEdit] = []

    def in_force(self) -> dict[int, EpisodeMarks]:
        """Return the marks of each episode that has any, by its index."""
        marks: dict[int, EpisodeMarks] = {}
        for edit in self.edits:
            for index in () if edit.undone else edit.episodes:
                marks[index] = marks.get(index, NO_MARKS).then(edit.marks)
        return marks


def rows_fingerprint(episode: Episode) -> str:
    return fingerprint(replace(episode, cameras={}))


def usual_marks_path(dataset_path: Path) -> Path:
    """Return where a dataset's marks are kept unless a person names another file: beside the dataset."""
    if snapshot_name(dataset_path):  # The Hub's client takes any file among its snapshots for damage.
        return dataset_path.parent.with_name(f"{dataset_path.name}.marks.json")
    return Path(f"{dataset_path.resolve()}.marks.json")


def read_marks(path: Path) -> MarksLog:
    """Read a marks file. If there is none yet, the log is empty."""
    if not path.exists():
        return MarksLog(format_version=_FORMAT_VERSION)
    try:
        content = path.read_bytes()
        require_version(_MarksHeader.model_validate_json(content).format_version, _FORMAT_VERSION, path)
        return MarksLog.model_validate_json(content)
    except ValidationError as error:
        where, cause = ".".join(map(str, error.errors()[0]["loc"])), error.errors()[0]["msg"]
        raise DamagedError(
            f"{path} is not a marks file that `goodtake view` wrote ({where or 'its text'}: {cause}). "
            "Put back a good copy, or name another file with --marks."
        ) from error


@contextmanager
def changing_marks(path: Path) -> Iterator[MarksLog]:
    """Yield the log to be changed, and then write it. Two viewers of one dataset take turns."""
    try:
        lock = FileLock(path.with_name(f".{path.name}.lock")).acquire()
    except OSError as error:
        raise GoodtakeError(
            f"Marks cannot be written in {path.parent}: {error.strerror}. "
            "Start `goodtake view` again with --marks FILE, in a folder that you can write to."
        ) from error
    with lock:
        yield (log := read_marks(path))
        write_atomically(path, log.model_dump_json(indent=1, exclude_none=True))
