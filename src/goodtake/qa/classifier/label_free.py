"""The score that needs no labels: a take is as doubtful as the measures on which it stands out."""

import numpy as np

from goodtake.qa.classifier.measures import MEASURES, SCENE, STYLE
from goodtake.robots.kinematics import Floats

VERSION = "label-free-1"

_FLAG_SPREADS = 4.5
_WEIGHTS = np.array([0.7 if measure.nature in (STYLE, SCENE) else 1.0 for measure in MEASURES])
_OF_THE_SCENE = np.array([measure.nature is SCENE for measure in MEASURES])
_MOST_SCENE_DOUBT = 0.8
"""Under 1, so that a rare scene is never flagged for being rare."""


def doubts(excess: Floats) -> Floats:
    """Each measure's part in the score, [..., measures]. A total of 1 flags the take; the cube lets one
    clear fault outweigh many small differences."""
    parts = (np.maximum(excess, 0) * _WEIGHTS / _FLAG_SPREADS) ** 3
    scene = parts[..., _OF_THE_SCENE].sum(axis=-1, keepdims=True)
    return np.where(_OF_THE_SCENE, parts / np.maximum(1, scene / _MOST_SCENE_DOUBT), parts)


def score(excess: Floats) -> Floats:
    """From 0 to 1, and under 0.5 for a take to flag. It ranks takes; it is not a probability."""
    return np.asarray(1 / (1 + doubts(excess).sum(axis=-1)))
