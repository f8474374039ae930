"""Plots the torques, forces and motor currents that an episode holds."""

from collections.abc import Iterator, Sequence

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from goodtake.base.html.plots import time_series_plot
from goodtake.episodes.episode import SENSOR_FRESH_PREFIX, SENSOR_PREFIX, Episode
from goodtake.episodes.joint_names import Quantity, read_name

type _Series = tuple[str, NDArray[np.float64], NDArray[np.floating], Sequence[str]]


def effort_plots(episode: Episode, most_lanes: int) -> dict[str, Markup]:
    """Return a plot of each of an episode's records of torque or force, by its title."""
    if episode.rows < 2:
        return {}
    return {
        title: time_series_plot(time_s, values[:, :most_lanes], names[:most_lanes], what=title)
        for title, time_s, values, names in (*_recorded_torque(episode), *_effort_columns(episode))
    }


def _recorded_torque(episode: Episode) -> Iterator[_Series]:
    """Yield the motors' torque at the control rate, which shows a knock that falls between two rows."""
    if (capture := episode.capture) is None or episode.embodiment is None:
        return
    time_s = (capture.joints.tick_mono_ns - capture.row_mono_ns[0]) / 1e9
    within = (time_s >= 0) & (time_s <= (episode.rows - 1) / episode.fps)
    torque_nm = capture.joints.torque_nm[within]
    if len(torque_nm) > 1 and np.nan_to_num(torque_nm).any():
        yield "Torque, N·m", time_s[within], torque_nm, [joint.name for joint in episode.embodiment.joints]


def _effort_columns(episode: Episode) -> Iterator[_Series]:
    """Yield each column of efforts or of a sensor, and the efforts within any other column."""
    for key, column in episode.columns.items():
        if column.values.dtype.kind not in "fiu" or key.startswith(SENSOR_FRESH_PREFIX):
            continue
        values = column.values.reshape(episode.rows, -1)
        is_named = column.names is not None and len(column.names) == values.shape[1]
        names = column.names if column.names and is_named else [str(at) for at in range(values.shape[1])]
        is_whole = key.startswith(SENSOR_PREFIX) or read_name(key).quantity is Quantity.EFFORT
        lanes = [
            at
            for at, name in enumerate(names)
            if is_whole or (is_named and read_name(name).quantity is Quantity.EFFORT)
        ]
        if lanes:
            title = key if key.startswith(SENSOR_PREFIX) else f"Torque or force, from {key}"
            yield title, np.arange(episode.rows) / episode.fps, values[:, lanes], [names[at] for at in lanes]
