"""Finds an episode's records of how hard the robot pushed: joint logs, efforts and force sensors."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from goodtake.episodes.capture import Capture, Nanoseconds
from goodtake.episodes.episode import SENSOR_FRESH_PREFIX, SENSOR_PREFIX, STATE, Episode
from goodtake.episodes.joint_names import Quantity, joint_words, read_name
from goodtake.episodes.joint_signals import JointSignals
from goodtake.episodes.joint_track import JointTrack
from goodtake.episodes.row_filters import Mask, smoothed, with_gaps_filled
from goodtake.robots.contact_force import ContactForceModel
from goodtake.robots.embodiment import Embodiment
from goodtake.robots.kinematics import Floats

JOINT_LOG = "torque"
"""The stream name of the motors' torques in goodtake's own recordings."""
_FEWEST_SAMPLES = 8
_SMOOTHING_S = 0.015
"""At the control rate, an encoder's steps would otherwise pass for acceleration."""
_NOT_THE_FOLLOWERS = re.compile(r"action|leader|master|command|cmd|target", re.I)
_NOT_OF_JOINTS = re.compile(r"wrench|force|eef|tcp", re.I)
_EFFORT_WORDS = ("effort", "eff", "torque", "tau", "load")
_WRENCH_AXIS = re.compile(r"(^|[_.])[ftm]_?[xyz]($|[_.])", re.I)
_FORCE = re.compile(r"force(?!.*torque)|(^|[_.])f_?[xyz]($|[_.])", re.I)
_IN_NEWTONS = re.compile(r"[_.]n$", re.I)


class NumericColumn(NamedTuple):
    """One of an episode's columns as [rows, lanes], with a name for each lane and whether it is an effort."""

    key: str
    values: NDArray[Any]
    names: Sequence[str]
    is_effort: Mask


@dataclass(frozen=True)
class EffortTrace:
    """How hard something pushed over time, in lanes that share a unit."""

    time_s: Floats
    """Since the episode's first row, at an even rate."""
    values: Floats
    """[samples, lanes]. What is usual for a lane, such as a sensor's bias, has been taken off."""
    lanes: Sequence[str]
    """Each lane as the subject of a sentence."""
    is_in_newtons: bool = False
    is_by_arm: bool = False
    """True if each lane is a whole arm's force, and False if the lanes are the parts of one vector."""
    acceleration: Floats | None = None
    """[samples, lanes] in any unit, if each lane is one joint's effort."""

    def size(self, values: Floats) -> Floats:
        """Return one size for each sample of `values`, which have this trace's lanes."""
        return np.asarray(values.max(axis=1) if self.is_by_arm else np.linalg.norm(values, axis=1))

    def samples(self, seconds: float) -> int:
        """Return how many samples make a duration: at least one, and fewer than there are."""
        period_s = (self.time_s[-1] - self.time_s[0]) / (len(self.time_s) - 1)
        return int(np.clip(round(seconds / period_s), 1, len(self.time_s) - 1))


def numeric_columns(episode: Episode) -> Iterator[NumericColumn]:
    """Yield each column of numbers. A lane without a name is called by its index."""
    for key, column in episode.columns.items():
        if column.values.dtype.kind not in "fiu" or key.startswith(SENSOR_FRESH_PREFIX):
            continue
        values = column.values.reshape(episode.rows, -1)
        is_named = column.names is not None and len(column.names) == values.shape[1]
        names = column.names if column.names and is_named else [str(at) for at in range(values.shape[1])]
        if read_name(key).quantity is Quantity.EFFORT:
            is_effort = [True] * len(names)
        else:
            is_sensor = key.startswith(SENSOR_PREFIX)
            is_effort = [
                read_name(name).quantity is Quantity.EFFORT or (is_sensor and bool(_WRENCH_AXIS.search(name)))
                for name in names
            ]
        yield NumericColumn(key, values, names, np.array(is_effort, dtype=bool))


