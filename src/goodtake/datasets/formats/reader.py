"""The base class of all dataset readers, and the functions that they share to build an Episode."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goodtake.base.errors import DamagedError
from goodtake.base.listing import some_of
from goodtake.datasets.formats import limits
from goodtake.datasets.formats.hub_ids import snapshot_name
from goodtake.datasets.formats.outcomes import stored_outcome
from goodtake.datasets.formats.signatures import BAG_SUFFIXES, VIDEO_SUFFIXES, first_files
from goodtake.episodes.episode import ACTION, STATE, Column, Episode, Irregularity, Subtask
from goodtake.episodes.video import Video
from goodtake.robots.known import recognise

TRUNCATED = "truncated"
"""The kind of a dataset's irregularity that names a recording whose end is lost."""
_WHOLE_FPS_TOLERANCE = 0.01
"""A measured rate within this fraction of a whole number is taken to be that number."""


@dataclass(frozen=True)
class ReadOptions:
    """The user's values for what a dataset may not store: its rate, its task and its colour order."""

    fps: float | None = None
    task: str | None = None
    swap_red_blue: bool = False
    topics: Path | None = None
    """The file that says what a bag's topics are, in place of a `topics.toml` beside the bags."""


@dataclass
class Conventions:
    """Dataset-wide metadata that a conversion carries over if the target format has a place for it."""

    camera_keys: dict[str, str] = field(default_factory=dict)
    """The LeRobot key of each camera whose key is not `observation.images.NAME`, by the camera's short name.
    """
    modality: dict[str, Any] = field(default_factory=dict)
    """The contents of GR00T's `modality.json`."""


class DatasetReader(ABC):
    """An open dataset of one format: its episode indices, its irregularities, and each episode on demand.

    Opening reads metadata only and keeps no file open, so that a reader can be sent to a worker process.
    """

    format: str

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path
        self.options = options
        self.indices: Sequence[int] = ()
        self.irregularities: list[Irregularity] = []
        self.conventions = Conventions()
        self.splits: dict[str, range] = {}
        self.misdeclared_cameras: set[str] = set()
        """The cameras that are read although their metadata is wrong. Earlier releases left them out."""

    @property
    def declared_stats(self) -> Mapping[str, Mapping[str, Any]]:
        return {}

    @abstractmethod
    def episode(self, index: int) -> Episode:
        """Read one episode, or raise DamagedError. A damaged video raises only when it is decoded."""

    @property
    def default_task(self) -> str:
        """The task text for an episode that stores none: the value of `--task`, or else the
        dataset's name.
        """
        name = snapshot_name(self.path) or self.path.absolute().name
        for suffix in (".zip", ".zarr", ".hdf5", ".h5", *BAG_SUFFIXES):
            name = name.removesuffix(suffix)
        return self.options.task or name or "unnamed task"

    def note(self, kind: str, message: str, *, damage: bool = False) -> None:
        """Record something wrong with the dataset, or something assumed. `damage` means that data
        is missing.
        """
        if (irregularity := Irregularity(kind, message, damage)) not in self.irregularities:
            self.irregularities.append(irregularity)

    def note_strays(self, paths: Iterable[Path]) -> None:
        """Record files that belong to no episode."""
        if strays := sorted(str(path.relative_to(self.path)) for path in paths):
            self.note("stray_files", f"These belong to no episode and are not read: {some_of(strays)}.")

    def note_unread_videos(self) -> None:
        """Record the video files in a dataset that has no camera, where they may be its only pictures."""
        videos = (path for path in first_files(self.path) if path.suffix.lower() in VIDEO_SUFFIXES)
        if (video := next(videos, None)) is not None:
            name = video.relative_to(self.path)
            self.note("camera_undeclared", f"No camera is read: this format has no videos such as {name}.")

    def choose_fps(self, stored: object, usual: float) -> float:
        """Return the stored rate if there is one, else the value of `--fps`, else the format's usual rate."""
        asked = self.options.fps
        if stored is not None:
            fps = limits.checked_fps(stored, self.path)
            if asked is not None and asked != fps:
                unused = f"The dataset has a rate of its own, {fps:g} Hz, so --fps is not used."
                self.note("assumed", unused + " To write fewer rows, use --lower-fps." * (asked < fps))
            return fps
        if asked is None:
            self.note(
                "assumed", f"No rate is stored, so the usual {usual:g} Hz is assumed. Set it with --fps."
            )
        return asked or usual

    def note_missing_task(self) -> None:
        if not self.options.task:
            self.note(
                "assumed",
                f"No task is stored, so it is called {self.default_task!r}. `convert` and `import` "
                "take --task to set it.",
            )


