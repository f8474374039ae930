"""The base class of all dataset writers. It refuses mismatched episodes and reports whatever is changed."""

import re
import shutil
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from goodtake.base.errors import DamagedError, GoodtakeError
from goodtake.base.listing import some_of
from goodtake.datasets.formats.prepared_video import PreparedVideo, VideoRequest, open_prepared_video
from goodtake.datasets.formats.reader import Conventions
from goodtake.episodes.dataset import ROW_TASK
from goodtake.episodes.episode import ACTION, STATE, Episode, TaskOutcome
from goodtake.episodes.packets import PacketRun

_EVEN_STEP_TOLERANCE_ROWS = 0.5
"""A time step that is off by this much would round to another row, so the timestamps count as uneven."""
_MAX_NAME_CHARACTERS = 120
"""Leaves room for prefixes and suffixes within the 255 bytes of a file name."""


class MismatchedEpisodeError(DamagedError):
    """Raised for an episode whose rate, cameras or joints differ from those already written."""


@dataclass(frozen=True)
class WriteOptions:
    """Choices for a writer. Each format uses those that apply to it."""

    conventions: Conventions
    jpeg: bool = False
    """Store images as JPEG, in a format that otherwise stores them raw."""


@dataclass(frozen=True)
class WriteResult:
    """How much a writer wrote, and a sentence for everything that it changed or left out."""

    episodes: int
    frames: int
    notes: tuple[str, ...]