def effort_traces(episode: Episode, joints: JointSignals) -> dict[str, EffortTrace]:
    """Return the followers' efforts by stream. Grippers are left out, since a firm grip is no fault."""
    traces, capture = {}, episode.capture
    if capture and episode.embodiment and (logged := _of_joint_log(capture, episode.embodiment)):
        traces[JOINT_LOG] = logged
    for key, values, names, is_effort in numeric_columns(episode):
        if not is_effort.any() or _NOT_THE_FOLLOWERS.search(key):
            continue
        time_s = np.arange(episode.rows) / episode.fps
        if capture and (log := capture.sensors.get(key.removeprefix(SENSOR_PREFIX))):
            time_s, values = _seconds(capture, log.captured_mono_ns), log.values
        is_force = np.array([bool(_FORCE.search(name)) for name in names])
        # A wrench's forces and its moments have different units, so each makes a trace of its own.
        for stream, lanes in ((key, is_effort & ~is_force), (f"{key} force", is_effort & is_force)):
            own_names = list(compress(names, lanes))
            if trace := _of_column(key, time_s, values[:, lanes], own_names, joints.tracks.get(STATE)):
                traces[stream] = trace
    return traces


def _of_column(
    key: str, time_s: Floats, values: NDArray[Any], names: Sequence[str], state: JointTrack | None
) -> EffortTrace | None:
    if state and (places := _places_in_state(key, names, state)):
        chosen = [lane for lane, at in enumerate(places) if not state.dimensions[at].is_gripper]
        places = [places[lane] for lane in chosen]
        labels = [f"the effort of {state.dimensions[at].name}" for at in places]
        trace = _about_usual(time_s, values[:, chosen], labels, False)
        return trace and _with_acceleration(trace, state.raw[:, places])
    chosen = [lane for lane, name in enumerate(names) if not read_name(f"{key}.{name}").is_gripper]
    labels = [f"{'value ' * names[lane].isdigit()}{names[lane]} in {key}" for lane in chosen]
    is_in_newtons = all(_IN_NEWTONS.search(names[lane]) for lane in chosen)
    return _about_usual(time_s, values[:, chosen], labels, is_in_newtons)


def _places_in_state(key: str, names: Sequence[str], state: JointTrack) -> list[int]:
    """Return where each effort's joint is in the state, or nothing unless all are found.

    Efforts without names are taken to be in the state's order, if there are as many.
    """
    if key.startswith(SENSOR_PREFIX) or _NOT_OF_JOINTS.search(key):
        return []
    if all(name.isdigit() for name in names):
        return list(range(len(names))) if len(names) == len(state.dimensions) else []
    places = {joint_words(state.dimensions[at].name): at for at in state.kept}
    wanted = [tuple(word for word in joint_words(name) if word not in _EFFORT_WORDS) for name in names]
    return [places[words] for words in wanted] if places.keys() >= set(wanted) else []


def _with_acceleration(trace: EffortTrace, position: NDArray[Any]) -> EffortTrace:
    steps = np.diff(with_gaps_filled(position.astype(float)), 2, axis=0)
    return replace(trace, acceleration=np.pad(steps, ((1, 1), (0, 0)), mode="edge"))


def _of_joint_log(capture: Capture, embodiment: Embodiment) -> EffortTrace | None:
    """Return each arm's force at the fingertips or, where the masses are unknown, each joint's torque."""
    log = capture.joints
    if forces := ContactForceModel(embodiment).estimate(
        log.measured_mono_ns, log.position_rad, log.torque_nm
    ):
        time_s = _seconds(capture, forces[0].mono_ns)
        sizes_n = [np.interp(time_s, _seconds(capture, each.mono_ns), each.size_n) for each in forces]
        if len(time_s) >= _FEWEST_SAMPLES:
            arms = [f"the {each.label}" for each in forces]
            return EffortTrace(time_s, np.column_stack(sizes_n), arms, is_in_newtons=True, is_by_arm=True)
        return None
    chosen = [at for at, joint in enumerate(embodiment.joints) if not joint.is_gripper]
    labels = [f"the torque of {embodiment.joints[at].name}" for at in chosen]
    trace = _about_usual(_seconds(capture, log.tick_mono_ns), log.torque_nm[:, chosen], labels, False)
    return trace and _with_acceleration(
        trace, smoothed(log.position_rad[:, chosen].astype(float), trace.samples(_SMOOTHING_S))
    )


def _about_usual(
    time_s: Floats, values: NDArray[Any], labels: Sequence[str], is_in_newtons: bool
) -> EffortTrace | None:
    """Return the values less their medians, or None if they never change, as when a recorder writes zeros."""
    if len(values) < _FEWEST_SAMPLES or not labels:
        return None
    filled = with_gaps_filled(values.astype(float))
    centred = filled - np.median(filled, axis=0)
    return EffortTrace(time_s, centred, labels, is_in_newtons) if centred.any() else None


def _seconds(capture: Capture, mono_ns: Nanoseconds) -> Floats:
    return np.asarray((mono_ns - capture.row_mono_ns[0]) / 1e9)
