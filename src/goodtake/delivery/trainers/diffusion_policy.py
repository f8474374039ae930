"""Models how the original Diffusion Policy (real-stanford/diffusion_policy) loads and normalises data."""

import numpy as np

from goodtake.delivery.trainers.pipeline import AffineScaling, Pipeline, least_range
from goodtake.delivery.trainers.recipe import Recipe
from goodtake.delivery.trainers.training_set import TrainingRows
from goodtake.episodes.episode import ACTION, STATE

_STOCK_WIDTHS = (2, 6)
"""The widths of action that its real-robot dataset accepts unless the recipe's script replaces the loader."""
_CONSTANT_RANGE = 1e-4
"""The smallest range that Diffusion Policy's normaliser scales. A value with less is only shifted to zero."""


def pipelines(data: TrainingRows, recipe: Recipe | None) -> list[Pipeline]:
    """Return the pipeline of its U-Net policy for real robots, whose sampler clips to -1..1."""
    refusals = []
    if not recipe and data.width(ACTION) not in _STOCK_WIDTHS:
        refusals.append(
            f"Refused: its real-robot dataset takes 2 or 6 actions, and this robot has {data.width(ACTION)}."
        )
    scalings = {}
    for key in (STATE, ACTION):
        low, high = data.moments[key].min, data.moments[key].max
        span = np.maximum(high - low, least_range(recipe, key))
        is_constant = span < _CONSTANT_RANGE
        scalings[key] = AffineScaling(
            np.where(is_constant, low, (low + high) / 2), np.where(is_constant, 1, span / 2)
        )
    cameras = list(recipe.cameras if recipe else data.cameras)
    return [Pipeline("Diffusion Policy", cameras, scalings, clips=True, refusals=refusals)]
