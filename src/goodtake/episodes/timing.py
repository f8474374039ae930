"""Computes a recording's timing report: skew, drops, jitter, and whatever went wrong on the rig."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from goodtake.episodes.capture import Nanoseconds, RigEvent
from goodtake.episodes.row_filters import runs
from goodtake.episodes.sensor_rows import nearest_samples
from goodtake.episodes.take_files import CAMERA_LATE, ENCODER_BEHIND, FRESH, JournalEntry, Records, TakeLayout

_STALL_ROWS = 3
"""How many repeated pictures in a row make a camera stall. Fewer are only counted as drops."""
_STALL_S = 0.1
"""The gap between control ticks that is reported as a fault."""
_STALL_PERIODS = 3
"""The gap in control periods that is reported as a fault, where that is longer than _STALL_S."""
_ARMS = "arms"


def timing_report(
    layout: TakeLayout,
    fps: float,
    row_mono_ns: Nanoseconds,
    ticks: Records,
    frames: Mapping[str, Records],
    samples: Mapping[str, Records],
    journal: Sequence[JournalEntry],
) -> dict[str, Any]:
    """Return the `timing` of a take's manifest, from its logs. docs/recording.md lists the keys."""
    frames = {name: log[: len(row_mono_ns)] for name, log in frames.items()}
    duration_s = len(row_mono_ns) / fps
    events = [*_holds(journal, layout, duration_s), *_control_stalls(ticks, layout, duration_s)]
    for name, log in frames.items():
        events += _camera_stalls(name, log, fps)
    sensors = {}
    for sensor in layout.sensors:
        captured_mono_ns = samples[sensor.name]["captured_mono_ns"]
        nearest, is_fresh = nearest_samples(captured_mono_ns, row_mono_ns, sensor.rate_hz)
        offsets_ns = captured_mono_ns[nearest[is_fresh]] - row_mono_ns[is_fresh]
        sensors[sensor.name] = _sensor(captured_mono_ns, is_fresh, offsets_ns)
        events += _sensor_stalls(sensor.name, is_fresh, fps)
    return {
        "control": _control(ticks, layout.control_rate_hz),
        "cameras": {name: _camera(log, row_mono_ns, fps) for name, log in frames.items()},
        **({"sensors": sensors} if sensors else {}),
        "skew_ms": _skew(list(frames.values())),
        "events": [asdict(event) for event in sorted(events, key=lambda event: event.start_s)],
    }


def _spread_ms(values_ns: ArrayLike) -> dict[str, float] | None:
    if not np.size(values_ns):
        return None
    values_ms = np.percentile(np.asarray(values_ns) / 1e6, [50, 99, 100]).round(3)
    return dict(zip(("p50", "p99", "max"), values_ms.tolist(), strict=True))


def _control(ticks: Records, rate_hz: float) -> dict[str, Any]:
    periods = np.round(np.diff(ticks["due_mono_ns"]) * rate_hz / 1e9)
    return {
        "ticks": len(ticks),
        "missed_ticks": int(np.sum(np.maximum(periods - 1, 0))),
        "lost_replies": int(np.ptp(ticks["lost_replies"])) if len(ticks) else 0,
        "lateness_ms": _spread_ms(ticks["tick_mono_ns"] - ticks["due_mono_ns"]),
        "jitter_ms": _spread_ms(np.abs(np.diff(ticks["tick_mono_ns"]) - 1e9 / rate_hz)),
    }


def _camera(log: Records, row_mono_ns: Nanoseconds, fps: float) -> dict[str, Any]:
    fresh = log["origin"] == FRESH
    captured_ns = log["captured_mono_ns"][fresh]
    return {
        "fps": round(float(fresh.mean() * fps), 2) if len(log) else 0.0,
        "camera_drops": int(np.sum(log["origin"] == CAMERA_LATE)),
        "encoder_drops": int(np.sum(log["origin"] == ENCODER_BEHIND)),
        "offset_ms": _spread_ms(np.abs(captured_ns - row_mono_ns[fresh])),
        "jitter_ms": _spread_ms(np.abs(np.diff(captured_ns) - np.diff(row_mono_ns[fresh]))),
    }


