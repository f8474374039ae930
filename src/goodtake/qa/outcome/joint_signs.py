"""Finds signs of an unfinished task in the joint data: too few grasps, or an unusual final pose."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from goodtake.episodes.row_filters import Mask
from goodtake.qa.classifier.comparison import grasp_tables, task_scales
from goodtake.qa.classifier.features import WAYPOINTS, Features, decode_array
from goodtake.qa.classifier.grasps import GraspStatistic, count_by_take
from goodtake.robots.kinematics import Floats

_ODD_ENDING_TIMES_USUAL, _LEAST_ODD_ENDING = 4.0, 0.25
"""An ending is odd this many times as far from the median pose as endings usually are, and at least this far,
in ranges of a busy joint."""
_USUAL_ENDING_QUANTILE = 0.33
"""The usual gap is this quantile, which many failures do not stretch as they do the median."""
_LEAST_TRAVEL_SHARE, _STEADY_TRAVEL_SHARE = 0.4, 0.3
"""Grippers with under the first share of the usual travel made no grasp, if most are within the second."""
_OPENING_WAYPOINTS, _LEAST_ALIKE_COSINE = 4, 0.12
"""Over this many waypoints, the joints' travel in two episodes has a cosine near 0 if different arms lead."""


@dataclass(frozen=True)
class JointSigns:
    """For each episode of a task, what its joints show. Nothing here depends on how long anything took."""

    lacks_a_grasp: Mask
    """True if the grippers closed, or held something, less often than in most episodes."""
    never_grasps: Mask
    """True if they hardly moved, although they make full strokes in most episodes."""
    ends_elsewhere: Mask
    variants: NDArray[np.int64]
    """The same number for episodes that begin by moving the same joints, as those of one arm."""
    paths: Floats
    """Evenly spaced poses [episodes, waypoints, joints], in ranges of a busy joint."""


def joint_signs(features: Sequence[Features]) -> JointSigns:
    """Compare the motion features of one robot's episodes. Without any, there are no signs."""
    if not features[0]:
        none = np.zeros(len(features), bool)
        return JointSigns(none, none, none, none.astype(np.int64), np.zeros((len(features), WAYPOINTS, 0)))
    tables, grippers = grasp_tables(features)
    counts = np.stack(
        [
            count_by_take(tables[:, :, grippers], GraspStatistic.CYCLES, GraspStatistic.POSSIBLE_CYCLES),
            count_by_take(tables[:, :, grippers], GraspStatistic.HOLDS, GraspStatistic.POSSIBLE_HOLDS),
        ]
    )
    usual = np.quantile(counts, 0.5, axis=1, method="lower", keepdims=True)
    # Half a cycle less is a gripper that began open, or was left closed.
    lacks_a_grasp = ((usual > 0) & (counts <= np.maximum(usual - 1, 0))).any(axis=0)
    never_grasps = _hardly_moved(tables[:, :, grippers])
    lacks_a_grasp |= never_grasps
    paths = np.stack([decode_array(one["waypoints"]).reshape(WAYPOINTS, -1) for one in features])
    paths /= task_scales(tables, grippers)
    endings = np.delete(paths[:, -1], grippers, axis=1)
    gaps = np.linalg.norm(endings - np.median(endings, axis=0), axis=1)
    ends_elsewhere = gaps > max(
        _ODD_ENDING_TIMES_USUAL * float(np.quantile(gaps, _USUAL_ENDING_QUANTILE)), _LEAST_ODD_ENDING
    )
    return JointSigns(
        lacks_a_grasp, never_grasps, ends_elsewhere, _variants(np.delete(paths, grippers, axis=2)), paths
    )


def _hardly_moved(tables: Floats) -> Mask:
    """Mark the episodes whose grippers [episodes, statistics, grippers] travel far less than is usual.

    Unlike a count of cycles, this also suits a hand that people close a varying number of times.
    """
    travel = tables[:, GraspStatistic.RANGE].sum(axis=1)
    usual = float(np.median(travel))
    is_steady = np.mean(np.abs(travel - usual) < _STEADY_TRAVEL_SHARE * usual) > 0.5
    is_used = np.median(tables[:, GraspStatistic.CYCLES].sum(axis=1)) > 0
    return np.asarray((travel < _LEAST_TRAVEL_SHARE * usual) & is_steady & is_used)


def _variants(paths: Floats) -> NDArray[np.int64]:
    """Number the episodes by the joints with which they begin. That is before they can have failed."""
    openings = np.abs(paths[:, 1 : _OPENING_WAYPOINTS + 1] - paths[:, :1]).mean(axis=1)
    openings /= np.maximum(np.linalg.norm(openings, axis=1, keepdims=True), 1e-9)
    variants, left = np.zeros(len(paths), np.int64), np.flatnonzero(openings.any(axis=1))
    while left.size:
        own = openings[left]
        is_alike = own @ own[(own @ own.sum(axis=0)).argmax()] > _LEAST_ALIKE_COSINE
        variants[left[is_alike]] = variants.max() + 1
        left = left[~is_alike]
    return variants
