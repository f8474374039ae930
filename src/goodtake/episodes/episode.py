"""An episode in memory, the same whether it was recorded here or read from someone's dataset."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goodtake.episodes.capture import Capture
from goodtake.episodes.value_meaning import ValueMeaning
from goodtake.episodes.video import Video
from goodtake.robots.embodiment import Embodiment

STATE = "observation.state"
ENVIRONMENT = "observation.environment_state"
"""The one column beside the state that lerobot's ACT and Diffusion Policy take as an input."""
ACTION = "action"
CAMERA_PREFIX = "observation.images."
"""LeRobot's key for a camera is this and the camera's short name."""
CAPTURE_TIME = "capture.time_ns"
"""The column of each row's time on the recorder's own clock, for a source that stores one."""
PROGRESS = "quality.progress"
"""The column of each row's progress through its task, which `--with quality` adds."""
SENSOR_PREFIX = "sensor."
"""A sensor's column is this and its name. Under `observation.`, LeRobot would make it a policy's input."""
SENSOR_FRESH_PREFIX = "sensor_fresh."
"""A column of this and a sensor's name is False in each row for which that sensor had no fresh sample."""
CUT_SHORT = "cut_short"
"""The kind of the irregularity that an episode carries if the end of its own recording is lost."""


class EpisodeKind(StrEnum):
    """What an episode was recorded for."""

    DEMONSTRATION = "demonstration"
    CORRECTION = "correction"
    PRACTICE = "practice"
    TRIAL = "trial"


class Ending(StrEnum):
    """How an episode's recording ended."""

    COMPLETE = "complete"
    FAILED = "failed"
    DISCARDED = "discarded"
    INTERRUPTED = "interrupted"


class TaskOutcome(StrEnum):
    """Whether the task was done in an episode, according to whoever made its dataset."""

    SUCCESS = "success"
    FAILURE = "failure"
    UNKNOWN = "unknown"


TRAINING_KINDS = (EpisodeKind.DEMONSTRATION, EpisodeKind.CORRECTION)
"""The kinds of episode that are recorded to be trained on, unlike practice and trials."""


def is_candidate(kind: EpisodeKind, ending: Ending) -> bool:
    """True if an episode of this kind and ending may be trained on. The rest are kept and never counted."""
    return ending is Ending.COMPLETE and kind in TRAINING_KINDS


@dataclass(frozen=True)
class Column:
    """One feature of an episode: a value for each row, and the names of its components if they are known."""

    values: NDArray[Any]
    """An array [rows] or [rows, ...] in the source's own type. A null among floats reads as NaN."""
    names: tuple[str, ...] | None = None
    meanings: tuple[ValueMeaning, ...] | None = None
    """Each value's unit, sign, zero and frame. Only an episode that is being written has them."""


@dataclass(frozen=True)
class Subtask:
    """A named span of an episode's rows. `stop_row` is the first row after it."""

    text: str
    start_row: int
    stop_row: int


@dataclass(frozen=True)
class Irregularity:
    """Where a dataset's files and metadata disagree, or where a reader had to assume something."""

    kind: str
    message: str
    damage: bool = False
    """True if data is missing, as opposed to described wrongly: a declared camera has no files, say."""


@dataclass(frozen=True)
class Episode:
    """One demonstration as rows at one rate: numeric columns, and a picture from each camera.

    Columns have LeRobot's keys, and the units that a dataset of this robot has. Imported values are as they
    came, and recorded joints have been through `Embodiment.to_lerobot`.
    """

    index: int
    """The source's own episode index; 0 for one recorded here."""
    task: str
    fps: float
    time_s: NDArray[np.float64]
    """Each row's time since the first, as the source has it, gaps and all."""
    columns: Mapping[str, Column]
    """The columns by key: STATE, ACTION and any others, without bookkeeping such as `frame_index`."""
    cameras: Mapping[str, Video] = field(default_factory=dict)
    """Each camera's video, by its short name: `head`, not `observation.images.head`."""
    robot_type: str | None = None
    embodiment: Embodiment | None = None
    """The robot, or None if it is unknown. If it is known, STATE and ACTION are exactly its joints."""
    subtasks: tuple[Subtask, ...] = ()
    simulated: bool = False
    capture: Capture | None = None
    """The raw measurements, if goodtake recorded the episode."""
    source_frames: Mapping[str, int] = field(default_factory=dict)
    """For each camera whose frames were matched to the rows by time, how many frames its video had."""
    source_damage: tuple[Irregularity, ...] = ()
    """What is missing from the dataset that the episode came from, such as the videos of a camera."""
    outcome: TaskOutcome = TaskOutcome.UNKNOWN
    """The outcome that the source stores, such as Isaac Lab's `success` attribute."""
    paraphrases: tuple[str, ...] = ()
    """Other wordings of the task, from the source or from `--with subtasks`. A sealed folder has none."""

    @property
    def rows(self) -> int:
        return len(self.time_s)

    @property
    def duration_s(self) -> float:
        return self.rows / self.fps
