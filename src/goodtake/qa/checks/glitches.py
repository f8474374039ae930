"""Checks for steps that no real arm makes: a value that leaps and returns (a spike), or stays (a jump)."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from goodtake.episodes.episode import STATE
from goodtake.episodes.row_filters import rolling_max, rolling_median, smoothed
from goodtake.qa.checks.check import JOINTS, Check, CheckContext, Findings
from goodtake.qa.checks.signals import Signals, Span
from goodtake.qa.checks.stored_measurements import StoredAs
from goodtake.robots.kinematics import Floats

_RETURN_S = 0.12
"""A spike comes back within this time."""
_JUMP_RETURN_SHARE = 0.5
"""A jump comes back by less than this share of its size."""
_STALE_START_S = 0.2
"""Many recorders begin on a stale row, so a jump this early is ignored."""
_TREND_ROWS, _TREND_ROWS_IF_SLOW = 7, 5
"""The expected step is the median over this many rows: fewer at a slow rate, where they span more motion."""
_SPIKE_TIMES_SPEED, _JUMP_TIMES_SPEED = 2, 4
"""A glitch is this many times the nearby steps, so that fast motion does not count as one."""
_TIMES_NOISE, _NOISE_QUANTILE = 4, 0.85
"""It also exceeds that by this many times the noise, which is this quantile of the unexpected steps."""
_GRIPPER_OVERSHOOT_SHARE, _RATE_OVERSHOOT_SHARE = 0.3, 1.0
"""A spike of a gripper, or of a commanded change or velocity, counts only this far beyond its own range.
Short of that it is `gripper_chatter`, or a flick of the hand that barely moves the arm."""
_GRIPPER_ALLOWANCE = 3
"""A gripper moves abruptly by nature, so its glitch must be this many times larger."""
_LEAST_KEPT_SHARE, _MOST_KEPT = 0.01, 4
"""Glitches are stored for this many dimensions at most, and only above this share of their range."""


@dataclass(frozen=True)
class Glitch:
    """The largest spike or jump of one dimension."""

    dimension: Annotated[int, StoredAs("at")]
    name: str
    size: float
    """In the column's own unit."""
    share_of_range: Annotated[float, StoredAs("share")]
    span_s: Span
    count: int
    """How many spikes of the dimension are at least half as large."""


@dataclass(frozen=True)
class Glitches:
    """The spikes, or the jumps, of the state or the actions."""

    largest_steps: Annotated[Floats, StoredAs("size")]
    """Each dimension's largest unexpected step, whether or not it stands out as a glitch."""
    worst: Annotated[list[Glitch], StoredAs("events")]
    """The glitches, largest first."""
    can_judge_alone: Annotated[bool, StoredAs("alone")]
    """False for actions that may leap by design, which only peers can tell."""


def _measure(signals: Signals, *, spikes: bool) -> dict[str, Glitches]:
    measured = {}
    for stream, track in signals.tracks_in_motion.items():
        holds_positions = signals.holds_positions(stream)
        if not (spikes or holds_positions):
            continue
        steps = np.diff(track.interpolated, axis=0)
        trend = rolling_median(steps, _TREND_ROWS_IF_SLOW if signals.has_slow_rate else _TREND_ROWS)
        residual = steps - trend
        window = 2 * signals.rows(_RETURN_S, 3) + 1
        back = np.where(residual > 0, rolling_max(-residual, window), rolling_max(residual, window)).clip(0)
        if spikes:
            size = np.minimum(abs(residual), back) * ~track.is_binary
            in_range = track.values.clip(track.despiked.min(axis=0), track.despiked.max(axis=0))
            overshoot = rolling_max(abs(track.values - in_range), 3)[1:]
            is_rate = stream != STATE and signals.joints.action_kind.is_rate
            least = np.where(track.is_gripper, _GRIPPER_OVERSHOOT_SHARE, _RATE_OVERSHOOT_SHARE * is_rate)
            size *= overshoot >= least * track.typical_range
        else:
            size = abs(residual) * (back < _JUMP_RETURN_SHARE * abs(residual)) * ~track.is_gripper
            size[: signals.rows(_STALE_START_S, 2)] = 0
        speed = rolling_max(smoothed(abs(trend), 1.0), window)
        noise = np.quantile(abs(residual), _NOISE_QUANTILE, axis=0)
        times_speed = _SPIKE_TIMES_SPEED if spikes else _JUMP_TIMES_SPEED
        clear = size * (size > times_speed * speed + _TIMES_NOISE * noise)
        share = clear.max(axis=0) / track.scale
        if not spikes:
            share /= signals.step_allowance(stream)
        worst = [
            Glitch(
                dimension=at,
                name=track.names[at],
                size=clear[:, at].max(),
                share_of_range=share[at] / (_GRIPPER_ALLOWANCE if track.is_gripper[at] else 1),
                span_s=signals.span_s(row := int(clear[:, at].argmax()), row + 2),
                count=(int(np.count_nonzero(clear[:, at] > clear[:, at].max() / 2)) + 1) // 2,
            )
            for at in np.argsort(-share)[:_MOST_KEPT]
            if share[at] > _LEAST_KEPT_SHARE
        ]
        measured[stream] = Glitches(size.max(axis=0), worst, stream == STATE or (spikes and holds_positions))
    return measured


def _judge(context: CheckContext[Glitches], *, spikes: bool) -> Findings:
    """Flag the worst glitch that is large, and larger than what the peers show on the same dimension."""
    if not context.measured.can_judge_alone and context.peer_stats(lambda peer: peer.largest_steps) is None:
        return
    normal = context.peer_limit(lambda peer: peer.largest_steps, context.limits["times_typical"])
    least_share = context.limits["share_of_range"]
    for glitch in context.measured.worst:
        if glitch.share_of_range > least_share and glitch.size > normal[glitch.dimension]:
            when = f"at {glitch.span_s.start_s:.1f} s"
            what = f"jumps by {glitch.size:.3g} from one row to the next {when}. Rows may be missing there"
            if spikes:
                what = f"spikes by {glitch.size:.3g} and comes straight back {when}"
                what += f", the largest of {glitch.count} spikes" if glitch.count > 1 else ""
            limit = max(normal[glitch.dimension], glitch.size * least_share / glitch.share_of_range)
            yield context.flag(f"{context.describe(glitch.name)} {what}.", glitch.size, limit, glitch.span_s)
            return


SPIKE = Check(
    "spike",
    "A sensor gave an impossible reading: check the arm's cables.",
    Glitches,
    lambda signals: _measure(signals, spikes=True),
    lambda context: _judge(context, spikes=True),
    {"share_of_range": 0.12, "times_typical": 3.0},
    depends_on=(JOINTS,),
    explained_by=("spike", "angle_wrap", "stray_row"),
    version="2",
)
JUMP = Check(
    "jump",
    "Some joint readings were lost: check the cables, and close other programs.",
    Glitches,
    lambda signals: _measure(signals, spikes=False),
    lambda context: _judge(context, spikes=False),
    {"share_of_range": 0.2, "times_typical": 3.0},
    depends_on=(JOINTS,),
    explained_by=("frozen_state", "timestamp_gap", "not_a_number", "spike", "angle_wrap", "stray_row"),
    version="2",
)
