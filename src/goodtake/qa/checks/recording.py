"""Checks of the recorder's own log: camera timestamp skew, and holds, faults or stalls on the rig."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from goodtake.episodes.row_filters import run_around
from goodtake.qa.checks.check import Check, CheckContext, Findings, during
from goodtake.qa.checks.signals import NotRunError, Signals, Span
from goodtake.qa.checks.stored_measurements import StoredAs

_SKEW_QUANTILE = 0.95
"""A camera's skew is this quantile over its frames, so that a few late ones do not count."""
_MOST_EVENTS_REPORTED = 5


@dataclass(frozen=True)
class CameraSkew:
    """How far one camera's frames were captured from the times of the rows that they belong to."""

    skew_frames: Annotated[float, StoredAs("frames")]
    skew_ms: Annotated[float, StoredAs("ms")]
    span_s: Span


def _measure_skew(signals: Signals) -> dict[str, CameraSkew]:
    capture, measured = signals.capture, {}
    for camera, frames in capture.frames.items():
        if frames.repeated.all():
            continue
        off_ns = np.where(frames.repeated, 0, abs(frames.captured_mono_ns - capture.row_mono_ns))
        off_frames = off_ns * signals.fps / 1e9
        skew = float(np.quantile(off_frames, _SKEW_QUANTILE))
        span_s = signals.span_s(*run_around(off_frames >= skew, int(off_frames.argmax())))
        measured[camera] = CameraSkew(skew, 1000 * skew / signals.fps, span_s)
    if not measured:
        raise NotRunError("the episode has no frames")
    return measured


def _judge_skew(context: CheckContext[CameraSkew]) -> Findings:
    skew = context.measured
    if skew.skew_frames > (limit := context.limits["most_frames"]):
        message = (
            f"Camera {context.stream} is out of step: its frames were captured {skew.skew_ms:.0f} ms apart "
            f"from the joint readings that they are stored with, worst {during(skew.span_s)}."
        )
        yield context.flag(message, skew.skew_frames, limit, skew.span_s)


class LoggedEvent(NamedTuple):
    """One entry of the recorder's log."""

    kind: str
    message: str
    start_s: float
    end_s: float


@dataclass(frozen=True)
class LoggedEvents:
    """The entries of the recorder's log that concern one stream."""

    events: list[LoggedEvent]


def _measure_events(signals: Signals) -> dict[str, LoggedEvents]:
    measured: dict[str, LoggedEvents] = {}
    for event in signals.capture.events:
        events = measured.setdefault(event.stream, LoggedEvents([])).events
        events.append(LoggedEvent(event.kind, event.message, event.start_s, event.end_s))
    return measured


def _judge_events(context: CheckContext[LoggedEvents]) -> Findings:
    limit = context.limits["longest_stall_s"]
    events = context.measured.events
    serious = [event for event in events if "stall" not in event.kind or event.end_s - event.start_s > limit]
    for kind, message, start_s, end_s in serious[:_MOST_EVENTS_REPORTED]:
        yield context.flag(message, end_s - start_s, limit if "stall" in kind else 0, Span(start_s, end_s))


CAMERA_SKEW = Check(
    "camera_skew",
    "A camera is out of step with the others: run `goodtake rig check`.",
    CameraSkew,
    _measure_skew,
    _judge_skew,
    {"most_frames": 1.0},
)
RIG_EVENT = Check(
    "rig_event",
    "A hold or a stall broke into the take. Unless you held the arms yourself, mend the rig first.",
    LoggedEvents,
    _measure_events,
    _judge_events,
    {"longest_stall_s": 0.15},
)
