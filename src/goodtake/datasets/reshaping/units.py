"""The edit `--units`, which writes every angle and angular velocity in radians or in degrees."""

import re
from dataclasses import replace

import numpy as np

from goodtake.base.errors import RefusedError
from goodtake.base.listing import some_of
from goodtake.datasets.reshaping.joint_values import SourceJoints
from goodtake.datasets.reshaping.meanings import with_meanings
from goodtake.datasets.reshaping.repeated_values import with_main_column
from goodtake.episodes.episode import ACTION, STATE, Column, Episode
from goodtake.episodes.joint_names import Quantity, ReadFrom
from goodtake.episodes.joint_robot import UNITS_PER_RAD

_MAY_HOLD_ANGLES = re.compile(r"joint|state|action|pos|angle|vel|speed|leader", re.IGNORECASE)
_UNIT_IN_NAME = re.compile(r"(?<=[_.])(rad|deg)(?=$|\.)")


def in_units(episode: Episode, unit: str, reading: SourceJoints) -> Episode:
    """Return an episode whose angles are in `rad` or `deg`, and its angular velocities in that a second.

    Lengths, torques and grippers that are no angles stay as they are. Raises RefusedError if the unit of an
    arm's joint is not known.
    """
    if not any(column.meanings for column in episode.columns.values()):
        episode = with_meanings(episode, reading)
    _require_known_units(reading, unit)
    for key in (STATE, ACTION):
        if key in episode.columns and (edited := _converted(episode.columns[key], unit)):
            episode = with_main_column(episode, key, edited)
    others = {key: _converted(column, unit) or column for key, column in episode.columns.items()}
    return replace(episode, columns=others)


def units_notes(converted: Episode, unit: str, reading: SourceJoints) -> list[str]:
    """Say which unit only the size of a source's values showed, and what `in_units` has left as it was."""
    dimensions = [each for column in reading.dimensions.values() for each in column]
    by_size = {each.unit for each in dimensions if each.unit_read_from is ReadFrom.NUMBERS}
    notes = [
        f"No unit is stored. By their size the joints were in {found}: if not, say so under [joints], "
        "in the file of --config or the workspace's settings."
        for found in UNITS_PER_RAD
        if found in by_size
    ]
    left = [
        each.name
        for each in dimensions
        if not each.unit and each.read_from is not ReadFrom.EMBODIMENT
        if each.quantity in (Quantity.POSITION, Quantity.POSE, Quantity.VELOCITY)
    ]
    left += [
        key
        for key, column in converted.columns.items()
        if not column.meanings and column.values.dtype.kind == "f" and _MAY_HOLD_ANGLES.search(key)
    ]
    if left:
        notes.append(f"Not known to be angles, so not changed to {unit}: {some_of(dict.fromkeys(left))}.")
    return notes


def _require_known_units(reading: SourceJoints, unit: str) -> None:
    angles = False
    for key, dimensions in reading.dimensions.items():
        arm = [each for each in dimensions if each.quantity is not Quantity.POSE and not each.is_gripper]
        angles |= any(each.unit in UNITS_PER_RAD for each in dimensions)
        wanted = (Quantity.POSITION, Quantity.VELOCITY) if key == ACTION else (Quantity.POSITION,)
        if unknown := [each.name for each in arm if each.quantity in wanted and not each.unit]:
            raise RefusedError(
                f"--units {unit} needs the present unit of {some_of(unknown)} in {key}, which nothing states "
                'and the values do not show. State it under [joints], as in units = "deg".'
            )
    if not angles:
        found = {each.unit for column in reading.dimensions.values() for each in column if each.unit}
        has = f"its joints are in {some_of(sorted(found))}" if found else "no value is known to be one"
        raise RefusedError(f"--units {unit} changes angles, and {has}. Leave out --units.")


def _converted(column: Column, unit: str) -> Column | None:
    """Return a column with its angles in this unit, or None if that changes nothing."""
    meanings = list(column.meanings or ())
    factors, names = np.ones(len(meanings)), list(column.names or ())
    for at, meaning in enumerate(meanings):
        angle, slash, period = (meaning.unit or "").partition("/")
        if angle in UNITS_PER_RAD and angle != unit:
            factors[at] = UNITS_PER_RAD[unit] / UNITS_PER_RAD[angle]
            meanings[at] = replace(meaning, unit=unit + slash + period)
            names[at : at + 1] = [_UNIT_IN_NAME.sub(unit, name) for name in names[at : at + 1]]
    if (factors == 1).all():
        return None
    dtype = column.values.dtype if column.values.dtype.kind == "f" else np.float32
    values = (column.values.reshape(len(column.values), -1) * factors).reshape(column.values.shape)
    return Column(values.astype(dtype), tuple(names) or None, tuple(meanings))