def measured_fps(time_s: NDArray[np.float64]) -> float | None:
    """Return the rate of some timestamps, rounded to a whole number if it is within 1% of one."""
    steps_s = np.diff(time_s)
    if not len(steps_s) or not (step_s := float(np.median(steps_s))) > 0:
        return None
    fps = 1 / step_s
    return float(round(fps)) if abs(fps - round(fps)) < _WHOLE_FPS_TOLERANCE * fps else round(fps, 3)


def assemble(
    where: object,
    index: int,
    task: str,
    fps: float,
    columns: Mapping[str, Column],
    cameras: Mapping[str, Video],
    *,
    time_s: NDArray[np.float64] | None = None,
    robot_type: str | None = None,
    subtasks: tuple[Subtask, ...] = (),
    simulated: bool = False,
    metadata: Mapping[str, Any] | None = None,
) -> Episode:
    """Build an Episode from its columns and cameras, and recognise its robot where that is certain.

    `metadata` is what the source stores of the whole episode, which may hold its outcome.
    Raises DamagedError, naming `where`, if the columns differ in length or the joints are not numbers.
    """
    lengths = {key: len(column.values) for key, column in columns.items()}
    rows = max(lengths.values(), default=0) if time_s is None else len(time_s)
    if not rows:
        raise DamagedError(f"{where} has no rows.")
    if short := [f"{key} has {length}" for key, length in lengths.items() if length != rows]:
        raise DamagedError(f"{where} has {rows} rows, but {some_of(short)}.")
    columns = dict(columns)
    for key in (STATE, ACTION):
        if key in columns:
            if columns[key].values.dtype.kind not in "biuf":
                raise DamagedError(f"{where} holds text in {key}, where numbers belong.")
            columns[key] = Column(columns[key].values.reshape(rows, -1), columns[key].names)
    state, action = columns.get(STATE), columns.get(ACTION)
    embodiment = None
    if state and action and state.values.shape == action.values.shape and action.names in (None, state.names):
        embodiment = recognise(robot_type, state.names, state.values)
    time_s = np.arange(rows) / fps if time_s is None else time_s
    episode = Episode(index, task, fps, time_s, columns, cameras, robot_type, embodiment, subtasks, simulated)
    return replace(episode, outcome=stored_outcome(metadata or {}, columns))


def stored_subtasks(entries: object, rows: int) -> tuple[Subtask, ...]:
    """Parse the subtasks that goodtake wrote into a format that has none. Anything else gives ()."""
    try:
        spans = [Subtask(str(e["text"]), int(e["start_row"]), int(e["stop_row"])) for e in entries]  # type: ignore[attr-defined]
    except (TypeError, KeyError, ValueError):
        return ()
    return tuple(span for span in spans if 0 <= span.start_row < span.stop_row <= rows)


def spans_of_text(texts: NDArray[np.str_]) -> tuple[Subtask, ...]:
    """Turn a text for each row into spans of consecutive rows with the same non-empty text."""
    edges = [0, *(np.flatnonzero(texts[1:] != texts[:-1]) + 1).tolist(), len(texts)]
    return tuple(Subtask(str(texts[a]), a, b) for a, b in pairwise(edges) if texts[a])
