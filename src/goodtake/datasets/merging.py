"""Says why episodes from several sources cannot go into one dataset: their shapes or meanings differ."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from goodtake.base.listing import some_of
from goodtake.episodes.action_pairing import ActionKind
from goodtake.episodes.episode import ACTION, STATE, Episode
from goodtake.episodes.joint_names import ReadFrom
from goodtake.episodes.joint_signals import JointSignals
from goodtake.episodes.joint_track import LARGEST_RADIANS, JointTrack

_OTHER_UNIT_RATIO = 15
"""Values this many times larger are in another unit. Degrees are 57 times radians, and millimetres 1,000
times metres, which leaves room for one task to reach further than another."""
_FULL_STROKE = (0.8, 1.05)
"""The least travel and the largest value of a gripper whose opening is taken to be scaled from 0 to 1."""


@dataclass(frozen=True)
class CommandWords:
    """How advice names the command that is running, and its option for a lower rate."""

    verb: str
    rate_option: str


@dataclass
class _Source:
    """The joint magnitudes and kinds of action in a sample of episodes from one dataset or rig."""

    name: str
    sizes: dict[str, float] = field(default_factory=dict)
    """By column, the largest values that the arm's positions take."""
    is_in_degrees: bool = False
    """True if the robot's model or the names say so, however small the values are."""
    grippers: dict[str, tuple[float, float]] = field(default_factory=dict)
    """Each named gripper's longest travel and largest value."""
    action_kinds: Counter[ActionKind] = field(default_factory=Counter)


def meaning_differences(samples: Mapping[str, Iterable[Episode]], words: CommandWords) -> Iterator[str]:
    """Yield each way in which two sources differ in their joints' unit or in what their actions are.

    `samples` has a few episodes of each source, under words that name it. One episode would not do, since an
    arm that stays near zero shows nothing of its unit.
    """
    sources = [_read_source(name, episodes) for name, episodes in samples.items()]
    found = {", or give --actions": _other_actions, ", or give --units": _other_units, "": _other_grippers}
    for remedy, differences in found.items():
        for difference in islice(differences(sources), 1):
            yield f"{difference} A policy cannot learn from both. {words.verb} each alone{remedy}."


def shape_differences(episode: Episode, first: Episode, words: CommandWords) -> Iterator[str]:
    """Yield how an episode's rate, cameras, robot and joints differ from the first's, each with advice."""
    if episode.fps != first.fps:
        yield (
            f"runs at {episode.fps:g} fps and the first at {first.fps:g}. "
            f"Choose one rate, such as {words.rate_option} {min(episode.fps, first.fps):g}."
        )
    if (own := _camera_shapes(episode)) != (usual := _camera_shapes(first)):
        shared = [name for name, shape in usual.items() if own.get(name) == shape]
        advice = (
            f"Choose those they share: --cameras {','.join(shared)}"
            if shared
            else f"{words.verb} them separately"
        )
        if own.keys() - usual.keys() and usual.keys() - own.keys():
            advice += ", or give the same camera one name with --rename"
        if any(own[name] != usual[name] for name in own.keys() & usual.keys()):
            advice += ", or give them one size with --resize"
        yield f"has {_cameras(episode)}, and the first has {_cameras(first)}. {advice}."
    if episode.robot_type and first.robot_type and episode.robot_type != first.robot_type:
        yield (
            f"is of a {episode.robot_type} and the first of a {first.robot_type}. {words.verb} each alone, "
            "or if they are the same robot, give its type one name with --rename."
        )
    if difference := _other_joints(episode, first):
        remedy = ", or give the joints the same names with --rename" * ("other names" in difference)
        yield f"{difference}. {words.verb} each alone{remedy}."


def _camera_shapes(episode: Episode) -> dict[str, tuple[int, int, bool]]:
    return {name: (video.width, video.height, video.is_depth) for name, video in episode.cameras.items()}


def _cameras(episode: Episode) -> str:
    sizes = [f"{name} ({video.width}x{video.height})" for name, video in episode.cameras.items()]
    return ", ".join(sizes) or "no camera"


