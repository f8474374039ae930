"""Measures what happened in an episode: each grasp and release, and each missed grasp, drop and long pause.

The result is kept with gate 1's measurements, so that labels can be proposed without opening the episode.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from goodtake.episodes.labels import LabelledSpan
from goodtake.episodes.row_filters import runs
from goodtake.qa.checks.check import JOINTS, WHOLE_EPISODE, Check
from goodtake.qa.checks.signals import NotRunError, Signals
from goodtake.qa.proposals.hands import Closure, Hand, read_hands
from goodtake.robots.kinematics import Floats

MISSED_GRASP, DROP, LONG_PAUSE = "missed grasp", "drop", "long pause"
_LONG_PAUSE_S = 3.0
"""Operators stop for a second or two to aim or to let fingers settle, which is no mistake."""
_LIFTED_SHARE, _LONGEST_LIFT_S = 0.12, 0.55
"""A grasp is done once its arm has moved by this share of a busy joint's range, or after this time."""
_CLEAR_SHARE, _LONGEST_CLEARING_S = 0.4, 1.4
"""The same for a release, after which the hand has to get clear of the object."""
_SAME_PLACE_SHARE = 0.25
"""Two grasps less than this share of a busy joint's range apart are tries at one thing."""
_LONGEST_FAILED_HOLD_S = 2.5
"""An operator notices within this time of closing the fingers that a grasp has failed."""
_LONGEST_RETRY_S = 8.0
"""A later grasp at the same place may be of the next thing on a pile."""
_MOVING_SHARES_PER_S, _TRAVELLING_SHARES_PER_S, _OPENING_S = 0.25, 1.0, 0.4
"""An arm may be putting something down if it is slower than the first as its hand opens, over this time. It
surely is not if it is faster than the second."""
_SLIPPED_S = 0.4
"""An object has slipped out if the gripper closes fully at least this long before its command to open."""
_DROP_S = 0.7
"""How long a drop is marked for. What follows is the recovery, which is worth learning."""
_SHUT_SHARE = 0.1
"""Empty fingers have tried to grasp only if they closed to within this share of their narrowest."""
_PARKING_S = 2.0
"""A hand that has released something, and closes for good this near the end, is only being parked."""


@dataclass(frozen=True)
class HandEvent:
    """One grasp or release that was meant, and was no mistake or its repair."""

    is_grasp: bool
    hand: int
    side: str
    start_s: float
    """When the fingers begin to move."""
    done_s: float
    """When the object has been lifted, or the hand is clear of it."""


@dataclass(frozen=True)
class GraspPoint:
    """Where a hand was at its first grasp."""

    hand: str
    """Such as `left hand`, or `hand 2` if its side is not known."""
    names: list[str]
    joints: Floats
    """The positions of its arm's joints, in the source's units."""
    travel: float
    """How far the busiest of those joints travels in the episode."""
    tool_m: Floats | None
    """The position of its tool, if the robot's kinematics are known."""


@dataclass(frozen=True)
class MotionEvents:
    """One episode's grasps, releases and mistakes, from which its labels are proposed."""

    duration_s: float
    has_subtasks: bool
    events: list[HandEvent]
    mistakes: list[LabelledSpan]
    grasp_points: list[GraspPoint]


def motion_events(signals: Signals) -> MotionEvents:
    """Return an episode's grasps, releases and mistakes. Raises NotRunError if it has no usable joints."""
    episode, events, points = signals.episode, list[HandEvent](), []
    mistakes = [
        LabelledSpan(*signals.span_s(start, stop), LONG_PAUSE)
        for start, stop in runs(signals.is_still, signals.rows(_LONG_PAUSE_S))
        if start > 0 and stop < episode.rows  # Idle ends are for a trim.
    ]
    for hand in read_hands(signals.joints, signals.fps):
        own = list(_read_closures(hand))
        events += [each for each in own if isinstance(each, HandEvent)]
        mistakes += [each for each in own if isinstance(each, LabelledSpan)]
        if first := next((each for each in own if isinstance(each, HandEvent)), None):
            points.append(
                _grasp_point(signals, hand, min(round(first.start_s * signals.fps), episode.rows - 1))
            )
    events.sort(key=lambda each: each.start_s)
    mistakes.sort(key=lambda each: each.start_s)
    return MotionEvents(episode.duration_s, bool(episode.subtasks), events, mistakes, points)


