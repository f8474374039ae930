"""Says how far each episode stands out from the others of its task, on each of the classifier's measures."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from goodtake.episodes.episode import Episode
from goodtake.episodes.gripper_guesses import grippers_across_episodes
from goodtake.qa.checks.stored_measurements import unpack
from goodtake.qa.classifier.consistency import path_measures, span_around_s
from goodtake.qa.classifier.effort import EFFORT_MEASURES, effort_ratios
from goodtake.qa.classifier.features import ERROR_KEY, Features, decode_array
from goodtake.qa.classifier.grasps import GraspStatistic, count_by_take
from goodtake.qa.classifier.measures import COUNT, MEASURES
from goodtake.qa.classifier.motion import joint_scales
from goodtake.qa.classifier.wordings import wording_families
from goodtake.robots.kinematics import Floats

FEWEST_TAKES = 8
"""A task or a cell needs this many takes to say what is usual in it."""
ENDING_S = 1.0
"""A finding that a take may be unfinished marks this much of its end."""
_QUARTILE_IN_SIGMAS = 0.674
"""The distance from the median to a quartile of a normal distribution, in standard deviations."""
_FULL_RANGE_QUANTILE = 0.75
"""A joint's range in a task is this quantile over the takes, so that unfinished ones do not shrink it."""
_COUNT_SPREAD_SHARE = 0.6
"""A count's spread is this share of the root mean square of the other takes' steps above the usual."""


@dataclass(frozen=True)
class TakeFeatures:
    """One take's motion features, with the keys that decide which takes it is compared with."""

    features: Features
    task: str
    """Takes are compared only with those of the same task."""
    cell: str = ""
    id: str = ""
    open: Callable[[], Episode] | None = None
    """Opens the episode, for a model that looks at pictures."""
    error: str | None = None
    """The error with which extracting the features crashed, in which case they are empty."""
    wording: str = ""
    """The part of `task` that is the take's instruction, if takes are told apart by that."""

    @classmethod
    def unpacked(
        cls,
        packed: bytes,
        task: str,
        cell: str = "",
        id: str = "",
        open: Callable[[], Episode] | None = None,
        wording: str = "",
    ) -> Self:
        """Return a take from its features as `measure_episode` packed them."""
        features = unpack(packed)
        return cls(features, task, cell, id, open, features.pop(ERROR_KEY, None), wording)


@dataclass(frozen=True)
class PeerComparison:
    """One take's value on each of MEASURES, beside the usual value among its peers."""

    values: Floats
    usual: Floats
    excess: Floats
    """How far each value lies above the usual one, in robust standard deviations."""
    effort: Floats
    """What the take spends on each of EFFORT_MEASURES, as a multiple of the usual."""
    ending_gap: float
    """How far the take ends from the usual pose, as a multiple of how far takes usually do."""
    ends_midway: float
    """How much nearer the take ends to the middle of the usual path than to its end. Over 1 is nearer."""
    spans_s: dict[str, list[float]]
    """When in the take each measure was seen, by name."""


@dataclass(frozen=True)
class TaskGroup:
    """Takes that are compared with each other, by their places in a list."""

    members: list[int]
    judged: set[int]
    """The members whose result comes from this group. The others have enough peers of their own wording."""


def task_groups(takes: Sequence[TakeFeatures], enough: int = FEWEST_TAKES) -> list[TaskGroup]:
    """Group takes by task. Those of a wording without `enough` are compared with all of like wordings."""
    by_task: dict[str, list[int]] = defaultdict(list)
    for number, take in enumerate(takes):
        by_task[take.task].append(number)
    groups = [TaskGroup(members, set(members)) for members in by_task.values() if len(members) >= enough]
    if len(groups) == len(by_task):
        return groups
    by_scope: dict[str, dict[str, list[int]]] = defaultdict(dict)
    for task, members in by_task.items():
        wording = takes[members[0]].wording
        by_scope["".join(task.rsplit(wording, 1)) if wording else task][wording] = members
    for by_wording in by_scope.values():
        for family in wording_families({wording: len(members) for wording, members in by_wording.items()}):
            lists = [by_wording[wording] for wording in family]
            if few := {number for members in lists if len(members) < enough for number in members}:
                groups.append(TaskGroup(sorted(number for members in lists for number in members), few))
    return groups


def compare(takes: Sequence[TakeFeatures]) -> list[PeerComparison | None]:
    """Compare each take with the others. One without features, or with too few peers, gets None."""
    comparisons: list[PeerComparison | None] = [None] * len(takes)
    for group in task_groups(takes):
        for places in _large_groups([takes[member].features.get("joint_count") for member in group.members]):
            members = [group.members[place] for place in places]
            if takes[members[0]].features:
                for member, comparison in zip(
                    members, _compare_group([takes[m] for m in members]), strict=True
                ):
                    if member in group.judged:
                        comparisons[member] = comparison
    return comparisons


def grasp_tables(features: Sequence[Features]) -> tuple[Floats, list[int]]:
    """Return the `GraspStatistic`s [takes, statistics, joints] of a task's takes, and its gripper joints."""
    tables = np.stack([decode_array(one["joints"]).reshape(len(GraspStatistic), -1) for one in features])
    if (grippers := features[0]["grippers"]) is None:
        evidence = (GraspStatistic.CYCLES, GraspStatistic.MOVING_SHARE, GraspStatistic.HOLDS)
        grippers = grippers_across_episodes(*(tables[:, statistic] for statistic in evidence))
    return tables, grippers