def _sensor(
    captured_mono_ns: Nanoseconds, is_fresh: NDArray[np.bool_], offsets_ns: Nanoseconds
) -> dict[str, Any]:
    periods_ns = np.diff(captured_mono_ns)
    return {
        "samples": len(captured_mono_ns),
        "rate_hz": round(1e9 / float(periods_ns.mean()), 2) if periods_ns.any() else 0.0,
        "stale_rows": int(np.sum(~is_fresh)),
        "offset_ms": _spread_ms(np.abs(offsets_ns)),
    }


def _skew(logs: Sequence[Records]) -> dict[str, float] | None:
    """Return the spread between the earliest and the latest picture of a row, over the rows with no
    repeat.
    """
    if not logs:
        return None
    fresh = np.all([log["origin"] == FRESH for log in logs], axis=0)
    return _spread_ms(np.ptp([log["captured_mono_ns"][fresh] for log in logs], axis=0))


def _seconds(mono_ns: int, layout: TakeLayout, duration_s: float) -> float:
    return round(min(max((mono_ns - layout.start_mono_ns) / 1e9, 0.0), duration_s), 3)


def _holds(journal: Sequence[JournalEntry], layout: TakeLayout, duration_s: float) -> Iterator[RigEvent]:
    changes = [entry for entry in journal if entry.kind not in ("step", "stop")]
    times_s = [*(_seconds(entry.mono_ns, layout, duration_s) for entry in changes), round(duration_s, 3)]
    for entry, start_s, end_s in zip(changes, times_s, times_s[1:], strict=False):
        if entry.kind != "resume":
            yield RigEvent(
                entry.kind, "disk" if entry.kind == "disk_full" else _ARMS, start_s, end_s, entry.text
            )


def _control_stalls(ticks: Records, layout: TakeLayout, duration_s: float) -> Iterator[RigEvent]:
    times_ns = ticks["tick_mono_ns"]
    for tick in np.flatnonzero(
        np.diff(times_ns) > max(_STALL_S, _STALL_PERIODS / layout.control_rate_hz) * 1e9
    ):
        start_s, end_s = (_seconds(int(time), layout, duration_s) for time in times_ns[tick : tick + 2])
        if end_s > start_s:
            message = f"The control loop stood still for {end_s - start_s:.2f} s."
            yield RigEvent("fault", _ARMS, start_s, end_s, message)


def _camera_stalls(name: str, log: Records, fps: float) -> Iterator[RigEvent]:
    for start, stop in runs(log["origin"] == CAMERA_LATE):
        if stop - start >= _STALL_ROWS:
            message = f"Camera {name} gave no picture for {(stop - start) / fps:.2f} s."
            yield RigEvent("camera_stall", name, round(start / fps, 3), round(stop / fps, 3), message)
    # An encoder that is too slow drops a frame here and a frame there, which is one trouble, not many.
    if len(dropped := np.flatnonzero(log["origin"] == ENCODER_BEHIND)):
        start_s, end_s = round(int(dropped[0]) / fps, 3), round(int(dropped[-1] + 1) / fps, 3)
        message = f"The encoder of camera {name} fell behind and lost {len(dropped)} frames."
        yield RigEvent("encoder_stall", name, start_s, end_s, message)


def _sensor_stalls(name: str, is_fresh: NDArray[np.bool_], fps: float) -> Iterator[RigEvent]:
    for start, stop in runs(~is_fresh):
        message = f"Sensor {name} gave no fresh sample for {(stop - start) / fps:.2f} s."
        yield RigEvent("sensor_stall", name, round(start / fps, 3), round(stop / fps, 3), message)