class DatasetWriter(ABC):
    """Writes a dataset of one format into an empty folder.

    Use it in a `with` block: `add` the episodes, then `finish`.
    """

    def __init__(self, folder: Path, options: WriteOptions) -> None:
        self.folder = folder
        self.options = options
        self.scratch = folder / ".scratch"
        self.scratch.mkdir(parents=True)
        self.episodes = self.frames = 0
        self.splits: dict[str, range] = {}
        self.video_requests: dict[str, VideoRequest] = {}
        """What is needed of each camera that is written as video. The first episode decides it."""
        self.video_cpu_s = 0.0
        """The CPU time that the last episode's video took, which a worker could have spent instead."""
        self._prefetched: Mapping[str, PreparedVideo] = {}
        self._open = ExitStack()
        self._first: Episode | None = None
        self._notes: dict[str, list[int]] = defaultdict(list)
        self._episode_notes: list[str] = []
        self._cameras_by_note: dict[str, list[str]] = defaultdict(list)

    @abstractmethod
    def _write(self, episode: Episode) -> None:
        """Write episode number `self.episodes`. A DamagedError must leave nothing of it behind."""

    @abstractmethod
    def _finish(self, first: Episode) -> None:
        """Write the metadata of the whole dataset. `first` is the first episode that was added."""

    @classmethod  # noqa: B027 (most formats hold any episode)
    def require_holdable(cls, episode: Episode) -> None:
        """Raise DamagedError if an episode lacks something that this format needs."""

    def add(
        self, episode: Episode, split: str = "train", prefetched: Mapping[str, PreparedVideo] | None = None
    ) -> None:
        """Append an episode. One that cannot be written raises DamagedError, and others can still follow.

        `prefetched` is what `prepare_videos` returned for this episode and this writer's `video_requests`.
        """
        earlier = self.splits.get(split, range(self.episodes, self.episodes))
        if earlier.stop != self.episodes:
            raise ValueError(f"The episodes of the split {split!r} must be added together.")
        require_writable(episode, self._first)
        self.require_holdable(episode)
        self._episode_notes.clear()
        self._cameras_by_note.clear()
        self._prefetched, self.video_cpu_s = prefetched or {}, 0.0
        self._write(episode)
        for note_on_episode, names in self._cameras_by_note.items():
            self.note_on_episode(f"The video of {', '.join(names)} {note_on_episode}")
        steps = np.diff(episode.time_s) * episode.fps
        if not (np.abs(steps - 1) < _EVEN_STEP_TOLERANCE_ROWS).all():
            self.note_on_episode(f"Uneven timestamps were replaced by an even {episode.fps:g} Hz")
        for key in (STATE, ACTION):
            if key in episode.columns and not np.isfinite(episode.columns[key].values).all():
                self.note_on_episode(f"NaN or infinite values of {key} were written as they came")
        if episode.outcome is TaskOutcome.FAILURE:
            self.note_on_episode("What the source marks as failed was written too, and keeps that mark")
        for note_on_episode in dict.fromkeys(self._episode_notes):
            self._notes[note_on_episode].append(episode.index)
        self._first = self._first or episode
        self.episodes += 1
        self.frames += episode.rows
        self.splits[split] = range(earlier.start, self.episodes)

    def finish(self) -> WriteResult:
        """Complete the dataset, remove the scratch files, and report what was written."""
        if self._first is None:
            raise GoodtakeError("There is no episode to write.")
        self._finish(self._first)
        self._open.close()
        shutil.rmtree(self.scratch)
        notes = []
        for note, indices in self._notes.items():
            which = (
                f" (episode{'s' * (len(indices) > 1)} {some_of(indices)})"
                if 0 < len(indices) < self.episodes
                else ""
            )
            notes.append(f"{note}{which}.")
        return WriteResult(self.episodes, self.frames, tuple(notes))

    def note(self, sentence: str) -> None:
        """Add a sentence about the whole output to the result. Give it without its full stop."""
        self._notes.setdefault(sentence, [])

    def note_on_episode(self, sentence: str) -> None:
        """Add a sentence about the current episode to the result, provided that the episode gets written."""
        self._episode_notes.append(sentence)

    def packets_of(self, episode: Episode, name: str, files: ExitStack) -> tuple[PacketRun, PreparedVideo]:
        """Return one camera's encoded packets, which stay open as long as `files` does."""
        opened = open_prepared_video(
            episode, name, self.video_requests[name], self.scratch, self._prefetched.get(name)
        )
        run, prepared_video = files.enter_context(opened)
        self.note_on_video(name, prepared_video.matched_by_time, prepared_video.encoded_because)
        self.video_cpu_s += prepared_video.video_cpu_s
        return run, prepared_video

    def note_on_video(self, name: str, matched_by_time: bool, encoded_because: str | None = None) -> None:
        if matched_by_time:
            self._cameras_by_note["has more frames than there are rows, so they were matched by time"].append(
                name
            )
        if encoded_because:
            self._cameras_by_note[f"was encoded anew, because {encoded_because}"].append(name)

    def note_dropped(self, keys: Iterable[str]) -> None:
        if keys := sorted(keys):
            self.note(f"Left out, because not every episode has them in one shape: {some_of(keys)}")

    def note_splits_not_held(self) -> None:
        if len(self.splits) > 1:
            spans = (
                f"{name} is episodes {span.start} to {span.stop - 1}" for name, span in self.splits.items()
            )
            self.note(f"The format has no splits: {', '.join(spans)}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # only after a failure is anything still open, and that is the error to show
            self._open.close()


def require_writable(episode: Episode, first: Episode | None) -> None:
    """Raise DamagedError if an episode cannot be written, or cannot follow the `first` of its dataset."""
    who = f"Episode {episode.index}"
    tasks = episode.columns[ROW_TASK].values if ROW_TASK in episode.columns else [episode.task]
    if not all(task.strip() for task in set(tasks)):
        raise DamagedError(f"{who} has no task text, which a policy is conditioned on.")
    if not episode.rows or any(len(column.values) != episode.rows for column in episode.columns.values()):
        raise DamagedError(f"{who} has no rows, or columns of different lengths.")
    if first is not None:
        for (what, own), (_, usual) in zip(_shape_in_words(episode), _shape_in_words(first), strict=True):
            if own != usual:
                raise MismatchedEpisodeError(
                    f"{who} differs from the first in its {what}: {own}, not {usual}."
                )


def _shape_in_words(episode: Episode) -> list[tuple[str, str]]:
    cameras = sorted(
        f"{name} {v.width}x{v.height}{' depth' * v.is_depth}" for name, v in episode.cameras.items()
    )
    traits = [("rate", f"{episode.fps:g} Hz"), ("cameras", ", ".join(cameras) or "none")]
    for key in (STATE, ACTION):
        column = episode.columns.get(key)
        traits.append((key, f"{column.values[0].size} values" if column else "none"))
        traits.append((f"names of {key}", ", ".join((column and column.names) or ["none"])))
    return traits


def safe_names(names: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """Map each name to a distinct one that is safe as the name of a file, an HDF5 group or a
    LeRobot feature.
    """
    used, plain = set(taken), {}
    for name in names:
        candidate = (
            re.sub(r"[^\w .+-]", "_", name.replace("/", ".")).strip(". ")[:_MAX_NAME_CHARACTERS] or "unnamed"
        )
        while candidate in used:
            candidate = f"source.{candidate}"
        used.add(candidate)
        plain[name] = candidate
    return plain
