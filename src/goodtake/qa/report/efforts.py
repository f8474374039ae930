"""Plots the torques, forces and motor currents that an episode holds."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from goodtake.base.html.plots import time_series_plot
from goodtake.episodes.capture import Nanoseconds
from goodtake.episodes.episode import SENSOR_PREFIX, Episode
from goodtake.qa.checks.effort_traces import numeric_columns
from goodtake.robots.contact_force import ContactForceModel
from goodtake.robots.external_torque import ExternalTorqueModel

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
    """Yield the torques at the control rate, which shows a knock that falls between two rows."""
    if (capture := episode.capture) is None or (embodiment := episode.embodiment) is None:
        return
    log, names = capture.joints, [joint.name for joint in embodiment.joints]
    if not np.nan_to_num(log.torque_nm).any():
        return

    def within_rows(
        title: str, mono_ns: Nanoseconds, values: NDArray[np.floating], lanes: Sequence[str]
    ) -> Iterator[_Series]:
        time_s = (mono_ns - capture.row_mono_ns[0]) / 1e9
        within = (time_s >= 0) & (time_s <= (episode.rows - 1) / episode.fps)
        if within.sum() > 1:
            yield title, time_s[within], values[within], lanes

    if forces := ContactForceModel(embodiment).estimate(
        log.measured_mono_ns, log.position_rad, log.torque_nm
    ):
        since_ns = log.tick_mono_ns - log.tick_mono_ns[0]
        sizes_n = [np.interp(since_ns, each.mono_ns - log.tick_mono_ns[0], each.size_n) for each in forces]
        title, arms = "Estimated force at the fingertips, N", [each.label for each in forces]
        yield from within_rows(title, log.tick_mono_ns, np.column_stack(sizes_n), arms)
    yield from within_rows("Torque, N·m", log.tick_mono_ns, log.torque_nm, names)
    if (known := (model := ExternalTorqueModel(embodiment)).is_known).any():
        external_nm = model.estimate_nm(log.position_rad.astype(float), log.torque_nm.astype(float))
        title = "External torque (less the arm's weight), N·m"
        yield from within_rows(title, log.tick_mono_ns, external_nm[:, known], list(compress(names, known)))


def _effort_columns(episode: Episode) -> Iterator[_Series]:
    """Yield each column of efforts or of a sensor, and the efforts within any other column."""
    for key, values, names, is_effort in numeric_columns(episode):
        is_sensor = key.startswith(SENSOR_PREFIX)
        if (lanes := is_effort | is_sensor).any():
            title = key if is_sensor else f"Torque or force, from {key}"
            yield title, np.arange(episode.rows) / episode.fps, values[:, lanes], list(compress(names, lanes))
