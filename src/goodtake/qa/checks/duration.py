"""Checks for episodes that are too short or too long, and for idle time in the middle or at the ends."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from goodtake.episodes.row_filters import longest_run, runs
from goodtake.qa.checks.check import (
    JOINTS,
    TOO_FEW_PEERS,
    WHOLE_EPISODE,
    Check,
    CheckContext,
    Findings,
    during,
)
from goodtake.qa.checks.peers import FEWEST_PEERS, OUTLIER_SIGMAS
from goodtake.qa.checks.signals import NotRunError, Signals, Span
from goodtake.qa.checks.stored_measurements import StoredAs
from goodtake.qa.findings import Verdict
from goodtake.robots.kinematics import Floats

_QUIET_RANGES_PER_S, _QUIET_TIMES_RESTING = 0.005, 2
"""Motion has not begun under this speed, or under this multiple of the speed that noise shows at rest."""
_LONGEST_RAMP_S = 0.5
"""Motion starts and ends gently, so it is followed for up to this long to where it leaves the noise."""
_LONGEST_TWITCH_S, _TWITCH_SHARE_OF_PATH, _TWITCH_GRIPPER_SHARE = 1.0, 0.05, 0.4
"""A movement at either end, beyond a standstill, is the operator taking hold or letting go if it is shorter
than this, is under this share of the arm's whole path, and moves no gripper by this share of its range."""
_SHORTEST_PARKING_S = 2.0
"""The standstill must last this long."""
_USELESS_SHARE_OF_TASK, _USELESS_SHARE_OF_LIMIT = 0.5, 0.1
"""An episode under `shortest_s` is rejected below this share of the task's shortest length or, without one,
this share of `shortest_s`."""
_WIDER_GROUP_ALLOWANCE = 1.25
"""Limits on length that are taken from other cells or tasks are widened by this factor."""
_SHORT_SIGMAS = 2.5
"""Where lengths vary widely, the lower limit falls to this many standard deviations, on a log scale."""
_LEAST_SHORT_SHARE, _LEAST_SHORT_SHARE_IN_WIDER_GROUP = 0.42, 0.1
"""However widely lengths vary, the lower limit stays at this share of the median."""
_SHORT_SHARE_IF_ENDING_ELSEWHERE = 0.75
"""An episode that also ends in an unusual pose is probably cut off, and is flagged under this share."""
_END_POSE_TOLERANCE_SHARE = 0.2
"""An end pose is unusual if a joint is an outlier by more than this share of the typical range."""
_SHORT_WORKING_SHARE = 0.8
"""An episode with this share of the usual moving time is whole, and short only for lack of waiting."""
_NO_MOTION_SHARE = 0.08
"""An arm that travels less than this share of what its peers do has not attempted the task."""
_IDLE_TIMES_PEERS, _IDLE_SIGMAS = 2, 4
"""A pause within this multiple, or these standard deviations, of the peers' longest pause is normal."""


def _is_twitch(signals: Signals, start: int, stop: int) -> bool:
    motion = signals.motion
    path = motion.normalised_speed[:, ~motion.is_gripper].sum(axis=1)
    gripping = (np.ptp(motion.despiked[start:stop], axis=0) / motion.typical_range)[motion.is_gripper]
    return bool(
        np.count_nonzero(~signals.is_still[start:stop]) < signals.rows(_LONGEST_TWITCH_S)
        and path[start:stop].sum() < _TWITCH_SHARE_OF_PATH * path.sum()
        and gripping.max(initial=0) < _TWITCH_GRIPPER_SHARE
    )


def _working_rows(signals: Signals) -> tuple[int, int]:
    """Return the rows from the first motion to the last, or all the rows if nothing moves."""
    is_working = ~signals.is_still
    for start, stop in runs(signals.is_still, signals.rows(_SHORTEST_PARKING_S)):
        for end in ((0, start + 1), (stop - 1, signals.episode.rows)):
            if _is_twitch(signals, *end):
                is_working[slice(*end)] = False
    moving = np.flatnonzero(is_working)
    if not len(moving):
        return 0, signals.episode.rows
    first, last = int(moving[0]), int(moving[-1])
    speed, resting = signals.motion.normalised_speed.max(axis=1), signals.is_still[1:]
    resting_speed = np.median(speed[resting]) if resting.any() else 0
    quiet = speed <= max(_QUIET_RANGES_PER_S, _QUIET_TIMES_RESTING * resting_speed)
    ramp = signals.rows(_LONGEST_RAMP_S)
    start = next((row for row in range(first, max(first - ramp, 0), -1) if quiet[row - 1]), first)
    stop = next((row for row in range(last, min(last + ramp, len(speed))) if quiet[row]), last)
    return start, stop + 1


