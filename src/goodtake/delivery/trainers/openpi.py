"""The recipe and the pipeline of openpi's pi0."""

from collections.abc import Iterable, Sequence
from typing import get_args

import numpy as np

from goodtake.delivery.trainers.moments import Moments
from goodtake.delivery.trainers.pipeline import AffineScaling, Chunking, Pipeline, floors_for
from goodtake.delivery.trainers.recipe import MeanAndStd, OpenPiRecipe, OpenPiView, Recipe
from goodtake.delivery.trainers.training_set import TrainingRows
from goodtake.episodes.episode import ACTION, STATE
from goodtake.episodes.joint_names import is_camera_on_arm, side_in
from goodtake.robots.kinematics import Floats

MODEL_WIDTH = 32
"""The most dimensions that a state or an action may have for pi0's checkpoint."""
_VIEWS: tuple[OpenPiView, ...] = get_args(OpenPiView.__value__)
_HORIZON = 50
_EPSILON = 1e-6
_ALOHA_DELTA_MASK = [*[True] * 6, False] * 2


def openpi_recipe(data: TrainingRows) -> OpenPiRecipe:
    """Return a recipe in which only the arms' joint targets are learnt relative to the state."""
    mask = [each.is_arm_joint and each.target_of == at for at, each in enumerate(data.actions)]
    mask = mask[: data.width(STATE)]
    return OpenPiRecipe(
        views=_views(data.cameras),
        action_width=data.width(ACTION),
        delta_mask=mask,
        horizon=_HORIZON,
        state=_floored(data.moments[STATE], data.noise[STATE]),
        actions=_floored(_of_chunks(data, mask), data.noise[ACTION]),
    )


def pipelines(data: TrainingRows, recipe: Recipe | None) -> list[Pipeline]:
    """Return pi0's pipeline. Without a recipe it is that of openpi's data configuration for ALOHA."""
    views = recipe.openpi.views if recipe else _views(data.cameras)
    mask = recipe.openpi.delta_mask if recipe else _ALOHA_DELTA_MASK
    narrowest, widest = sorted((data.width(STATE), data.width(ACTION)))
    refusals = []
    if not views:
        refusals.append("Refused: pi0 needs a colour camera.")
    if widest > MODEL_WIDTH:
        refusals.append(f"Refused: pi0's checkpoint takes {MODEL_WIDTH} values, and this robot has {widest}.")
    if len(mask) > narrowest:
        refusals.append(f"Refused: the delta mask has {len(mask)} values, and this robot has {narrowest}.")
        return [Pipeline("pi0", list(views.values()), refusals=refusals)]
    stats: dict[str, MeanAndStd | Moments] = (
        {STATE: recipe.openpi.state, ACTION: recipe.openpi.actions}
        if recipe
        else {STATE: data.moments[STATE], ACTION: _of_chunks(data, mask)}
    )
    scalings = {
        key: AffineScaling(np.array(each.mean), np.array(each.std) + _EPSILON) for key, each in stats.items()
    }
    chunking = _chunking(mask, recipe.openpi.horizon if recipe else _HORIZON)
    returned = range(recipe.openpi.action_width if recipe else len(_ALOHA_DELTA_MASK))
    return [Pipeline("pi0", list(views.values()), scalings, chunking, {ACTION: returned}, refusals=refusals)]


def _chunking(mask: Sequence[bool], horizon: int) -> Chunking:
    return Chunking(horizon, {at: at for at, is_delta in enumerate(mask) if is_delta})


def _of_chunks(data: TrainingRows, mask: Sequence[bool]) -> Moments:
    moments, chunking = Moments(data.width(ACTION)), _chunking(mask, _HORIZON)
    for rows in data.episodes("Measuring for openpi"):
        for actions, offsets in chunking.chunks(rows):
            moments.add((actions - offsets).reshape(-1, data.width(ACTION)))
    return moments


def _floored(moments: Moments, noise: Floats) -> MeanAndStd:
    std = np.maximum(moments.std, floors_for(moments, noise).std)
    return MeanAndStd(mean=moments.mean.tolist(), std=std.tolist())


def _views(cameras: Iterable[str]) -> dict[OpenPiView, str]:
    """Give each view the camera whose name fits it best, and then any camera that is left."""
    left, views = sorted(cameras, key=lambda name: not is_camera_on_arm(name)), dict[OpenPiView, str]()
    base, left_wrist, right_wrist = _VIEWS
    fixed = [name for name in left if not is_camera_on_arm(name)]
    if fixed:
        views[base] = min(fixed, key=lambda name: side_in(name) is not None)
        left.remove(views[base])
    for view, side in ((left_wrist, "left"), (right_wrist, "right")):
        if name := next((name for name in left if side_in(name) == side), None):
            views[view] = name
            left.remove(name)
    views |= zip([view for view in (left_wrist, right_wrist, base) if view not in views], left, strict=False)
    return {view: views[view] for view in _VIEWS if view in views}
