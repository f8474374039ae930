"""The check for a joint stream, or one joint, that keeps repeating its last value while the robot moves."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Annotated, NamedTuple

import numpy as np

from goodtake.episodes.episode import ACTION, STATE
from goodtake.episodes.joint_track import JointTrack
from goodtake.episodes.row_filters import Mask, runs
from goodtake.qa.checks.check import JOINTS, Check, CheckContext, Findings, during
from goodtake.qa.checks.signals import Signals, Span
from goodtake.qa.checks.stored_measurements import StoredAs
from goodtake.qa.findings import Verdict
from goodtake.robots.kinematics import Floats

_SHORTEST_FREEZE_S, _SHORTEST_JOINT_FREEZE_S = 0.3, 1.0
"""Shorter repeats are ignored. One joint needs longer, since friction can hold it for a moment."""
_FOLLOWING_S = 0.25
"""A follower starts and stops at least this long after its commands do."""
_SETTLING_TIMES_FOLLOWING = 3
"""After its target stops, a follower is given this many times its delay to arrive."""
_NOISY_REPEAT_SHARE, _FEWEST_ROWS_ELSEWHERE = 0.1, 10
"""A sensor is noisy if it repeats in under this share of its other rows, of which it needs more than
these."""
_MISSED_SHARE = {True: 0.03, False: 0.1}
"""The motion, as a share of the typical range, that a frozen state must have missed, by whether its sensor
is noisy. A noisy sensor never repeats by itself, so less evidence is needed."""
_UNCOMMANDED_SHARE = {True: 0.1, False: 0.4}
"""The same for how far the robot must move while its actions are frozen."""
_LEAP_TIMES_SPEED, _ROWS_AFTER_LEAP = 4, 5
"""A freeze ends in a leap if that step is this many times the median of the next few."""
_GRIPPER_WEIGHT, _NOISY_JOINT_WEIGHT = 0.35, 2.5
"""Weights on one joint's missed motion. A gripper rightly stops on an object; a noisy sensor never stops."""
_MOST_JOINTS_KEPT = 4
_ACTIONS_TIMES_PEERS, _JOINT_TIMES_PEERS = 2, 2.5
"""The multiples of the peers' median that are normal for frozen actions, and for one joint's missed
motion."""


class FreezeEvidence(StrEnum):
    """What shows that the robot moved during a freeze. The values are stored."""

    COMMANDS_MOVE = "the commands move"
    LEAPS_AFTERWARDS = "the robot must have moved, for it then leaps"
    ROBOT_MOVES = "the robot moves"


_MESSAGES = {
    FreezeEvidence.COMMANDS_MOVE: "The joint readings are frozen {when}, although the commands change.",
    FreezeEvidence.LEAPS_AFTERWARDS: "The joint readings are frozen {when}, and then leap to a new position.",
    FreezeEvidence.ROBOT_MOVES: "The commands are frozen {when}, although the robot keeps moving.",
}


class FrozenJoint(NamedTuple):
    """One joint that stood still while its command moved."""

    dimension: int
    name: str
    span_s: Span
    is_gripper: bool


@dataclass(frozen=True)
class JointFreeze:
    """The longest freeze of the whole state or actions, and the state's freezes of single joints."""

    frozen_s: float = 0.0
    span_s: Span | None = None
    evidence: FreezeEvidence | None = None
    missed_share: Annotated[Floats | None, StoredAs("missed")] = None
    """For each joint, the most commanded motion that it did not follow, as a weighted share of its range."""
    joints: list[FrozenJoint] = field(default_factory=list)
    """The joints that missed the most, worst first."""


def _is_noisy(repeats: Mask, start: int, stop: int) -> bool:
    """True if a sensor hardly ever repeats itself outside these rows, unlike a coarse or a simulated one."""
    elsewhere = np.concatenate([repeats[:start], repeats[stop:]])
    return len(elsewhere) > _FEWEST_ROWS_ELSEWHERE and elsewhere.mean() < _NOISY_REPEAT_SHARE


def _arm_travel_share(track: JointTrack | None, start: int, stop: int) -> float:
    """Return the furthest that any arm joint travels in these rows, as a share of the typical range."""
    if track is None or stop - start < 2:
        return 0.0
    return float((np.ptp(track.despiked[start:stop], axis=0) / track.typical_range)[~track.is_gripper].max())


def _following_rows(signals: Signals) -> int:
    """Return how many rows after its commands the follower may start and stop."""
    lag_rows = signals.pairing.lag_rows if len(signals.tracks) == 2 else None
    return max(signals.rows(_FOLLOWING_S), round(lag_rows or 0) + 2)


