"""Adds the columns of `--with` that are measurements: velocity, torque, external torque, pose and leader.

Their keys start with `signal.`, since LeRobot would make anything under `observation.` a policy's input.
"""

from collections.abc import Iterable
from dataclasses import replace
from pkgutil import resolve_name

import numpy as np

from goodtake.base.errors import RefusedError
from goodtake.datasets.extras.table import EXTRAS
from goodtake.datasets.reshaping.joint_values import SourceJoints
from goodtake.datasets.reshaping.meanings import velocity_of, with_meanings
from goodtake.datasets.reshaping.poses import require_arms, side_by_side, tool_pose
from goodtake.episodes.episode import STATE, Column, Episode
from goodtake.episodes.joint_names import Quantity, ReadFrom, joint_words, read_name
from goodtake.episodes.recorded import interpolate_to_rows, ticks_in_force
from goodtake.episodes.value_meaning import ValueMeaning
from goodtake.robots.kinematics import Floats

_NEWTON_METRES = "N m"


def with_signals(episode: Episode, extras: Iterable[str], reading: SourceJoints) -> Episode:
    """Return a whole, untrimmed episode with the meanings of its joints, and the signals that are asked for.

    Raises RefusedError if the episode has nothing to make one from.
    """
    described = with_meanings(episode, reading)
    added = {}
    for extra in (EXTRAS[name] for name in extras):
        if extra.column and reading.fits(episode):
            if STATE not in reading.dimensions:
                raise RefusedError(f"--with {extra.name} needs the joints, and there is no {STATE}.")
            added[extra.column] = resolve_name(f"{__name__}:{extra.column.split('.')[1]}")(described, reading)
    return replace(described, columns={**described.columns, **added})


def velocity(episode: Episode, reading: SourceJoints) -> Column:
    """Return the joints' velocities as the motors reported them, or else as the positions' differences."""
    joints = _positions(reading)
    meanings = [velocity_of(each) for each in _meanings(episode, joints)]
    stored = [
        key for key in reading.velocity_columns if key in episode.columns and episode.columns[key].meanings
    ]
    if episode.embodiment and (values := _recorded(episode, "velocity_rad_s")) is not None:
        values = episode.embodiment.to_lerobot(values)
    elif (within := _within_state(reading, Quantity.VELOCITY)) and reading.dimensions[STATE][within[0]].unit:
        values = episode.columns[STATE].values[:, within]
    elif stored:
        values = episode.columns[stored[0]].values
    else:
        positions = episode.columns[STATE].values[:, joints].astype(float)
        values = np.gradient(positions, 1 / episode.fps, axis=0) if episode.rows > 1 else positions * 0
        meanings = [
            replace(each, what="velocity, by central differences of the position") for each in meanings
        ]
    return _column(values, reading, joints, "vel", meanings)


def torque(episode: Episode, reading: SourceJoints) -> Column:
    """Return the motors' torques as they were recorded, or as the source dataset holds them."""
    joints = _positions(reading)
    values = _recorded(episode, "torque_nm")
    if values is None and (values := _stored_efforts(episode, reading, joints)) is None:
        raise RefusedError(
            "--with torque and external-torque need recorded torques, one for each joint, and this source "
            "has none. Torque cannot be worked out from positions."
        )
    # The arms whose masses are known have Damiao motors, which report newton metres.
    is_nm = episode.capture or any(arm.conventions.gravity for arm in reading.arms_of(episode))
    meanings = (
        replace(
            each,
            what="motor torque" if is_nm else "effort, as the source has it",
            quantity=Quantity.EFFORT,
            unit=_NEWTON_METRES if is_nm else None,
            unit_read_from=ReadFrom.EMBODIMENT if is_nm else None,
            zero="no torque",
        )
        for each in _meanings(episode, joints)
    )
    return _column(values, reading, joints, "torque", meanings)


def external_torque(episode: Episode, reading: SourceJoints) -> Column:
    """Return the motors' torques less those that hold the arms up against gravity."""
    joints, motors = _positions(reading), torque(episode, reading)
    values = motors.values.astype(float)
    for arm in require_arms(episode, reading, "--with external-torque"):
        if arm.conventions.gravity is None:
            raise RefusedError(
                "--with external-torque needs the arms' masses, known for OpenArm and DK1 only."
            )
        position_rad = episode.columns[STATE].values[:, arm.dimensions] / np.array(arm.per_rad)
        places = [joints.index(at) for at in arm.dimensions]
        values[:, places] -= arm.conventions.gravity.holding_torque_nm(position_rad)
    meanings = (
        replace(each, what="motor torque less the arm's weight", zero="holding only the arm up")
        for each in motors.meanings or ()
    )
    return _column(values, reading, joints, "external_torque", meanings)


