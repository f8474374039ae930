"""Models how the original ACT (tonyzhaozh/act) loads and normalises data, to check a delivery against it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from goodtake.datasets.formats.hdf5.files import arrays_in, open_hdf5
from goodtake.datasets.formats.hdf5.padding import padded, rate_actions
from goodtake.delivery.trainers.moments import Moments
from goodtake.delivery.trainers.pipeline import AffineScaling, Pipeline, least_std
from goodtake.delivery.trainers.recipe import Recipe
from goodtake.delivery.trainers.training_set import TrainingRows
from goodtake.episodes.episode import ACTION, STATE

_MODEL_WIDTH = 14
"""The width of state and action that ACT's model has unless the recipe's script changes it."""
_LEAST_STD = 0.01
_ARRAYS = ("action", "observations/qpos", "observations/qvel")
_ADVICE = "`goodtake convert --to aloha-hdf5` mends that"


def pipelines(data: TrainingRows, recipe: Recipe | None) -> list[Pipeline]:
    """Return ACT's pipeline. Its statistics are of the episodes once they are padded to one length."""
    cameras = recipe.act_cameras if recipe else data.same_size_cameras
    refusals = []
    if not cameras:
        refusals.append("Refused: ACT needs a colour camera.")
    if len(data.lengths) == 1:
        refusals.append("Refused: ACT keeps a fifth of the episodes for validation, so it needs two.")
    if not recipe and {data.width(STATE), data.width(ACTION)} != {_MODEL_WIDTH}:
        refusals.append(
            f"Refused: ACT's model takes {_MODEL_WIDTH} values, and this robot has {data.width(STATE)} of "
            f"state and {data.width(ACTION)} of action."
        )
    if data.dataset.format == "aloha-hdf5":
        arrays = [f"observations/images/{data.cameras[name].array}" for name in cameras]
        refusals += dict.fromkeys(_refused_files(data.dataset.path, len(data.lengths), arrays))
    moments, zeroed = {key: Moments(data.width(key)) for key in (STATE, ACTION)}, rate_actions(data.first)
    for rows in data.episodes("Measuring for ACT"):
        moments[STATE].add(padded(rows[STATE], max(data.lengths)))
        moments[ACTION].add(padded(rows[ACTION], max(data.lengths), zeroed))
    scalings = {
        key: AffineScaling(each.mean, np.maximum(np.maximum(each.std, _LEAST_STD), least_std(recipe, key)))
        for key, each in moments.items()
    }
    return [Pipeline("ACT", cameras, scalings, refusals=refusals)]


def _refused_files(folder: Path, episodes: int, cameras: list[str]) -> Iterator[str]:
    """Yield what ACT's loader would stop at in the files as they are stored."""
    lengths = set()
    for number in range(episodes):
        if not (path := folder / f"episode_{number}.hdf5").is_file():
            yield f"Refused: ACT reads a folder of episode_0.hdf5 onwards, with no gap. {_ADVICE}."
            return
        with open_hdf5(path) as file:
            arrays = arrays_in(file)
            if missing := [name for name in (*_ARRAYS, *cameras) if name not in arrays]:
                yield f"Refused: ACT's loader reads /{missing[0]}, which is missing. {_ADVICE}."
                continue
            lengths.add(len(arrays["action"]))
            if "sim" not in file.attrs:
                yield f"Refused: ACT's loader reads the attribute sim, which is missing. {_ADVICE}."
            for name in _ARRAYS[:2]:
                if arrays[name].dtype != np.float32:
                    yield f"Refused: /{name} is {arrays[name].dtype}, and ACT needs float32. {_ADVICE}."
            if any(arrays[name].shape[3:] != (3,) for name in cameras):
                yield f"Refused: the pictures are compressed, and ACT needs them raw. {_ADVICE}."
    if len(lengths) > 1:
        yield (
            f"Refused: the episodes have from {min(lengths)} to {max(lengths)} rows, and ACT's loader needs "
            f"one length. {_ADVICE}."
        )
