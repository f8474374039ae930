"""What a trainer sees of a dataset: its state, actions and cameras, and what `JointSignals` says they are."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np
from numpy.typing import NDArray

from goodtake.base.errors import RefusedError
from goodtake.base.progress import Progress, no_progress
from goodtake.datasets.formats.reader import DatasetReader
from goodtake.datasets.formats.writer import safe_names
from goodtake.delivery.manifest import ValueRecord
from goodtake.delivery.trainers.moments import Moments
from goodtake.delivery.trainers.recipe import RecipeCamera
from goodtake.episodes.action_pairing import ActionKind
from goodtake.episodes.episode import ACTION, CAMERA_PREFIX, ENVIRONMENT, STATE
from goodtake.episodes.joint_names import Quantity
from goodtake.episodes.joint_signals import JointSignals
from goodtake.robots.kinematics import Floats

_SAMPLED_EPISODES = 8
_NOISE_BY_UNIT = {"rad": 0.002, "m": 0.002, "deg": 0.1, "percent": 0.1, "mm": 0.5, "counts": 2.0}
"""The jitter of a joint at rest, from peak to peak: a few steps of a motor's encoder."""
_NOISE_SHARE_OF_RANGE = 0.001
"""Without a unit, noise is this share of the column's larger ranges, between that of radians and degrees."""
_STEP_NOISE_SHARE = 0.1
"""The noise floor of a delta or a velocity, as a share of a position's. Their values are far smaller."""

type Rows = Mapping[str, NDArray[np.float32]]
"""One episode's columns that a policy reads, each [rows, values]."""


class UntrainableError(RefusedError):
    """Raised for a dataset that lacks what every policy needs. Its message is a clause."""


@dataclass(frozen=True)
class ActionMeaning:
    """What one value of the actions tells the robot."""

    is_rate: bool
    """True for a step or a velocity."""
    target_of: int | None
    """The place in the state of the value that it is a target for, in the same unit."""
    is_arm_joint: bool


