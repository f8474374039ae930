"""Finds the episodes that are nearly copies of another, and those whose scene is like no other's."""

import numpy as np

from goodtake.qa.outcome.agreement import references
from goodtake.qa.outcome.scene_change import Vector
from goodtake.robots.kinematics import Floats

_SAME_PICTURE_LAB = 1.5
"""Thumbnails that differ by less than this, as a root mean square, differ only as two encodings do."""
_SAME_PATH = 0.02
"""Paths that differ by less than this share of a busy joint's range are closer than a person can repeat."""
_BLOCK = 256
"""Episodes are sorted by their mean pose, and each is compared with at least this many on either side."""
_LEAST_SCENE_GAP_SHARE = 0.02
"""The usual gap between scenes is taken as at least this share of their size, for scenes that are all one."""


def distances(rows: Vector | Floats, others: Vector | Floats) -> Floats:
    """Return the root mean square difference [rows, others] of each pair."""
    centre = others.mean(axis=0)
    rows, others = rows - centre, others - centre
    squared = (rows**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * rows @ others.T
    return np.asarray(np.sqrt(squared.clip(0) / max(rows.shape[1], 1)))


def near_duplicates(thumbnails: Vector, paths: Floats) -> dict[int, int]:
    """Return for each episode with the pictures and the path of an earlier one the first such episode."""
    flat, found = paths.reshape(len(paths), -1), dict[int, int]()
    order = np.argsort(flat.sum(axis=1))
    for start in range(0, len(order) if flat.size else 0, _BLOCK):
        near = np.sort(order[start : start + 2 * _BLOCK])
        is_same = distances(flat[near], flat[near]) < _SAME_PATH
        if np.tril(is_same, -1).any():
            is_same &= distances(thumbnails[near], thumbnails[near]) < _SAME_PICTURE_LAB
        for later, earlier in near[np.argwhere(np.tril(is_same, -1))].tolist():
            found[later] = min(earlier, found.get(later, earlier))
    return found


def strangeness(looks: Vector, neighbours: int = 1) -> Floats:
    """Return how far each episode's look is from its nth nearest, as a multiple of the usual gap."""
    chosen = references(np.zeros(len(looks), bool))
    gaps = distances(looks, looks[chosen])
    gaps[chosen, np.arange(len(chosen))] = np.inf
    nearest = np.partition(gaps, neighbours - 1, axis=1)[:, neighbours - 1]
    least = _LEAST_SCENE_GAP_SHARE * float(np.sqrt(np.mean(looks[chosen] ** 2)))
    return np.asarray(nearest / max(float(np.median(nearest)), least, 1e-9))
