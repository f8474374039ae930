"""A model of what a training stack does to the state and the actions before its network, and after it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from goodtake.delivery.trainers.moments import Moments
from goodtake.delivery.trainers.recipe import Recipe, ScaleFloors
from goodtake.delivery.trainers.training_set import Rows
from goodtake.episodes.episode import ACTION, STATE
from goodtake.robots.kinematics import Floats

type Singles = NDArray[np.float32]

_CHUNKS_AT_ONCE = 1024
_FARTHEST_STDS = 15
"""A floor keeps every value within this many standard deviations of the mean."""
_RANGE_IN_NOISES = 4


class Scaling(Protocol):
    """Normalises a column's values, and restores them."""

    def forward(self, values: Singles) -> Singles: ...
    def inverse(self, normalised: Singles) -> Singles: ...


class AffineScaling:
    """Subtracts a centre and divides by a scale, in float32. An infinite scale sets a value to zero."""

    def __init__(self, centre: NDArray[Any], scale: NDArray[Any]) -> None:
        self.centre, self.scale = centre.astype(np.float32), scale.astype(np.float32)

    def forward(self, values: Singles) -> Singles:
        return (values - self.centre) / self.scale

    def inverse(self, normalised: Singles) -> Singles:
        return normalised * np.nan_to_num(self.scale, posinf=0) + self.centre


@dataclass(frozen=True)
class Chunking:
    """How a stack cuts an episode into chunks of actions, and which it takes relative to the state."""

    horizon: int = 1
    relative_to: Mapping[int, int] = field(default_factory=dict)
    """The place in the state that is subtracted, by the place in the actions."""
    pads: bool = True
    """Whether a chunk may run past the episode's end, where it repeats the last action."""

    def chunks(self, rows: Rows) -> Iterator[tuple[Singles, Singles]]:
        """Yield batches of actions [chunks, horizon, values], each with what is subtracted from it."""
        actions = rows[ACTION]
        offsets = np.zeros_like(actions)
        offsets[:, list(self.relative_to)] = rows[STATE][:, list(self.relative_to.values())]
        count = len(actions) if self.pads else len(actions) - self.horizon + 1
        for first in range(0, count, _CHUNKS_AT_ONCE):
            starts = np.arange(first, min(first + _CHUNKS_AT_ONCE, count))
            steps = np.minimum(starts[:, None] + np.arange(self.horizon), len(actions) - 1)
            yield actions[steps], offsets[starts, None]


@dataclass(frozen=True)
class Pipeline:
    """How one policy slices and normalises a dataset's rows for its network, and restores its actions."""

    policy: str
    cameras: Collection[str] = ()
    """The cameras that reach the network."""
    scalings: Mapping[str, Scaling] = field(default_factory=dict)
    """Each column's normaliser. Empty if the stack fails before normalising."""
    chunking: Chunking = Chunking()
    kept: Mapping[str, Collection[int]] = field(default_factory=dict)
    """The places that survive slicing, for each column that is sliced."""
    clips: bool = False
    """Whether normalised actions are limited to -1..1."""
    refusals: Sequence[str] = ()
    """What the stack would stop at, each as a sentence."""
    own_code: str | None = None
    """Which of the stack's own code does the work, if any does."""


def floors_for(moments: Moments, noise: Floats) -> ScaleFloors:
    """Return the least spreads at which normalising magnifies neither noise nor a rare value."""
    return ScaleFloors(
        std=np.maximum(noise, moments.farthest / _FARTHEST_STDS).tolist(),
        range=(_RANGE_IN_NOISES * noise).tolist(),
    )


def least_std(recipe: Recipe | None, key: str) -> Floats:
    return np.array(recipe.floors[key].std if recipe else 0.0)


def least_range(recipe: Recipe | None, key: str) -> Floats:
    return np.array(recipe.floors[key].range if recipe else 0.0)
