"""Measures what the grippers did in an episode: how often they closed, held something, or let it slip.

Where no gripper is known, every joint is measured as if it were one, and which ones really are is settled
later across the task's episodes. Positions here are shares of the gripper's range.
"""

from enum import IntEnum

import numpy as np

from goodtake.episodes.row_filters import direction_changes, rolling_max, runs
from goodtake.qa.classifier.motion import NormalisedMotion
from goodtake.qa.classifier.strokes import stroke_count
from goodtake.robots.kinematics import Floats

_SURE_STROKE_SHARE, _POSSIBLE_STROKE_SHARE = 0.33, 0.16
"""How far a gripper must open or close for that surely to count, and perhaps to count."""
_SURE_HOLD_SHARE, _POSSIBLE_HOLD_SHARE = 0.18, 0.06
"""How far short of its command a gripper must stop for it surely to hold something, and perhaps to."""
_SHORTEST_HOLD_S, _HOLDING_RANGES_PER_S = 0.2, 0.25
"""A hold lasts at least this long, with the gripper moving more slowly than this."""
_SETTLING_S = 0.4
"""A gripper has obeyed its command after this time, so that any later motion is the object giving way."""
_MOST_OF_TRAVEL = 0.8
"""`MOVING_SHARE` is the time in which a joint does this share of its travel."""
_LEAST_FOLLOWING_CORRELATION = 0.3
"""Under this correlation, an action is not this gripper's command."""
_LEAST_AGREEING_SHARE = 0.5
"""A count means something only if this share of a task's takes has exactly the usual one."""


class GraspStatistic(IntEnum):
    """The rows of the table that `grasp_table` returns. Their order is stored."""

    RANGE = 0
    MOVING_SHARE = 1
    """The share of the take in which the joint does most of its travel."""
    CYCLES = 2
    """Half the number of times that the gripper opened or closed."""
    CYCLE_START_S = 3
    CYCLE_END_S = 4
    """The start and end of the quickest cycle."""
    HOLDS = 5
    """The number of times that something kept the gripper from closing as far as it was told to."""
    HOLD_START_S = 6
    HOLD_END_S = 7
    """The start and end of the shortest hold."""
    SLIP = 8
    """The most that the gripper gave way under a command that had not changed."""
    SLIP_S = 9
    POSSIBLE_CYCLES = 10
    POSSIBLE_HOLDS = 11
    LAST_RELEASE_S = 12


def grasp_table(motion: NormalisedMotion) -> Floats:
    """Return each `GraspStatistic` for each joint. A hand's fingers count as one gripper, under the first."""
    table = np.zeros((len(GraspStatistic), motion.position.shape[1]))
    table[GraspStatistic.RANGE] = motion.ranges
    grippers = [[joint] for joint in range(table.shape[1])] if motion.must_guess_grippers else motion.grippers
    openings = [gripper_opening(motion, joints) for joints in grippers]
    ranges = [
        max(np.ptp(position), 0 if command is None else np.ptp(command)) for position, command in openings
    ]
    for joints, (position, command), own_range in zip(grippers, openings, ranges, strict=True):
        scale = (
            max(ranges) if motion.grippers else own_range
        )  # so that a resting gripper's noise is no stroke
        if np.ptp(position) > 0:
            command = None if command is None else command / scale
            _fill_column(table[:, joints[0]], position / scale, command, motion.rate_hz)
    return table


def count_by_take(tables: Floats, sure: GraspStatistic, possible: GraspStatistic) -> Floats:
    """Return each take's count of cycles or holds over all its grippers, from [takes, statistics, grippers].

    They are added up because which hand does what may depend on the scene. Where a stroke or a hold is
    borderline, the take has the benefit of the doubt. A count on which the takes do not mostly agree says
    nothing, and is 0 for all.
    """
    totals = tables[:, [sure, possible]].sum(axis=2)
    usual = np.quantile(totals[:, 0], 0.5, method="lower")
    agreed = usual > 0 and np.mean(totals[:, 0] == usual) >= _LEAST_AGREEING_SHARE
    return np.asarray(np.clip(usual, totals[:, 0], totals.max(axis=1)) * agreed)


