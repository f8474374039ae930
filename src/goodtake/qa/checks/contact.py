"""Checks of how hard the robot touched things: a sudden knock, and a force far beyond the peers'."""

from dataclasses import dataclass

import numpy as np

from goodtake.episodes.row_filters import rolling_max, run_around
from goodtake.qa.checks.check import JOINTS, TOO_FEW_PEERS, Check, CheckContext, Findings, during
from goodtake.qa.checks.effort_traces import EffortTrace
from goodtake.qa.checks.signals import NotRunError, Signals, Span
from goodtake.robots.kinematics import Floats

_KNOCK_S = 0.05
"""A force that builds up within this time is a knock. A person who presses takes several times as long."""
_HELD_S = 0.3
"""A force that lasts this long is a push."""
_SPAN_SHARE_OF_PEAK = 0.5
_FAULTY_READINGS = ("not_a_number", "spike", "jump", "frozen_state")
"""The checks whose faults feign a force, since it is estimated from the joints' motion too."""


@dataclass(frozen=True)
class PeakEffort:
    """The largest knock or push in one record of efforts."""

    size: float
    lane: str
    """The arm, joint or channel that felt most of it."""
    span_s: Span
    is_in_newtons: bool
    is_estimated: bool
    """True for a force at the fingertips that was estimated from the motors' torques."""


def _peak(trace: EffortTrace, by_lane: Floats, sizes: Floats, reach_s: float = 0.0) -> PeakEffort:
    at = int(sizes.argmax())
    start, stop = run_around(sizes >= _SPAN_SHARE_OF_PEAK * sizes[at], at)
    ends_s = trace.time_s[start] - reach_s, trace.time_s[stop - 1] + reach_s
    span_s = Span(*(round(max(float(each), 0.0), 3) for each in ends_s))
    lane = trace.lanes[int((by_lane[at] if trace.is_by_arm else abs(by_lane[at])).argmax())]
    return PeakEffort(float(sizes[at]), lane, span_s, trace.is_in_newtons, trace.is_by_arm)


def _measure_knock(signals: Signals) -> dict[str, PeakEffort]:
    measured = {}
    for stream, trace in signals.efforts.items():
        before = (np.arange(len(trace.values)) - trace.samples(_KNOCK_S)).clip(0)
        rise = trace.values - trace.values[before]
        if trace.acceleration is not None:
            # A quick move needs a leap of torque too, but then the joint gives way to it.
            rise = np.where(rise * (trace.acceleration - trace.acceleration[before]) > 0, 0, rise)
        measured[stream] = _peak(trace, rise, trace.size(rise))
    return measured


def _measure_push(signals: Signals) -> dict[str, PeakEffort]:
    measured = {}
    for stream, trace in signals.efforts.items():
        held = -rolling_max(-trace.size(trace.values), trace.samples(_HELD_S) | 1)
        measured[stream] = _peak(trace, trace.values, held, _HELD_S / 2)
    return measured


def _limit_and_usual(context: CheckContext[PeakEffort], needs_peers: bool) -> tuple[float, float | None]:
    """Return the limit, and the peers' median if there are enough of them."""
    least = context.limits["least_n"] if context.measured.is_in_newtons else 0.0
    stats = context.peer_stats(lambda peer: peer.size)
    if stats is None:
        if needs_peers:
            raise NotRunError(TOO_FEW_PEERS)
        return least, None
    times = context.limits["times_typical"]
    # Chance makes no force of `least_n`, so only an effort in an unknown unit needs that allowance.
    limit = times * stats.median if least else stats.widened_for_chance(stats.upper_limit(times))
    if not max(least, limit):
        raise NotRunError("the efforts of most other episodes never change")
    return max(least, float(limit)), float(stats.median)


def _amount(size: float, peak: PeakEffort) -> str:
    return f"{size:.0f} N" if peak.is_in_newtons else f"{size:.3g}"


def _judge_knock(context: CheckContext[PeakEffort]) -> Findings:
    knock = context.measured
    limit, usual = _limit_and_usual(context, needs_peers=not knock.is_in_newtons)
    if knock.size > limit:
        when, amount = f"at {knock.span_s.start_s:.1f} s", _amount(knock.size, knock)
        if knock.is_estimated:
            message = f"T{knock.lane[1:]} hit something {when}: the force on it leapt by about {amount}."
        else:
            message = (
                f"The robot seems to have hit something {when}: a leap of {amount}, mostly in {knock.lane}."
            )
        if usual is not None:
            message += f" The hardest knock in other episodes is about {_amount(usual, knock)}."
        yield context.flag(message, knock.size, limit, knock.span_s)


def _judge_push(context: CheckContext[PeakEffort]) -> Findings:
    push = context.measured
    limit, usual = _limit_and_usual(context, needs_peers=True)
    if push.size > limit and usual is not None:
        when, amount = during(push.span_s), _amount(push.size, push)
        if push.is_estimated:
            message = f"T{push.lane[1:]} pushed or pulled with about {amount} {when}."
        else:
            message = f"The robot pushed or pulled hard {when}: {amount}, mostly in {push.lane}."
        message += f" Other episodes reach about {_amount(usual, push)}."
        yield context.flag(message, push.size, limit, push.span_s)


COLLISION = Check(
    "collision",
    "Slow down near the table, the objects and the other arm. Check that nothing was bent or moved.",
    PeakEffort,
    _measure_knock,
    _judge_knock,
    {"least_n": 30.0, "times_typical": 2.0},
    depends_on=(JOINTS,),
    explained_by=("collision", *_FAULTY_READINGS),
    can_be_shared=True,
    spares_settled=True,
)
EXCESS_FORCE = Check(
    "excess_force",
    "Ease off once the hand touches: if something does not fit, back away and line it up again.",
    PeakEffort,
    _measure_push,
    _judge_push,
    {"least_n": 30.0, "times_typical": 2.5},
    depends_on=(JOINTS,),
    explained_by=("excess_force", *_FAULTY_READINGS),
    can_be_shared=True,
    spares_settled=True,
)