def _other_joints(episode: Episode, first: Episode) -> str | None:
    """Say how an episode's state or actions differ from another's in their width, names or order."""
    for key in (STATE, ACTION):
        own, usual = (_joint_names(each, key) for each in (episode, first))
        if own == usual:
            continue
        if len(own) != len(usual):
            return f"has {len(own)} values in {key}, and the first has {len(usual)}"
        mine, theirs = zip(*((a, b) for a, b in zip(own, usual, strict=True) if a != b), strict=True)
        how = "the same joints in another order" if sorted(own) == sorted(usual) else "other names"
        return f"has {how} in {key}: {some_of(mine, 3)}, where the first has {some_of(theirs, 3)}"
    return None


def _joint_names(episode: Episode, key: str) -> list[str]:
    column = episode.columns.get(key)
    return [] if column is None else list(column.names or ["no name"] * column.values[0].size)


def _read_source(name: str, episodes: Iterable[Episode]) -> _Source:
    source = _Source(name)
    for episode in episodes:
        signals = JointSignals(episode)
        if signals.action_kind is not ActionKind.UNKNOWN and signals.tracks[ACTION].travel.any():
            source.action_kinds[signals.action_kind] += 1
        for key, track in signals.tracks.items():
            if key == STATE or signals.action_kind is ActionKind.TARGETS:
                source.sizes[key] = max(source.sizes.get(key, 0), track.arm_size)
            source.is_in_degrees |= any(
                each.unit == "deg" and each.unit_read_from is not ReadFrom.NUMBERS
                for each in track.dimensions
            )
            for gripper, stroke in _strokes(key, track):
                travel, largest = np.maximum(stroke, source.grippers.get(gripper, (0, 0)))
                source.grippers[gripper] = travel, largest
    return source


def _strokes(key: str, track: JointTrack) -> Iterator[tuple[str, tuple[float, float]]]:
    for joints in track.known_grippers:
        for at in joints:
            if track.dimensions[track.kept[at]].unit is None:
                yield f"{track.names[at]} in {key}", (track.travel[at], abs(track.despiked[:, at]).max())


def _other_actions(sources: list[_Source]) -> Iterator[str]:
    by_kind = {each.action_kinds.most_common(1)[0][0]: each.name for each in sources if each.action_kinds}
    if by_kind.keys() & {ActionKind.CHANGES, ActionKind.VELOCITIES}:
        by_kind.pop(ActionKind.RELATIVE, None)  # It may be either, measured less clearly.
    if len(by_kind) > 1:
        (kind, name), (other_kind, other), *_ = by_kind.items()
        yield f"The actions of {name} are {kind}, and those of {other} are {other_kind}."


def _other_units(sources: list[_Source]) -> Iterator[str]:
    for key in (STATE, ACTION):
        sized = sorted((each for each in sources if each.sizes.get(key)), key=lambda each: each.sizes[key])
        if small := next((each for each in sized if not each.is_in_degrees), None):
            low, high = small.sizes[key], sized[-1].sizes[key]
            if high > max(LARGEST_RADIANS, _OTHER_UNIT_RATIO * low):
                yield (
                    f"The joints of {small.name} and of {sized[-1].name} are in different units, such as "
                    f"radians and degrees: {key} reaches {low:.3g} in the first and {high:.3g} in the second."
                )


def _other_grippers(sources: list[_Source]) -> Iterator[str]:
    shares: dict[str, str] = {}
    larger: dict[str, tuple[str, float]] = {}
    for source in sources:
        for gripper, (travel, largest) in source.grippers.items():
            if travel >= _FULL_STROKE[0] and largest <= _FULL_STROKE[1]:
                shares[gripper] = source.name
            elif largest > _OTHER_UNIT_RATIO:
                larger[gripper] = source.name, largest
    for gripper in sorted(shares.keys() & larger.keys()):
        name, largest = larger[gripper]
        yield (
            f"The grippers of {shares[gripper]} and of {name} are in different units: {gripper} reaches 1 in "
            f"the first and {largest:.3g} in the second."
        )