def pose(episode: Episode, reading: SourceJoints) -> Column:
    """Return the measured pose of each arm's tool."""
    state = episode.columns[STATE].values.astype(float)
    arms = require_arms(episode, reading, "--with pose")
    return side_by_side([tool_pose(arm, state[:, arm.dimensions]) for arm in arms])


def leader(episode: Episode, reading: SourceJoints) -> Column:
    """Return where the leaders were, before the safety limits made a command of that."""
    if episode.capture is None or episode.embodiment is None:
        raise RefusedError("--with leader needs episodes that goodtake recorded, and these were imported.")
    log, joints = episode.capture.joints, _positions(reading)
    values = episode.embodiment.to_lerobot(log.leader_rad[ticks_in_force(log, episode.capture.row_mono_ns)])
    meanings = (replace(each, what="leader's position") for each in _meanings(episode, joints))
    return _column(values, reading, joints, "pos", meanings)


def leader_torque(episode: Episode, reading: SourceJoints) -> Column:
    """Return what the leaders' motors exerted."""
    if episode.capture is None or (torque_nm := episode.capture.joints.leader_torque_nm) is None:
        raise RefusedError(
            "--with leader-torque needs episodes recorded with powered leaders or grip feedback."
        )
    joints = _positions(reading)
    values = torque_nm[ticks_in_force(episode.capture.joints, episode.capture.row_mono_ns)]
    meanings = (
        replace(
            each,
            what="leader's motor torque",
            quantity=Quantity.EFFORT,
            unit=_NEWTON_METRES,
            unit_read_from=ReadFrom.EMBODIMENT,
            zero="no torque",
        )
        for each in _meanings(episode, joints)
    )
    return _column(values.astype(float), reading, joints, "torque", meanings)


def _positions(reading: SourceJoints) -> list[int]:
    if all(reading.dimensions[STATE][at].is_gripper for at in reading.positions):
        raise RefusedError(f"--with needs the positions of an arm's joints, and {STATE} holds none.")
    return reading.positions


def _meanings(episode: Episode, joints: list[int]) -> list[ValueMeaning]:
    return [(episode.columns[STATE].meanings or ())[at] for at in joints]


def _column(
    values: Floats, reading: SourceJoints, joints: list[int], suffix: str, meanings: Iterable[ValueMeaning]
) -> Column:
    names = tuple(f"{reading.dimensions[STATE][at].name}.{suffix}" for at in joints)
    return Column(values.astype(np.float32), names, tuple(meanings))


def _recorded(episode: Episode, signal: str) -> Floats | None:
    """Return a signal of the joint log at the rows' times, or None if the followers did not report it."""
    if (capture := episode.capture) is None:
        return None
    values = getattr(capture.joints, signal)
    if not np.isfinite(values).all() or not values.any():
        return None
    return interpolate_to_rows(capture.joints.measured_mono_ns, values, capture.row_mono_ns)


def _stored_efforts(episode: Episode, reading: SourceJoints, joints: list[int]) -> Floats | None:
    """Return each joint's effort from within a dataset's state, or else from its one column of efforts."""
    if within := _within_state(reading, Quantity.EFFORT):
        return episode.columns[STATE].values[:, within]
    keys = [
        key
        for key, column in episode.columns.items()
        if read_name(key).quantity is Quantity.EFFORT and column.values.shape[1:] == (len(joints),)
        if key.startswith("observation") or key == EXTRAS["torque"].column
    ]
    keys = [key for key in keys if key == EXTRAS["torque"].column] or keys
    return episode.columns[keys[0]].values if len(keys) == 1 else None


def _within_state(reading: SourceJoints, quantity: Quantity) -> list[int]:
    """Return each joint's dimension of this quantity in the state, or nothing unless every joint has one."""
    state = reading.dimensions[STATE]
    places = {
        tuple(word for word in joint_words(each.name) if word not in ("torque", "effort")): at
        for at, each in enumerate(state)
        if each.quantity is quantity
    }
    joints = [joint_words(state[at].name) for at in reading.positions]
    return [places[joint] for joint in joints] if places.keys() >= set(joints) else []