def _longest_freeze(signals: Signals, stream: str) -> JointFreeze:
    track, delay = signals.tracks[stream], _following_rows(signals)
    other = signals.tracks.get(ACTION if stream == STATE else STATE)
    repeats = np.count_nonzero(track.steps, axis=1) == 0
    longest = JointFreeze()
    for start, stop in runs(repeats, signals.rows(_SHORTEST_FREEZE_S, 3)):
        noisy, evidence = _is_noisy(repeats, start, stop), None
        if stream == STATE:
            after = abs(track.steps[stop : stop + 1 + _ROWS_AFTER_LEAP]) / track.typical_range
            after = after[:, ~track.is_gripper].max(axis=1, initial=0)
            if _arm_travel_share(other, start, stop + 1 - delay) > _MISSED_SHARE[noisy]:
                evidence = FreezeEvidence.COMMANDS_MOVE
            elif len(after) > 1 and after[0] > max(
                _LEAP_TIMES_SPEED * np.median(after[1:]), _MISSED_SHARE[noisy]
            ):
                evidence = FreezeEvidence.LEAPS_AFTERWARDS
        elif stop - start == len(repeats) or noisy or signals.joints.actions_are_targets:
            # A constant velocity command rightly keeps the robot moving, unless it never repeats otherwise.
            settled = start + _SETTLING_TIMES_FOLLOWING * delay
            if _arm_travel_share(other, settled, stop + 1) > _UNCOMMANDED_SHARE[noisy]:
                evidence = FreezeEvidence.ROBOT_MOVES
        if evidence and (span_s := signals.span_s(start, stop + 1)).length_s > longest.frozen_s:
            longest = JointFreeze(span_s.length_s, span_s, evidence)
    return longest


def _with_frozen_joints(freeze: JointFreeze, signals: Signals) -> JointFreeze:
    state, action, delay = signals.tracks[STATE], signals.tracks[ACTION], _following_rows(signals)
    missed, spans = np.zeros(state.width), {}
    for joint, command in zip(signals.pairing.state, signals.pairing.action, strict=True):
        repeats = state.steps[:, joint] == 0
        for start, stop in runs(repeats, signals.rows(_SHORTEST_JOINT_FREEZE_S, 5)):
            commands = action.despiked[start : max(stop + 1 - delay, start + 1), command]
            share = np.ptp(commands) / max(action.scale[command], state.scale[joint])
            if state.is_gripper[joint]:
                share *= _GRIPPER_WEIGHT
            elif _is_noisy(repeats, start, stop):
                share *= _NOISY_JOINT_WEIGHT
            if share > missed[joint]:
                missed[joint], spans[joint] = share, signals.span_s(start, stop + 1)
    worst = [at for at in np.argsort(-missed)[:_MOST_JOINTS_KEPT] if at in spans]
    joints = [FrozenJoint(at, state.names[at], spans[at], state.is_gripper[at]) for at in worst]
    return replace(freeze, missed_share=missed, joints=joints)


def _measure(signals: Signals) -> dict[str, JointFreeze]:
    measured = {stream: _longest_freeze(signals, stream) for stream in signals.tracks_in_motion}
    if signals.joints.actions_are_targets:
        measured[STATE] = _with_frozen_joints(measured[STATE], signals)
    return measured


def _judge(context: CheckContext[JointFreeze]) -> Findings:
    freeze, limits = context.measured, context.limits
    if freeze.evidence and freeze.span_s and freeze.frozen_s >= limits["longest_s"]:
        verdict, normal_s = Verdict.FLAG, context.peer_limit(lambda peer: peer.frozen_s, _ACTIONS_TIMES_PEERS)
        if freeze.frozen_s >= limits["reject_s"] and freeze.evidence is FreezeEvidence.COMMANDS_MOVE:
            verdict = Verdict.REJECT
        elif context.stream == ACTION and freeze.frozen_s <= normal_s:
            verdict = Verdict.PASS
        message = _MESSAGES[freeze.evidence].format(when=during(freeze.span_s))
        yield context.finding(verdict, message, freeze.frozen_s, limits["longest_s"], freeze.span_s)
    elif freeze.missed_share is not None and freeze.joints:
        peers = context.peer_stats(lambda peer: peer.missed_share)
        for at, name, span_s, is_gripper in freeze.joints:
            limit = max(limits["share_of_range"], peers.upper_limit(_JOINT_TIMES_PEERS)[at] if peers else 0)
            if freeze.missed_share[at] > limit and (peers or not is_gripper):
                message = f"{name} is frozen {during(span_s)}, although its command keeps changing."
                yield context.flag(message, freeze.missed_share[at], limit, span_s)
                return


FROZEN_STATE = Check(
    "frozen_state",
    "The arm stopped reporting its position: check its power and cable.",
    JointFreeze,
    _measure,
    _judge,
    {"longest_s": 0.4, "reject_s": 2.0, "share_of_range": 0.3},
    depends_on=(JOINTS,),
    explained_by=("not_a_number", "action_mismatch", "value_range"),
)
