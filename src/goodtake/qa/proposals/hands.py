"""Finds each gripper or hand of an episode, the arm that carries it, and the times that it closed.

Openings here are shares of the widest stroke that any of the episode's grippers makes, and rise on opening.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from goodtake.episodes.episode import ACTION
from goodtake.episodes.joint_signals import JointSignals
from goodtake.episodes.joint_track import JointTrack
from goodtake.episodes.row_filters import direction_changes, runs
from goodtake.qa.classifier.grasps import gripper_follows, gripper_opening
from goodtake.qa.classifier.motion import read_motion
from goodtake.robots.kinematics import Floats

_LEAST_STROKE_SHARE = 0.3
"""A smaller move of a gripper adjusts its grip, and neither opens nor closes it."""
_STROKE_END_SHARE = 0.15
"""A stroke lasts while the gripper is more than this share of the way from both of its ends."""
_LEAST_TRAVEL_SHARE, _LEAST_TRAVEL_TIMES_NOISE = 0.05, 20
"""A gripper is in use if it travels this share of its largest value, and this many times its noise."""
_HOLDING_GAP_SHARE, _SHORTEST_GAP_S = 0.15, 0.3
"""Fingers that stay so far short of their command for so long hold something."""
_EMPTY_GAP_SHARE = 0.05
"""They have lost it once they come this near to their command."""
_STALLED_SHARES_PER_S = 0.25
"""Fingers that move faster than this are only late."""
_SAME_LEVEL_SHARE = 0.1
"""A gripper that ends this near to where it began is back at rest."""


@dataclass(frozen=True)
class Closure:
    """One time that a hand was closed, in samples. It may last until the episode's end."""

    closing: int
    closed: int
    opening: int | None
    opened: int | None
    held: tuple[int, int] | None
    """When something surely kept the fingers from meeting. None also if the gripper cannot show that."""


@dataclass(frozen=True)
class Hand:
    """One gripper or hand that was used in an episode."""

    number: int
    """Its place among all of the robot's grippers."""
    side: str
    """`left`, `right`, or empty if that is not known."""
    rate_hz: float
    opening: Floats
    arm_joints: list[int]
    """The dimensions of the motion track that move this hand."""
    arm: Floats
    """Their positions [samples, joints], scaled so that the range of a busy joint is 1."""
    closures: list[Closure]

    def distance(self, first: int, second: int | slice) -> Floats:
        """Return how far the arm's pose at one sample is from that at others, by the furthest joint."""
        return np.asarray(np.abs(self.arm[second] - self.arm[first]).max(axis=-1))


def read_hands(joints: JointSignals, fps: float) -> list[Hand]:
    """Return the hands that opened or closed. There are none if the robot shows no gripper."""
    track, actions = joints.motion, joints.tracks.get(ACTION)
    if track is None or track.is_gripper.all():
        return []
    if not any(each.is_gripper.any() for each in joints.tracks.values()):
        return []
    if (motion := read_motion(joints, fps)) is None:
        return []
    if track.is_gripper.any() or actions is None:
        groups = _gripper_groups(track)
        signals = [gripper_opening(motion, group) for group in groups]
        source = track
    else:  # Only the actions have the gripper.
        groups, source = [[at] for at in np.flatnonzero(actions.is_gripper).tolist()], actions
        stride = round(fps / motion.rate_hz)
        signals = [(actions.despiked[::stride, group[0]], None) for group in groups]
    signals = [
        (own, told if told is not None and gripper_follows(own, told) else None) for own, told in signals
    ]
    travels = [float(np.ptp(own if told is None else told)) for own, told in signals]
    hands = []
    for number, (group, (position, command), travel) in enumerate(zip(groups, signals, travels, strict=True)):
        least = max(
            _LEAST_TRAVEL_SHARE * np.abs(position).max(),
            _LEAST_TRAVEL_TIMES_NOISE * source.noise[group].max(),
        )
        if travel <= least:
            continue
        position, command = position / max(travels), None if command is None else command / max(travels)
        if command is not None and abs(position[0] - command[0]) > _HOLDING_GAP_SHARE:
            position, command = command, None  # They differ even at rest, so their gap shows no object.
        is_binary = bool(source.is_binary[group].all())
        sign = _opening_sign(position, command, motion.rate_hz, is_jaw=len(group) == 1 and not is_binary)
        position, command = sign * position, None if command is None else sign * command
        side = str(source.described[source.kept[group[0]]].side or "")
        arm = _arm_joints(track, side, group if source is track and len(groups) > 1 else None)
        closures = _closures(position, command, motion.rate_hz)
        hands.append(Hand(number, side, motion.rate_hz, position, arm, motion.path[:, arm], closures))
    return hands


