"""Builds a policy's observation of a rig: each camera's latest picture, and the joint state at that time."""

from dataclasses import dataclass

import numpy as np

from goodtake.base.errors import GoodtakeError
from goodtake.collect.recorder.camera_feed import CameraFeed, TimedFrame
from goodtake.collect.recorder.recorder import Recorder
from goodtake.episodes.recorded import interpolate_to_rows
from goodtake.episodes.take_files import Records
from goodtake.episodes.video import Image
from goodtake.robots.kinematics import Floats

MAX_AGE_S = 0.25
"""The oldest that joints or a picture may be, not counting the camera's latency.

It is above the 0.1 s after which the control loop faults on a silent motor, and above the 0.2 s that a take
waits for a late frame.
"""
MAX_AGE_PERIODS = 3
"""The greatest age of a sample in its own periods, where that is longer than MAX_AGE_S.

One lost sample from a slow camera or control loop is no stall.
"""


class StaleObservationError(GoodtakeError):
    """The joints or a camera's picture are too old for a policy to act on."""


@dataclass(frozen=True)
class Observation:
    """The latest pictures, and the joint state at the time they were captured."""

    position_rad: Floats
    images: dict[str, Image]
    """The latest picture of each camera. It may be waiting to be encoded, so change only a copy."""
    captured_mono_ns: int
    """The time that `position_rad` is interpolated to."""
    latest_position_rad: Floats
    """Where the followers are now, which is where a move has to start from."""


def observe(recorder: Recorder, now_mono_ns: int) -> Observation:
    """Return the latest pictures, with the joints aligned to them as in a recorded row. Raises if either is
    stale.

    The time is midway between the earliest and the latest picture, where a take puts its rows too. With no
    cameras, or with pictures newer than any joint reading, it is that of the latest reading.
    """
    # The pictures first, so that the ticks reach as far past them as they can.
    frames = {feed.info.name: _fresh_frame(feed, now_mono_ns) for feed in recorder.feeds}
    ticks = recorder.recent_ticks()
    _require_fresh_joints(ticks, now_mono_ns)
    measured_mono_ns, position_rad = ticks["measured_mono_ns"], ticks["position_rad"]
    at_mono_ns = int(measured_mono_ns[-1].max())
    if captured_mono_ns := [timed_frame.captured_mono_ns for timed_frame in frames.values()]:
        at_mono_ns = min(at_mono_ns, (min(captured_mono_ns) + max(captured_mono_ns)) // 2)
    return Observation(
        interpolate_to_rows(measured_mono_ns, position_rad, np.array([at_mono_ns]))[0],
        {name: timed_frame.frame.rgb for name, timed_frame in frames.items()},
        at_mono_ns,
        position_rad[-1].astype(float),
    )


def _fresh_frame(feed: CameraFeed, now_mono_ns: int) -> TimedFrame:
    """Return a camera's latest frame. Raises StaleObservationError if it was captured too long ago.

    A camera that delivers a backlog of old frames is therefore stale too.
    """
    info, advice = feed.info, feed.error or "Check its cable."
    if (timed_frame := feed.latest) is None:
        raise StaleObservationError(f"Camera {info.name} gives no pictures. {advice}")
    age_s = (now_mono_ns - timed_frame.captured_mono_ns) / 1e9
    if age_s - info.latency_ns / 1e9 > max(MAX_AGE_S, MAX_AGE_PERIODS / info.fps):
        raise StaleObservationError(
            f"Camera {info.name} has stalled: its latest picture is {age_s:.2f} s old. {advice}"
        )
    return timed_frame


def _require_fresh_joints(ticks: Records, now_mono_ns: int) -> None:
    advice = "Check the followers' power and cables, and that the computer is not overloaded."
    if not len(ticks):
        raise StaleObservationError(f"No joint state has come from the arms yet. {advice}")
    periods_ns = np.diff(ticks["due_mono_ns"])
    period_s = float(periods_ns.min()) / 1e9 if len(periods_ns) else 0.0
    age_s = (now_mono_ns - int(ticks["measured_mono_ns"][-1].min())) / 1e9
    if age_s > max(MAX_AGE_S, MAX_AGE_PERIODS * period_s):
        raise StaleObservationError(f"The joint state is {age_s:.2f} s old. {advice}")
