"""The recipe and the pipelines of lerobot 0.6.1's ACT, Diffusion Policy, SmolVLA and pi0."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import metadata

import numpy as np

from goodtake.delivery.trainers.pipeline import (
    AffineScaling,
    Pipeline,
    Scaling,
    Singles,
    least_range,
    least_std,
)
from goodtake.delivery.trainers.recipe import LeRobotPolicy, LeRobotRecipe, Recipe, ScaleFloors
from goodtake.delivery.trainers.training_set import TrainingRows
from goodtake.episodes.episode import ACTION, ENVIRONMENT, STATE
from goodtake.robots.kinematics import Floats

_EPSILON = 1e-8
_VLA_WIDTH = 32
"""The most dimensions that a state or an action may have for the checkpoints of SmolVLA and pi0."""


@dataclass(frozen=True)
class PolicyTraits:
    """What the recipe has to know of one of lerobot's policies."""

    title: str
    mode: str
    """How it normalises the state and the actions."""
    checkpoint: str | None = None
    """The pretrained model, for a vision-language-action policy."""


POLICIES: dict[LeRobotPolicy, PolicyTraits] = {
    "act": PolicyTraits("ACT", "MEAN_STD"),
    "diffusion": PolicyTraits("Diffusion Policy", "MIN_MAX"),
    "smolvla": PolicyTraits("SmolVLA", "MEAN_STD", "lerobot/smolvla_base"),
    "pi0": PolicyTraits("pi0", "MEAN_STD", "lerobot/pi0_base"),
}


def lerobot_recipe(data: TrainingRows, floors: Mapping[str, ScaleFloors]) -> LeRobotRecipe:
    left_out = {policy: why for policy, traits in POLICIES.items() if (why := _why_not(data, traits))}
    return LeRobotRecipe(
        cameras=_cameras(data),
        left_out=left_out,
        needs_floors=any(
            (each.std < floors[key].std).any() or (each.max - each.min < floors[key].range).any()
            for key, each in data.moments.items()
        ),
    )


def policies_left_out(recipe: Recipe) -> list[tuple[str, str]]:
    """Return the titles of the policies that cannot train on a dataset, together by their reason."""
    left_out = recipe.lerobot.left_out
    return [
        (" and ".join(POLICIES[name].title for name in left_out if left_out[name] == why), why)
        for why in dict.fromkeys(left_out.values())
    ]


def pipelines(data: TrainingRows, recipe: Recipe | None) -> list[Pipeline]:
    """Return a pipeline for each policy. Without a recipe, they are ACT's and Diffusion Policy's defaults."""
    cameras = recipe.lerobot.cameras if recipe else _cameras(data)
    floored = recipe if recipe and recipe.lerobot.needs_floors else None
    stats = {key: _statistics(data, key, floored) for key in data.names}
    found = []
    for policy, traits in POLICIES.items():
        if policy in cameras and (recipe or not traits.checkpoint):
            keys = [key for key in stats if key != ENVIRONMENT or (recipe and not traits.checkpoint)]
            scalings = {key: LeRobotScaling(traits.mode, stats[key]) for key in keys}
            found.append(Pipeline(traits.title, cameras[policy], scalings, clips=policy == "diffusion"))
    return found or [Pipeline("ACT", refusals=[f"Refused: {_why_not(data, POLICIES['act'])}."])]


def with_own_normaliser(modelled: list[Pipeline]) -> list[Pipeline]:
    """Return the pipelines with lerobot's own normaliser in place of the model, if it is installed."""
    with suppress(ImportError):
        own_code = f"the normaliser of lerobot {metadata.version('lerobot')}"
        return [
            replace(
                pipeline,
                scalings={key: _OwnScaling(each) for key, each in pipeline.scalings.items()},
                own_code=own_code if pipeline.scalings else None,
            )
            for pipeline in modelled
        ]
    return modelled


class LeRobotScaling(AffineScaling):
    """goodtake's model of lerobot's normaliser, for one column."""

    def __init__(self, mode: str, stats: Mapping[str, Floats]) -> None:
        self.mode, self.stats = mode, stats
        if mode == "MEAN_STD":
            super().__init__(stats["mean"], stats["std"] + _EPSILON)
        else:
            span = np.where(stats["max"] == stats["min"], _EPSILON, stats["max"] - stats["min"])
            super().__init__(stats["min"] + span / 2, span / 2)


class _OwnScaling:
    """Passes a column through lerobot's own processor steps, with the mode and statistics of a model."""

    def __init__(self, model: Scaling) -> None:
        import torch
        from lerobot.configs.types import FeatureType, NormalizationMode, PolicyFeature
        from lerobot.processor import NormalizerProcessorStep, TransitionKey, UnnormalizerProcessorStep

        assert isinstance(model, LeRobotScaling)
        # The steps treat every column alike, so each is sent as the action.
        settings = {
            "features": {ACTION: PolicyFeature(FeatureType.ACTION, model.centre.shape)},
            "norm_map": {FeatureType.ACTION: NormalizationMode(model.mode)},
            "stats": {ACTION: dict(model.stats)},
        }
        self._steps = NormalizerProcessorStep(**settings), UnnormalizerProcessorStep(**settings)
        self._key, self._tensor = TransitionKey.ACTION, torch.from_numpy

    def forward(self, values: Singles) -> Singles:
        return np.asarray(self._steps[0]({self._key: self._tensor(values)})[self._key].numpy())

    def inverse(self, normalised: Singles) -> Singles:
        return np.asarray(self._steps[1]({self._key: self._tensor(normalised)})[self._key].numpy())


def _cameras(data: TrainingRows) -> dict[LeRobotPolicy, list[str]]:
    return {
        policy: data.same_size_cameras if policy == "diffusion" else list(data.cameras)
        for policy, traits in POLICIES.items()
        if not _why_not(data, traits)
    }


def _why_not(data: TrainingRows, traits: PolicyTraits) -> str | None:
    if not traits.checkpoint:
        has_input = data.cameras or ENVIRONMENT in data.names
        return None if has_input else f"they need a colour camera or an {ENVIRONMENT}"
    if not data.cameras:
        return "they need a colour camera"
    if (width := max(data.width(STATE), data.width(ACTION))) > _VLA_WIDTH:
        return f"their checkpoints take {_VLA_WIDTH} values, and this robot has {width}"
    return None


def _statistics(data: TrainingRows, key: str, floored: Recipe | None) -> dict[str, Floats]:
    """Return the statistics that lerobot would use: the dataset's own, or those that a conversion writes."""
    stats = data.statistics(key, are_stored=data.dataset.format == "lerobot-v3")
    widening = np.maximum(least_range(floored, key) - (stats["max"] - stats["min"]), 0) / 2
    return stats | {
        "std": np.maximum(stats["std"], least_std(floored, key)),
        "min": stats["min"] - widening,
        "max": stats["max"] + widening,
    }
