"""Checks for a first or last row or frame that belongs to another moment, such as the episode before.

A recorder that does not empty its buffers begins each episode with what it read last.
"""

from dataclasses import dataclass, replace

import numpy as np

from goodtake.qa.checks.camera_views import BAD_EXPOSURE_CHECKS
from goodtake.qa.checks.check import JOINTS, Check, CheckContext, Findings
from goodtake.qa.checks.signals import Signals, Span
from goodtake.robots.kinematics import Floats

_LONGEST_STRAY_S, _FEWEST_STRAY_ROWS = 0.2, 2
"""A leap within this time, or this many rows, of an end separates stray rows from the episode."""
_ROWS_BESIDE = 6
"""A leap is compared with this many steps on its inner side."""
_TIMES_BESIDE = 4
"""A leap counts only if it is this many times the largest of the steps beside it."""
_LEAPING_JOINTS = 3
"""A row's leap is the sum of this many joints' steps, since a stale row differs in all that have moved."""
_CHANGED_BLOCKS = 4
"""A picture's leap is the mean change of this many of its 48 blocks: the smallest object that matters."""


@dataclass(frozen=True)
class StrayEnd:
    """The largest leap near the start or the end of one stream."""

    leap: float = 0.0
    """A share of the typical range for joints, and grey levels for a camera."""
    rows: int = 0
    """How many rows lie beyond the leap."""
    is_at_start: bool = True
    span_s: Span | None = None
    name: str = ""
    """The joint that leaps."""
    size: float = 0.0
    """Its leap in its own unit."""


def _largest_leap(signals: Signals, steps: Floats, columns: int) -> tuple[StrayEnd, Floats]:
    """Return the largest leap near either end of step sizes [steps, n], and that step.

    A step's size is the sum of its largest few `columns`.
    """
    sizes = np.sort(steps, axis=1)[:, -columns:].sum(axis=1)
    most = min(signals.rows(_LONGEST_STRAY_S, _FEWEST_STRAY_ROWS), len(steps) - _ROWS_BESIDE)
    largest = StrayEnd(), steps[0]
    for is_at_start, inwards in ((True, sizes), (False, sizes[::-1])):
        for at, leap in enumerate(inwards[: max(most, 0)]):
            is_alone = leap > _TIMES_BESIDE * inwards[at + 1 : at + 1 + _ROWS_BESIDE].max()
            # A leap out and back again is a spike.
            if is_alone and leap > largest[0].leap and inwards[:at].max(initial=0) < leap / 2:
                rows = (0, at + 1) if is_at_start else (len(steps) - at, len(steps) + 1)
                end = StrayEnd(leap, at + 1, is_at_start, signals.span_s(*rows))
                largest = end, steps[at if is_at_start else -1 - at]
    return largest


def _measure_rows(signals: Signals) -> dict[str, StrayEnd]:
    measured = {}
    for stream, track in signals.tracks_in_motion.items():
        if signals.holds_positions(stream):
            shares = abs(track.steps) / track.typical_range * ~track.is_gripper
            end, step = _largest_leap(signals, shares, _LEAPING_JOINTS)
            at = int(step.argmax())
            measured[stream] = replace(
                end,
                leap=end.leap / signals.step_allowance(stream),
                name=track.names[at],
                size=step[at] * track.typical_range[at],
            )
    return measured


def _which(end: StrayEnd, what: str) -> str:
    """Return the start of a sentence, such as `The first 2 rows seem stale`."""
    subject = f"{what} seems" if end.rows == 1 else f"{end.rows} {what}s seem"
    if end.is_at_start:
        return f"The first {subject} stale, or left over from the episode before"
    return f"The last {subject} to belong to another moment, such as the next episode"


def _judge_rows(context: CheckContext[StrayEnd]) -> Findings:
    end, limit = context.measured, context.limits["share_of_range"]
    if end.leap > limit:
        message = f"{_which(end, 'row')}: in {context.stream}, {end.name} leaps by {end.size:.3g} in one row."
        yield context.flag(message, end.leap, limit, end.span_s)


def _measure_frames(signals: Signals) -> dict[str, StrayEnd]:
    measured = {}
    for camera, video in signals.readable_videos.items():
        measured[camera], _ = _largest_leap(signals, video.block_steps / _CHANGED_BLOCKS, _CHANGED_BLOCKS)
    return measured


def _judge_frames(context: CheckContext[StrayEnd]) -> Findings:
    end, limit = context.measured, context.limits["grey_levels"]
    if end.leap > limit:
        message = f"{_which(end, 'frame')}: the picture of camera {context.stream} leaps in one frame."
        yield context.flag(message, end.leap, limit, end.span_s)


STRAY_ROW = Check(
    "stray_row",
    "The take began or ended on an old joint reading: tell a lead.",
    StrayEnd,
    _measure_rows,
    _judge_rows,
    {"share_of_range": 0.1},
    depends_on=(JOINTS,),
    explained_by=("stray_row", "not_a_number", "timestamp_gap", "angle_wrap", "frozen_state", "value_range"),
    can_be_shared=True,
)
STRAY_FRAME = Check(
    "stray_frame",
    "The take began or ended on an old picture: tell a lead.",
    StrayEnd,
    _measure_frames,
    _judge_frames,
    {"grey_levels": 8.0},
    explained_by=(*BAD_EXPOSURE_CHECKS, "frozen_video", "timestamp_gap", "rig_event"),
    can_be_shared=True,
)
