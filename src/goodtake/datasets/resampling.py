"""Works out an episode's columns at a lower rate, so that its actions still make the same motion."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from goodtake.base.errors import RefusedError
from goodtake.base.listing import some_of
from goodtake.datasets.formats.state_and_action import holds_actions
from goodtake.episodes.action_pairing import ActionKind
from goodtake.episodes.episode import ACTION, Column, Episode
from goodtake.episodes.joint_signals import JointSignals

_OUTCOME_PREFIX = "next."
"""LeRobot's columns that describe the moment after a row's action, such as `next.done`."""
_WHY_REFUSED = {
    ActionKind.RELATIVE: "are relative to the state, but are not steps that add up to its motion: they may "
    "be scaled, be offsets from a lagging arm, or be quaternions",
    ActionKind.UNKNOWN: "could be targets, changes or velocities: neither names nor the state say which",
}


def columns_at_rate(
    episode: Episode, rows: NDArray[np.int64], stride: float, signals: JointSignals
) -> dict[str, Column]:
    """Return the columns that need more than picking `rows`, each of which stands for `stride` rows.

    The actions' meaning is read from `signals`, which may be of the episode before a trim.
    """
    last_rows = np.append(rows[1:], episode.rows) - 1
    columns = {
        key: replace(column, values=column.values[last_rows])
        for key, column in episode.columns.items()
        if key.startswith(_OUTCOME_PREFIX)
    }
    for kind, why in _WHY_REFUSED.items():
        if kind in signals.action_kinds:
            dimensions = zip(signals.tracks[ACTION].dimensions, signals.action_kinds, strict=True)
            names = some_of(dimension.name for dimension, own in dimensions if own is kind)
            raise RefusedError(
                f"Its rate cannot be lowered from {episode.fps:g} Hz, because its actions ({names}) {why}. "
                "Leave out --fps or --lower-fps."
            )
    for key, column in episode.columns.items():
        if key == ACTION or (holds_actions(key) and column.values.dtype.kind == "f"):
            columns[key] = _actions_at_rate(column, signals.kinds_in(key), rows, stride)
    return columns


def resampling_note(signals: JointSignals) -> str | None:
    """Say what a lower rate does to an episode's actions, unless it only picks rows."""
    done = {
        ActionKind.CHANGES: "changes were summed",
        ActionKind.VELOCITIES: "velocities were averaged",
        ActionKind.EFFORTS: "efforts were averaged",
    }
    if words := [text for kind, text in done.items() if kind in signals.action_kinds]:
        return f"Among the actions, {' and '.join(words)} over the rows that each new row stands for."
    return None


def _actions_at_rate(
    column: Column, kinds: list[ActionKind], rows: NDArray[np.int64], stride: float
) -> Column:
    if not {ActionKind.CHANGES, ActionKind.VELOCITIES, ActionKind.EFFORTS} & set(kinds):
        return replace(column, values=column.values[rows])
    values = column.values.reshape(len(column.values), -1).astype(float)
    lowered = values[rows]
    # A velocity acts for one new period exactly, wherever between two rows that begins.
    edges = np.append(np.arange(len(rows)) * stride, len(values))
    for at, kind in enumerate(kinds):
        if kind is ActionKind.CHANGES:
            lowered[:, at] = np.add.reduceat(values[:, at], rows)
        elif kind in (ActionKind.VELOCITIES, ActionKind.EFFORTS):
            integral = np.interp(edges, np.arange(len(values) + 1), np.append(0, np.cumsum(values[:, at])))
            lowered[:, at] = np.diff(integral) / np.diff(edges)
    dtype = column.values.dtype if column.values.dtype.kind == "f" else np.float32
    return replace(column, values=lowered.reshape(-1, *column.values.shape[1:]).astype(dtype))