def gripper_opening(motion: NormalisedMotion, joints: list[int]) -> tuple[Floats, Floats | None]:
    """Return the position and the command along the one direction in which these fingers move most."""
    position = motion.position[:, joints]
    direction: Floats = np.ones(1)
    if len(joints) > 1:
        centred = position - position.mean(axis=0)
        direction = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    return position @ direction, None if motion.command is None else motion.command[:, joints] @ direction


def _fill_column(column: Floats, position: Floats, command: Floats | None, rate_hz: float) -> None:
    travelled = np.cumsum(np.sort(np.abs(np.diff(position)))[::-1])
    column[GraspStatistic.MOVING_SHARE] = np.searchsorted(travelled, _MOST_OF_TRAVEL * travelled[-1]) / len(
        position
    )
    if command is not None and not gripper_follows(position, command):
        command = None
    # An object hides part of each stroke from the measured position, but none from the command.
    intended = position if command is None else command
    strokes_s = direction_changes(intended, _SURE_STROKE_SHARE) / rate_hz
    column[GraspStatistic.CYCLES] = len(strokes_s) / 2
    column[GraspStatistic.POSSIBLE_CYCLES] = stroke_count(intended, _POSSIBLE_STROKE_SHARE) / 2
    if len(strokes_s) > 1:
        first = np.diff(strokes_s).argmin()
        column[[GraspStatistic.CYCLE_START_S, GraspStatistic.CYCLE_END_S]] = strokes_s[first : first + 2]
    if command is None:
        return
    column[GraspStatistic.POSSIBLE_HOLDS] = len(_holds_s(position, command, _POSSIBLE_HOLD_SHARE, rate_hz))
    if len(holds_s := _holds_s(position, command, _SURE_HOLD_SHARE, rate_hz)):
        column[[GraspStatistic.HOLDS, GraspStatistic.LAST_RELEASE_S]] = len(holds_s), holds_s[-1, 1]
        column[[GraspStatistic.HOLD_START_S, GraspStatistic.HOLD_END_S]] = holds_s[np.diff(holds_s).argmin()]
    column[[GraspStatistic.SLIP, GraspStatistic.SLIP_S]] = _slip(position, command, rate_hz)


def gripper_follows(position: Floats, command: Floats) -> bool:
    """True if the position correlates with the command well enough for that to be this gripper's."""
    if not np.ptp(command):
        return False
    moved, told = position - position.mean(), command - command.mean()
    return bool(moved @ told > _LEAST_FOLLOWING_CORRELATION * np.sqrt(moved @ moved) * np.sqrt(told @ told))


def _holds_s(position: Floats, command: Floats, least_gap: float, rate_hz: float) -> Floats:
    """Return the start and end of each time that a gripper stands still well short of its command."""
    gap = np.abs(position - command)
    if gap.max() <= least_gap:
        return np.empty((0, 2))
    blocked = (gap > least_gap) & (np.abs(np.gradient(position)) * rate_hz < _HOLDING_RANGES_PER_S)
    holds = [
        run for run in runs(gap > least_gap / 2) if blocked[slice(*run)].sum() >= _SHORTEST_HOLD_S * rate_hz
    ]
    return np.asarray(np.divide(holds, rate_hz))


def _slip(position: Floats, command: Floats, rate_hz: float) -> tuple[float, float]:
    """Return how far and when the fingers gave way most, as they do when an object falls from them."""
    settling = max(1, round(_SETTLING_S * rate_hz))
    if len(position) <= 2 * settling:
        return 0.0, 0.0
    window = 2 * settling + 1
    command_change = (rolling_max(command, window) + rolling_max(-command, window))[settling:-settling]
    gap = np.abs(position - command)
    gave_way = gap[settling:-settling] - gap[2 * settling :] - 2 * command_change
    return max(0.0, float(gave_way.max())), float(gave_way.argmax() + 1.5 * settling) / rate_hz