@dataclass(frozen=True)
class EpisodeLength:
    """How long an episode lasts, and in which pose it ends."""

    whole_s: float
    working_s: float
    """The length without the idle start and end."""
    span_s: Span
    task_range_s: Annotated[tuple[float, float] | None, StoredAs("range_s")]
    last_pose: Floats | None = None
    typical_range: Annotated[Floats | None, StoredAs("reach")] = None


def _measure_length(signals: Signals) -> dict[str, EpisodeLength]:
    whole_s = signals.episode.duration_s
    length = EpisodeLength(whole_s, whole_s, signals.whole_span_s, signals.task.length_s)
    try:
        start, stop = _working_rows(signals)
    except NotRunError:
        return {WHOLE_EPISODE: length}
    motion, working_s = signals.motion, (stop - start) / signals.fps
    length = replace(
        length, working_s=working_s, last_pose=motion.despiked[-1], typical_range=motion.typical_range
    )
    return {WHOLE_EPISODE: length}


def _ends_in_unusual_pose(context: CheckContext[EpisodeLength]) -> bool:
    last_pose, typical_range = context.measured.last_pose, context.measured.typical_range
    if last_pose is None or typical_range is None:
        return False
    peers = context.peer_stats(lambda peer: peer.last_pose, FEWEST_PEERS)
    if peers is None or peers.from_wider_group:
        return False
    allowed = OUTLIER_SIGMAS * peers.sigma + _END_POSE_TOLERANCE_SHARE * typical_range
    return bool(np.any(abs(last_pose - peers.median) > allowed))


def _judge_length(context: CheckContext[EpisodeLength]) -> Findings:
    length, limits = context.measured, context.limits
    if length.whole_s < limits["shortest_s"]:
        useless_s = _USELESS_SHARE_OF_TASK * length.task_range_s[0] if length.task_range_s else 0
        useless_s = useless_s or _USELESS_SHARE_OF_LIMIT * limits["shortest_s"]
        verdict = Verdict.REJECT if length.whole_s < useless_s else Verdict.FLAG
        message = f"The episode is too short to show anything: {length.whole_s:.2f} s."
        yield context.finding(verdict, message, length.whole_s, limits["shortest_s"], length.span_s)
        return
    if length.task_range_s:
        shortest_s, longest_s = length.task_range_s
        usual = f"the task takes {shortest_s:g} to {longest_s:g} s"
        is_short = length.whole_s < shortest_s
    else:
        working = context.peer_stats(lambda peer: peer.working_s, FEWEST_PEERS)
        whole = context.peer_stats(lambda peer: peer.whole_s, FEWEST_PEERS)
        if working is None or whole is None:
            raise NotRunError(f"there is no length range for the task, and {TOO_FEW_PEERS}")
        usual = f"others last about {whole.median:.1f} s"
        allowance = _WIDER_GROUP_ALLOWANCE if working.from_wider_group else 1.0
        least_share = _LEAST_SHORT_SHARE_IN_WIDER_GROUP if whole.from_wider_group else _LEAST_SHORT_SHARE
        varied_share = np.exp(-_SHORT_SIGMAS * whole.sigma / whole.median)
        share = min(limits["share_of_typical"], max(varied_share, least_share)) / allowance
        shortest_s = whole.median * (
            _SHORT_SHARE_IF_ENDING_ELSEWHERE if _ends_in_unusual_pose(context) else share
        )
        longest_s = allowance * float(working.upper_limit(limits["times_typical"]))
        is_short = length.whole_s < shortest_s and length.working_s < _SHORT_WORKING_SHARE * working.median
    lasts = f"it lasts {length.whole_s:.1f} s, and {usual}."
    if is_short:
        message = f"The episode is too short and may be cut off: {lasts}"
        yield context.flag(message, length.whole_s, shortest_s, length.span_s)
    elif length.working_s > longest_s:
        yield context.flag(f"The episode is too long: {lasts}", length.working_s, longest_s, length.span_s)


