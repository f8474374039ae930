"""Checks for back-and-forth motion that does no work: tremor in the arm, and chatter in the gripper."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from goodtake.episodes.episode import STATE
from goodtake.episodes.row_filters import direction_changes, rolling_percentile, smoothed
from goodtake.qa.checks.check import JOINTS, Check, CheckContext, Findings, during
from goodtake.qa.checks.signals import NotRunError, Signals, Span
from goodtake.qa.checks.stored_measurements import StoredAs
from goodtake.robots.kinematics import Floats

_HIGH_PASS_SIGMA_S, _LEAST_SIGMA_ROWS, _HIGH_PASS_ORDER = 0.06, 0.7, 3
"""The high-pass filter keeps what is above about 5 Hz, where no deliberate motion is."""
_TREMOR_WINDOW_S, _FEWEST_WINDOW_ROWS, _TREMOR_PERCENTILE = 2.0, 15, 30
"""Tremor is this low percentile over a window, which a few sharp turns cannot keep up."""
_PERCENTILE_TO_SIGMA = 2.6
"""Scales that percentile to the standard deviation of Gaussian noise."""
_TREMOR_SPAN_SHARE = 1 / 3
"""A finding covers the time during which the tremor is above this share of its peak."""
_TREMOR_SIGMAS = 6
"""Tremor within this many robust standard deviations of the peers' is normal."""
_WORKING_JOINT_QUANTILE = 0.75
"""A joint that usually rests is allowed this quantile of the limits of the joints that share its unit."""
_SLOW_FPS, _SLOW_FPS_ALLOWANCE = 15, 3
"""Under this rate deliberate motion passes the filter too, so the fixed limit is this many times wider."""
_ACTIONS_ALLOWANCE = 2
"""Commands are not smoothed by the arm's inertia, so their fixed limit is this many times wider."""
_RATE_ALLOWANCE = 10
"""Jitter in a commanded change or velocity mostly cancels out, so this many times as much is harmless."""
_QUANTISATION_SHARE = 0.7
"""Tremor under this share of the sensor's smallest step is only its resolution."""
_CHATTER_WINDOW_S = 2.0
"""A gripper's strokes are counted within this time."""
_STROKE_SHARE = 0.4
"""A stroke covers at least this share of the gripper's range."""
_CHATTER_TIMES_PEERS, _CHATTER_SIGMAS = 1.5, 3
"""A count of strokes within this multiple, or these standard deviations, of the peers' is normal."""


@dataclass(frozen=True)
class Tremor:
    """Each dimension's strongest sustained motion above about 5 Hz, in its own unit."""

    amplitude: Annotated[Floats, StoredAs("level")]
    resolution: Annotated[Floats, StoredAs("quantum")]
    """The smallest step that each dimension takes."""
    typical_range: Annotated[Floats, StoredAs("reach")]
    unit_groups: Annotated[list[int], StoredAs("unit")]
    spans_s: list[Span]
    names: list[str]
    can_judge_alone: Annotated[bool, StoredAs("alone")]
    """False for actions that are not positions, whose normal roughness only peers can tell."""
    has_slow_rate: Annotated[bool, StoredAs("slow")]


def _measure_tremor(signals: Signals) -> dict[str, Tremor]:
    measured = {}
    for stream, track in signals.tracks_in_motion.items():
        fast = track.interpolated
        for _ in range(_HIGH_PASS_ORDER):
            fast = fast - smoothed(fast, max(_HIGH_PASS_SIGMA_S * signals.fps, _LEAST_SIGMA_ROWS))
        window = signals.rows(_TREMOR_WINDOW_S, _FEWEST_WINDOW_ROWS)
        level = rolling_percentile(abs(fast), window, _TREMOR_PERCENTILE)
        amplitude = _PERCENTILE_TO_SIGMA * level * ~track.is_gripper
        measured[stream] = Tremor(
            amplitude=amplitude.max(axis=0),
            resolution=np.where(track.steps == 0, track.travel, abs(track.steps)).min(axis=0),
            typical_range=track.typical_range,
            unit_groups=track.unit_group.tolist(),
            spans_s=[signals.span_of_peak_s(column, _TREMOR_SPAN_SHARE) for column in amplitude.T],
            names=track.names,
            can_judge_alone=signals.holds_positions(stream),
            has_slow_rate=signals.fps < _SLOW_FPS,
        )
    return measured