def task_scales(tables: Floats, grippers: list[int]) -> Floats:
    """Return what to divide each joint by, so that a busy joint's range in the task is 1."""
    return joint_scales(np.quantile(tables[:, GraspStatistic.RANGE], _FULL_RANGE_QUANTILE, axis=0), grippers)


def _large_groups(keys: Sequence[object]) -> list[list[int]]:
    groups = defaultdict(list)
    for number, key in enumerate(keys):
        groups[key].append(number)
    return [members for members in groups.values() if len(members) >= FEWEST_TAKES]


def _compare_group(takes: Sequence[TakeFeatures]) -> Iterator[PeerComparison]:
    features = [take.features for take in takes]
    spans_s = [dict(one["spans_s"]) for one in features]
    tables, grippers = grasp_tables(features)
    scales = task_scales(tables, grippers)
    total_range = np.sum(tables[:, GraspStatistic.RANGE] / scales, axis=1)
    columns = {
        name: np.array([one["measures"][name] for one in features]) for name in features[0]["measures"]
    }
    columns["short_reach"] = -total_range / np.median(total_range)
    travel = np.stack([decode_array(one["travel"]) for one in features]) / scales
    columns["path_length"] = np.linalg.norm(np.delete(travel, grippers, axis=1), axis=1)
    columns |= _grasp_measures(tables[:, :, grippers], spans_s) | path_measures(features, scales, spans_s)

    for spans, one in zip(spans_s, features, strict=True):
        for unfinished in ("odd_ending", "short_reach", "missing_grasps", "missing_holds"):
            spans[unfinished] = [max(0.0, one["duration_s"] - ENDING_S), one["duration_s"]]

    values = np.stack([columns[measure.name] for measure in MEASURES], axis=1)
    spent = np.stack([columns[measure.name] for measure in EFFORT_MEASURES], axis=1)
    cells = _large_groups([take.cell for take in takes])
    usual, effort = _usual(values, cells), effort_ratios(spent, _usual(spent, cells))
    above = values - usual
    excess = above / _spreads(above, usual)
    endings = np.stack([columns["ending_gap"], columns["ends_midway"]], axis=1)
    gaps, midway = (endings / np.maximum(_usual(endings, cells), 1)).T.tolist()
    return map(PeerComparison, np.abs(values), np.abs(usual), excess, effort, gaps, midway, spans_s)


def _usual(values: Floats, cells: list[list[int]]) -> Floats:
    """Return for each take the median of each measure in its task, or in its cell if that is higher."""
    usual = np.tile(np.quantile(values, 0.5, axis=0, method="higher"), (len(values), 1))
    for members in cells:
        # What is normal for a cell is no fault there. It never works the other way round.
        usual[members] = np.maximum(usual[members], np.median(values[members], axis=0))
    return usual


def _spreads(above: Floats, usual: Floats) -> Floats:
    """Return a robust standard deviation of how far takes lie above the usual value of each measure.

    Bad takes are many but differ, so that few are high on any one measure.
    """
    lower, upper = np.quantile(above, [0.25, 0.75], axis=0)
    spread = np.maximum(upper, (upper - lower) / 2) / _QUARTILE_IN_SIGMAS
    # Quantiles of a count jump. The more other takes step above it, the less a step means.
    stepped = above.clip(0, 1) ** 2
    step_spread = _COUNT_SPREAD_SHARE * np.sqrt((stepped.sum(axis=0) - stepped) / (len(above) - 1))
    step_spread = np.maximum(step_spread, np.median(np.abs(above), axis=0) / _QUARTILE_IN_SIGMAS)
    spreads = np.where([measure.category is COUNT for measure in MEASURES], step_spread, spread)
    least, share = np.array([(measure.least_spread, measure.least_spread_share) for measure in MEASURES]).T
    return np.asarray(np.sqrt(spreads**2 + least**2 + (share * usual) ** 2))


def _grasp_measures(tables: Floats, spans_s: list[dict[str, list[float]]]) -> dict[str, Floats]:
    """Return each take's value of the measures on grasping, and add to `spans_s` when each was seen."""
    if tables.size:
        most_above_usual = (tables - np.median(tables, axis=0)).argmax(axis=2)
        for spans, table, gripper in zip(spans_s, tables, most_above_usual, strict=True):
            spans["extra_grasps"] = table[
                [GraspStatistic.CYCLE_START_S, GraspStatistic.CYCLE_END_S], gripper[GraspStatistic.CYCLES]
            ].tolist()
            spans["extra_holds"] = table[
                [GraspStatistic.HOLD_START_S, GraspStatistic.HOLD_END_S], gripper[GraspStatistic.HOLDS]
            ].tolist()
            spans["slip"] = span_around_s(
                float(table[GraspStatistic.SLIP_S, table[GraspStatistic.SLIP].argmax()])
            )
    cycles = count_by_take(tables, GraspStatistic.CYCLES, GraspStatistic.POSSIBLE_CYCLES)
    sure_and_possible = tables[:, [GraspStatistic.CYCLES, GraspStatistic.POSSIBLE_CYCLES]]
    holds = count_by_take(tables, GraspStatistic.HOLDS, GraspStatistic.POSSIBLE_HOLDS)
    return {
        "gripper_cycles": sure_and_possible.sum(axis=2).mean(axis=1),
        "extra_grasps": cycles,
        "missing_grasps": -cycles,
        "extra_holds": holds,
        "missing_holds": -holds,
        "slip": tables[:, GraspStatistic.SLIP].max(axis=1, initial=0.0),
    }
