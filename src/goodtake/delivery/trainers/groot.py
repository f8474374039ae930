"""The recipe and the pipeline of GR00T N1.6, fine-tuned as a new embodiment."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from goodtake.datasets.formats.lerobot.modality import modality
from goodtake.delivery.trainers.moments import Moments
from goodtake.delivery.trainers.pipeline import AffineScaling, Chunking, Pipeline, least_range
from goodtake.delivery.trainers.recipe import GrootGroup, GrootRecipe, Recipe
from goodtake.delivery.trainers.training_set import TrainingRows
from goodtake.episodes.episode import ACTION, STATE
from goodtake.robots.kinematics import Floats

DEFAULT_WIDTH = 29
"""The most dimensions that a state or an action may have for GR00T, unless its checkpoint allows more."""
_HORIZON = 16
_POLICY = "GR00T"


def groot_recipe(data: TrainingRows) -> GrootRecipe:
    """Return a recipe in which only the arms' joint targets are learnt relative to the state."""
    recipe = _as_described(data, _modality(data))
    for name, group in recipe.action.items():
        if state := recipe.state.get(name):
            targets = [each.target_of for each in data.actions[group.start : group.end] if each.is_arm_joint]
            is_whole = len(targets) == group.end - group.start
            group.is_relative = is_whole and targets == list(range(state.start, state.end))
    return recipe


def pipelines(data: TrainingRows, recipe: Recipe | None) -> list[Pipeline]:
    """Return GR00T's pipeline. Without a recipe it takes every group of `modality.json` as it is."""
    described = _as_described(data, _modality(data))
    own = recipe.groot if recipe else described
    cameras = [name for key, name in own.video.items() if described.video.get(key) == name]
    if refusals := _refusals(data, own, described):
        return [Pipeline(_POLICY, cameras, refusals=refusals)]
    relative_to = {
        at: own.state[name].start + at - group.start
        for name, group in own.action.items()
        if group.is_relative
        for at in range(group.start, group.end)
    }
    chunking = Chunking(own.horizon, relative_to, pads=False)
    are_stored = data.dataset.format != "lerobot-v3" and bool(data.dataset.conventions.modality)
    state, action = (data.statistics(key, are_stored=are_stored) for key in (STATE, ACTION))
    if relative_to:  # GR00T measures these itself, for each step of a chunk.
        steps = Moments(own.horizon, data.width(ACTION))
        for rows in data.episodes("Measuring for GR00T"):
            for actions, offsets in chunking.chunks(rows):
                steps.add(actions - offsets)
        is_relative = np.isin(np.arange(data.width(ACTION)), list(relative_to))
        action = {name: np.where(is_relative, getattr(steps, name), action[name]) for name in ("min", "max")}
    scalings = {
        key: _scaling(stats["min"], stats["max"], least_range(recipe, key))
        for key, stats in ((STATE, state), (ACTION, action))
    }
    kept = {
        key: {at for group in groups.values() for at in range(group.start, group.end)}
        for key, groups in ((STATE, own.state), (ACTION, own.action))
    }
    if short := sum(rows < own.horizon for rows in data.lengths):
        refusals.append(
            f"Dropped: {short} of the episodes, being shorter than a chunk of {own.horizon} rows."
        )
    return [Pipeline(_POLICY, cameras, scalings, chunking, kept, clips=True, refusals=refusals)]


def _modality(data: TrainingRows) -> dict[str, Any]:
    """Return the `modality.json` that the dataset has, or that a conversion gives it."""
    features = {key: {"shape": [data.width(key)], "dtype": "float32"} for key in data.names}
    keys = {name: camera.key for name, camera in data.cameras.items()}
    return modality(features, keys, data.dataset.conventions.modality, data.first)


def _as_described(data: TrainingRows, content: Mapping[str, Any]) -> GrootRecipe:
    def groups(section: str, key: str) -> dict[str, GrootGroup]:
        return {
            name: GrootGroup(start=entry["start"], end=entry["end"])
            for name, entry in content[section].items()
            if (entry.get("original_key") or key) == key
        }

    cameras = {camera.key: name for name, camera in data.cameras.items()}
    return GrootRecipe(
        state=groups("state", STATE),
        action=groups("action", ACTION),
        video={name: cameras[entry["original_key"]] for name, entry in content["video"].items()},
        horizon=_HORIZON,
    )


def _refusals(data: TrainingRows, own: GrootRecipe, described: GrootRecipe) -> list[str]:
    def span(group: GrootGroup | None) -> range:
        return range(group.start, group.end) if group else range(0)

    refusals = [
        f"Refused: modality.json has no {section} group {name} from {group.start} to {group.end}."
        for section, groups, known in (
            ("state", own.state, described.state),
            ("action", own.action, described.action),
        )
        for name, group in groups.items()
        if not span(group) or span(group) != span(known.get(name))
    ]
    refusals += (
        f"Refused: the action group {name} is relative, and the state has no such group of its width."
        for name, group in own.action.items()
        if group.is_relative and len(span(group)) != len(span(own.state.get(name)))
    )
    if not own.video:
        refusals.append("Refused: GR00T needs a colour camera.")
    if max(data.lengths) < own.horizon:
        refusals.append(f"Refused: no episode is as long as a chunk of {own.horizon} rows.")
    return refusals


def _scaling(low: Floats, high: Floats, least: Floats) -> AffineScaling:
    """Map a range, widened to `least`, to -1..1. GR00T sets a value to zero if it is constant."""
    middle, half = (low + high) / 2, np.maximum(high - low, least) / 2
    return AffineScaling(middle, np.where(np.isclose(middle + half, middle - half), np.inf, half))