def _gripper_groups(track: JointTrack) -> list[list[int]]:
    """Return the dimensions of each gripper. Guessed ones that lie side by side are one hand's fingers."""
    return track.known_grippers or [list(range(start, stop)) for start, stop in runs(track.is_gripper)]


def _arm_joints(track: JointTrack, side: str, group: list[int] | None) -> list[int]:
    """Return the joints of a gripper's arm: by their side, or else those that come just before it."""
    is_arm = ~track.is_gripper
    own = [
        at for at in np.flatnonzero(is_arm).tolist() if side and track.described[track.kept[at]].side == side
    ]
    before = [list(range(*run)) for run in runs(is_arm) if group and len(group) == 1 and run[1] == group[0]]
    return own or (before[0] if before else np.flatnonzero(is_arm).tolist())


def _strokes(values: Floats) -> list[tuple[int, int, bool]]:
    """Return the first and last sample of each stroke, and whether the values rise in it."""
    turns, strokes, since = direction_changes(values, _LEAST_STROKE_SHARE).tolist(), [], 0
    for turn, following in pairwise([*turns, len(values)]):
        before = values[since:turn]
        rises = bool(values[turn] - before.min() > _LEAST_STROKE_SHARE)
        signed = values if rises else -values
        origin = since + int(signed[since:turn].argmin())
        peak = turn + int(signed[turn:following].argmax())
        share = (signed[origin : peak + 1] - signed[origin]) / (signed[peak] - signed[origin])
        last = max(turn - origin, int((share >= 1 - _STROKE_END_SHARE).argmax()))
        first = int(np.flatnonzero(share[: turn - origin] <= _STROKE_END_SHARE)[-1])
        strokes.append((origin + first, origin + last, rises))
        since = peak
    return strokes


def _stalls(position: Floats, command: Floats | None, rate_hz: float) -> list[tuple[int, int]]:
    """Return the runs of samples in which the position stands still above its command."""
    if command is None:
        return []
    is_slow = np.abs(np.gradient(position)) * rate_hz < _STALLED_SHARES_PER_S
    is_blocked = is_slow & (position - command > _HOLDING_GAP_SHARE)
    return [
        run
        for run in runs(position - command > _EMPTY_GAP_SHARE)
        if is_blocked[slice(*run)].sum() >= _SHORTEST_GAP_S * rate_hz
    ]


def _opening_sign(position: Floats, command: Floats | None, rate_hz: float, *, is_jaw: bool) -> int:
    """Return 1 if the values rise as the gripper opens, and -1 if they fall.

    An object stops only closing fingers. Failing that, the grasp is the middle of a lone there-and-back, a
    jaw's value is its width, and a hand or a switch is closed for its longest stay between two strokes.
    """
    intended = position if command is None else command
    if command is not None:
        above, below = (
            sum(stop - start for start, stop in _stalls(sign * position, sign * command, rate_hz))
            for sign in (1, -1)
        )
        if above != below:
            return 1 if above > below else -1
    strokes = _strokes(intended)
    returns = len(strokes) == 2 and abs(intended[-1] - intended[0]) < _SAME_LEVEL_SHARE
    if is_jaw and not returns:
        return 1 if intended.max() > -intended.min() else -1
    stays = [(later[0] - earlier[1], earlier[2]) for earlier, later in pairwise(strokes)]
    starts_open = len(stays) == 0 or len(np.unique(intended)) == 2
    rises_to_close = (bool(strokes) and strokes[0][2]) if starts_open else max(stays)[1]
    return -1 if rises_to_close else 1


def _closures(position: Floats, command: Floats | None, rate_hz: float) -> list[Closure]:
    # An object hides part of each stroke from the measured position, but none from the command.
    strokes = _strokes(position if command is None else command)
    stalls, closures = _stalls(position, command, rate_hz), []
    for at, (closing, closed, rises) in enumerate(strokes):
        if not rises:
            opening, opened = strokes[at + 1][:2] if at + 1 < len(strokes) else (None, None)
            own = [run for run in stalls if run[1] > closing and run[0] < (opening or len(position))]
            closures.append(
                Closure(closing, closed, opening, opened, (own[0][0], own[-1][1]) if own else None)
            )
    return closures
