"""Decides once for a whole source what its joints' values mean, so that every episode gets the same edit.

`JointSignals` reads one episode, and an arm that rests near zero shows nothing of its unit. Here the answers
for several episodes are pooled.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from goodtake.episodes.action_pairing import ActionKind
from goodtake.episodes.episode import ACTION, STATE, Episode
from goodtake.episodes.joint_corrections import NO_CORRECTIONS, JointCorrections
from goodtake.episodes.joint_names import (
    JointDimension,
    Quantity,
    ReadFrom,
    joint_words,
    names_an_arm_joint,
    read_name,
)
from goodtake.episodes.joint_robot import RobotModel, angle_unit_by_size, robot_of_embodiment
from goodtake.episodes.joint_signals import JointSignals
from goodtake.robots.conventions import ArmConventions, conventions_of
from goodtake.robots.kinematics import Floats

_RATE_TOLERANCE = 2.0
"""A velocity within this factor of its joint's speed is in the joint's unit a second. Degrees are 57 times
radians."""


@dataclass(frozen=True)
class ModelledArm:
    """An arm whose kinematics are known, and where its joints are in the state."""

    conventions: ArmConventions
    dimensions: tuple[int, ...]
    per_rad: tuple[float, ...]
    """For each joint, how many of the state's units make one radian."""
    prefix: str
    """What the names of its values start with: its side, or nothing for a robot's only arm."""


@dataclass(frozen=True)
class SourceJoints:
    """What the state and the actions of one dataset or rig mean."""

    dimensions: dict[str, tuple[JointDimension, ...]] = field(default_factory=dict)
    """The dimensions of the state and the actions by column key, with every unit that is known."""
    action_kinds: tuple[ActionKind, ...] = ()
    drives: tuple[int | None, ...] = ()
    """For each dimension of the actions, the dimension of the state that it drives in the same unit."""
    velocity_columns: tuple[str, ...] = ()
    """The source's other columns that hold each joint's velocity, in the joint's unit a second."""
    model: RobotModel | None = None
    no_model_because: str = "it is not one whose kinematics goodtake knows, which are OpenArm and DK1"

    @classmethod
    def of(cls, samples: Iterable[Episode], corrections: JointCorrections = NO_CORRECTIONS) -> Self:
        """Read a few whole episodes of one source. Those of another width than most are left out."""
        read = [(episode, JointSignals(episode, corrections)) for episode in samples]
        usual = _commonest(_widths(signals) for _, signals in read)
        if not (
            read := [(episode, each) for episode, each in read if each.tracks and _widths(each) == usual]
        ):
            return cls()
        episodes, readings = zip(*read, strict=True)
        dimensions = {key: _pooled_dimensions(readings, key) for key in readings[0].tracks}
        if STATE in dimensions:
            if all(each.robot is None for each in readings):
                dimensions[STATE] = _with_unit_by_size(dimensions[STATE], readings)
            dimensions[STATE] = _with_rate_units(dimensions[STATE], readings)
        kinds = tuple(
            _commonest(kind for kind in votes if kind is not ActionKind.UNKNOWN) or ActionKind.UNKNOWN
            for votes in zip(*(each.action_kinds for each in readings), strict=True)
        )
        drives = _driven_dimensions(readings, kinds)
        if any(at is not None for at in drives):
            dimensions[ACTION] = tuple(
                own if at is None else _in_unit_of(dimensions[STATE][at], own, kind is ActionKind.VELOCITIES)
                for own, at, kind in zip(dimensions[ACTION], drives, kinds, strict=True)
            )
        robots = [each.robot for each in readings if each.robot and STATE in dimensions]
        # An OpenArm shows its version, and so its kinematics, only in an episode that opens the left gripper.
        models = [robot.model for robot in robots if robot.model]
        model = _commonest(each for each in models if each.embodiment.arms) or _commonest(models)
        because = None if model else _commonest(robot.no_model_because for robot in robots)
        if model and model.embodiment.name.lower() == "openarm":
            because = "the values do not show which arm and version of OpenArm it is. Say so under [joints]"
        rates = _velocity_columns(episodes, _positions(dimensions.get(STATE, ())))
        return cls(dimensions, kinds, drives, rates, model, because or cls.no_model_because)

    @property
    def positions(self) -> list[int]:
        """The dimensions of the state that are joints' positions, grippers included."""
        return _positions(self.dimensions.get(STATE, ()))

    def model_of(self, episode: Episode) -> RobotModel | None:
        """Return the episode's own model if that has kinematics, since a rig's can change between takes."""
        if episode.embodiment and episode.embodiment.arms:
            return robot_of_embodiment(episode.embodiment).model
        return self.model

    def arms_of(self, episode: Episode) -> list[ModelledArm]:
        """Return the episode's arms whose kinematics are known."""
        if (model := self.model_of(episode)) is None:
            return []
        joints = [at for at, joint in enumerate(model.embodiment.joints) if not joint.is_gripper]
        arms = []
        for each in conventions_of(model.embodiment):
            places = [joints.index(at) for at in range(len(model.embodiment.joints))[each.arm.joints]]
            own = [(model.dimensions[at], model.per_rad[at]) for at in places]
            dimensions, per_rad = zip(*own, strict=True)
            prefix = "" if len(model.embodiment.arms) == 1 else f"{each.arm.name}_"
            arms.append(ModelledArm(each, dimensions, per_rad, prefix))
        return arms

    def fits(self, episode: Episode) -> bool:
        """True if the episode's state and actions are as wide as those that were read."""
        return all(
            key in episode.columns and episode.columns[key].values[0].size == len(dimensions)
            for key, dimensions in self.dimensions.items()
        )