class TrainingRows:
    """A dataset as trainers read it. Raises UntrainableError if it has no state or no actions."""

    def __init__(
        self, dataset: DatasetReader, progress: Progress = no_progress, stated: Sequence[ValueRecord] = ()
    ) -> None:
        """`stated` is what a delivery's manifest says of its actions. A lead may have corrected that."""
        self.dataset, self._progress, self._stated = dataset, progress, stated
        if not dataset.indices:
            raise UntrainableError("it has no episodes")
        self.first = first = dataset.episode(dataset.indices[0])
        vectors = {
            key: column.values[0].size
            for key in (STATE, ACTION, ENVIRONMENT)
            if (column := first.columns.get(key))
            if column.values.dtype.kind in "fiub" and column.values.ndim <= 2 and column.values.size
        }
        if missing := [key for key in (STATE, ACTION) if key not in vectors]:
            raise UntrainableError(f"it has no {' and no '.join(missing)} that is a list of numbers")
        self.names = {key: _names(first.columns[key].names, width) for key, width in vectors.items()}
        plain = safe_names(first.cameras)
        self.cameras = {
            name: RecipeCamera(
                key=dataset.conventions.camera_keys.get(name, CAMERA_PREFIX + plain[name]),
                array=plain[name],
                width=video.width,
                height=video.height,
            )
            for name, video in first.cameras.items()
            if not video.is_depth
        }
        """The colour cameras."""
        self.depth_cameras = [name for name in first.cameras if name not in self.cameras]

    def width(self, key: str) -> int:
        return len(self.names[key])

    def episodes(self, doing: str) -> Iterator[Rows]:
        """Read each episode's columns as float32, which every stack trains in. Progress shows `doing`."""
        for done, index in enumerate(self.dataset.indices, 1):
            columns, rows = self.dataset.episode(index).columns, {}
            for key in self.names:
                if key not in columns or columns[key].values[0].size != self.width(key):
                    raise UntrainableError(f"episode {index} has another {key} than the first")
                rows[key] = columns[key].values.reshape(-1, self.width(key)).astype(np.float32)
                if not np.isfinite(rows[key]).all():
                    raise UntrainableError(f"the {key} of episode {index} holds a value that is not a number")
            yield rows
            self._progress(doing, done, len(self.dataset.indices))

    @property
    def moments(self) -> dict[str, Moments]:
        return self._measured[0]

    def statistics(self, key: str, *, are_stored: bool) -> dict[str, Floats]:
        """Return a column's `mean`, `std`, `min` and `max`: the stored ones, or else those of its rows."""
        names = ("mean", "std", "min", "max")
        if not are_stored:
            return {name: getattr(self.moments[key], name) for name in names}
        try:
            stored = self.dataset.declared_stats[key]
            return {name: np.array(stored[name], float).reshape(self.width(key)) for name in names}
        except (KeyError, TypeError, ValueError) as error:
            raise UntrainableError(
                f"it stores no statistics of {key}, which `goodtake convert` adds"
            ) from error

    @property
    def lengths(self) -> list[int]:
        """Each episode's number of rows."""
        return self._measured[1]

    @cached_property
    def actions(self) -> list[ActionMeaning]:
        """What each value of the actions is, by a vote of some episodes. A still arm shows little in one."""
        read = [_commonest(votes) for votes in zip(*map(_meanings, self._sampled), strict=True)]
        return list(map(_as_stated, read, self._stated)) if len(self._stated) == len(read) else read

    @cached_property
    def noise(self) -> dict[str, Floats]:
        """How much each value of each column may change without meaning anything."""
        noise = {}
        for key, moments in self.moments.items():
            usual = _NOISE_SHARE_OF_RANGE * np.quantile(moments.max - moments.min, 0.75)
            unknown = float(np.clip(usual, _NOISE_BY_UNIT["rad"], _NOISE_BY_UNIT["deg"]))
            track = self._sampled[0].tracks.get(key)
            units = [each.unit for each in track.dimensions] if track else [None] * self.width(key)
            noise[key] = np.array([_NOISE_BY_UNIT.get(unit or "", unknown) for unit in units])
        noise[ACTION][[each.is_rate for each in self.actions]] *= _STEP_NOISE_SHARE
        return noise

    @property
    def same_size_cameras(self) -> list[str]:
        """The colour cameras of the commonest size, for a policy that stacks its pictures."""
        sizes = {name: (camera.width, camera.height) for name, camera in self.cameras.items()}
        return [name for name, size in sizes.items() if size == _commonest(sizes.values())]

    @cached_property
    def _sampled(self) -> list[JointSignals]:
        self.moments  # noqa: B018  It refuses episodes of unequal widths, which cannot vote.
        indices = self.dataset.indices
        step = ceil(len(indices) / _SAMPLED_EPISODES)
        return [JointSignals(self.dataset.episode(index)) for index in indices[::step]]

    @cached_property
    def _measured(self) -> tuple[dict[str, Moments], list[int]]:
        moments, lengths = {key: Moments(self.width(key)) for key in self.names}, []
        for rows in self.episodes("Measuring for the trainers"):
            lengths.append(len(rows[ACTION]))
            for key, values in rows.items():
                moments[key].add(values)
        return moments, lengths


def _names(given: Sequence[str] | None, width: int) -> list[str]:
    return list(map(str, given)) if given and len(given) == width else [f"value {at}" for at in range(width)]


def _commonest[T](votes: Iterable[T]) -> T:
    return Counter(votes).most_common(1)[0][0]


def _as_stated(read: ActionMeaning, stated: ValueRecord) -> ActionMeaning:
    if (kind := stated.action_kind) in (None, ActionKind.UNKNOWN):
        return read
    target_of = read.target_of if kind is ActionKind.TARGETS else None
    return ActionMeaning(bool(kind and kind.is_rate), target_of, read.is_arm_joint and not stated.is_gripper)


def _meanings(joints: JointSignals) -> list[ActionMeaning]:
    state, action, targets = joints.tracks[STATE], joints.tracks[ACTION], {}
    if joints.pairing is not None and joints.actions_are_targets:
        pairs = zip(joints.pairing.action, joints.pairing.state, strict=True)
        targets = {action.kept[command]: state.kept[joint] for command, joint in pairs}
    return [
        ActionMeaning(
            kind.is_rate,
            None if kind.is_rate else targets.get(at),
            each.quantity is Quantity.POSITION and not each.is_gripper,
        )
        for at, (each, kind) in enumerate(zip(action.dimensions, joints.action_kinds, strict=True))
    ]
