"""Seals (finalises) a recording: writes its manifest and moves it from `open/` to `episodes/`.

It also recovers recordings whose process was killed. Both kinds are sealed by the same code, from what is on
the disk alone.
"""

import fcntl
import json
import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import numpy as np

from goodtake.base.errors import DamagedError, GoodtakeError, require_version
from goodtake.collect.recorder.frame_grid import FrameGrid
from goodtake.episodes import disk_space
from goodtake.episodes.episode import Ending, Subtask
from goodtake.episodes.manifest import FORMAT_VERSION, EpisodeManifest, seal
from goodtake.episodes.mp4_recovery import keep_whole_fragments
from goodtake.episodes.take_files import (
    FRAME_RECORD,
    HEADER,
    JOINTS,
    JOURNAL,
    TICK_TIMING,
    JournalEntry,
    Records,
    TakeLayout,
    grid_mono_ns,
    read_journal,
    read_records,
    tick_record,
    video_streams_of,
)
from goodtake.episodes.timing import timing_report
from goodtake.robots.description import from_description

OPEN, EPISODES = "open", "episodes"


class OpenFolder:
    """A folder under `open/`, locked for as long as a living process is recording or recovering it."""

    def __init__(self, path: Path) -> None:
        """Lock the folder. Raises BlockingIOError if another process has it."""
        self.path = path
        self._lock = _lock(path, wait=False)

    @classmethod
    def create(cls, root: Path) -> Self:
        """Make and lock a new folder, named by a new episode id."""
        with _locked(root / OPEN):
            (path := root / OPEN / str(uuid.uuid4())).mkdir()
            return cls(path)

    def begin(self, draft: EpisodeManifest) -> None:
        """Write the header from which the take can be recovered."""
        (self.path / HEADER).write_text(draft.model_dump_json(indent=1), encoding="utf-8")

    def discard(self) -> None:
        """Delete the folder. It is only for a take that failed to begin."""
        shutil.rmtree(self.path, ignore_errors=True)
        os.close(self._lock)

    def seal(self, last: JournalEntry | None = None) -> Path:
        """Add a last journal entry, seal the folder, and return its new path under `episodes/`."""
        destination = self.path.parent.parent / EPISODES / self.path.name
        try:
            disk_space.free_reserve(self.path)
            if last is not None:
                last.append_to(self.path / JOURNAL)
            seal(self.path, _final_manifest(self.path), destination)
        except OSError as error:
            raise GoodtakeError(
                f"The take in {self.path} could not be sealed: {error.strerror or error}. It is kept. "
                "Check the disk, then start goodtake again to recover it."
            ) from error
        finally:
            os.close(self._lock)
        return destination


def recover(root: Path) -> tuple[list[Path], list[str]]:
    """Seal the takes that a dead process left open. Return them, and a sentence for each that could
    not be.
    """
    abandoned, sealed, notices = [], [], []
    with _locked(root / OPEN):
        for path in sorted(path for path in (root / OPEN).iterdir() if path.is_dir()):
            with suppress(BlockingIOError, FileNotFoundError):
                if not _remove_if_empty(path):
                    abandoned.append(OpenFolder(path))
    for folder in abandoned:
        try:
            sealed.append(folder.seal())
        except GoodtakeError as error:
            notices.append(str(error))
    return sealed, notices


def _remove_if_empty(path: Path) -> bool:
    """Delete the folder of a take that was killed before its header was written. Return whether it
    was one.
    """
    lock = _lock(path, wait=False)
    try:
        files = list(path.iterdir())
        if is_empty := all(
            file.name == disk_space.RESERVE or (file.name == HEADER and not file.stat().st_size)
            for file in files
        ):
            for file in files:
                file.unlink()
            path.rmdir()
        return is_empty
    finally:
        os.close(lock)


def _final_manifest(folder: Path) -> EpisodeManifest:
    """Work out a take's rows, ending, subtasks and timing from its files, and cut off half-written video."""
    draft, layout = _read_header(folder)
    grid, journal = FrameGrid(layout.start_mono_ns, draft.fps), read_journal(folder / JOURNAL)
    stop = next((entry for entry in journal if entry.kind == "stop"), None)
    ticks = _read_log(
        folder / JOINTS,
        tick_record(len(from_description(layout.embodiment).joints), layout.leader_torque),
        TICK_TIMING,
    )
    streams = video_streams_of(layout.cameras, folder)
    frames = {stream.name: _read_log(stream.frame_log, FRAME_RECORD) for stream in streams}
    # Sensors do not limit the rows: where one's samples end early, the rows are marked as stale on reading.
    samples = {
        sensor.name: _read_log(sensor.sample_log(folder), sensor.record, ["captured_mono_ns"])
        for sensor in layout.sensors
    }

    last_mono_ns = int(ticks["tick_mono_ns"][-1]) if len(ticks) else grid.start_mono_ns - 1
    counts = [grid.rows_until(last_mono_ns), *map(len, frames.values())]
    if stop is not None:
        counts.append(grid.row_at(stop.mono_ns))
    else:
        counts += [keep_whole_fragments(stream.video) for stream in streams]
    rows = min(counts)
    for stream in streams:
        if stop is None or len(frames[stream.name]) != rows:
            stream.summary.unlink(missing_ok=True)
    for staged in folder.glob(".*.partial"):
        staged.unlink()

    ending = Ending.INTERRUPTED if stop is None else Ending(stop.text)
    marks = [min(grid.row_at(entry.mono_ns), rows) for entry in journal if entry.kind == "step"]
    row_mono_ns = grid_mono_ns(grid.start_mono_ns, draft.fps, rows)
    return draft.model_copy(
        update={
            "ending": ending,
            "rows": rows,
            "subtasks": _subtasks(draft.provenance.steps, marks, rows, ending),
            "timing": timing_report(layout, draft.fps, row_mono_ns, ticks, frames, samples, journal),
        }
    )


def _subtasks(steps: Sequence[str], marks: list[int], rows: int, ending: Ending) -> tuple[Subtask, ...]:
    """Turn step marks into subtasks. If a complete take lacks marks, the span after the last gets no name."""
    ends = [*marks, rows] if len(marks) + 1 == len(steps) or ending is not Ending.COMPLETE else marks
    spans = zip(steps, [0, *marks], ends, strict=False)
    return tuple(Subtask(text, start, stop) for text, start, stop in spans if stop > start)


def _read_header(folder: Path) -> tuple[EpisodeManifest, TakeLayout]:
    path = folder / HEADER
    try:
        content = json.loads(path.read_bytes())
        require_version(content["format_version"], FORMAT_VERSION, path)
        draft = EpisodeManifest.model_validate(content)
        return draft, TakeLayout.model_validate(draft.layout)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise DamagedError(
            f"The open take in {folder} cannot be recovered, because {path.name} is missing or damaged. "
            "Its files are left as they are; move the folder away to stop this notice."
        ) from error


def _read_log(path: Path, record: np.dtype[np.void], fields: Sequence[str] | None = None) -> Records:
    path.touch()
    return read_records(path, record, fields)


def _lock(folder: Path, *, wait: bool) -> int:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Lock a folder, so that recovery never meets a take between its making and its locking."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = _lock(folder, wait=True)
    try:
        yield
    finally:
        os.close(lock)