def _judge_tremor(context: CheckContext[Tremor]) -> Findings:
    tremor, groups = context.measured, np.array(context.measured.unit_groups)
    if peers := context.peer_stats(lambda peer: peer.amplitude):
        normal = peers.upper_limit(context.limits["times_typical"], _TREMOR_SIGMAS)
        working = np.zeros(len(groups))
        for group in set(tremor.unit_groups):
            working[groups == group] = np.quantile(normal[groups == group], _WORKING_JOINT_QUANTILE)
        harmless = context.limits["share_of_range"] * tremor.typical_range
        harmless *= 1 if tremor.can_judge_alone else _RATE_ALLOWANCE
        limit = peers.widened_for_chance(np.max([normal, working, harmless], axis=0))
    elif tremor.can_judge_alone:
        allowance = _SLOW_FPS_ALLOWANCE if tremor.has_slow_rate else 1
        allowance *= 1 if context.stream == STATE else _ACTIONS_ALLOWANCE
        limit = allowance * context.limits["share_of_range_alone"] * tremor.typical_range
    else:
        return
    limit = np.maximum(limit, _QUANTISATION_SHARE * tremor.resolution)
    excess = tremor.amplitude / limit
    if excess[at := int(excess.argmax())] > 1:
        shakes = f"and {others} more shake" if (others := np.count_nonzero(excess > 1) - 1) else "shakes"
        message = (
            f"{context.describe(tremor.names[at])} {shakes} {during(tremor.spans_s[at])}: a tremor or jitter "
            f"of {tremor.amplitude[at]:.2g} in the joint's own units, which is "
            f"{tremor.amplitude[at] / tremor.typical_range[at]:.1%} of the arm's usual travel."
        )
        yield context.flag(message, tremor.amplitude[at], limit[at], tremor.spans_s[at])


@dataclass(frozen=True)
class GripperChatter:
    """The most strokes (openings and closings) that any gripper makes within two seconds."""

    strokes: int = 0
    name: str = ""
    span_s: Span | None = None


def _measure_chatter(signals: Signals) -> dict[str, GripperChatter]:
    measured: dict[str, GripperChatter] = {}
    for stream, track in signals.tracks_in_motion.items():
        for at in np.flatnonzero(track.is_gripper):
            values = track.values[:, at]
            rows = direction_changes(values, _STROKE_SHARE * max(np.ptp(values), track.typical_range[at]))
            counts = np.searchsorted(rows, rows + signals.rows(_CHATTER_WINDOW_S)) - np.arange(len(rows))
            if counts.max(initial=0) > measured.setdefault(stream, GripperChatter()).strokes:
                first, most = counts.argmax(), counts.max()
                span_s = signals.span_s(rows[first], rows[first + most - 1] + 1)
                measured[stream] = GripperChatter(most, track.names[at], span_s)
    if not measured:
        raise NotRunError("no dimension looks like a gripper")
    return measured


def _judge_chatter(context: CheckContext[GripperChatter]) -> Findings:
    chatter = context.measured
    normal = float(context.peer_limit(lambda peer: peer.strokes, _CHATTER_TIMES_PEERS, _CHATTER_SIGMAS))
    if chatter.span_s and chatter.strokes > (limit := max(context.limits["most_strokes"], normal)):
        message = f"The gripper chatters: {chatter.name} opens or closes {chatter.strokes} times"
        yield context.flag(f"{message} {during(chatter.span_s)}.", chatter.strokes, limit, chatter.span_s)


TREMOR = Check(
    "tremor",
    "Hold the leaders lightly and rest your elbows; if they buzz by themselves, tell a lead.",
    Tremor,
    _measure_tremor,
    _judge_tremor,
    {"times_typical": 3.0, "share_of_range": 0.005, "share_of_range_alone": 0.006},
    depends_on=(JOINTS,),
    explained_by=("value_range",),
    can_be_shared=True,
    version="2",
)
GRIPPER_CHATTER = Check(
    "gripper_chatter",
    "Line up with the object first, then close the gripper once.",
    GripperChatter,
    _measure_chatter,
    _judge_chatter,
    {"most_strokes": 5.0},
    depends_on=(JOINTS,),
    explained_by=("gripper_chatter",),
    can_be_shared=True,
)
