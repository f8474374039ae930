"""States the unit, sign, zero and frame of each value of an episode's state and actions."""

from dataclasses import replace

import numpy as np

from goodtake.datasets.reshaping.joint_values import SourceJoints
from goodtake.episodes.action_pairing import ActionKind
from goodtake.episodes.episode import ACTION, STATE, Episode
from goodtake.episodes.joint_names import JointDimension, Quantity, ReadFrom
from goodtake.episodes.value_meaning import ValueMeaning
from goodtake.robots.embodiment import Embodiment, Joint
from goodtake.robots.kinematics import Vector

_MEASURED = {
    Quantity.POSITION: "measured position",
    Quantity.POSE: "measured pose",
    Quantity.VELOCITY: "measured velocity",
    Quantity.EFFORT: "measured effort",
    Quantity.OTHER: "reading",
}
_COMMANDED = {
    ActionKind.TARGETS: "target",
    ActionKind.CHANGES: "change from the present position",
    ActionKind.VELOCITIES: "commanded velocity",
    ActionKind.EFFORTS: "commanded effort",
    ActionKind.RELATIVE: "command relative to the present position",
    ActionKind.UNKNOWN: "command of an unknown kind",
}
_SHARE_OF_TRAVEL = "share of travel"


def with_meanings(episode: Episode, reading: SourceJoints) -> Episode:
    """Return an episode whose state and actions carry their meanings. What is not known stays None."""
    if not reading.fits(episode):
        return episode
    meanings = {}
    state = [_meaning(each, _MEASURED[each.quantity]) for each in reading.dimensions.get(STATE, ())]
    if state:
        meanings[STATE] = state = _with_conventions(state, episode, reading)
    if ACTION in reading.dimensions:
        meanings[ACTION] = [
            _of_action(dimension, kind, None if joint is None else state[joint])
            for dimension, kind, joint in zip(
                reading.dimensions[ACTION], reading.action_kinds, reading.drives, strict=True
            )
        ]
    for key in episode.columns.keys() & set(reading.velocity_columns):
        if episode.columns[key].values.shape[1:] == (len(reading.positions),):
            meanings[key] = [velocity_of(state[at]) for at in reading.positions]
    described = {key: replace(episode.columns[key], meanings=tuple(own)) for key, own in meanings.items()}
    return replace(episode, columns={**episode.columns, **described})


def velocity_of(position: ValueMeaning, what: str = _MEASURED[Quantity.VELOCITY]) -> ValueMeaning:
    """Return the meaning of a joint's velocity, given that of its position."""
    unit = position.unit and f"{position.unit}/s"
    return replace(position, what=what, quantity=Quantity.VELOCITY, unit=unit, zero="at rest")


def _meaning(dimension: JointDimension, what: str) -> ValueMeaning:
    return ValueMeaning(
        what, dimension.quantity, dimension.is_gripper, dimension.unit, dimension.unit_read_from
    )


def _of_action(dimension: JointDimension, kind: ActionKind, joint: ValueMeaning | None) -> ValueMeaning:
    own = replace(_meaning(dimension, _COMMANDED[kind]), action_kind=kind)
    if joint is None:
        return own
    if kind is ActionKind.TARGETS:
        return replace(joint, what=own.what, action_kind=kind)
    return replace(own, positive=joint.positive, zero="no motion", frame=joint.frame)


def _with_conventions(
    state: list[ValueMeaning], episode: Episode, reading: SourceJoints
) -> list[ValueMeaning]:
    """Add the sign, zero and frame that the robot's model gives."""
    if (model := reading.model_of(episode)) is None:
        return state
    zero = "as the rig is calibrated" if episode.capture else "the maker's"
    for at in model.dimensions:
        state[at] = replace(state[at], zero=zero)
    for arm in reading.arms_of(episode):
        for at, axis in zip(arm.dimensions, arm.conventions.arm.chain.axes, strict=True):
            positive = f"right-handed about {_axis_in_words(axis)}, with the arm at zero"
            state[at] = replace(
                state[at], positive=positive, zero=arm.conventions.zero, frame=arm.conventions.frame
            )
    if _is_exactly(model.embodiment, reading):
        for at, joint in enumerate(model.embodiment.joints):
            state[at] = _of_gripper(state[at], joint) if joint.is_gripper else state[at]
            if not state[at].unit:
                state[at] = replace(
                    state[at], unit=f"1/{joint.lerobot_per_rad:g} rad", unit_read_from=ReadFrom.EMBODIMENT
                )
    return state


def _is_exactly(embodiment: Embodiment, reading: SourceJoints) -> bool:
    """True if the state is the embodiment's joints, grippers included, in LeRobot's units."""
    state = reading.dimensions[STATE]
    return [each.name for each in state] == [joint.name for joint in embodiment.joints] and any(
        each.read_from is ReadFrom.EMBODIMENT for each in state
    )


def _of_gripper(meaning: ValueMeaning, joint: Joint) -> ValueMeaning:
    if not meaning.unit and np.isclose((joint.upper_rad - joint.lower_rad) * abs(joint.lerobot_per_rad), 1):
        meaning = replace(meaning, unit=_SHARE_OF_TRAVEL, unit_read_from=ReadFrom.EMBODIMENT)
    ends = (joint.lower_rad, joint.upper_rad)[:: 1 if joint.lerobot_per_rad > 0 else -1]
    positive = {ends[0]: "opening", ends[1]: "closing"}.get(joint.closed_rad or 0.0)
    zero = "closed" if joint.closed_rad == 0 else "open" if 0 in ends else None
    return replace(meaning, positive=positive, zero=zero)


def _axis_in_words(axis: Vector) -> str:
    along = [f"{'+' if size > 0 else '-'}{name}" for name, size in zip("xyz", axis, strict=True) if size]
    return along[0] if len(along) == 1 else f"({', '.join(f'{size:.3g}' for size in axis)})"
