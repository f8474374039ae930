"""Keeps the columns that repeat parts of the state or the actions, such as `action.left_arm`, in step."""

from dataclasses import replace

import numpy as np

from goodtake.datasets.formats.state_and_action import holds_part_of
from goodtake.episodes.episode import Column, Episode


def repeating_columns(episode: Episode, key: str) -> dict[str, dict[int, int]]:
    """Return the columns that repeat values of the state or the actions, with each value's place in that."""
    main, found = episode.columns[key].values, {}
    for other, column in episode.columns.items():
        if other != key and holds_part_of(key, other) and column.values.dtype.kind == "f":
            values = column.values.reshape(episode.rows, -1)
            width = values.shape[1]
            for start in range(main.shape[1] - width + 1):
                if np.array_equal(values, main[:, start : start + width], equal_nan=True):
                    found[other] = {at: start + at for at in range(width)}
                    break
    return found


def with_main_column(episode: Episode, key: str, edited: Column) -> Episode:
    """Replace the state or the actions by a column of the same width, and likewise whatever repeats them.

    The result has no embodiment, since that stands for joints in LeRobot's units.
    """
    columns = {**episode.columns, key: edited}
    for other, places in repeating_columns(episode, key).items():
        own, taken = episode.columns[other], list(places.values())
        meanings = edited.meanings and tuple(edited.meanings[at] for at in taken)
        columns[other] = replace(
            own, values=edited.values[:, taken].reshape(own.values.shape), meanings=meanings
        )
    return replace(episode, columns=columns, embodiment=None)
