"""Chooses the episodes whose labels would teach the most: doubtful ones, and no two of a kind."""

from collections.abc import Sequence

import numpy as np

from goodtake.qa.outcome.evidence import WHOLE_PICTURES, SceneEvidence
from goodtake.qa.outcome.scene_change import Vector
from goodtake.robots.kinematics import Floats

_MOST_CONSIDERED = 500
"""Only this many of the most doubtful episodes are compared with each other."""
_LIKENESS_POWER = 4
_MOST_DISCOUNT = 0.8
"""An episode just like one that is chosen already loses this share of its worth, and so keeps its order."""


def most_instructive(scenes: Sequence[bytes], doubts: Sequence[float], count: int) -> list[int]:
    """Return the places of up to `count` episodes, the most instructive first. None has a doubt of 0.

    Each of `scenes` is a packed `SceneEvidence`.
    """
    doubtful = [at for at in np.argsort(np.negative(doubts), kind="stable").tolist() if doubts[at] > 0]
    considered = doubtful[: max(_MOST_CONSIDERED, count)]
    worth, chosen = np.array([doubts[at] for at in considered]), list[int]()
    changes = [_unit_changes(SceneEvidence.unpacked(scenes[at])) for at in considered]
    likeness: Floats = np.zeros(len(considered))
    while len(chosen) < min(count, len(considered)):
        left = worth * (1 - _MOST_DISCOUNT * likeness**_LIKENESS_POWER)
        left[chosen] = -1
        chosen.append(best := int(left.argmax()))
        likeness = np.maximum(likeness, [_likeness(each, changes[best]) for each in changes])
    return [considered[at] for at in chosen]


def _unit_changes(scene: SceneEvidence) -> Vector:
    """Return all views of an episode's change in one vector, each with the same weight."""
    views = [
        view.astype(np.float32)
        for own in scene.cameras.values()
        for name, view in own.items()
        if name not in WHOLE_PICTURES
    ]
    joined = np.concatenate([np.zeros(0), *(view / max(float(np.linalg.norm(view)), 1e-9) for view in views)])
    return np.asarray(joined / max(float(np.linalg.norm(joined)), 1e-9))


def _likeness(first: Vector, second: Vector) -> float:
    if first.shape != second.shape or not first.size:
        return 0.0
    return float(first @ second) if first.any() or second.any() else 1.0