@dataclass(frozen=True)
class LongestPause:
    """The longest standstill between an episode's first and last motion, and whether it moves at all."""

    idle_s: float
    span_s: Span
    arm_travel: Annotated[float, StoredAs("travel")]
    """The furthest that any arm joint travels, in its own unit."""
    is_only_noise: Annotated[bool, StoredAs("only_noise")]
    whole_s: float


def _measure_idle(signals: Signals) -> dict[str, LongestPause]:
    start, stop = _working_rows(signals)
    first, last = longest_run(signals.is_still[start:stop])
    pause = LongestPause(
        idle_s=(last - first) / signals.fps,
        span_s=signals.span_s(start + first, start + last),
        arm_travel=signals.motion.travel[~signals.motion.is_gripper].max(),
        is_only_noise=signals.nothing_moves or not signals.motion.is_moving,
        whole_s=signals.episode.duration_s,
    )
    return {signals.motion_stream: pause}


def _judge_idle(context: CheckContext[LongestPause]) -> Findings:
    pause, longest_s = context.measured, context.limits["longest_s"]
    travel = context.peer_stats(lambda peer: peer.arm_travel)
    normal_s = float(context.peer_limit(lambda peer: peer.idle_s, _IDLE_TIMES_PEERS, _IDLE_SIGMAS))
    if pause.is_only_noise or (travel and pause.arm_travel < _NO_MOTION_SHARE * travel.median):
        verdict = Verdict.FLAG if pause.arm_travel else Verdict.REJECT
        message = "The robot is idle from start to end: nothing moves."
        yield context.finding(verdict, message, pause.whole_s, longest_s, Span(0.0, pause.whole_s))
    elif pause.idle_s > (limit := max(longest_s, normal_s)):
        message = (
            f"The robot is idle for {pause.idle_s:.1f} s in the middle of the task, {during(pause.span_s)}."
        )
        yield context.flag(message, pause.idle_s, limit, pause.span_s)


@dataclass(frozen=True)
class IdleEnds:
    """The time before an episode's first motion and after its last."""

    spans_s: list[Span]


def _measure_idle_ends(signals: Signals) -> dict[str, IdleEnds]:
    idle = np.ones(signals.episode.rows, bool)
    idle[slice(*_working_rows(signals))] = False
    return {signals.motion_stream: IdleEnds([signals.span_s(*run) for run in runs(idle)])}


def _judge_idle_ends(context: CheckContext[IdleEnds]) -> Findings:
    for span_s in context.measured.spans_s:
        if span_s.length_s >= (limit := context.limits["longest_s"]):
            end = "last" if span_s.start_s else "first"
            message = f"The {end} {span_s.length_s:.1f} s are idle, and could be trimmed."
            yield context.finding(Verdict.PASS, message, span_s.length_s, limit, span_s)


EPISODE_LENGTH = Check(
    "episode_length",
    "Do the whole task at a steady pace, and stop the take when it is done.",
    EpisodeLength,
    _measure_length,
    _judge_length,
    {"shortest_s": 1.0, "share_of_typical": 0.6, "times_typical": 2.2},
    depends_on=(JOINTS,),
    version="3",
)
IDLE = Check(
    "idle",
    "Keep moving: if you need to think, discard the take and start again.",
    LongestPause,
    _measure_idle,
    _judge_idle,
    {"longest_s": 3.5},
    depends_on=(JOINTS,),
    explained_by=("frozen_state", "not_a_number", "value_range"),
    version="2",
)
IDLE_ENDS = Check(
    "idle_ends",
    "Start moving as the take starts, and stop it as soon as you are done.",
    IdleEnds,
    _measure_idle_ends,
    _judge_idle_ends,
    {"longest_s": 1.0},
    depends_on=(JOINTS,),
    explained_by=("frozen_state", "not_a_number"),
    version="2",
)
