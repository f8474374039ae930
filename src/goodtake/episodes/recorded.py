"""Reads an episode that goodtake recorded, and derives its rows from streams that each have their
own times.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from goodtake.base.errors import DamagedError
from goodtake.episodes.capture import Capture, FrameLog, JointLog, Nanoseconds, RigEvent, SensorLog
from goodtake.episodes.episode import ACTION, SENSOR_FRESH_PREFIX, SENSOR_PREFIX, STATE, Column, Episode
from goodtake.episodes.manifest import EpisodeManifest
from goodtake.episodes.sensor_rows import latest_samples, nearest_samples
from goodtake.episodes.take_files import (
    FEEDBACK_SIGNALS,
    FRAME_RECORD,
    FRESH,
    JOINT_SIGNALS,
    JOINTS,
    Records,
    SensorLayout,
    TakeLayout,
    VideoStream,
    grid_mono_ns,
    read_records,
    tick_record,
    video_streams_of,
)
from goodtake.episodes.video import VideoClip
from goodtake.robots.description import from_description


def read_recorded(folder: Path, manifest: EpisodeManifest) -> Episode:
    """Read a recorded episode from its folder.

    A row has the joint state interpolated to its time, the command then in force, and each sensor's nearest
    sample. Nothing is filtered.
    """
    layout = TakeLayout.model_validate(manifest.layout)
    embodiment = from_description(layout.embodiment)
    streams = video_streams_of(layout.cameras, folder)
    row_mono_ns = grid_mono_ns(layout.start_mono_ns, manifest.fps, manifest.rows)
    joints = _joint_log(
        folder / JOINTS, tick_record(len(embodiment.joints), layout.leader_torque), row_mono_ns
    )
    in_force = ticks_in_force(joints, row_mono_ns)
    state_rad = interpolate_to_rows(joints.measured_mono_ns, joints.position_rad, row_mono_ns)
    columns = {
        key: Column(embodiment.to_lerobot(values_rad).astype(np.float32), embodiment.lerobot_names)
        for key, values_rad in ((STATE, state_rad), (ACTION, joints.commanded_rad[in_force]))
    }
    sensors = {sensor.name: _sensor_log(folder, sensor, manifest) for sensor in layout.sensors}
    for sensor in layout.sensors:
        columns |= _sensor_columns(sensor, sensors[sensor.name], row_mono_ns)
    return Episode(
        index=0,
        task=manifest.provenance.task,
        fps=manifest.fps,
        time_s=np.arange(manifest.rows) / manifest.fps,
        columns=columns,
        cameras={stream.name: _clip(stream, manifest) for stream in streams},
        robot_type=manifest.robot_type,
        embodiment=embodiment,
        subtasks=manifest.subtasks,
        simulated=manifest.simulated,
        capture=Capture(
            control_rate_hz=layout.control_rate_hz,
            row_mono_ns=row_mono_ns,
            unix_minus_mono_ns=layout.unix_minus_mono_ns,
            joints=joints,
            frames={stream.name: _frame_log(stream.frame_log, manifest.rows) for stream in streams},
            events=tuple(RigEvent(**event) for event in (manifest.timing or {}).get("events", ())),
            sensors=sensors,
            start_scene=manifest.provenance.scene,
        ),
    )


def ticks_in_force(joints: JointLog, at_mono_ns: Nanoseconds) -> NDArray[np.intp]:
    """Return the control tick whose command was in force at each of the given times."""
    return latest_samples(joints.tick_mono_ns, at_mono_ns)


def interpolate_to_rows(
    measured_mono_ns: Nanoseconds, signal: NDArray[np.floating], at_mono_ns: Nanoseconds
) -> NDArray[np.float64]:
    """Interpolate a measured signal [ticks, joints] to the given times, holding the first and last beyond.

    Each joint goes by its own motor's times, since buses answer apart and a lost reply repeats the last.
    """
    state = np.zeros((len(at_mono_ns), signal.shape[1]))
    for joint in range(state.shape[1] if len(at_mono_ns) else 0):
        times_ns, firsts = np.unique(measured_mono_ns[:, joint] - at_mono_ns[0], return_index=True)
        state[:, joint] = np.interp(at_mono_ns - at_mono_ns[0], times_ns, signal[firsts, joint])
    return state


def _read(path: Path, record: np.dtype[np.void]) -> Records:
    try:
        return read_records(path, record)
    except OSError as error:
        raise DamagedError(f"{path} cannot be read: {error.strerror}. Restore it from a backup.") from error


def _cut_short(path: Path) -> DamagedError:
    return DamagedError(f"{path} is shorter than when it was sealed. Restore it from a backup.")


def _joint_log(path: Path, record: np.dtype[np.void], row_mono_ns: Nanoseconds) -> JointLog:
    ticks = _read(path, record)
    if len(row_mono_ns) and (not len(ticks) or ticks["tick_mono_ns"][-1] < row_mono_ns[-1]):
        raise _cut_short(path)
    names = ("tick_mono_ns", "measured_mono_ns", *JOINT_SIGNALS, *FEEDBACK_SIGNALS)
    return JointLog(
        **{name: np.ascontiguousarray(ticks[name]) for name in names if name in (record.names or ())}
    )


def _frame_log(path: Path, rows: int) -> FrameLog:
    if len(log := _read(path, FRAME_RECORD)[:rows]) < rows:
        raise _cut_short(path)
    return FrameLog(log["captured_mono_ns"], log["device_ns"], log["counter"], log["origin"] != FRESH)


def _sensor_log(folder: Path, sensor: SensorLayout, manifest: EpisodeManifest) -> SensorLog:
    samples = _read(path := sensor.sample_log(folder), sensor.record)
    if manifest.timing and len(samples) < manifest.timing["sensors"][sensor.name]["samples"]:
        raise _cut_short(path)
    times_ns, values = (np.ascontiguousarray(samples[name]) for name in ("captured_mono_ns", "values"))
    return SensorLog(sensor.channels, times_ns, values)


def _sensor_columns(sensor: SensorLayout, log: SensorLog, row_mono_ns: Nanoseconds) -> dict[str, Column]:
    """Return a sensor's column of values, and the column that marks which of its rows are fresh.

    A stale row repeats a sample, as a stalled camera repeats a picture. A NaN would spoil a trainer's
    statistics.
    """
    nearest, is_fresh = nearest_samples(log.captured_mono_ns, row_mono_ns, sensor.rate_hz)
    values = log.values if len(log.values) else np.zeros((1, len(sensor.channels)), np.float32)
    return {
        SENSOR_PREFIX + sensor.name: Column(values[nearest], sensor.channels),
        SENSOR_FRESH_PREFIX + sensor.name: Column(is_fresh),
    }


def _clip(stream: VideoStream, manifest: EpisodeManifest) -> VideoClip:
    """Return a stream's video, cut to the episode's rows. A recovered one can run on past them, and has no
    summary.
    """
    return VideoClip(
        stream.video,
        stream.camera.width,
        stream.camera.height,
        manifest.fps,
        end_s=manifest.rows / manifest.fps,
        is_depth=stream.is_depth,
        summary_file=stream.summary if stream.summary.exists() else None,
    )
