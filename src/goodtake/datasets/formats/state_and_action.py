"""Finds the state and the action in a dataset that stores them under other keys, or split into parts."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from goodtake.episodes.episode import ACTION, STATE, Column
from goodtake.episodes.joint_names import Quantity, read_name

# Tried in order when the usual key is absent. All the columns that match one pattern are joined.
_STAND_INS = {
    STATE: (
        r"(observations?[./])?(states?|robot_state|proprio|qpos)",
        r"(observations?[./])?(states?|robot_state)[./_].+",
        r"(observations?[./])?(.+[._])?(joints?|joint_pos(itions?)?|joint_states?|qpos|gripper(_pos(ition)?)?)",
    ),
    ACTION: (r"actions?", r"actions?[./_].+", r".+[./_]actions?"),
}
_NEITHER = re.compile(r"^annotation|(^|[._])(last|prev|previous|next)[._]|(index|_id|is_pad|timestamp)$")
_LEFT_OUT = re.compile(r"[._](q?vel|effort|torque|current|wrench|force|imu|accel)")


def stand_ins(columns: Mapping[str, Column]) -> dict[str, list[str]]:
    """Return, for a missing `observation.state` or `action`, the keys of the columns that hold it instead."""
    vectors = [
        key
        for key, column in columns.items()
        if column.values.dtype.kind in "fiub" and column.values.ndim <= 3 and not _NEITHER.search(key)
    ]
    found = {}
    for wanted, patterns in _STAND_INS.items():
        if wanted not in columns and (parts := first_matches(patterns, vectors)):
            found[wanted] = [key for key in parts if not _is_left_out(key)] or parts
    return found


def _is_left_out(key: str) -> bool:
    """True for a part that holds velocities, efforts or inertial readings, and not for `state.forceps`."""
    return bool(_LEFT_OUT.search(key)) and read_name(key).quantity not in (Quantity.POSITION, Quantity.POSE)


def holds_actions(key: str) -> bool:
    """True for the key of a column that holds some of the actions, such as `action.base`."""
    return holds_part_of(ACTION, key)


def holds_part_of(main_key: str, key: str) -> bool:
    """True for the key of a column that may hold some of `observation.state`, or some of `action`."""
    return not _NEITHER.search(key) and bool(first_matches(_STAND_INS[main_key], [key]))


def first_matches(patterns: Iterable[str], keys: Sequence[str]) -> list[str]:
    """Return the keys that match the first of the patterns that matches any."""
    matches = ([key for key in keys if re.fullmatch(pattern, key, re.IGNORECASE)] for pattern in patterns)
    return next(filter(None, matches), [])


def with_stand_ins(columns: Mapping[str, Column]) -> dict[str, Column]:
    """Add a missing `observation.state` or `action`, built from the columns that hold it.

    The originals stay, since a policy's configuration may name them.
    """
    added = {}
    for wanted, keys in stand_ins(columns).items():
        parts = {
            re.sub(r"^(observations?[./])?((states?|actions?)[./])?", "", key): columns[key] for key in keys
        }
        added[wanted] = columns[keys[0]] if len(keys) == 1 else joined(parts)
    return added | dict(columns)


def joined(parts: Mapping[str, Column]) -> Column:
    """Concatenate columns side by side, naming each value after the column that it came from."""
    blocks = {key: column.values.reshape(len(column.values), -1) for key, column in parts.items()}
    names: list[str] = []
    for key, block in blocks.items():
        own = parts[key].names or range(block.shape[1])
        names += [key] if block.shape[1] == 1 else [f"{key}.{name}" for name in own]
    return Column(np.concatenate(list(blocks.values()), axis=1), tuple(names))