def _commonest[T: Hashable](votes: Iterable[T]) -> T | None:
    return next((value for value, _ in Counter(votes).most_common(1)), None)


def _positions(state: Sequence[JointDimension]) -> list[int]:
    return [at for at, each in enumerate(state) if each.quantity is Quantity.POSITION]


def _widths(signals: JointSignals) -> tuple[tuple[str, int], ...]:
    return tuple((key, track.raw.shape[1]) for key, track in signals.tracks.items())


def _pooled_dimensions(readings: Sequence[JointSignals], key: str) -> tuple[JointDimension, ...]:
    pooled = []
    for votes in zip(*(each.tracks[key].dimensions for each in readings), strict=True):
        usual = _commonest(replace(each, unit=None, unit_read_from=None) for each in votes) or votes[0]
        units = {each.unit: each.unit_read_from for each in votes if each.unit}
        # Degrees near zero can pass for radians, but radians never pass for degrees.
        unit = "deg" if units.keys() == {"deg", "rad"} else next(iter(units)) if len(units) == 1 else None
        pooled.append(replace(usual, unit=unit, unit_read_from=units[unit]) if unit else usual)
    return tuple(pooled)


def _with_unit_by_size(
    state: tuple[JointDimension, ...], readings: Sequence[JointSignals]
) -> tuple[JointDimension, ...]:
    """Give an unknown robot's joints the angle unit that their size leaves no doubt about, if any."""
    joints = [
        at
        for at, each in enumerate(state)
        if each.quantity is Quantity.POSITION and names_an_arm_joint(each.name)
        # Converters number all of a robot's values as motors, whether they are angles, fingers or a pose.
        if not each.is_gripper and not each.unit and not each.name.startswith("motor")
    ]
    values = np.concatenate([each.tracks[STATE].raw[:, joints] for each in readings])
    if not joints or not (unit := angle_unit_by_size(values)):
        return state
    return tuple(
        replace(each, unit=unit, unit_read_from=ReadFrom.NUMBERS) if at in joints else each
        for at, each in enumerate(state)
    )


def _with_rate_units(
    state: tuple[JointDimension, ...], readings: Sequence[JointSignals]
) -> tuple[JointDimension, ...]:
    """Give the velocities within the state their joints' unit a second, if the motion bears that out."""
    positions = {
        joint_words(each.name): at
        for at, each in enumerate(state)
        if each.quantity is Quantity.POSITION and each.unit
    }
    joints = {
        at: positions[joint_words(each.name)]
        for at, each in enumerate(state)
        if each.quantity is Quantity.VELOCITY and joint_words(each.name) in positions
    }
    if not _are_speeds_of(readings, STATE, joints):
        return state
    return tuple(
        _in_unit_of(state[joints[at]], each, is_rate=True) if at in joints else each
        for at, each in enumerate(state)
    )


def _driven_dimensions(
    readings: Sequence[JointSignals], kinds: Sequence[ActionKind]
) -> tuple[int | None, ...]:
    votes: list[list[int]] = [[] for _ in kinds]
    for each in readings:
        if each.actions_are_targets or each.action_kind in (ActionKind.CHANGES, ActionKind.VELOCITIES):
            for pair in each.pairs:
                votes[each.tracks[ACTION].kept[pair.action]].append(each.tracks[STATE].kept[pair.state])
    driven = {at: joint for at, own in enumerate(votes) if (joint := _commonest(own)) is not None}
    rates = {at: joint for at, joint in driven.items() if kinds[at] is ActionKind.VELOCITIES}
    wanted = {ActionKind.TARGETS, ActionKind.CHANGES}
    if _are_speeds_of(readings, ACTION, rates):
        wanted.add(ActionKind.VELOCITIES)
    return tuple(driven.get(at) if kind in wanted else None for at, kind in enumerate(kinds))


def _velocity_columns(episodes: Sequence[Episode], joints: list[int]) -> tuple[str, ...]:
    found = []
    for key in episodes[0].columns if joints else ():
        columns = [episode.columns.get(key) for episode in episodes]
        rates = [each.values for each in columns if each and each.values.shape[1:] == (len(joints),)]
        if read_name(key).quantity is Quantity.VELOCITY and len(rates) == len(episodes):
            speeds = [np.diff(each.columns[STATE].values[:, joints], axis=0) * each.fps for each in episodes]
            found += [key] if _are_of_a_size(speeds, rates) else []
    return tuple(found)


def _are_speeds_of(readings: Sequence[JointSignals], key: str, joints: dict[int, int]) -> bool:
    """True if some dimensions of a column are the speeds of these joints of the state, in their unit."""
    if not joints:
        return False
    states = [each.tracks[STATE] for each in readings]
    return _are_of_a_size(
        [np.diff(state.raw[:, list(joints.values())], axis=0) * state.fps for state in states],
        [each.tracks[key].raw[:, list(joints)] for each in readings],
    )


def _are_of_a_size(speeds: Sequence[Floats], rates: Sequence[Floats]) -> bool:
    """Compare each episode's speeds between rows [rows - 1, joints] with its stored rates [rows, joints]."""
    stored = np.concatenate([each[:-1] for each in rates]).astype(float)
    product, square = np.nansum(np.concatenate(speeds) * stored), np.nansum(stored**2)
    return bool(square / _RATE_TOLERANCE < product < square * _RATE_TOLERANCE)


def _in_unit_of(joint: JointDimension, own: JointDimension, is_rate: bool) -> JointDimension:
    if not joint.unit:
        return own
    return replace(own, unit=joint.unit + "/s" * is_rate, unit_read_from=joint.unit_read_from)