def _read_closures(hand: Hand) -> Iterator[HandEvent | LabelledSpan]:
    """Yield a hand's grasps, releases and mistakes. The grasp that repairs a drop is no new event."""
    closures, is_repair = _attempts(hand), False

    def event(is_grasp: bool, start: int, end: int) -> HandEvent:
        share, longest_s = (
            (_LIFTED_SHARE, _LONGEST_LIFT_S) if is_grasp else (_CLEAR_SHARE, _LONGEST_CLEARING_S)
        )
        away = hand.distance(end, slice(end, end + round(longest_s * hand.rate_hz) + 1)) > share
        done = end + (int(away.argmax()) if away.any() else len(away) - 1)
        return HandEvent(is_grasp, hand.number, hand.side, _seconds(hand, start), _seconds(hand, done))

    for closure, following in zip(closures, [*closures[1:], None], strict=False):
        if _is_miss(hand, closure, following):
            end = closure.opening or min(closure.closed + round(_DROP_S * hand.rate_hz), len(hand.arm))
            yield LabelledSpan(_seconds(hand, closure.closing), _seconds(hand, end), MISSED_GRASP)
            continue
        if not is_repair:
            yield event(True, closure.closing, closure.closed)
        if (lost := _dropped_at(hand, closure, following)) is not None:
            end = min(lost + round(_DROP_S * hand.rate_hz), len(hand.arm))
            yield LabelledSpan(_seconds(hand, lost), _seconds(hand, end), DROP)
        elif closure.opening is not None and closure.opened is not None:
            yield event(False, closure.opening, closure.opened)
        is_repair = lost is not None


def _attempts(hand: Hand) -> list[Closure]:
    """Return the closures that tried to grasp, without those that only narrowed or parked the fingers."""
    closures = hand.closures
    if any(each.held for each in closures):
        shut = hand.opening.min() + _SHUT_SHARE
        closures = [
            each
            for each in closures
            if each.held or hand.opening[each.closed : each.opening].min(initial=np.inf) < shut
        ]
    if len(closures) > 1 and (last := closures[-1]).opening is None and not last.held:
        was_carried = not _is_miss(hand, closures[-2], last)
        if was_carried or len(hand.arm) - last.closed < _PARKING_S * hand.rate_hz:
            return closures[:-1]
    return closures


def _is_miss(hand: Hand, closure: Closure, following: Closure | None) -> bool:
    """True if the fingers closed on nothing, and soon tried again.

    The signs are fingers that meet although they stop on other objects, a brief closure, and a second try at
    the same place. It takes two of them, since fingers also meet on cloth.
    """
    if closure.held or following is None or not _is_soon(hand, closure, following):
        return False
    signs = (
        any(each.held for each in hand.closures),
        _is_brief(hand, closure),
        hand.distance(closure.closed, following.closed) < _SAME_PLACE_SHARE,
    )
    return sum(map(bool, signs)) >= 2


def _dropped_at(hand: Hand, closure: Closure, following: Closure | None) -> int | None:
    """Return when a held object was lost: it slipped out, or was soon let go, in mid-air or to retry."""
    if not closure.held:
        return None
    if closure.held[1] < (closure.opening or len(hand.arm)) - _SLIPPED_S * hand.rate_hz:
        return closure.held[1]
    if (opening := closure.opening) is None or not _is_brief(hand, closure):
        return None
    later = min(opening + round(_OPENING_S * hand.rate_hz), len(hand.arm) - 1)
    speed = hand.distance(opening, later) / _OPENING_S
    was_put_down = speed < _MOVING_SHARES_PER_S and hand.distance(closure.closed, opening) > _SAME_PLACE_SHARE
    is_repaired = following is not None and _is_soon(hand, closure, following)
    return opening if speed > _TRAVELLING_SHARES_PER_S or (is_repaired and not was_put_down) else None


def _is_brief(hand: Hand, closure: Closure) -> bool:
    return (
        closure.opening is not None
        and closure.opening - closure.closing < _LONGEST_FAILED_HOLD_S * hand.rate_hz
    )


def _is_soon(hand: Hand, closure: Closure, following: Closure) -> bool:
    return following.closing - closure.closed < _LONGEST_RETRY_S * hand.rate_hz


def _seconds(hand: Hand, sample: int) -> float:
    return round(sample / hand.rate_hz, 3)


def _grasp_point(signals: Signals, hand: Hand, row: int) -> GraspPoint:
    track, tool_m = signals.motion, None
    with suppress(NotRunError):
        arms = signals.embodiment.arms
        for at, arm in enumerate(arms):
            if len(arms) == 1 or arm.name == hand.side:
                tool_m = signals.embodiment.tools_m(signals.positions_rad[signals.motion_stream][row])[at]
    names = [track.names[at] for at in hand.arm_joints]
    called = f"{hand.side} hand" if hand.side else f"hand {hand.number + 1}"
    travel = float(track.travel[hand.arm_joints].max())
    return GraspPoint(called, names, track.despiked[row, hand.arm_joints], travel or 1.0, tool_m)


MOTION_EVENTS = Check(
    "motion-events",  # No plugin can have a name with a hyphen.
    "",
    MotionEvents,
    lambda signals: {WHOLE_EPISODE: motion_events(signals)},
    lambda _: (),
    depends_on=(JOINTS,),
)
"""Measured with gate 1's checks, so that it is kept and renewed as they are. It judges nothing."""
