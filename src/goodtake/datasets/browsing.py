"""Lists and searches a dataset's episodes for `goodtake view`, while its checks still run."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from goodtake.base.error_messages import describe_error
from goodtake.base.errors import DamagedError, GoodtakeError, RefusedError
from goodtake.base.progress import Progress, no_progress
from goodtake.datasets.checking import CheckReport, EpisodeReport, check_dataset
from goodtake.datasets.formats.reader import DatasetReader
from goodtake.datasets.marks import NO_MARKS, EpisodeMarks
from goodtake.episodes.camera_matching import with_matched_cameras
from goodtake.episodes.episode import Episode

ORDERS = ("index", "lowest-score", "highest-score", "longest", "shortest", "most-findings", "instruction")
MARK_FILTERS: dict[str, Callable[[EpisodeMarks], bool]] = {
    "left out": lambda marks: bool(marks.left_out),
    "kept": lambda marks: not marks.left_out,
    "trimmed": lambda marks: marks.kept_rows is not None,
    "marked": lambda marks: marks != NO_MARKS,
    "not marked": lambda marks: marks == NO_MARKS,
}
_HEAD_START_S = 2.0
"""How long the checks wait for the first page to be served, which they would slow down."""
_STOP_S = 5.0


@dataclass(frozen=True)
class EpisodeOutline:
    """What a list shows of an episode's own data."""

    instruction: str
    rows: int
    duration_s: float
    damage: str | None = None
    """Why its rows cannot be read, if they cannot."""


@dataclass(frozen=True)
class DatasetQuery:
    """What to search a dataset for. Every field that is given must hold."""

    verdict: str | None = None
    finding: str | None = None
    marks: str | None = None
    """A key of MARK_FILTERS."""
    text: str | None = None
    """Words that must all occur in the instruction, or an episode's index."""
    order: str = ORDERS[0]


class _StoppedError(Exception):
    """Ends the checks, because the viewer is closing."""


class DatasetBrowser:
    """A dataset with as much of its check report as there is so far. It is safe to use from many threads."""

    def __init__(self, dataset: DatasetReader, config: Path | None = None) -> None:
        self.dataset, self._config = dataset, config
        self.report: CheckReport | None = None
        self.failure: str | None = None
        """Why the checks gave no report, if they failed."""
        self.progress = "Starting the checks"
        self.first_page_served = threading.Event()
        self._results: dict[int, EpisodeReport] = {}
        self._outlines: dict[int, EpisodeOutline] = {}

    @property
    def is_checking(self) -> bool:
        return self.report is None and self.failure is None

    @contextmanager
    def checking(self, progress: Progress = no_progress) -> Iterator[None]:
        """Run gates 1 and 2 in the background for as long as the block lasts."""
        stop = threading.Event()

        def on_progress(label: str, done: int, total: int) -> None:
            if stop.is_set():
                raise _StoppedError
            self.progress = f"{label}: {done:,} of {total:,}"
            progress(label, done, total)

        thread = threading.Thread(target=self._check, args=(on_progress,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            self.first_page_served.set()
            thread.join(_STOP_S)

    def episode(self, index: int) -> Episode:
        """Read an episode with one picture for each row, or with its videos as they are if that fails."""
        episode = self.dataset.episode(index)
        try:
            return with_matched_cameras(episode)
        except DamagedError:
            return episode

    def result(self, index: int) -> EpisodeReport | None:
        """Return what the gates made of an episode, or None until they have judged all."""
        return self._results.get(index)

    def outline(self, index: int) -> EpisodeOutline:
        if index not in self._outlines:
            try:
                episode = self.dataset.episode(index)
                self._outlines[index] = EpisodeOutline(episode.task, episode.rows, episode.duration_s)
            except DamagedError as error:
                self._outlines[index] = EpisodeOutline("", 0, 0.0, str(error))
        return self._outlines[index]

    def found_checks(self) -> list[str]:
        return sorted({finding.check for each in self._results.values() for finding in each.findings})

    def find(self, query: DatasetQuery, marks: Mapping[int, EpisodeMarks]) -> list[int]:
        """Return the indices of the matching episodes. A verdict or a finding matches none until judged."""
        if query.order not in ORDERS or query.marks not in (None, *MARK_FILTERS):
            raise RefusedError("That order or filter does not exist. Choose one from the lists.")
        results, words = self._results, (query.text or "").casefold().split()

        def instruction(index: int) -> str:
            return (marks.get(index, NO_MARKS).instruction or self.outline(index).instruction).casefold()

        def matches(index: int) -> bool:
            result = results.get(index)
            found = [finding.check for finding in result.findings] if result else []
            return (
                query.verdict in (None, result and result.verdict)
                and query.finding in (None, *found)
                and (query.marks is None or MARK_FILTERS[query.marks](marks.get(index, NO_MARKS)))
                and (words == [str(index)] or all(word in instruction(index) for word in words))
            )

        keys: dict[str, Callable[[int], float | str]] = {
            "index": int,
            "lowest-score": lambda index: results[index].score if results else 0,
            "highest-score": lambda index: -results[index].score if results else 0,
            "longest": lambda index: -self.outline(index).duration_s,
            "shortest": lambda index: self.outline(index).duration_s,
            "most-findings": lambda index: -len(results[index].findings) if results else 0,
            "instruction": instruction,
        }
        return sorted(filter(matches, self.dataset.indices), key=keys[query.order])

    def _check(self, progress: Progress) -> None:
        self.first_page_served.wait(_HEAD_START_S)
        try:
            report = check_dataset(self.dataset, self._config, progress)
        except _StoppedError:
            return
        except Exception as error:  # The episodes can still be watched.
            self.failure = str(error) if isinstance(error, GoodtakeError) else describe_error(error)
            return
        self._results = {each.index: each for each in report.episodes}
        self.report = report
