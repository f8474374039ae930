"""The edit `--actions`, which writes the actions as joint targets, deltas or end-effector poses."""

from dataclasses import replace

import numpy as np

from goodtake.base.errors import RefusedError
from goodtake.base.listing import some_of
from goodtake.datasets.reshaping.joint_values import SourceJoints
from goodtake.datasets.reshaping.meanings import with_meanings
from goodtake.datasets.reshaping.poses import require_arms, side_by_side, tool_pose
from goodtake.datasets.reshaping.repeated_values import repeating_columns, with_main_column
from goodtake.episodes.action_pairing import ActionKind
from goodtake.episodes.episode import ACTION, STATE, Column, Episode
from goodtake.episodes.joint_names import Quantity

_DELTA = ".delta"
"""The suffix in the name of an action that is the change from the previous row's target."""
_WHAT_A_DELTA_IS = "change from the previous target, and in the first row from the measured position"


def with_actions(episode: Episode, form: str, reading: SourceJoints) -> Episode:
    """Return an episode whose actions are `joints` (targets), `delta` or `pose`. Grippers keep their targets.

    The first row's measured position plus the sum of the deltas so far is the joint's target. So trim an
    episode and lower its rate first. Raises RefusedError unless it is certain what the actions are.
    """
    option = f"--actions {form}"
    if not reading.fits(episode):
        return episode  # The writer refuses it, and says how it differs from the others.
    if not reading.dimensions.keys() >= {STATE, ACTION}:
        raise RefusedError(f"{option} needs both {STATE} and {ACTION}, and one is missing.")
    if not episode.columns[ACTION].meanings:
        episode = with_meanings(episode, reading)
    joints = _arm_joints(reading, option)
    changes = {at: joint for at, joint in joints.items() if reading.action_kinds[at] is ActionKind.CHANGES}
    if form == "delta" and changes == joints:
        return episode
    if changes:
        episode = _as_targets(episode, changes)
    if form == "delta":
        return _as_deltas(episode, joints)
    return _as_poses(episode, reading) if form == "pose" else episode


def _arm_joints(reading: SourceJoints, option: str) -> dict[int, int]:
    """Return the dimension of the state that each action drives, but for the grippers' targets."""
    joints, unfit = {}, dict[str, list[str]]()
    for at, (dimension, kind, joint) in enumerate(
        zip(reading.dimensions[ACTION], reading.action_kinds, reading.drives, strict=True)
    ):
        if dimension.quantity is Quantity.OTHER or (dimension.is_gripper and kind is ActionKind.TARGETS):
            continue
        if dimension.quantity is Quantity.POSE:
            unfit.setdefault("are an end effector's pose already", []).append(dimension.name)
        elif kind not in (ActionKind.TARGETS, ActionKind.CHANGES):
            unfit.setdefault(f"are read as {kind}", []).append(dimension.name)
        elif joint is None:
            unfit.setdefault("match no joint of the state in the same unit", []).append(dimension.name)
        else:
            joints[at] = joint
    for why, names in unfit.items():
        raise RefusedError(
            f"{option} needs joint targets or deltas, but the actions ({some_of(names)}) {why}. Leave out "
            "--actions, or correct the reading under [joints]. `goodtake check` shows how they are read."
        )
    return joints


def _as_targets(episode: Episode, joints: dict[int, int]) -> Episode:
    action, state = episode.columns[ACTION], episode.columns[STATE]
    values, names, meanings = action.values.astype(float), _names_of(action), list(action.meanings or ())
    for at, joint in joints.items():
        if names[at].endswith(_DELTA):
            values[:, at] = state.values[0, joint] + np.cumsum(values[:, at])
        else:  # Other tools' deltas are steps from the present position.
            values[:, at] += state.values[:, joint]
        names[at] = _names_of(state)[joint]
        meanings[at] = replace((state.meanings or ())[joint], what="target", action_kind=ActionKind.TARGETS)
    return with_main_column(episode, ACTION, Column(values.astype(np.float32), tuple(names), tuple(meanings)))


def _as_deltas(episode: Episode, joints: dict[int, int]) -> Episode:
    action, start = episode.columns[ACTION], episode.columns[STATE].values[0]
    values, names, meanings = action.values.astype(float), _names_of(action), list(action.meanings or ())
    for at, joint in joints.items():
        values[:, at] = np.diff(values[:, at], prepend=start[joint])
        names[at] = names[at].removesuffix(".pos") + _DELTA
        meanings[at] = replace(
            meanings[at], what=_WHAT_A_DELTA_IS, zero="no motion", action_kind=ActionKind.CHANGES
        )
    return with_main_column(episode, ACTION, Column(values.astype(np.float32), tuple(names), tuple(meanings)))


def _as_poses(episode: Episode, reading: SourceJoints) -> Episode:
    """Put each arm's pose in the place of its joints."""
    if repeating := repeating_columns(episode, ACTION):
        raise RefusedError(
            f"--actions pose would leave {some_of(repeating)} as joints, which repeat the actions. "
            "Add the poses with --with pose instead."
        )
    action = episode.columns[ACTION]
    parts = {
        at: Column(action.values[:, [at]].astype(np.float32), (name,), (meaning,))
        for at, (name, meaning) in enumerate(zip(_names_of(action), action.meanings or (), strict=True))
    }
    for arm in require_arms(episode, reading, "--actions pose"):
        if not set(arm.dimensions) <= set(reading.drives):
            name = arm.conventions.arm.name
            raise RefusedError(f"--actions pose needs a target for every joint of the {name} arm.")
        places = [reading.drives.index(joint) for joint in arm.dimensions]
        parts = {at: part for at, part in parts.items() if at not in places}
        parts[min(places)] = tool_pose(arm, action.values[:, places].astype(float), ActionKind.TARGETS)
    posed = side_by_side([parts[at] for at in sorted(parts)])
    return replace(episode, columns={**episode.columns, ACTION: posed}, embodiment=None)


def _names_of(column: Column) -> list[str]:
    return list(column.names or (f"dimension_{at}" for at in range(column.values.shape[1])))
